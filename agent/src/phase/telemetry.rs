//! Collects what workers measure, and turns it into deltas for the coordinator.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use stallbench_common::clock::{ClusterTime, duration};
use stallbench_common::histogram::{Histogram, Recorder};
use stallbench_common::op::Op;
use stallbench_common::progress::{Latencies, Progress, Slot, Stuck};

use super::pauses::Pauses;

/// An operation that has run for this many nanoseconds is reported as stuck.
const STUCK_AFTER: i64 = 1_000_000_000;
/// Fewer latencies than this are cheaper to keep as a list than in a histogram.
const LIST_LIMIT: usize = 1024;

/// Each operation has two latency logs. The second holds operations that overlapped a burst.
const LOGS: usize = 64;
const CONTENDED: usize = LOGS / 2;

/// Packs an operation, whether it was contended, and a latency or an instant into one word.
#[derive(Clone, Copy)]
pub struct PackedTime(u64);

impl PackedTime {
    #[inline]
    pub fn new(op: Op, contended: bool, nanos: i64) -> Self {
        let log = op as usize + usize::from(contended) * CONTENDED;
        Self(nanos.max(0) as u64 * LOGS as u64 + log as u64)
    }

    fn log(self) -> usize {
        self.0 as usize % LOGS
    }

    fn nanos(self) -> u64 {
        self.0 / LOGS as u64
    }
}

const _: () = assert!(Op::ALL.len() <= CONTENDED);

/// One thread's running totals. Only that thread writes them, and they share no cache line.
#[derive(Default)]
#[repr(align(128))]
pub struct ThreadCounters {
    read_bytes: AtomicU64,
    write_bytes: AtomicU64,
    ops: AtomicU64,
    /// The operation in progress and its start, as a `PackedTime`. Zero while idle.
    in_progress: AtomicU64,
    /// The same for the oldest transfer that the thread has queued in the kernel.
    oldest_queued: AtomicU64,
}

impl ThreadCounters {
    #[inline]
    pub fn begin(&self, op: Op, now: i64) {
        self.in_progress.store(PackedTime::new(op, false, now).0, Relaxed);
    }

    #[inline]
    pub fn set_idle(&self) {
        self.in_progress.store(0, Relaxed);
    }

    pub fn set_oldest_queued(&self, oldest: Option<(Op, i64)>) {
        let packed = oldest.map_or(0, |(op, began)| PackedTime::new(op, false, began).0);
        self.oldest_queued.store(packed, Relaxed);
    }

    #[inline]
    pub fn count(&self, read_bytes: u64, write_bytes: u64) {
        for (counter, more) in
            [(&self.read_bytes, read_bytes), (&self.write_bytes, write_bytes), (&self.ops, 1)]
        {
            counter.store(counter.load(Relaxed) + more, Relaxed);
        }
    }

    pub fn bytes(&self) -> (u64, u64) {
        (self.read_bytes.load(Relaxed), self.write_bytes.load(Relaxed))
    }
}

#[derive(Default)]
struct LatencyLog {
    list: Vec<u64>,
    histogram: Option<Box<Recorder>>,
}

impl LatencyLog {
    #[inline]
    fn add(&mut self, nanos: u64) {
        match &mut self.histogram {
            Some(histogram) => histogram.record(nanos),
            None if self.list.len() < LIST_LIMIT => self.list.push(nanos),
            None => {
                let histogram = self.histogram.insert(Box::default());
                self.list.drain(..).chain([nanos]).for_each(|nanos| histogram.record(nanos));
            }
        }
    }

    fn into_latencies(self, log: usize) -> Option<Latencies> {
        let counts: Vec<_> = match self.histogram {
            Some(histogram) => histogram.recorded().collect(),
            // Thousands of nodes send at once, and the coordinator merges sorted buckets fastest.
            None => {
                let mut histogram = Histogram::default();
                self.list.into_iter().for_each(|nanos| histogram.record(nanos, 1));
                histogram.recorded().collect()
            }
        };
        let (op, contended) = (*Op::ALL.get(log % CONTENDED)?, log >= CONTENDED);
        (!counts.is_empty()).then_some(Latencies { op, contended, counts })
    }
}

#[derive(Default)]
struct Samples {
    threads: Vec<Arc<ThreadCounters>>,
    sampled: [u64; 3],
    slots: Vec<Slot>,
    /// The latency period of the last sample, counted in cluster time.
    period: Option<i64>,
    are_latencies_due: bool,
}

pub struct Telemetry {
    latency_period: i64,
    samples: Mutex<Samples>,
    pub(super) pauses: Mutex<Pauses>,
    /// Shared by all the node's workers, so that memory doesn't grow with their number.
    latencies: Mutex<[[LatencyLog; CONTENDED]; 2]>,
}

impl Telemetry {
    pub(super) fn new(latency_period: i64, pauses: Pauses) -> Self {
        Self {
            latency_period: latency_period.max(1),
            samples: Mutex::default(),
            pauses: Mutex::new(pauses),
            latencies: Mutex::default(),
        }
    }

    pub fn add_thread(&self) -> Arc<ThreadCounters> {
        let thread = Arc::<ThreadCounters>::default();
        self.samples.lock().threads.push(thread.clone());
        thread
    }

    pub fn add_latencies(&self, batch: &mut Vec<PackedTime>) {
        let mut logs = self.latencies.lock();
        batch
            .drain(..)
            .for_each(|latency| logs.as_flattened_mut()[latency.log()].add(latency.nanos()));
    }

    /// Credits everything since the last sample to the slot that holds `at`. Call it in every slot:
    /// a gap counts as a pause of the agent.
    pub fn sample(&self, at: ClusterTime) {
        self.pauses.lock().note_sample(at);
        let mut samples = self.samples.lock();
        // All nodes send latencies after the same instants, which the series over time is cut at.
        let period = (at.0 + 1).div_euclid(self.latency_period);
        samples.are_latencies_due |= samples.period.replace(period).is_some_and(|p| p < period);
        let sum = |counter: fn(&ThreadCounters) -> &AtomicU64| {
            samples.threads.iter().map(|thread| counter(thread).load(Relaxed)).sum()
        };
        let totals: [u64; 3] = [sum(|t| &t.read_bytes), sum(|t| &t.write_bytes), sum(|t| &t.ops)];
        let before = std::mem::replace(&mut samples.sampled, totals);
        if totals != before {
            let [read_bytes, write_bytes, ops] =
                [0, 1, 2].map(|index| totals[index] - before[index]);
            samples.slots.push(Slot { at, read_bytes, write_bytes, ops });
        }
    }

    /// Takes what has not been sent yet. Latencies are included once a period, and at the `last` call.
    pub fn drain(&self, now: i64, last: bool) -> Progress {
        let mut samples = self.samples.lock();
        let mut latencies = Vec::new();
        if std::mem::take(&mut samples.are_latencies_due) || last {
            let logs = std::mem::take(&mut *self.latencies.lock());
            latencies.extend(
                logs.into_iter()
                    .flatten()
                    .zip(0..)
                    .filter_map(|(log, index)| log.into_latencies(index)),
            );
        }
        let busy = samples
            .threads
            .iter()
            .flat_map(|thread| [&thread.in_progress, &thread.oldest_queued])
            .map(|began| began.load(Relaxed))
            .filter(|in_progress| *in_progress != 0);
        let stuck = busy.min().map(PackedTime).and_then(|oldest| {
            let elapsed = now - oldest.nanos() as i64;
            (elapsed > STUCK_AFTER && !last)
                .then(|| Stuck { op: Op::ALL[oldest.log()], elapsed: duration(elapsed) })
        });
        Progress { slots: std::mem::take(&mut samples.slots), latencies, stuck }
    }
}
