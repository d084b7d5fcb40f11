//! What the caller shares with a run while it is under way.

use std::sync::Arc;
use std::time::Duration;

use stallbench_common::clock::Clock;
use tokio_util::sync::CancellationToken;

use crate::cluster::{ClusterClock, Live};

/// How often the coordinator does its own periodic work. A simulation of days lengthens these.
#[derive(Clone, Copy)]
pub struct Periods {
    /// Latencies arrive up to 5 s late from 1,000 nodes, so a killed run lacks less than 10 s.
    pub save: Duration,
    /// Between checks of whether the coordinator itself has been paused.
    pub pause_check: Duration,
}

impl Default for Periods {
    fn default() -> Self {
        Self { save: Duration::from_secs(4), pause_check: Duration::from_millis(100) }
    }
}

pub struct Environment {
    /// The run's progress, for the caller to display.
    pub live: Arc<Live>,
    pub periods: Periods,
    pub(super) clock: ClusterClock,
    pub(super) interrupt: CancellationToken,
}

impl Environment {
    /// The run reads the time from `clock` and sleeps on tokio's timers, so the two must advance
    /// together. Cancelling `interrupt` makes the run clean up, save its result and return.
    pub fn new(clock: Arc<dyn Clock>, interrupt: CancellationToken) -> Self {
        let clock = ClusterClock(clock);
        Self {
            live: Arc::new(Live::new(clock.clone())),
            periods: Periods::default(),
            clock,
            interrupt,
        }
    }
}
