//! `--accept`, which several commands take.

use stallbench_common::plan::{Plan, PlanError};
use stallbench_results::analysis::limits;
use stallbench_results::result::RunResult;
use stallbench_results::trust::check_accepted;

#[derive(clap::Args)]
pub struct AcceptArgs {
    /// Accepts the finding with this code in every workload, or in one, so that it no longer counts
    /// against any figure. Every verdict says so. May be repeated, or list several with commas
    #[arg(long, value_name = "[WORKLOAD.]CODE", value_delimiter = ',')]
    accept: Vec<String>,
}

impl AcceptArgs {
    pub fn is_given(&self) -> bool {
        !self.accept.is_empty()
    }

    /// Adds to the plan's `accept`, and refuses an entry of either that is mistyped.
    pub fn add_to_plan(&self, plan: &mut Plan) -> Result<(), PlanError> {
        for entry in self.accept.iter().map(|entry| entry.trim().to_owned()) {
            if !plan.accept.contains(&entry) {
                plan.accept.push(entry);
            }
        }
        check_accepted(plan)
    }

    /// Also judges the limits again, so that their verdicts agree with what is said to be waived.
    pub fn add_to_result(&self, result: &mut RunResult) -> Result<(), PlanError> {
        if !self.is_given() {
            return Ok(());
        }
        self.add_to_plan(&mut result.plan)?;
        limits::judge(result)
    }
}
