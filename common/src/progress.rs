//! What a node sends while a phase runs. Every operation is reported exactly once.

use std::time::Duration;

use crate::clock::ClusterTime;
use crate::op::Op;

/// What happened since the last such message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// Only those in which an operation ended.
    pub slots: Vec<Slot>,
    pub latencies: Vec<Latencies>,
    /// The operation that has been under way longest, if for over a second.
    pub stuck: Option<Stuck>,
}

/// The operations that ended in one slot of the time series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    /// An instant within the slot.
    pub at: ClusterTime,
    pub read_bytes: u64,
    pub write_bytes: u64,
    pub ops: u64,
}

/// A sparse histogram of one operation's latencies, exact to three digits.
#[derive(Clone, Debug, PartialEq)]
pub struct Latencies {
    pub op: Op,
    /// These operations overlapped another workload's burst.
    pub contended: bool,
    /// Nanoseconds, each with how often it occurred. The longest is exact.
    pub counts: Vec<(u64, u64)>,
}

/// An operation that has not returned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stuck {
    pub op: Op,
    pub elapsed: Duration,
}
