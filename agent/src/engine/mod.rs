//! Engines move the bytes of any workload: with blocking calls, a memory map, several threads, or
//! io_uring, into host memory or a GPU's.
//!
//! A workload describes its transfers with a [`TransferSource`]. An engine performs, times and
//! verifies them, and reports each completion to the source.

mod blocking;
mod check;
mod data_path;
#[cfg(test)]
mod faulty_tests;
mod gpu;
mod host;
mod io_uring;
mod range;
mod ring;
mod source;

use stallbench_common::node_report::QueueEngine;
use stallbench_common::op::Op;

pub use gpu::read_again;
pub use range::{
    prepare_file, read_block, read_range, transfer_range, write_buffered_block, write_range,
};
pub use ring::Ring;
pub use source::{Transfer, TransferSource, blocks};

use self::io_uring::UringEngine;
use crate::failure::Outcome;
use crate::storage::Storage;
use crate::worker::Worker;

/// How a node keeps the wanted number of transfers in flight.
#[derive(Clone, Copy, PartialEq)]
pub enum EngineKind {
    Blocking,
    /// `depth` threads make blocking calls. Their sources must claim from one shared sequence.
    Threads {
        depth: u64,
    },
    IoUring {
        depth: u64,
    },
}

impl EngineKind {
    /// `source_blocks` is true if the source makes blocking calls between transfers.
    pub fn choose(depth: u64, storage: &dyn Storage, source_blocks: bool) -> Self {
        if depth <= 1 {
            Self::Blocking
        } else if !source_blocks && storage.has_descriptors() && Ring::is_available() {
            Self::IoUring { depth }
        } else {
            Self::Threads { depth }
        }
    }

    /// How many workers it takes to reach the queue depth.
    pub fn threads(self) -> u64 {
        match self {
            Self::Threads { depth } => depth,
            Self::Blocking | Self::IoUring { .. } => 1,
        }
    }

    /// How the node's report names this engine.
    pub fn queue_engine(self) -> Option<QueueEngine> {
        match self {
            Self::Blocking => None,
            Self::Threads { .. } => Some(QueueEngine::Threads),
            Self::IoUring { .. } => Some(QueueEngine::IoUring),
        }
    }

    /// Allocates one worker's engine, for transfers of at most a block and at most `largest` bytes.
    /// An engine that waits for reads and writes together charges that time to `waits_as`.
    pub fn set_up<Tag>(
        self,
        worker: &mut Worker,
        largest: u64,
        waits_as: Op,
    ) -> Outcome<Engine<Tag>> {
        match self {
            Self::Blocking | Self::Threads { .. } => {
                worker.reserve(largest).map(|()| Engine::Blocking)
            }
            Self::IoUring { depth } => {
                let slot_size =
                    worker.rules.block_size.min(largest).next_multiple_of(worker.rules.alignment);
                let engine = UringEngine::new(depth as usize, slot_size as usize, waits_as)?;
                Ok(Engine::IoUring(Box::new(engine)))
            }
        }
    }
}

/// One worker's engine. This is an enum, not a trait object, so that the source's methods are
/// inlined into each engine's loop.
pub enum Engine<Tag> {
    Blocking,
    IoUring(Box<UringEngine<Tag>>),
}

impl<Tag> Engine<Tag> {
    /// True if the source should open its files first, because an open would delay other transfers.
    pub fn needs_open_files(&self) -> bool {
        matches!(self, Self::IoUring(_))
    }

    /// Performs transfers until `source` has no more and all have completed.
    pub fn run(
        &mut self,
        worker: &mut Worker,
        source: &mut impl TransferSource<Tag = Tag>,
    ) -> Outcome {
        match self {
            Self::Blocking => blocking::run(worker, source),
            Self::IoUring(engine) => engine.run(worker, source),
        }
    }
}
