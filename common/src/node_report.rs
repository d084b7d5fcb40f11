//! What one node measured in one phase, besides its latencies.

use std::time::Duration;

use crate::coherence::CoherenceReport;
use crate::facts::TargetFacts;
use crate::gpu::GpuFacts;
use crate::op::Op;
use crate::progress::Latencies;
use crate::readback::Readback;
use crate::usage::Usage;
use crate::witness::CounterReading;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeReport {
    /// When the first and the last worker started, from the release.
    pub first_start: Duration,
    pub last_start: Duration,
    /// When the last worker finished, from the release.
    pub finish: Duration,
    /// Where that worker spent its time.
    pub slowest: TimeByCall,
    /// Of a checkpoint without fsync: when the last file was closed, from the release. `slowest`
    /// is then the worker that closed it.
    pub closed: Duration,
    pub totals: Totals,
    /// The node's clock minus cluster time, in nanoseconds.
    pub clock_offset: i64,
    pub clock_error: Duration,
    /// The release message arrived after the instant that it named.
    pub released_late: bool,
    /// For how long the agent was not running, between the release and `finish`.
    pub paused: Duration,
    /// For each rank, how many blocks or items it got through, or how many files it found.
    pub extents: Vec<u64>,
    /// Of a stream: how many transfers each rank made, over all its passes. Of a KV cache: how
    /// many requests each user has made, over all rounds.
    pub transfers: Vec<u64>,
    /// Of a step that reads data back.
    pub readback: Option<Readback>,
    /// Of a check of coherence.
    pub coherence: Option<CoherenceReport>,
    /// Of a step that locates kept files: the positions whose folders this node sees.
    pub located: Vec<u32>,
    /// When the node's first worker finished or, in a stream, the cluster's first rank. From the
    /// release.
    pub first_finish: Duration,
    /// Bytes read and written here by then.
    pub at_first_finish: (u64, u64),
    /// The mean time from the last node being ready for a step until this one heard of it.
    pub barrier_round: Duration,
    /// How queued I/O was done.
    pub engine: Option<QueueEngine>,
    /// From preflight.
    pub target: Option<TargetFacts>,
    pub scan: Option<DatasetScan>,
    pub gpus: Option<GpuFacts>,
    /// The nonce of a kept dataset that was found.
    pub kept_nonce: Option<u64>,
    /// A kept dataset's folder was found without its manifest.
    pub unfinished_dataset: bool,
    /// From a survey: the ids of other runs.
    pub other_runs: Vec<String>,
    /// Why the run could not always show that it was alive.
    pub lease_lapse: Option<String>,
    /// Of a timed phase. Where a direction has several, each of them must show the bytes.
    pub readings: Vec<CounterReading>,
    /// Of a paced stream: the transfers that were due but never made, each with its wait so far.
    pub overdue: Vec<Latencies>,
    /// Of an epoch with `sync_every` above 1: the steps that waited for this node's own data.
    pub step_waits: Vec<StepWait>,
    /// The sum of the waits that `step_waits` had no room for.
    pub unlisted_step_wait: Duration,
    /// Of a timed phase.
    pub usage: Usage,
    /// How many operations of each kind were timed.
    pub operations: Vec<OpCount>,
    /// On a target with several paths: each one's times, totals, operations and `readings`.
    pub paths: Vec<NodeReport>,
}

impl NodeReport {
    /// The report of each path, which is this one if the target has no more.
    pub fn by_path(&self) -> &[NodeReport] {
        if self.paths.is_empty() { std::slice::from_ref(self) } else { &self.paths }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OpCount {
    pub op: Op,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StepWait {
    pub step: u64,
    pub wait: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeByCall {
    pub open: Duration,
    pub write: Duration,
    pub fsync: Duration,
    pub close: Duration,
}

/// What kept several transfers of a rank in flight. `Threads` is last, since one node without
/// io_uring changes what the cluster's figures mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum QueueEngine {
    IoUring,
    Threads,
}

impl QueueEngine {
    /// As saved in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::IoUring => "io_uring",
            Self::Threads => "threads",
        }
    }
}

/// Sums over workers, phases or nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Totals {
    pub read_bytes: u64,
    pub write_bytes: u64,
    /// Bytes moved during the ramp-up, which no figure includes but a witness sees.
    pub ramp_up_read_bytes: u64,
    pub ramp_up_write_bytes: u64,
    /// Names seen while listing folders.
    pub entries: u64,
    /// Workers' time in storage operations.
    pub io_time: Duration,
    /// Workers' time generating, verifying, probing and evicting.
    pub harness_time: Duration,
    pub cpu_time: Duration,
    /// Workers' time ready to run but without a CPU.
    pub cpu_wait: Duration,
    /// Bytes whose residency was probed just before reading them.
    pub probed_bytes: u64,
    pub cached_bytes: u64,
    /// Bytes for which the probe was blind.
    pub blind_bytes: u64,
    /// Bytes that read-ahead fetched and nobody read. A witness must see these too.
    #[serde(default)]
    pub unused_read_ahead_bytes: u64,
    /// The bytes of transfers that ended while another workload was at work.
    pub contended_read_bytes: u64,
    pub contended_write_bytes: u64,
    /// Requests to an object store, those of them that repeated a failed one, and those that it
    /// answered by asking to slow down.
    pub requests: u64,
    pub retries: u64,
    pub throttled: u64,
    /// The bytes that cuFile moved, and those of them that are proven to have bypassed host memory.
    #[serde(default)]
    pub cufile_bytes: u64,
    #[serde(default)]
    pub gpu_direct_bytes: u64,
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.read_bytes += other.read_bytes;
        self.write_bytes += other.write_bytes;
        self.ramp_up_read_bytes += other.ramp_up_read_bytes;
        self.ramp_up_write_bytes += other.ramp_up_write_bytes;
        self.entries += other.entries;
        self.io_time += other.io_time;
        self.harness_time += other.harness_time;
        self.cpu_time += other.cpu_time;
        self.cpu_wait += other.cpu_wait;
        self.probed_bytes += other.probed_bytes;
        self.cached_bytes += other.cached_bytes;
        self.blind_bytes += other.blind_bytes;
        self.unused_read_ahead_bytes += other.unused_read_ahead_bytes;
        self.contended_read_bytes += other.contended_read_bytes;
        self.contended_write_bytes += other.contended_write_bytes;
        self.requests += other.requests;
        self.retries += other.retries;
        self.throttled += other.throttled;
        self.cufile_bytes += other.cufile_bytes;
        self.gpu_direct_bytes += other.gpu_direct_bytes;
    }
}

/// What a node sees in a user's dataset folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DatasetScan {
    pub files: u64,
    pub skipped: u64,
    /// The files that lie on another filesystem than the folder.
    pub elsewhere: u64,
    pub digest: u64,
}
