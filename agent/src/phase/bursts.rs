//! The periods (bursts) in which other workloads do I/O alongside this one. The coordinator
//! announces them in advance.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

/// Instants are on this node's clock.
#[derive(Default)]
pub struct Bursts {
    announcements: AtomicU64,
    latest: Mutex<Vec<Range<i64>>>,
}

/// One worker's copy, so that its operations take no lock.
#[derive(Default)]
pub struct BurstCache {
    announcements: u64,
    latest: Vec<Range<i64>>,
}

impl Bursts {
    pub fn announce(&self, latest: Vec<Range<i64>>) {
        *self.latest.lock() = latest;
        self.announcements.fetch_add(1, Relaxed);
    }

    #[inline]
    pub fn any(&self) -> bool {
        self.announcements.load(Relaxed) > 0
    }
}

impl BurstCache {
    /// Returns whether the operation overlapped a burst, and whether it ended in one. Its latency
    /// counts as contended if it overlapped. Its bytes count only if it ended in one, so that a
    /// burst isn't credited with extra bytes at both of its edges.
    pub fn classify(&mut self, bursts: &Bursts, operation: Range<i64>) -> (bool, bool) {
        let announcements = bursts.announcements.load(Relaxed);
        if std::mem::replace(&mut self.announcements, announcements) != announcements {
            self.latest.clone_from(&bursts.latest.lock());
        }
        let overlaps =
            |burst: &Range<i64>| operation.start < burst.end && operation.end >= burst.start;
        (self.latest.iter().any(overlaps), self.latest.iter().any(|b| b.contains(&operation.end)))
    }
}
