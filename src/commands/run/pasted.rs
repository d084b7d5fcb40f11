//! `stallbench run fio|ior|mdtest -- FLAGS`

use anyhow::{Context, bail};
use stallbench_common::plan::{Draft, NodeChoice};
use stallbench_import::Ranks;

use super::MAX_REPEATS;
use crate::commands::import::finish;
use crate::commands::launch::LaunchArgs;
use crate::plan_source::PlanArgs;
use crate::tool::Tool;

#[derive(clap::Args)]
#[command(next_help_heading = "With fio, ior or mdtest as PLAN")]
pub struct PastedArgs {
    /// Leaves out the options that can't be translated, and warns about each
    #[arg(long, requires = "flags")]
    lenient: bool,
    /// The number of MPI ranks for ior or mdtest, on all nodes together [default: as in the
    /// command, or one on each node]
    #[arg(long, value_name = "N", requires = "flags", value_parser = clap::value_parser!(u64).range(1..))]
    ranks: Option<u64>,
    /// The tool's flags, or its whole command line
    #[arg(index = 2, last = true, conflicts_with = "resume")]
    flags: Vec<String>,
}

/// If a tool's command line was given, makes its plan the one to run.
pub fn import(
    PastedArgs { lenient, ranks, flags }: &PastedArgs,
    plan: &mut PlanArgs,
    launch: &mut LaunchArgs,
    repeat: &mut u32,
) -> anyhow::Result<()> {
    if flags.is_empty() {
        return Ok(());
    }
    let name = plan.name();
    let tool = Tool::named(&name).with_context(|| {
        format!("only fio, ior and mdtest take flags after `--`, and not `{name}`")
    })?;
    if tool == Tool::Fio && ranks.is_some() {
        bail!("--ranks is for ior and mdtest; give fio's clones with its own --numjobs");
    }
    let available = launch.given_count()?.map(|count| count as u64);
    let mut builder =
        tool.translate(flags, Ranks { total: *ranks, available, ..Ranks::default() })?;
    if let Some(repeats) = builder.take_repeats().filter(|_| *repeat == 1) {
        *repeat = u32::try_from(repeats)
            .ok()
            .filter(|repeats| *repeats <= MAX_REPEATS)
            .with_context(|| format!("-i {repeats} is above the limit of {MAX_REPEATS} repeats"))?;
    }
    let text = finish(builder, *lenient)?;
    if available.is_none() {
        let nodes = nodes_of(&text)?;
        if nodes > 1 {
            tracing::warn!(
                "the command is for {nodes} nodes, but without --hosts or --slurm all run on this host"
            );
        }
        launch.use_local(nodes)?;
    }
    plan.use_text(format!("the plan that `stallbench import {name}` prints"), text);
    Ok(())
}

fn nodes_of(plan: &str) -> anyhow::Result<u64> {
    let workloads = Draft::from_toml("", plan)?.finish(&[])?.workloads;
    let counts = workloads.iter().filter_map(|workload| match workload.common.nodes {
        Some(NodeChoice::Count(count)) => Some(count),
        _ => None,
    });
    Ok(counts.max().unwrap_or(1))
}
