//! How long the steps of an epoch waited for this node's own data.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use stallbench_common::clock::duration;
use stallbench_common::node_report::{NodeReport, StepWait};

const LISTED: usize = 16_384;

/// Lists the longest waits, and sums up the rest.
#[derive(Default)]
pub struct StepWaits {
    /// Nanoseconds, each with its step.
    longest: BinaryHeap<Reverse<(i64, u64)>>,
    unlisted: i64,
}

impl StepWaits {
    /// The first step is left out, as it is of utilization.
    pub fn add(&mut self, step: u64, nanos: i64) {
        if step > 0 && nanos > 0 {
            self.longest.push(Reverse((nanos, step)));
        }
        if self.longest.len() > LISTED {
            self.unlisted += self.longest.pop().map_or(0, |Reverse((nanos, _))| nanos);
        }
    }

    pub fn add_to(self, report: &mut NodeReport) {
        let entry = |Reverse((nanos, step))| StepWait { step, wait: duration(nanos) };
        report.step_waits = self.longest.into_iter().map(entry).collect();
        report.unlisted_step_wait = duration(self.unlisted);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortest_waits_are_summed_up() {
        let (mut waits, mut report) = (StepWaits::default(), NodeReport::default());
        (0..=LISTED as u64 + 4).rev().for_each(|step| waits.add(step, step as i64));
        waits.add_to(&mut report);
        assert_eq!(report.step_waits.len(), LISTED);
        assert_eq!(report.unlisted_step_wait.as_nanos(), 1 + 2 + 3 + 4);
    }
}
