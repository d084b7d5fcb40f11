//! Think time: a rank finishes a burst of transfers, and pauses before the next.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use stallbench_common::plan::Stream;

use crate::worker::Worker;

pub struct ThinkTime {
    nanos: i64,
    burst: u64,
    /// No pause lasts beyond this many nanoseconds after the release.
    cutoff: Option<i64>,
    current_burst: AtomicU64,
}

impl ThinkTime {
    pub fn new(spec: &Stream, cutoff: Option<i64>) -> Option<Self> {
        (!spec.think_time.is_zero()).then(|| Self {
            nanos: spec.think_time.nanos(),
            burst: spec.think_every,
            cutoff,
            current_burst: AtomicU64::new(0),
        })
    }

    /// Returns whether transfer `number` may start. The thread with a burst's first transfer sleeps
    /// through the pause, once all earlier transfers have completed.
    pub fn admit(&self, worker: &mut Worker, number: u64, completed: u64) -> bool {
        let burst = number / self.burst;
        if self.current_burst.load(SeqCst) < burst {
            if completed < number || !number.is_multiple_of(self.burst) {
                return false;
            }
            let end = self.cutoff.map_or(i64::MAX, |cutoff| worker.release + cutoff);
            worker.skip_idle();
            // A stop can be ignored here, because the transfer checks for it too.
            let _ = worker.phase.sleep_until(end.min(worker.timestamp() + self.nanos));
            worker.skip_idle();
            self.current_burst.store(burst, SeqCst);
        }
        true
    }
}
