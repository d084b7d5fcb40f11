//! Holds a node's workers until all of them are ready and the phase is released.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::failure::Outcome;
use crate::phase::Phase;

pub struct StartBarrier {
    missing: AtomicUsize,
}

impl StartBarrier {
    pub fn new(workers: usize) -> Self {
        Self { missing: AtomicUsize::new(workers) }
    }

    /// Returns the release instant and the end of the quiet time after it, on this node's clock.
    /// An untimed phase starts at once.
    pub fn wait(&self, phase: &Phase) -> Outcome<(i64, i64)> {
        if !phase.timed {
            return phase.check().map(|()| (phase.clock().now(), 0));
        }
        if self.missing.fetch_sub(1, SeqCst) == 1 {
            phase.send_ready();
        }
        let release = phase.await_release()?;
        phase.sleep_until(release.at)?;
        Ok((release.at, release.quiet_until))
    }
}
