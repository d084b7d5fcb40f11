//! The result of one workload.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stallbench_common::histogram::Histogram;
use stallbench_common::metric::Unit;
use stallbench_common::plan::{KindName, Written};

use super::bottleneck::Bottleneck;
use super::latency_series::LatencySeries;
use super::observations::Observations;
use super::spread::Spread;
use super::verification::Verification;

pub type Metrics = BTreeMap<String, Metric>;
/// Metrics without their units, which are those of the workload's metrics of the same names.
pub type Values = BTreeMap<String, f64>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Metric {
    pub value: f64,
    pub unit: Unit,
    /// Present from two repeats on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spread: Option<Spread>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadResult {
    pub name: String,
    pub kind: KindName,
    /// Whether every repeat ran to its end. If not, the figures are those so far.
    pub complete: bool,
    /// It ran on `null:`.
    pub simulated: bool,
    pub ranks: u64,
    /// Null unless one node is clearly slower than the rest.
    pub straggler: Option<String>,
    /// What held it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bottleneck: Option<Bottleneck>,
    /// Present if it read anything.
    pub cache: Option<CacheUse>,
    /// The counters that witnessed its bytes, such as `network` or `process_io+block_device`, or
    /// `none` if no counter follows the target. Null where no witness was asked.
    #[serde(default)]
    pub witness: Option<String>,
    /// `io_uring` or `threads`, for a queue depth above 1.
    pub engine: Option<String>,
    /// The size of its writes to a bucket, which S3's limits on parts decide.
    #[serde(default)]
    pub put_size: Option<u64>,
    /// It read a dataset that an earlier run had kept.
    pub reused_dataset: bool,
    /// It went on without some of its nodes.
    #[serde(default)]
    pub degraded: bool,
    #[serde(default = "Observations::unrecorded")]
    pub observations: Observations,
    /// Present with `verify = true`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// The files that it left on its targets, for `stallbench verify`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<Written>,
    /// All repeats as one; counts and sums are those of one repeat.
    pub metrics: Metrics,
    /// The latencies of all nodes and repeats, by operation.
    pub histograms: BTreeMap<String, Histogram>,
    pub repeats: Vec<Repeat>,
    pub nodes: Vec<NodeFigures>,
    /// For a target with several `paths`, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathFigures>,
    /// What `run --resume` needs to add to the finished repeats. Its form is private to a release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume_state: Option<serde_json::Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CacheUse {
    pub state: CacheState,
    /// The distinct bytes that were read.
    pub working_set: u64,
    /// The RAM of the workload's hosts together.
    pub client_memory: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CacheState {
    /// At most half was found in the clients' RAM; `cached_fraction` says how much.
    Cold,
    /// Most of it came from the clients' RAM, or from another cache on them.
    Cached,
    /// Direct I/O passed the page cache by.
    Bypassed,
    /// Neither the probe nor a witness shows where the reads came from.
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Repeat {
    pub complete: bool,
    pub metrics: Values,
    pub rounds: Vec<Round>,
    pub series: Series,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency_series: Option<LatencySeries>,
    /// Where its time axis starts, from the start of the run.
    #[serde(default)]
    pub origin: f64,
    /// The start and end of each stretch in which a workload alongside was at work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bursts: Vec<[f64; 2]>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<EventEffect>,
}

/// What an event did to a workload, until the next event. A figure is null where the workload ran
/// too briefly before the first event, or wanted no I/O while this one lasted.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EventEffect {
    pub name: String,
    /// When its command began, and its `undo`, on the time axis of the series.
    pub at: f64,
    pub undone_at: Option<f64>,
    /// The mean rate before the first event: bytes a second or, for metadata, operations.
    pub baseline: Option<f64>,
    /// How far the worst second fell below the baseline, as a share of it.
    pub dip: Option<f64>,
    /// The longest time in which no operation ended on any node.
    pub gap: Option<f64>,
    /// The longest time without any operation before the first event.
    pub gap_before: f64,
    /// From the event until the rate was back at 90% of the baseline. Null if it never was.
    pub recovery: Option<f64>,
    /// How exact these times are.
    pub resolution: f64,
}

/// One timed phase: a checkpoint, a restore, an epoch, a pass of one operation.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    /// Such as `checkpoint`, `restore`, `epoch`, `write` or `stat`.
    pub phase: String,
    /// Counts the rounds of this phase, from 0.
    pub index: u64,
    /// When its window opened, on the time axis of the series.
    pub start: f64,
    pub duration: f64,
    /// How long it was from `start` until the first rank had finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_finish: Option<f64>,
    /// The run ended or was saved during this round, and the figures are those so far.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut_short: bool,
    pub metrics: Values,
}

/// What ended in each interval, from the first release on. The intervals add up to the totals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Series {
    pub interval: f64,
    pub read_bytes: Vec<u64>,
    pub write_bytes: Vec<u64>,
    pub ops: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NodeFigures {
    pub name: String,
    /// Over all repeats. Percentiles are rounded up by as much as 3%.
    pub metrics: Values,
    /// The last repeat, more coarsely than the cluster's series.
    pub series: Series,
    /// Its part in the checkpoint with the longest stall.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slowest_checkpoint: Option<CheckpointBar>,
    /// Its time for the same work over the median node's, in the phase in which it lagged most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slowness: Option<f64>,
    /// For how long the other nodes waited for it between steps, over all repeats.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waited_for: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PathFigures {
    pub path: String,
    /// How many ranks have their files there.
    pub ranks: u64,
    /// Counts, bytes and rates over all repeats. A rate covers the time until the path's last rank
    /// had finished.
    pub metrics: Values,
}

/// A node's slowest writer. What `finish` holds beyond the five parts is the harness's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckpointBar {
    /// The node's last start, from the release.
    pub start: f64,
    pub open: f64,
    pub write: f64,
    pub fsync: f64,
    pub close: f64,
    /// From the release.
    pub finish: f64,
}

impl WorkloadResult {
    pub fn value(&self, metric: &str) -> Option<f64> {
        self.metrics.get(metric).map(|metric| metric.value)
    }

    /// The rounds of every repeat.
    pub fn rounds(&self) -> impl Iterator<Item = &Round> {
        self.repeats.iter().flat_map(|repeat| &repeat.rounds)
    }

    /// No probe and no witness has reported on it then.
    pub fn has_only_a_cut_round(&self) -> bool {
        self.rounds().next().is_some_and(|round| round.cut_short)
    }

    /// True for a round that no job waits for.
    pub fn is_housekeeping(&self, round: &Round) -> bool {
        self.kind.declaration().is_housekeeping(&round.phase)
    }

    /// The figures over all repeats, without their units.
    pub fn values(&self) -> Values {
        self.metrics.iter().map(|(name, metric)| (name.clone(), metric.value)).collect()
    }

    /// One value for each complete repeat that has the metric.
    pub fn repeat_values(&self, metric: &str) -> Vec<f64> {
        let complete = self.repeats.iter().filter(|repeat| repeat.complete);
        complete.filter_map(|repeat| repeat.metrics.get(metric).copied()).collect()
    }
}
