//! All metrics of one workload kind: its own, those of its operations, and those of every kind.

use std::collections::HashMap;

use super::definition::Requirement::{Events, GpuDirect, Neighbours, Staging};
use super::definition::{Basis, Contention, Definition as D};
use crate::op::Op;
use crate::witness::Direction::{Read, Write};

/// Prefixes that confine a metric to the time when another workload was at work, or when none was.
pub const CONTENDED: &str = "contended_";
pub const QUIET: &str = "quiet_";
/// The prefix of an operation's metrics in the drain of a staged checkpoint.
pub const DRAIN: &str = "drain_";

/// I/O that a cache serves goes on through an outage.
const ALL_IO: Basis = Basis::READS.union(Basis::WRITES);

pub const OF_BUCKETS: [(&str, D); 3] = [
    (
        "requests",
        D::COUNT.per_node().means(
            "The requests from the release on, including those of a ramp-up, those that failed, \
             and failed connections.",
        ),
    ),
    ("retries", D::COUNT.per_node().means("The requests that repeated a failed one.")),
    (
        "requests_throttled",
        D::COUNT.per_node().means(
            "The requests that the store answered with `SlowDown`, 429 or a bare 503. If a store \
             refuses a part by closing the connection, that counts only in `retries`.",
        ),
    ),
];

pub const OF_WITNESSES: [(&str, D); 4] = [
    (
        Read.witnessed_metric(),
        D::BYTES.per_node().means(
            "The bytes that the witness saw come from the storage in the timed windows. Agents \
             that share a counter count it once, and the bytes of a ramp-up are subtracted.",
        ),
    ),
    (
        Write.witnessed_metric(),
        D::BYTES.per_node().means(
            "The bytes that the witness saw go to the storage in the timed windows. Agents that \
             share a counter count it once, and the bytes of a ramp-up are subtracted.",
        ),
    ),
    (
        Read.proven_metric(),
        D::SHARE.per_node().means(
            "The share of the bytes read that the witness confirms. A surplus on one node or in \
             one round makes up for no shortfall elsewhere.",
        ),
    ),
    (
        Write.proven_metric(),
        D::SHARE.per_node().means(
            "The share of the bytes written that the witness confirms. A surplus on one node or \
             in one round makes up for no shortfall elsewhere.",
        ),
    ),
];

pub const OF_EVERY_KIND: [(&str, D); 11] = [
    (
        "contended_fraction",
        D::SHARE.requiring(Neighbours).means(
            "The share of the measured time in which another workload of the same `alongside` \
             group was at work.",
        ),
    ),
    (
        "dip_max",
        D::LOSS.requiring(Events).resting_on(ALL_IO).maximum().means(
            "How far the rate in the worst second after an event fell below the baseline, which \
             is the mean rate before the first event.",
        ),
    ),
    (
        "gap_max",
        D::WAIT
            .requiring(Events)
            .resting_on(ALL_IO)
            .maximum()
            .means("The longest time after an event in which no operation ended on any node."),
    ),
    (
        "recovery_max",
        D::WAIT.requiring(Events).resting_on(ALL_IO).maximum().means(
            "The time from an event until a second's rate is back at 90% of the baseline. A \
             recovery counts only after the last second that was at least half as far below the \
             baseline as the dip.",
        ),
    ),
    (
        "cached_fraction",
        D::SHARE
            .per_node()
            .means("The share of the bytes read that were already in the clients' page cache."),
    ),
    (
        "estimated_cached_fraction",
        D::SHARE.means(
            "The part of `cached_fraction` that is calculated and not measured: the reads of a \
             stream that are expected to return to a page within one pass.",
        ),
    ),
    (
        "gpu_direct_fraction",
        D::SHARE
            .requiring(GpuDirect)
            .per_node()
            .means("The share of the bytes that are proven to have bypassed host memory."),
    ),
    (
        "start_skew",
        D::OVERHEAD.means(
            "The time from the first rank's start to the last rank's start, in the worst phase.",
        ),
    ),
    (
        "harness_fraction",
        D::SHARE.per_node().means(
            "The share of the workers' busy time that stallbench spent on generating and \
             verifying data, probing the cache and evicting pages. That time is inside the \
             window. It is part of no latency, except that of other transfers in flight in the \
             same io_uring.",
        ),
    ),
    (
        "client_cpu_fraction",
        D::SHARE
            .per_node()
            .means("The workers' CPU time, as a share of what the agents' CPUs could give."),
    ),
    (
        "client_cpu_wait_fraction",
        D::SHARE
            .per_node()
            .means("The share of the workers' busy time that they spent waiting for a CPU."),
    ),
];

/// What is reported of each operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Throughput,
    Bytes,
    Rate,
    Ops,
    /// A suffix such as `p99`, and its quantile.
    Latency(&'static str, f64),
}

impl Statistic {
    pub const QUANTILES: [(&str, f64); 4] =
        [("p50", 0.5), ("p99", 0.99), ("p999", 0.999), ("max", 1.0)];

    pub fn all() -> impl Iterator<Item = Self> {
        let latencies = Self::QUANTILES.map(|(suffix, quantile)| Self::Latency(suffix, quantile));
        [Self::Throughput, Self::Bytes, Self::Rate, Self::Ops].into_iter().chain(latencies)
    }

    /// The metric's name, such as `read_p99`.
    pub fn name(self, op: Op) -> String {
        let suffix = match self {
            Self::Throughput => "throughput",
            Self::Bytes => "bytes",
            Self::Rate => "rate",
            Self::Ops => "ops",
            Self::Latency(suffix, _) => suffix,
        };
        format!("{}_{suffix}", op.name())
    }

    /// `basis` is what the speed of `op` rests on. None for the bytes of what moves none.
    pub fn definition(self, op: Op, basis: Basis) -> Option<D> {
        let moves_bytes = matches!(op, Op::Read | Op::Write);
        // A rate's window includes the final fsync, which a single write's latency doesn't.
        let of_window = basis.difference(Basis::SINGLE_WRITES);
        let definition = match self {
            Self::Throughput | Self::Bytes if !moves_bytes => return None,
            Self::Throughput => D::THROUGHPUT.resting_on(of_window).with_floor(),
            Self::Bytes => D::BYTES.resting_on(of_window),
            Self::Rate => D::RATE.resting_on(of_window),
            Self::Ops => D::COUNT.resting_on(of_window),
            Self::Latency(_, quantile) => D::WAIT.resting_on(basis).quantile(quantile),
        };
        Some(definition.of(op).per_node().means(self.meaning()))
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Throughput => {
                "The bytes moved, divided by the total time of the windows in which the operation \
                 occurred. It is never a sum or a mean of rates. Only `read` and `write` have it."
            }
            Self::Bytes => {
                "The bytes moved in the whole workload. Only `read` and `write` have it."
            }
            Self::Rate => {
                "The number of operations, divided by the total time of the windows in which the \
                 operation occurred."
            }
            Self::Ops => {
                "The number of operations in the whole workload. A transfer that the kernel cuts \
                 short is resumed, and counts as one operation."
            }
            Self::Latency(..) => {
                "The median, the 99th and 99.9th percentiles, and the maximum of the latency. \
                 They come from one histogram of all operations on all nodes, which is exact to \
                 three digits."
            }
        }
    }
}

/// Metrics by name, in the order in which they are listed to users.
#[derive(Default)]
pub struct Catalog {
    names: Vec<String>,
    definitions: HashMap<String, D>,
}

impl Catalog {
    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn get(&self, name: &str) -> Option<D> {
        self.definitions.get(name).copied()
    }

    /// For a percentile: the name of its histogram, and the metric that counts what is in it.
    pub fn samples_of(&self, name: &str) -> Option<(String, String)> {
        self.get(name)?.quantile?;
        let (histogram, _) = name.rsplit_once('_')?;
        Some((histogram.into(), format!("{histogram}_ops")))
    }

    /// `operations` come with what their speed rests on. `own` metrics that are also reported for
    /// contended and quiet time are named in `split`.
    pub(crate) fn new(own: &[(&str, D)], operations: &[(Op, Basis)], split: &[&str]) -> Self {
        let mut catalog = Self::default();
        let uses_buckets = operations.iter().any(|(op, _)| *op == Op::FirstByte);
        let of_buckets = OF_BUCKETS.iter().filter(|_| uses_buckets);
        for (name, definition) in
            own.iter().chain(of_buckets).chain(&OF_EVERY_KIND).chain(&OF_WITNESSES)
        {
            catalog.add(name.to_string(), *definition);
        }
        let of_ops = of_operations(operations);
        of_ops.iter().for_each(|(name, definition)| catalog.add(name.clone(), *definition));
        let own_split = own.iter().filter(|(name, _)| split.contains(name));
        let own_split = Vec::from_iter(own_split.map(|(name, own)| (name.to_string(), *own)));
        for (prefix, contention) in [(CONTENDED, Contention::Contended), (QUIET, Contention::Quiet)]
        {
            for (name, whole) in of_ops.iter().chain(&own_split) {
                let part = D {
                    per_node: false,
                    has_floor: false,
                    confined_to: Some(contention),
                    ..whole.requiring(Neighbours)
                };
                catalog.add(format!("{prefix}{name}"), part);
            }
        }
        catalog
    }

    /// Adds the metrics of the operations that copy a staged checkpoint to its second tier.
    pub(crate) fn with_drain(mut self, operations: &[(Op, Basis)]) -> Self {
        let of_witnesses = OF_WITNESSES.iter().filter(|_| !operations.is_empty());
        let of_witnesses = of_witnesses.map(|(name, definition)| (name.to_string(), *definition));
        for (name, whole) in of_operations(operations).into_iter().chain(of_witnesses) {
            self.add(format!("{DRAIN}{name}"), D { per_node: false, ..whole.requiring(Staging) });
        }
        self
    }

    /// Makes every metric that depends on the storage rest on `basis` too.
    pub(crate) fn all_resting_on(mut self, basis: Basis) -> Self {
        let rating = self.definitions.values_mut().filter(|d| d.depends_on_storage());
        rating.for_each(|definition| definition.rests_on |= basis);
        self
    }

    fn add(&mut self, name: String, definition: D) {
        self.names.push(name.clone());
        self.definitions.insert(name, definition);
    }
}

fn of_operations(operations: &[(Op, Basis)]) -> Vec<(String, D)> {
    let of_one = |&(op, basis): &(Op, Basis)| {
        Statistic::all().filter_map(move |each| Some((each.name(op), each.definition(op, basis)?)))
    };
    operations.iter().flat_map(of_one).collect()
}
