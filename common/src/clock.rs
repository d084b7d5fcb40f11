//! Cluster time, and how an agent estimates it.

use std::ops::Add;
use std::time::Duration;

/// Two quartz clocks drift apart by less than one part in this many.
const DRIFT_DIVISOR: i64 = 10_000;

/// An agent probes the clock this many times as it joins, and again when it is told to synchronize.
pub const PROBES_IN_A_ROW: u32 = 4;

/// Where a run gets its time. Tests put a simulated clock here, together with tokio's paused one.
pub trait Clock: Send + Sync {
    /// Monotonic, in nanoseconds, and above zero.
    fn now(&self) -> i64;
    /// Blocks the calling thread. Async code sleeps with tokio.
    fn sleep(&self, span: Duration);
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> i64 {
        monotonic()
    }

    fn sleep(&self, span: Duration) {
        std::thread::sleep(span);
    }
}

/// This machine's monotonic clock, in nanoseconds. Setting the wall clock doesn't move it.
#[inline]
pub fn monotonic() -> i64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// Nanoseconds as a `Duration`; negative ones give zero.
pub fn duration(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.max(0) as u64)
}

/// An instant on the coordinator's monotonic clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterTime(pub i64);

impl ClusterTime {
    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        duration(self.0 - earlier.0)
    }

    /// The last multiple of `period` up to this instant.
    pub fn floor(self, period: Duration) -> Self {
        Self(self.0 - self.0.rem_euclid((period.as_nanos() as i64).max(1)))
    }
}

impl Add<Duration> for ClusterTime {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0 + span.as_nanos() as i64)
    }
}

/// What probes say about a node's clock. Its true offset is within `error_at` of `offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClockEstimate {
    /// The node's clock minus cluster time.
    pub offset: i64,
    half_round_trip: i64,
    taken: i64,
}

impl ClockEstimate {
    /// The node asks, the coordinator answers with its time, and the node hears that. `asked` and
    /// `heard` are on the node's clock.
    pub fn from_probe(asked: i64, answered: ClusterTime, heard: i64) -> Self {
        let (lowest, highest) = (asked - answered.0, heard - answered.0);
        let half_round_trip = (highest - lowest).max(0) / 2 + 1;
        Self { offset: lowest + half_round_trip, half_round_trip, taken: asked }
    }

    pub fn error_at(&self, local: i64) -> i64 {
        self.half_round_trip + (local - self.taken).abs() / DRIFT_DIVISOR
    }

    /// Keeps the tighter estimate, or the newer where the two contradict each other.
    pub fn refined(self, newer: Self) -> Self {
        let (old_error, new_error) = (self.error_at(newer.taken), newer.half_round_trip);
        let contradicted = (self.offset - newer.offset).abs() > old_error + new_error;
        if contradicted || new_error <= old_error { newer } else { self }
    }

    pub fn to_local(&self, time: ClusterTime) -> i64 {
        time.0 + self.offset
    }

    pub fn to_cluster(&self, local: i64) -> ClusterTime {
        ClusterTime(local - self.offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn the_bound_holds_under_drift_and_uneven_delays(
            offset in -600_000_000_000..600_000_000_000i64,
            ppm in -99..=99i64,
            delays in prop::collection::vec((1..20_000_000i64, 1..20_000_000i64), 1..60),
        ) {
            let node_clock = |cluster: i64| cluster + offset + cluster * ppm / 1_000_000;
            let mut estimate: Option<ClockEstimate> = None;
            for (second, (there, back)) in delays.into_iter().enumerate() {
                let sent = second as i64 * 1_000_000_000;
                let arrived = ClusterTime(sent + there);
                let heard = node_clock(arrived.0 + back);
                let probe = ClockEstimate::from_probe(node_clock(sent), arrived, heard);
                let best = estimate.map_or(probe, |old| old.refined(probe));
                let later = sent + 900_000_000;
                let miss = (best.to_cluster(node_clock(later)).0 - later).abs();
                prop_assert!(miss <= best.error_at(node_clock(later)));
                estimate = Some(best);
            }
        }
    }

    #[test]
    fn a_slow_probe_does_not_replace_a_quick_one() {
        let quick = ClockEstimate::from_probe(0, ClusterTime(50), 100);
        let slow = ClockEstimate::from_probe(1000, ClusterTime(9000), 9100);
        assert_eq!(quick.refined(slow), quick);
    }
}
