//! How a sweep chooses its points.

use stallbench_common::plan::{ClusterShape, Plan, PlanError};
use stallbench_results::analysis::sweep::Sweep;
use stallbench_results::result::RunResult;

/// Chooses the points.
pub trait SweepStrategy {
    /// The sweep as it is saved before its first point.
    fn empty_sweep(&self, command: &str, started_at: String) -> Sweep;

    /// The points that are known before any has run.
    fn known_points(&self) -> &[PlannedPoint];

    /// Checks what can be checked before the agents are started.
    fn check_for(&self, nodes: usize) -> Result<(), PlanError>;

    /// Checks what depends on the agents that joined, before any I/O.
    fn resolve(&mut self, cluster: ClusterShape) -> Result<(), PlanError>;

    fn next(&mut self) -> Option<PlannedPoint>;

    /// Receives the result of the latest point, which may decide the next.
    fn record(&mut self, _result: &RunResult, _sweep: &mut Sweep) {}
}

/// One point to run.
#[derive(Clone)]
pub struct PlannedPoint {
    pub(super) value: String,
    pub(super) folder: String,
    pub(super) plan: Plan,
}
