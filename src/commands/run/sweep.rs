//! `stallbench run --sweep` and `--find-max`

use std::path::PathBuf;

use anyhow::{anyhow, bail};
use stallbench_common::plan::{NodeChoice, Plan};
use stallbench_coordinator::run::sweep::{
    self, Course, FindMax, Request, SWEEP_PAGE, Swept, Values,
};
use stallbench_results::analysis::sweep::NODES;
use stallbench_results::report;
use stallbench_results::result::{OutputFolder, RESULT_FILE, SWEEP_FILE};

use super::{Args, conclude, conduct};
use crate::complain;
use crate::exit::Exit;
use crate::plan_source::{Original, PlanArgs};
use crate::progress::Display;

const MOST_POINTS: usize = 256;
const DEFAULT_RANKS_PER_NODE: u64 = 128;

#[derive(clap::Args)]
pub struct SweepArgs {
    /// Runs the plan for each value of `nodes`, or of a key as --set takes it
    #[arg(long, value_name = "KEY=V1,V2", value_parser = variation, conflicts_with = "versus")]
    sweep: Option<Variation>,
    /// Searches for the most accelerators that meet the plan's limit on utilization
    #[arg(long, conflicts_with_all = ["sweep", "versus"])]
    find_max: bool,
    /// The most accelerators that --find-max puts on one node [default: 128]
    #[arg(long, value_name = "N", requires = "find_max", value_parser = clap::value_parser!(u64).range(1..=4096))]
    max_ranks_per_node: Option<u64>,
}

#[derive(Clone)]
struct Variation {
    key: String,
    values: Vec<String>,
}

impl SweepArgs {
    pub fn is_given(&self) -> bool {
        self.sweep.is_some() || self.find_max
    }
}

fn variation(text: &str) -> Result<Variation, String> {
    let (key, list) = text.split_once('=').ok_or("write KEY=V1,V2, as in nodes=1,2,4")?;
    let key = if key.trim().eq_ignore_ascii_case(NODES) { NODES } else { key.trim() };
    let values = split_values(list);
    match values.len() {
        _ if values.iter().any(String::is_empty) => {
            Err("a value is empty; put one comma between each two".into())
        }
        2..=MOST_POINTS => Ok(Variation { key: key.into(), values }),
        _ => Err(format!(
            "give 2 to {MOST_POINTS} values with commas between them, as in {key}=1,2,4"
        )),
    }
}

/// A comma within brackets, braces or double quotes belongs to a value.
fn split_values(list: &str) -> Vec<String> {
    let (mut depth, mut quoted) = (0usize, false);
    let separates = |letter| {
        match letter {
            '"' => quoted = !quoted,
            '[' | '{' if !quoted => depth += 1,
            ']' | '}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        letter == ',' && depth == 0 && !quoted
    };
    list.split(separates).map(|value| value.trim().into()).collect()
}

pub fn execute(args: Args, display: &Display) -> anyhow::Result<Exit> {
    let (course, out) = course(&args)?;
    let out = OutputFolder::claim(&out, &[SWEEP_FILE, SWEEP_PAGE, RESULT_FILE])?;
    let request =
        Request { course, out, settings: args.settings()?, agents: args.launch.agents()? };
    let Swept { sweep, out, saved } =
        conduct(display, |environment| sweep::run(request, environment))?;
    let exit = conclude(report::sweep::text(&sweep), &out, saved);
    // Where the summary goes to a file, the log must still say what went wrong.
    if !sweep.status.is_valid() && !std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        complain(&report::sweep::remarks(&sweep).join("\n"));
    }
    Ok(exit.max(sweep.status.into()))
}

/// With the folder for its results.
fn course(args: &Args) -> anyhow::Result<(Box<dyn Course>, PathBuf)> {
    let Some(Variation { key, values }) = &args.sweep.sweep else {
        let plan = args.plan.load()?;
        let out = args.admit(&[&plan])?;
        let most = args.sweep.max_ranks_per_node.unwrap_or(DEFAULT_RANKS_PER_NODE);
        return Ok((Box::new(FindMax::new(plan, most)?), out));
    };
    let original = args.plan.read()?;
    let keys = match key.as_str() {
        NODES => node_keys(&args.plan.vary(&original, &[])?)?,
        _ => vec![key.clone()],
    };
    let plans = values.iter().map(|value| point(&args.plan, &original, &keys, value));
    let mut plans = plans.collect::<anyhow::Result<Vec<_>>>()?;
    args.plan.share_limits(plans.iter_mut())?;
    let out = args.admit(&Vec::from_iter(&plans))?;
    Ok((Box::new(Values::new(key.clone(), values.iter().cloned().zip(plans).collect())?), out))
}

fn point(
    args: &PlanArgs,
    original: &Original,
    keys: &[String],
    value: &str,
) -> anyhow::Result<Plan> {
    let assignments: Vec<_> = keys.iter().map(|key| format!("{key}={value}")).collect();
    args.vary(original, &assignments).map_err(|error| {
        // A plan takes them for --set, and blames that.
        let rename = |message: String, assignment: &String| {
            message.replace(&format!("--set {assignment}"), &format!("--sweep {assignment}"))
        };
        anyhow!(assignments.iter().fold(format!("{error:#}"), rename))
    })
}

/// One count for all workloads would undo a plan that deals its nodes out.
fn node_keys(plan: &Plan) -> anyhow::Result<Vec<String>> {
    let first = &plan.workloads[0].common.nodes;
    let is_own = |nodes: &NodeChoice| {
        !matches!(nodes, NodeChoice::Count(_))
            || plan.workloads.iter().any(|other| other.common.nodes != *first)
    };
    let mut commons = plan.workloads.iter().map(|workload| &workload.common);
    if let Some(common) = commons.find(|common| common.nodes.as_ref().is_some_and(is_own)) {
        let name = &common.name;
        bail!(
            "--sweep nodes: the workload `{name}` chooses its own nodes; sweep `{name}.nodes`, or \
             clear its choice with --set {name}.nodes="
        );
    }
    Ok(plan.workload_names().iter().map(|name| format!("{name}.{NODES}")).collect())
}
