//! The coordinator's clock, which defines cluster time.

use std::sync::Arc;

use stallbench_common::clock::{Clock, ClusterTime};

#[derive(Clone)]
pub struct ClusterClock(pub Arc<dyn Clock>);

impl ClusterClock {
    pub fn now(&self) -> ClusterTime {
        ClusterTime(self.0.now())
    }

    pub async fn sleep_until(&self, at: ClusterTime) {
        tokio::time::sleep(at.since(self.now())).await;
    }
}
