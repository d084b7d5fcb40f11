//! A set of stretches of cluster time.

use std::ops::Range;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;

/// In order, and none touches the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stretches(Vec<Range<ClusterTime>>);

impl FromIterator<Range<ClusterTime>> for Stretches {
    fn from_iter<I: IntoIterator<Item = Range<ClusterTime>>>(stretches: I) -> Self {
        let mut all = Vec::from_iter(stretches.into_iter().filter(|stretch| !stretch.is_empty()));
        all.sort_by_key(|stretch| stretch.start);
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

impl Stretches {
    pub fn as_slice(&self) -> &[Range<ClusterTime>] {
        &self.0
    }

    /// The parts that lie in `window`.
    pub fn within(&self, window: Range<ClusterTime>) -> impl Iterator<Item = Range<ClusterTime>> {
        let first = self.0.partition_point(|stretch| stretch.end <= window.start);
        let reaching = self.0[first..].iter().take_while(move |stretch| stretch.start < window.end);
        reaching.map(move |stretch| stretch.start.max(window.start)..stretch.end.min(window.end))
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
        fn overlapping_stretches_count_once(
            ends in vec((0..60i64, 0..60i64), 0..8), from in 0..60i64, to in 0..60i64
        ) {
            let stretches: Stretches = ends.iter().map(|e| ClusterTime(e.0)..ClusterTime(e.1)).collect();
            let covered = (from..to).filter(|at| ends.iter().any(|e| (e.0..e.1).contains(at))).count();
            let cover = stretches.cover(ClusterTime(from)..ClusterTime(to));
            prop_assert_eq!(cover.as_nanos(), covered as u128);
        }
    }
}
