//! The way back to the coordinator, and its clock as seen from here.

use parking_lot::Mutex;
use stallbench_common::clock::{ClockEstimate, ClusterTime, monotonic};
use stallbench_proto::ToCoordinator;
use tokio::sync::mpsc::UnboundedSender;

pub struct Link {
    outbox: Mutex<Option<UnboundedSender<ToCoordinator>>>,
    estimate: Mutex<Option<ClockEstimate>>,
}

impl Link {
    pub fn new(outbox: UnboundedSender<ToCoordinator>) -> Self {
        Self { outbox: Mutex::new(Some(outbox)), estimate: Mutex::default() }
    }

    /// A closed stream is noticed by the session, which reads it.
    pub fn send(&self, message: ToCoordinator) {
        if let Some(outbox) = &*self.outbox.lock() {
            let _ = outbox.send(message);
        }
    }

    /// Ends the stream, so that the coordinator learns at once that this agent is leaving.
    pub fn hang_up(&self) {
        self.outbox.lock().take();
    }

    pub fn probe_clock(&self) {
        self.send(ToCoordinator::ClockQuery { asked: monotonic() });
    }

    pub fn refine_clock(&self, newer: ClockEstimate) {
        let mut estimate = self.estimate.lock();
        *estimate = Some(estimate.map_or(newer, |older| older.refined(newer)));
    }

    /// The coordinator sends no work before it has answered probes, so there always is one.
    pub fn estimate(&self) -> ClockEstimate {
        self.estimate.lock().unwrap_or(ClockEstimate::from_probe(0, ClusterTime(0), 0))
    }

    pub fn now(&self) -> ClusterTime {
        self.estimate().to_cluster(monotonic())
    }
}
