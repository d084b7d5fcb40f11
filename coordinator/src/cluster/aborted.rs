//! Phases that were stopped before every node had finished.

use std::collections::HashMap;

use stallbench_common::clock::ClusterTime;
use stallbench_common::progress::Progress;
use stallbench_proto::PhaseEvent;
use tokio::sync::mpsc::UnboundedReceiver;

use super::registry::Event;

pub struct AbortedPhase {
    pub(super) id: u64,
    pub run_id: String,
    pub workload: String,
    pub at: ClusterTime,
    /// The nodes that it was waiting for.
    pub(super) awaited: Vec<u32>,
    /// Each node's position in the workload. Empty for an untimed phase.
    pub(super) positions: HashMap<u32, u32>,
    /// The nodes' last messages still arrive here.
    pub(super) events: UnboundedReceiver<Event>,
}

impl AbortedPhase {
    /// What the nodes have reported since the phase last heard of them, by position.
    pub fn last_progress(&mut self) -> impl Iterator<Item = (u32, Progress)> {
        let positions = &self.positions;
        std::iter::from_fn(|| self.events.try_recv().ok()).filter_map(
            |(node, event)| match event? {
                PhaseEvent::Progress(progress) | PhaseEvent::Finished { progress, .. } => {
                    Some((*positions.get(&node)?, progress))
                }
                _ => None,
            },
        )
    }
}
