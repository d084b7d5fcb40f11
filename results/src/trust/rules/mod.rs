//! The rules, one type each.

mod agreement;
mod checkpoints;
mod coherence;
mod completeness;
mod datasets;
mod drift;
mod environment;
mod epochs;
mod gpus;
mod harness;
mod load;
mod merging;
mod other_runs;
mod paths;
mod pauses;
mod percentiles;
mod reads;
mod streams;
mod windows;
mod witness;
mod write_latency;
mod writes;

pub use agreement::*;
pub use checkpoints::*;
pub use coherence::*;
pub use completeness::*;
pub use datasets::*;
pub use drift::*;
pub use environment::*;
pub use epochs::*;
pub use gpus::*;
pub use harness::*;
pub use load::*;
pub use merging::*;
pub use other_runs::*;
pub use paths::*;
pub use pauses::*;
pub use percentiles::*;
pub use reads::*;
pub use streams::*;
pub use windows::*;
pub use witness::*;
pub use write_latency::*;
pub use writes::*;

use super::rule::{Rule, RunRule};

/// Where several findings have the same effect on a metric, the first here is given as the reason.
pub(super) const RULES: &[&dyn Rule] = &[
    &InvalidRun,
    &Simulated,
    &Incomplete,
    &Degraded,
    &CoordinatorPaused,
    &AgentPaused,
    &NoCheckpoint,
    &OneMount,
    &GpuFallback,
    &RamFilesystem,
    &UnsyncedWrites,
    &OverwrittenWrites,
    &BlurredContention,
    &SparseDataset,
    &FilesSkipped,
    &FilesElsewhere,
    &ShrunkCluster,
    &WarmMetadata,
    &CachedReads,
    &CacheUnknown,
    &PartlyCachedReads,
    &UnwitnessedReads,
    &UnwitnessedWrites,
    &UnwitnessedDrain,
    &CachedDrain,
    &NoWitness,
    &UnwitnessedNeighbour,
    &SharedPageCache,
    &HiddenCache,
    &FitsServerCache,
    &AbsorbedWrites,
    &MergedTransfers,
    &ShortWindow,
    &ShortBursts,
    &DroppedSamples,
    &LooseBarrier,
    &FewSteps,
    &FewOperations,
    &UnsyncedCheckpoint,
    &OneAtATime,
    &OtherRun,
    &BelowFill,
    &TooFewGpus,
    // Ranges around a figure.
    &UnseenChanges,
    &TimingError,
    &GrowingCache,
    // Lower bounds.
    &KeptUp,
    &ClientLimited,
    &HarnessTime,
    &Serializing,
    &Decoding,
    &SlowBarrier,
    &OtherIo,
    &Drill,
    &ClientLinks,
    &IncidentalOpens,
    // Notes.
    &ReadAhead,
    &StartSkew,
    &LateCheckpoint,
    &NoOverlap,
    &ShallowQueue,
    &SkewedMix,
    &FlushedRampUp,
    &ResizedWrites,
    &BehindSchedule,
    &SingleStripe,
    &KeptDatasetMissing,
    &MarkerCommit,
    &SlowNodes,
    &SlowPaths,
    &RetriedRequests,
    &SkippedChecks,
    &BrokenLocks,
    &WrongListing,
];

pub(super) const RUN_RULES: &[&dyn RunRule] =
    &[&Drift, &OddNode, &NearlyFull, &SlowNames, &LostNode, &Resumed];
