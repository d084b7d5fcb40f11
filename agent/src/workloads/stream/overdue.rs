//! The transfers that a paced stream was due to make before its end, but never started. Leaving
//! them out would hide a hang that lasts beyond the end.

use std::collections::BTreeMap;
use std::ops::Range;

use stallbench_common::histogram::Histogram;
use stallbench_common::op::Op;
use stallbench_common::progress::Latencies;

use crate::phase::{BurstCache, Bursts};

/// A longer backlog is cut into this many groups, and each counts with its longest wait.
const GROUPS: u64 = 4096;

/// One rank's transfers that were never made. Instants are on this node's clock.
pub struct Backlog {
    pub numbers: Range<u64>,
    /// Nanoseconds from one transfer to the next.
    pub spacing: f64,
    pub release: i64,
    /// When the rank's last transfer completed.
    pub stopped: i64,
}

#[inline]
pub fn due_after_release(number: u64, spacing: f64) -> i64 {
    ((number + 1) as f64 * spacing).min(1e18) as i64
}

/// How long the transfers had waited when their ranks stopped.
pub fn waits(
    backlogs: impl Iterator<Item = Backlog>,
    read_share: f64,
    bursts: &Bursts,
    in_bucket: bool,
) -> Vec<Latencies> {
    let (mut waits, mut cache) = (BTreeMap::<_, Histogram>::new(), BurstCache::default());
    let reads_before = |number: u64| (number as f64 * read_share) as u64;
    for Backlog { numbers, spacing, release, stopped } in backlogs {
        let size = numbers.end.saturating_sub(numbers.start).div_ceil(GROUPS).max(1);
        for first in numbers.clone().step_by(size as usize) {
            let count = size.min(numbers.end - first);
            let reads = (reads_before(first + count) - reads_before(first)).min(count);
            let due = stopped.min(release + due_after_release(first, spacing));
            let (contended, _) = cache.classify(bursts, due..stopped);
            let first_bytes = if in_bucket { reads } else { 0 };
            let counts =
                [(Op::Read, reads), (Op::FirstByte, first_bytes), (Op::Write, count - reads)];
            for (op, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
                waits.entry((op, contended)).or_default().record((stopped - due) as u64, count);
            }
        }
    }
    let latencies = |((op, contended), waits): (_, Histogram)| Latencies {
        op,
        contended,
        counts: waits.recorded().collect(),
    };
    waits.into_iter().map(latencies).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_billion_transfers_make_few_points_and_keep_their_shares() {
        const END: i64 = 1_000_000_000;
        let backlog = Backlog { numbers: 0..END as u64, spacing: 1.0, release: 0, stopped: END };
        let bursts = Bursts::default();
        // Only those that were due in the first half were waiting during the burst.
        bursts.announce(std::iter::once(0..END / 2).collect());
        let waits = waits([backlog].into_iter(), 0.75, &bursts, false);
        assert!(waits.iter().map(|some| some.counts.len() as u64).sum::<u64>() <= 2 * GROUPS);
        assert_eq!(waits.len(), 4);
        for Latencies { op, contended, counts } in waits {
            let share = counts.iter().map(|(_, count)| *count as f64).sum::<f64>() / END as f64;
            assert!((share - if op == Op::Read { 0.375 } else { 0.125 }).abs() < 1e-3);
            let longest = counts.last().unwrap().0 as f64 / END as f64;
            assert!((longest - if contended { 1.0 } else { 0.5 }).abs() < 1e-3);
        }
    }
}
