//! The warnings that only the run itself can give, since a saved result doesn't show their cause.

use std::cell::Cell;

use stallbench_common::node_report::Totals;
use stallbench_common::text::abridge;

use super::straggler::SLOW;
use stallbench_results::result::Warning;
use stallbench_results::result::code::{self, Code};

#[derive(Default)]
pub struct Notices {
    noticed: Vec<(Code, String)>,
    /// Requests that were repeated outside the measurement.
    untimed_retries: Cell<u64>,
}

impl Notices {
    /// Only the first of each code is kept.
    pub fn add(&mut self, code: Code, message: String) {
        if !self.noticed.iter().any(|(known, _)| *known == code) {
            self.noticed.push((code, message));
        }
    }

    pub fn add_untimed(&self, totals: &Totals) {
        self.untimed_retries.set(self.untimed_retries.get() + totals.retries);
    }

    pub fn warnings(&self, workload: &str, slow: &[&String], measured: Totals) -> Vec<Warning> {
        let mut found = self.noticed.clone();
        // A single one is the straggler.
        if slow.len() > 1 {
            let message = format!(
                "{} took over {SLOW} times as long as the other nodes; check their links and mounts",
                abridge(slow, 8)
            );
            found.push((code::SLOW_NODES, message));
        }
        let Totals { requests, retries, throttled, .. } = measured;
        let untimed = self.untimed_retries.get();
        if retries + untimed > 0 {
            let message = format!(
                "the object store had to be asked again {retries} times in {requests} measured \
                 requests, {throttled} of which it throttled, and {untimed} times in preparing and \
                 committing; the figures include the waits"
            );
            found.push((code::RETRIED_REQUESTS, message));
        }
        found.into_iter().map(|(code, text)| Warning::new(code, Some(workload), text)).collect()
    }
}
