//! What the caller shares with a run while it is under way.

use std::sync::Arc;

use stallbench_common::clock::Clock;
use tokio_util::sync::CancellationToken;

use crate::cluster::{ClusterClock, Live};

pub struct Environment {
    /// The run's progress, for the caller to display.
    pub live: Arc<Live>,
    pub(super) clock: ClusterClock,
    pub(super) interrupt: CancellationToken,
}

impl Environment {
    /// The run reads the time from `clock` and sleeps on tokio's timers, so the two must advance
    /// together. Cancelling `interrupt` makes the run clean up, save its result and return.
    pub fn new(clock: Arc<dyn Clock>, interrupt: CancellationToken) -> Self {
        let clock = ClusterClock(clock);
        Self { live: Arc::new(Live::new(clock.clone())), clock, interrupt }
    }
}
