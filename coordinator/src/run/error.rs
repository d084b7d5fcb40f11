//! The ways in which a run can fail to start or end early.

use stallbench_common::plan::PlanError;
use stallbench_results::analysis::resume::ResumeError;

use super::output_folder::StoreError;
use crate::cluster::Fault;

/// The run never began: nothing was written to any target, and no result is saved.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Resume(#[from] ResumeError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("can't listen on {0}: {1}")]
    Listen(std::net::SocketAddr, std::io::Error),
    #[error(
        "{agents} agents need {needed} open files here, but the limit is {limit}; raise it with \
         `ulimit -n {needed}`"
    )]
    Descriptors { agents: usize, needed: u64, limit: u64 },
}

/// Why a run ended early.
pub enum EarlyExit {
    Refused(Refusal),
    Fault(Fault),
    /// Holds any other problems that occurred.
    Interrupted(Fault),
}

impl From<Fault> for EarlyExit {
    fn from(fault: Fault) -> Self {
        EarlyExit::Fault(fault)
    }
}
