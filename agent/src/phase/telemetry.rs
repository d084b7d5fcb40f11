//! Collects what workers measure, and turns it into deltas for the coordinator.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use stallbench_common::clock::{ClusterTime, duration, monotonic};
use stallbench_common::histogram::Recorder;
use stallbench_common::op::Op;
use stallbench_common::progress::{Latencies, Progress, Slot, Stuck};

const STUCK_AFTER: i64 = 1_000_000_000;
/// Fewer latencies than this are cheaper to keep as a list than in a histogram.
const LIST_LIMIT: usize = 1024;

/// One for each operation, and as many again for those that met another workload's burst.
const LOGS: usize = 32;
const CONTENDED: usize = LOGS / 2;

/// An operation, whether it was contended, and a count of nanoseconds, in one word.
#[derive(Clone, Copy)]
pub struct Tagged(u64);

impl Tagged {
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

/// One thread's running totals. Only that thread writes them, on a cache line of their own.
#[derive(Default)]
#[repr(align(128))]
pub struct Gauge {
    read_bytes: AtomicU64,
    write_bytes: AtomicU64,
    ops: AtomicU64,
    /// The operation under way and when it began, or zero.
    doing: AtomicU64,
}

impl Gauge {
    #[inline]
    pub fn begin(&self, op: Op, now: i64) {
        self.doing.store(Tagged::new(op, false, now).0, Relaxed);
    }

    #[inline]
    pub fn rest(&self) {
        self.doing.store(0, Relaxed);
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
            None => self.list.into_iter().map(|nanos| (nanos, 1)).collect(),
        };
        let (op, contended) = (*Op::ALL.get(log % CONTENDED)?, log >= CONTENDED);
        (!counts.is_empty()).then_some(Latencies { op, contended, counts })
    }
}

#[derive(Default)]
struct Counters {
    gauges: Vec<Arc<Gauge>>,
    sampled: [u64; 3],
    slots: Vec<Slot>,
    latencies_due: i64,
}

pub struct Telemetry {
    latency_period: i64,
    counters: Mutex<Counters>,
    /// One log an operation for the whole node, however many workers there are.
    latencies: Mutex<[LatencyLog; LOGS]>,
}

impl Telemetry {
    pub fn new(latency_period: i64) -> Self {
        let counters =
            Counters { latencies_due: monotonic() + latency_period, ..Counters::default() };
        Self { latency_period, counters: Mutex::new(counters), latencies: Mutex::default() }
    }

    pub fn new_gauge(&self) -> Arc<Gauge> {
        let gauge = Arc::<Gauge>::default();
        self.counters.lock().gauges.push(gauge.clone());
        gauge
    }

    pub fn add_latencies(&self, batch: &mut Vec<Tagged>) {
        let mut logs = self.latencies.lock();
        batch.drain(..).for_each(|latency| logs[latency.log()].add(latency.nanos()));
    }

    /// Credits everything since the last sample to the slot that holds `at`.
    pub fn sample(&self, at: ClusterTime) {
        let mut counters = self.counters.lock();
        let sum = |counter: fn(&Gauge) -> &AtomicU64| {
            counters.gauges.iter().map(|g| counter(g).load(Relaxed)).sum()
        };
        let totals: [u64; 3] = [sum(|g| &g.read_bytes), sum(|g| &g.write_bytes), sum(|g| &g.ops)];
        let before = std::mem::replace(&mut counters.sampled, totals);
        if totals != before {
            let [read_bytes, write_bytes, ops] =
                [0, 1, 2].map(|index| totals[index] - before[index]);
            counters.slots.push(Slot { at, read_bytes, write_bytes, ops });
        }
    }

    pub fn drain(&self, last: bool) -> Progress {
        let (now, mut counters) = (monotonic(), self.counters.lock());
        let mut latencies = Vec::new();
        if last || now >= counters.latencies_due {
            counters.latencies_due = now + self.latency_period;
            let logs = std::mem::take(&mut *self.latencies.lock());
            latencies.extend(
                logs.into_iter().zip(0..).filter_map(|(log, index)| log.into_latencies(index)),
            );
        }
        let busy = counters
            .gauges
            .iter()
            .map(|gauge| gauge.doing.load(Relaxed))
            .filter(|doing| *doing != 0);
        let stuck = busy.min().map(Tagged).and_then(|oldest| {
            let elapsed = now - oldest.nanos() as i64;
            (elapsed > STUCK_AFTER && !last)
                .then(|| Stuck { op: Op::ALL[oldest.log()], elapsed: duration(elapsed) })
        });
        Progress { slots: std::mem::take(&mut counters.slots), latencies, stuck }
    }
}
