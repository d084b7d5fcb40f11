//! `stallbench check`

use std::path::PathBuf;

use anyhow::bail;
use serde_json::json;
use stallbench_results::analysis::limits;
use stallbench_results::report::text;
use stallbench_results::result::{RunResult, Status, Verdict, to_json};
use stallbench_results::trust::Waivers;

use crate::accept::AcceptArgs;
use crate::exit::Exit;
use crate::limit_source::LimitArgs;
use crate::output::emit;
use crate::result_source;

#[derive(clap::Args)]
pub struct Args {
    /// A result.json, or the folder that holds it
    result: PathBuf,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    accept: AcceptArgs,
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let mut result = result_source::load(&args.result)?;
    if args.limits.is_given() {
        result.plan.limits.clear();
        result.plan.scaled_limits.clear();
        // These limits are asked for now, so one on a workload that was left out is unproven.
        result.not_run.clear();
        args.limits.add_to(&mut result.plan)?;
    }
    args.accept.add_to_plan(&mut result.plan)?;
    limits::judge(&mut result)?;
    if result.status == Status::Passed && result.limits.is_empty() {
        bail!("the plan of {:?} has no limits; give some with --limits FILE", args.result);
    }
    let RunResult { status, limits_checked, limits, problems, warnings, .. } = &result;
    let count = |verdict| limits.iter().filter(|limit| limit.verdict == verdict).count();
    emit(&match args.json {
        true => to_json(&json!({
            "status": status, "limits_checked": limits_checked, "limits": limits,
            "limits_met": count(Verdict::Met), "limits_unproven": count(Verdict::Unproven),
            "limits_not_run": result.limits_not_run,
            "waivers": Waivers::of(&result),
            "problems": problems, "warnings": warnings,
        })),
        false => text::judgement(&result),
    })?;
    // An interrupted result exits 3, because 130 would mean that this command was interrupted.
    Ok(Exit::from(result.status).min(Exit::Invalid))
}
