//! What the caller asks of a run, and what it gets back.

use std::sync::Arc;
use std::time::Duration;

use stallbench_common::plan::Plan;
use stallbench_results::analysis::resume::Resumption;
use stallbench_results::result::{Labels, RunResult};

use super::output_folder::OutputFolder;
use crate::launch::Agents;

/// A plan whose targets all have absolute paths, and where its result goes.
pub struct System {
    pub plan: Plan,
    pub out: OutputFolder,
    /// The result that `--resume` continues.
    pub earlier: Option<Arc<Resumption>>,
}

pub struct Request {
    /// One system, or two that alternate on the same agents for `--versus`.
    pub systems: Vec<System>,
    pub agents: Agents,
    pub settings: Settings,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub repeats: u32,
    /// Runs only these workloads and those that they need. Empty for all.
    pub only: Vec<String>,
    /// Leaves the written data in place.
    pub keep: bool,
    /// The command line, which is recorded in the result.
    pub command: String,
    pub labels: Labels,
    pub join_timeout: Duration,
    /// A node that is silent for this long is lost.
    pub node_timeout: Duration,
    /// One operation that takes this long ends the run.
    pub stall_timeout: Duration,
}

pub struct Finished {
    pub result: RunResult,
    pub out: OutputFolder,
    /// If not, the result's problems say why.
    pub is_saved: bool,
}
