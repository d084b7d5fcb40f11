//! A set of intervals of cluster time.

use std::ops::Range;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;

/// Sorted, and no two overlap or touch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IntervalSet(Vec<Range<ClusterTime>>);

impl FromIterator<Range<ClusterTime>> for IntervalSet {
    fn from_iter<I: IntoIterator<Item = Range<ClusterTime>>>(intervals: I) -> Self {
        let mut all = Vec::from_iter(intervals.into_iter().filter(|interval| !interval.is_empty()));
        all.sort_by_key(|interval| interval.start);
        all.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        Self(all)
    }
}

impl IntervalSet {
    pub fn as_slice(&self) -> &[Range<ClusterTime>] {
        &self.0
    }

    /// The parts that lie in `window`.
    pub fn within(&self, window: Range<ClusterTime>) -> impl Iterator<Item = Range<ClusterTime>> {
        let first = self.0.partition_point(|interval| interval.end <= window.start);
        let reaching =
            self.0[first..].iter().take_while(move |interval| interval.start < window.end);
        reaching.map(move |interval| interval.start.max(window.start)..interval.end.min(window.end))
    }

    /// How much of `window` they cover.
    pub fn cover(&self, window: Range<ClusterTime>) -> Duration {
        self.within(window).map(|part| part.end.since(part.start)).sum()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn overlapping_intervals_count_once(
            ends in vec((0..60i64, 0..60i64), 0..8), from in 0..60i64, to in 0..60i64
        ) {
            let intervals: IntervalSet = ends.iter().map(|e| ClusterTime(e.0)..ClusterTime(e.1)).collect();
            let covered = (from..to).filter(|at| ends.iter().any(|e| (e.0..e.1).contains(at))).count();
            let cover = intervals.cover(ClusterTime(from)..ClusterTime(to));
            prop_assert_eq!(cover.as_nanos(), covered as u128);
        }
    }
}
