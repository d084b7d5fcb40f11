//! What a run saw of a workload that its metrics don't show. The rules in `trust` judge it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::phase_usage::PhaseUsage;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Observations {
    /// The first checkpoint that started later than the harness alone can explain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub late_checkpoint: Option<LateCheckpoint>,
    /// The longest mean time that a barrier between steps took, on any node and in any epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub barrier_round: Option<f64>,
    /// An upper estimate of the share of buffered writes that replaced others before a sync.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overwritten_fraction: Option<f64>,
    /// Workloads that ran at the same time and share a witness claim more reads than it saw. This
    /// is the excess, as a share of this workload's reads, in the worst repeat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_read_shortfall: Option<f64>,
    /// The same excess for writes, as a share of this workload's writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_write_shortfall: Option<f64>,
    /// Special files in a user's dataset, and links that were not followed.
    pub files_skipped: u64,
    /// The files of a user's dataset that lie on another filesystem than its folder.
    #[serde(skip_serializing_if = "is_zero")]
    pub files_elsewhere: u64,
    /// Why a dataset was generated where a kept one was to be expected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_dataset: Option<MissingDataset>,
    /// The ids of other runs that were active on its targets while it was measured.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_runs: Vec<String>,
    /// For each of its targets with `fill`, the lowest share that was used before or after a repeat.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub least_fill: BTreeMap<String, f64>,
    /// Several agents read the same files through one page cache.
    pub shared_page_cache: bool,
    /// Items were looked up through a client that had already touched them.
    pub warm_lookups: bool,
    /// No two nodes of a `coherence` workload saw its files through different mounts.
    #[serde(skip_serializing_if = "is_zero")]
    pub one_mount: bool,
    /// The system's words for a lock call that failed other than by meeting a lock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock_error: Option<String>,
    /// The nodes that were clearly slower than the rest, slowest first.
    pub slow_nodes: Vec<String>,
    /// Requests to an object store that were repeated outside the timed phases.
    pub untimed_retries: u64,
    /// For how long the coordinator was suspended or had no CPU, while the workload ran.
    #[serde(skip_serializing_if = "is_zero")]
    pub coordinator_pause: f64,
    /// By node: for how long its agent was suspended or had no CPU, within the timed windows.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub agent_pauses: BTreeMap<String, f64>,
    /// For how long an operation had been hanging when the workload was cut short.
    #[serde(skip_serializing_if = "is_zero")]
    pub unfinished_wait: f64,
    /// The evidence for its `bottleneck`, by phase. Empty in results of release 0.1.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<PhaseUsage>,
    /// The saved result has no `observations`, and `migrate` must recover them.
    #[serde(skip)]
    pub(super) is_unrecorded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LateCheckpoint {
    /// Counts the checkpoints, from 1.
    pub number: u64,
    pub delay: f64,
}

/// The gravest is last.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum MissingDataset {
    /// The plan keeps its dataset, and none was there.
    Absent,
    /// It lacked its manifest, or some nodes lacked their copy.
    Incomplete,
    /// It was there earlier in the same run.
    Vanished,
}

fn is_zero<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Observations {
    pub(super) fn unrecorded() -> Self {
        Self { is_unrecorded: true, ..Self::default() }
    }
}
