//! The errors that end a run.

use stallbench_common::progress::Stuck;
use stallbench_results::result::Problem;

/// Why a run can't go on.
pub type Fault = Vec<Problem>;

pub fn fault(node: Option<&str>, message: impl Into<String>) -> Fault {
    vec![Problem::new(node, message)]
}

/// The fault for a node whose agent still answers, but which has been in one operation too long.
pub fn stall(node: &str, Stuck { op, elapsed }: Stuck) -> Fault {
    let message = format!(
        "stalled in {} for {} s: the agent is alive, but its filesystem doesn't answer; check its \
         mount and the storage servers",
        op.name(),
        elapsed.as_secs()
    );
    fault(Some(node), message)
}
