//! `stallbench run --sweep` and `--find-max`

use std::path::PathBuf;

use anyhow::{anyhow, bail};
use stallbench_common::plan::{NodeChoice, Plan};
use stallbench_coordinator::run::OutputFolder;
use stallbench_coordinator::run::sweep::{self, FindMax, Request, SweepStrategy, Values};
use stallbench_results::analysis::sweep::NODES;
use stallbench_results::result::{RESULT_FILE, SWEEP_FILE};

use super::args::Args;
use super::present::{PointPages, SWEEP_PAGE, present_sweep};
use super::runtime::run_with_progress;
use super::sweep_args::Variation;
use crate::exit::Exit;
use crate::plan_source::{Original, PlanArgs};
use crate::progress::Display;

const DEFAULT_RANKS_PER_NODE: u64 = 128;

pub fn execute(args: Args, display: &Display) -> anyhow::Result<Exit> {
    let (strategy, out) = strategy(&args)?;
    let out = OutputFolder::claim(&out, &[SWEEP_FILE, SWEEP_PAGE, RESULT_FILE])?;
    let request = Request {
        strategy,
        reporter: Box::new(PointPages),
        out,
        settings: args.settings()?,
        agents: args.launch.agents()?,
    };
    run_with_progress(display, |environment| sweep::run(request, environment)).map(present_sweep)
}

/// Returns the sweep's strategy, and the folder for its results.
fn strategy(args: &Args) -> anyhow::Result<(Box<dyn SweepStrategy>, PathBuf)> {
    let Some(Variation { key, values }) = &args.sweep.sweep else {
        let plan = args.plan.load()?;
        let out = args.check_and_choose_folder(&[&plan])?;
        let max_ranks = args.sweep.max_ranks_per_node.unwrap_or(DEFAULT_RANKS_PER_NODE);
        return Ok((Box::new(FindMax::new(plan, max_ranks)?), out));
    };
    let original = args.plan.read()?;
    let keys = match key.as_str() {
        NODES => node_keys(&args.plan.vary(&original, &[])?)?,
        _ => vec![key.clone()],
    };
    let plans = values.iter().map(|value| point(&args.plan, &original, &keys, value));
    let mut plans = plans.collect::<anyhow::Result<Vec<_>>>()?;
    args.plan.share_limits(plans.iter_mut())?;
    let out = args.check_and_choose_folder(&Vec::from_iter(&plans))?;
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
        // The plan's errors name these assignments as --set, but the user gave them with --sweep.
        let rename = |message: String, assignment: &String| {
            message.replace(&format!("--set {assignment}"), &format!("--sweep {assignment}"))
        };
        anyhow!(assignments.iter().fold(format!("{error:#}"), rename))
    })
}

/// The keys that a node sweep sets. It is refused if workloads choose their own nodes, because one
/// count for all would override that.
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
