//! What a run looks like at one instant, for the live view and for `--metrics`.

use std::collections::BTreeMap;
use std::time::Duration;

use stallbench_common::op::Op;
use stallbench_common::progress::{Slot, Stuck};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// What the run does while no workload does anything, such as "cleaning up".
    pub activity: Option<String>,
    /// `KEY=VALUE` of a sweep's current point.
    pub point: Option<String>,
    /// Every workload that has started, in the order of their first starts.
    pub workloads: Vec<WorkloadSnapshot>,
    /// Nodes with an operation that has not returned, each with its oldest.
    pub stalled: BTreeMap<String, Stuck>,
}

#[derive(Clone, Debug, Default)]
pub struct WorkloadSnapshot {
    pub name: String,
    /// `a` or `b` in a run that alternates between two systems.
    pub side: Option<&'static str>,
    pub totals: WorkloadTotals,
    /// None once it has ended.
    pub running: Option<Running>,
}

/// Sums over all of a workload's repeats, and over all points of a sweep.
#[derive(Clone, Debug, Default)]
pub struct WorkloadTotals {
    /// The bytes and operations of timed phases, by the stem of their metrics, such as `read`.
    pub bytes: BTreeMap<String, u64>,
    pub ops: BTreeMap<String, u64>,
    /// Each node's part of the timed phases.
    pub nodes: BTreeMap<String, Amounts<u64>>,
}

#[derive(Clone, Debug, Default)]
pub struct Running {
    /// Such as "save: checkpoint 2 of 5".
    pub activity: String,
    /// How much of the activity is done and how long the rest will take, where that is known.
    pub fraction: Option<f64>,
    pub left: Option<Duration>,
    /// The same time for all of a workload's rounds, if it has several.
    pub left_in_all: Option<Duration>,
    /// The current phase counts in the result.
    pub is_timed: bool,
    /// It waits for its `delay`, or for concurrent workloads to prepare their files.
    pub is_waiting: bool,
    pub is_ramping_up: bool,
    /// Of the current phase over the last few seconds. None until it has run for long enough.
    pub rates: Option<Amounts<f64>>,
    /// Recent latencies, by the stem of their metrics.
    pub latencies: BTreeMap<String, Latency>,
    /// How long training waited for the last checkpoint.
    pub checkpoint_stall: Option<Duration>,
    /// The nodes of the current phase.
    pub nodes: Vec<NodeSnapshot>,
}

#[derive(Clone, Debug, Default)]
pub struct NodeSnapshot {
    pub name: String,
    pub rates: Option<Amounts<f64>>,
    /// It has done its part of the phase, or is lost.
    pub has_finished: bool,
    pub stuck: Option<Stuck>,
}

/// In seconds, rounded up by less than 1%.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Latency {
    pub op: Op,
    pub count: u64,
    pub p50: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
    /// Since the latest of them was reported.
    pub age: Duration,
    /// Some of these operations belong to the current activity.
    pub is_current: bool,
}

/// Totals, or rates a second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amounts<T> {
    pub read_bytes: T,
    pub write_bytes: T,
    pub ops: T,
}

impl<T: std::ops::AddAssign> std::ops::AddAssign for Amounts<T> {
    fn add_assign(&mut self, other: Self) {
        self.read_bytes += other.read_bytes;
        self.write_bytes += other.write_bytes;
        self.ops += other.ops;
    }
}

impl From<&Slot> for Amounts<u64> {
    fn from(&Slot { read_bytes, write_bytes, ops, .. }: &Slot) -> Self {
        Self { read_bytes, write_bytes, ops }
    }
}
