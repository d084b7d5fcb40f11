//! The channel through which an epoch requests checkpoints from a checkpoint workload.

use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use tokio::sync::{mpsc, oneshot};

/// A workload's end of the channel: an epoch is the requester, and its checkpoint the responder.
#[derive(Default)]
pub enum CheckpointLink {
    #[default]
    None,
    Requester(mpsc::UnboundedSender<CheckpointRequest>),
    Responder(mpsc::UnboundedReceiver<CheckpointRequest>),
}

pub struct CheckpointRequest {
    /// When training stops.
    pub due: ClusterTime,
    pub reply: oneshot::Sender<Pause>,
}

#[derive(Clone, Copy, Debug)]
pub struct Pause {
    /// When training may go on.
    pub resume: ClusterTime,
    /// The part of the pause that the storage caused. The rest is stallbench's own overhead.
    pub stall: Duration,
}

impl CheckpointLink {
    /// The epoch's end, and the checkpoint's.
    pub fn pair() -> (Self, Self) {
        let (requests, incoming) = mpsc::unbounded_channel();
        (Self::Requester(requests), Self::Responder(incoming))
    }

    /// Requests a checkpoint at `due`. No reply comes if the checkpoint fails, but that ends the
    /// run.
    pub fn request(&self, due: ClusterTime) -> oneshot::Receiver<Pause> {
        let (reply, response) = oneshot::channel();
        if let Self::Requester(requests) = self {
            let _ = requests.send(CheckpointRequest { due, reply });
        }
        response
    }
}
