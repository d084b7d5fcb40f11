//! The rules, one type each.

mod completeness;
mod environment;
mod epochs;
mod harness;
mod load;
mod reads;
mod streams;
mod writes;

pub use completeness::*;
pub use environment::*;
pub use epochs::*;
pub use harness::*;
pub use load::*;
pub use reads::*;
pub use streams::*;
pub use writes::*;

use super::rule::{Rule, RunRule};

/// Where several findings have the same effect on a metric, the first here is given as the reason.
pub(super) const RULES: &[&dyn Rule] = &[
    &InvalidRun,
    &Simulated,
    &Incomplete,
    &Degraded,
    &NoCheckpoint,
    &UnsyncedWrites,
    &OverwrittenWrites,
    &BlurredContention,
    &SparseDataset,
    &ShrunkCluster,
    &RamFilesystem,
    &WarmMetadata,
    &CachedReads,
    &CacheUnknown,
    &PartlyCachedReads,
    &HiddenCache,
    &FitsServerCache,
    &OneAtATime,
    // Lower bounds.
    &KeptUp,
    &ClientLimited,
    &HarnessTime,
    &SlowBarrier,
    &OtherIo,
    &Drill,
    // Notes.
    &SharedPageCache,
    &ReadAhead,
    &StartSkew,
    &LateCheckpoint,
    &NoOverlap,
    &FewSteps,
    &LooseBarrier,
    &FilesSkipped,
    &ShallowQueue,
    &FlushedRampUp,
    &ResizedWrites,
    &BehindSchedule,
    &SingleStripe,
    &SlowNodes,
    &RetriedRequests,
];

pub(super) const RUN_RULES: &[&dyn RunRule] = &[&OddNode, &NearlyFull, &LostNode];
