//! Counts the network requests behind a thread's operations. A back end adds to the counts, and the
//! worker on the same thread reads them.

use std::cell::Cell;

use stallbench_common::node_report::Totals;

/// One thread's requests since the thread started.
#[derive(Clone, Copy, Debug, Default)]
pub struct RequestCounts {
    pub requests: u64,
    pub retries: u64,
    pub throttled: u64,
    /// When the first byte of the thread's last read arrived, on this node's clock.
    pub first_byte: i64,
}

impl RequestCounts {
    pub fn add_since(self, before: RequestCounts, totals: &mut Totals) {
        totals.requests += self.requests - before.requests;
        totals.retries += self.retries - before.retries;
        totals.throttled += self.throttled - before.throttled;
    }
}

thread_local! {
    static COUNTS: Cell<RequestCounts> = Cell::default();
}

pub fn thread_requests() -> RequestCounts {
    COUNTS.get()
}

pub fn update(change: impl FnOnce(&mut RequestCounts)) {
    let mut counts = COUNTS.get();
    change(&mut counts);
    COUNTS.set(counts);
}
