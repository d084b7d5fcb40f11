//! Rates and latencies over the last few seconds.

use std::collections::VecDeque;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::histogram::IntervalHistogram;
use stallbench_common::op::Op;
use stallbench_common::progress::Slot;

use super::snapshot::{Amounts, Latency};

const RATE_WINDOW: Duration = Duration::from_secs(5);
/// No rate is given over less time than this.
const SHORTEST_WINDOW: Duration = Duration::from_millis(400);
/// Latencies that arrive within this time share a histogram.
const LATENCY_STEP: Duration = Duration::from_secs(1);

/// One node's latest slots.
#[derive(Default)]
pub struct RecentSlots {
    slots: VecDeque<Slot>,
    /// The node has reported every slot that ends by then.
    reported_until: ClusterTime,
}

impl RecentSlots {
    pub fn add(&mut self, slots: &[Slot], now: ClusterTime, slot_width: Duration) {
        self.reported_until = now.floor(slot_width);
        self.slots.extend(slots);
        while self.slots.front().is_some_and(|slot| slot.at + RATE_WINDOW < self.reported_until) {
            self.slots.pop_front();
        }
    }

    /// The window ends where the node's reports do, so that their delay lowers no rate. It starts
    /// no earlier than `opened`. After `silence` without a report, the node is taken to move nothing.
    pub fn rates(
        &self,
        opened: ClusterTime,
        now: ClusterTime,
        silence: Duration,
    ) -> Option<Amounts<f64>> {
        let end = self.reported_until + now.since(self.reported_until + silence);
        let window = end.since(opened).min(RATE_WINDOW);
        let mut sum = Amounts::default();
        for slot in self.slots.iter().filter(|slot| slot.at < end && slot.at + window >= end) {
            sum += slot.into();
        }
        let rate = |amount: u64| amount as f64 / window.as_secs_f64();
        (window >= SHORTEST_WINDOW).then(|| Amounts {
            read_bytes: rate(sum.read_bytes),
            write_bytes: rate(sum.write_bytes),
            ops: rate(sum.ops),
        })
    }
}

/// One operation's latest latencies on all nodes, by the time of their arrival.
pub struct RecentLatencies {
    op: Op,
    steps: VecDeque<(ClusterTime, IntervalHistogram)>,
    last_arrival: ClusterTime,
}

impl RecentLatencies {
    pub fn new(op: Op) -> Self {
        Self { op, steps: VecDeque::new(), last_arrival: ClusterTime::default() }
    }

    pub fn add(&mut self, counts: &[(u64, u64)], now: ClusterTime, window: Duration) {
        self.last_arrival = now;
        self.steps.retain(|(at, _)| now.since(*at) <= window);
        if self.steps.back().is_none_or(|(at, _)| now.since(*at) >= LATENCY_STEP) {
            self.steps.push_back((now, IntervalHistogram::default()));
        }
        if let Some((_, histogram)) = self.steps.back_mut() {
            histogram.record_all(counts.iter().copied());
        }
    }

    pub fn summary(
        &self,
        now: ClusterTime,
        window: Duration,
        activity_began: ClusterTime,
    ) -> Option<Latency> {
        let mut all = IntervalHistogram::default();
        let recent = self.steps.iter().filter(|(at, _)| now.since(*at) <= window);
        recent.for_each(|(_, step)| all.merge(step));
        let [p50, p99, p999, max] = [0.5, 0.99, 0.999, 1.0].map(|q| all.quantile(q) as f64 / 1e9);
        let is_current = self.last_arrival > activity_began;
        let (count, age) = (all.count(), now.since(self.last_arrival));
        (count > 0).then_some(Latency { op: self.op, count, p50, p99, p999, max, age, is_current })
    }
}
