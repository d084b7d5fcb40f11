//! Notices when the agent itself doesn't run: it is suspended, swapped out or starved of CPU.
//! Counters are sampled in every slot by a thread that does no I/O, so only a pause skips slots.

use std::ops::Range;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;

/// A shorter gap is taken for the scheduler's usual delay.
const SHORTEST: Duration = Duration::from_millis(500);

pub struct Pauses {
    slot_width: Duration,
    /// The next sample belongs to an instant no later than this.
    due: ClusterTime,
    gaps: Vec<Range<ClusterTime>>,
}

impl Pauses {
    pub fn new(slot_width: Duration, now: ClusterTime) -> Self {
        Self { slot_width, due: now + slot_width, gaps: Vec::new() }
    }

    pub fn note_sample(&mut self, at: ClusterTime) {
        let due = std::mem::replace(&mut self.due, at + self.slot_width);
        self.gaps.extend((at.since(due) >= SHORTEST).then_some(due..at));
    }

    /// Each pause may have been up to a slot longer.
    pub fn total_within(&self, window: Range<ClusterTime>) -> Duration {
        let within =
            |gap: &Range<ClusterTime>| gap.end.min(window.end).since(gap.start.max(window.start));
        self.gaps.iter().map(within).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_gaps_inside_the_window_count() {
        let at = |millis: i64| ClusterTime(millis * 1_000_000);
        let mut pauses = Pauses::new(Duration::from_millis(100), at(0));
        [100, 200, 700, 800, 2900, 3000]
            .into_iter()
            .for_each(|millis| pauses.note_sample(at(millis)));
        let total = |from, to| pauses.total_within(at(from)..at(to)).as_millis();
        assert_eq!(
            [total(0, 3000), total(1900, 3000), total(0, 900), total(2900, 3000)],
            [2000, 1000, 0, 0]
        );
    }
}
