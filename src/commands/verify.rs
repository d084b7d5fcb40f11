//! `stallbench verify`

use std::path::PathBuf;
use std::time::Duration;

use stallbench_coordinator::run::{Settings, verify_kept};
use stallbench_results::report;
use stallbench_results::result::{RunResult, to_json};

use super::launch::LaunchArgs;
use super::run::{run_with_progress, timeout};
use crate::exit::Exit;
use crate::output::emit;
use crate::plan_source::{retarget, split_target};
use crate::progress::Display;
use crate::result_source;

#[derive(clap::Args)]
pub struct Args {
    /// The result.json of a run with --keep, or the folder that holds it
    result: PathBuf,
    /// The folder or s3://BUCKET/PREFIX where a target is now, if it has moved. Put NAME= before it
    /// for a target other than `main`. May be repeated
    #[arg(long, value_name = "[NAME=]DIR")]
    target: Vec<String>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    /// Ends the check if a single operation takes this long
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = timeout)]
    stall_timeout: Duration,
    #[command(flatten)]
    launch: LaunchArgs,
    /// How long to wait for all agents to join
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = timeout)]
    join_timeout: Duration,
    /// Counts a node as lost when it has been silent for this long
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = timeout)]
    node_timeout: Duration,
}

pub fn execute(args: Args, display: &Display) -> anyhow::Result<Exit> {
    let mut result = result_source::load(&args.result)?;
    move_targets(&mut result, &args.target)?;
    let Args { join_timeout, node_timeout, stall_timeout, .. } = args;
    let (agents, command) = (args.launch.agents()?, String::new());
    let settings = Settings {
        repeats: 1,
        keep: true,
        only: Vec::new(),
        command,
        labels: Default::default(),
        join_timeout,
        node_timeout,
        stall_timeout,
    };
    let (verification, is_interrupted) = run_with_progress(display, |environment| {
        verify_kept(&result, agents, settings, environment)
    })?;
    emit(&if args.json {
        to_json(&verification)
    } else {
        report::verification::kept(&verification)
    })?;
    Ok(match verification.intact {
        true => Exit::Success,
        false if is_interrupted => Exit::Interrupted,
        false => Exit::Invalid,
    })
}

fn move_targets(result: &mut RunResult, values: &[String]) -> anyhow::Result<()> {
    retarget(&mut result.plan, values)?;
    for kept in result.workloads.iter_mut().flat_map(|workload| &mut workload.kept) {
        if values.iter().any(|value| split_target(value).0 == kept.target) {
            let (name, target) = (&kept.target, result.plan.target(&kept.target));
            anyhow::ensure!(
                target.paths.len() == kept.paths.len(),
                "the target `{name}` had {} paths; give --target for each, in their order",
                kept.paths.len()
            );
            kept.path = target.all_paths()[0].clone();
            kept.paths = target.paths;
        }
    }
    Ok(())
}
