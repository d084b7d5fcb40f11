//! Sends messages to the coordinator, and converts between its clock and this node's.

use std::sync::Arc;

use parking_lot::Mutex;
use stallbench_common::clock::{ClockEstimate, ClusterTime};
use stallbench_proto::ToCoordinator;
use tokio::sync::mpsc::UnboundedSender;

use crate::clock::AgentClock;

pub struct CoordinatorLink {
    /// This node's clock.
    pub clock: Arc<dyn AgentClock>,
    outbox: Mutex<Option<UnboundedSender<ToCoordinator>>>,
    estimate: Mutex<Option<ClockEstimate>>,
}

impl CoordinatorLink {
    pub fn new(outbox: UnboundedSender<ToCoordinator>, clock: Arc<dyn AgentClock>) -> Self {
        Self { clock, outbox: Mutex::new(Some(outbox)), estimate: Mutex::default() }
    }

    /// Ignores a closed connection. The session notices that when it next reads.
    pub fn send(&self, message: ToCoordinator) {
        if let Some(outbox) = &*self.outbox.lock() {
            let _ = outbox.send(message);
        }
    }

    /// Closes the connection, so that the coordinator learns at once that this agent is leaving.
    pub fn close(&self) {
        self.outbox.lock().take();
    }

    pub fn probe_clock(&self) {
        self.send(ToCoordinator::ClockQuery { asked: self.clock.now() });
    }

    pub fn refine_clock(&self, newer: ClockEstimate) {
        let mut estimate = self.estimate.lock();
        *estimate = Some(estimate.map_or(newer, |older| older.refined(newer)));
    }

    /// The coordinator answers clock probes before it sends any work, so phases always get a real
    /// estimate.
    pub fn estimate(&self) -> ClockEstimate {
        self.estimate.lock().unwrap_or(ClockEstimate::from_probe(0, ClusterTime(0), 0))
    }

    pub fn cluster_time(&self) -> ClusterTime {
        self.estimate().to_cluster(self.clock.now())
    }
}
