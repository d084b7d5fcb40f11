//! What a rule says about a workload's figures.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stallbench_common::metric::{Basis, Definition};

/// What a finding means for the metrics that it affects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// They say nothing about the storage: they pass no limit and win no comparison.
    NoEvidence,
    /// They can pass a limit, but sweeps and sizing don't take them for the storage's capacity.
    NotCapacity,
    /// They are right, but the storage may be able to do more.
    LowerBound(Bound),
    /// The reader should know.
    Note,
}

/// Why the storage may be able to do more than was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    /// An epoch kept up with its compute, or a stream with its `throughput_limit`.
    Demand,
    ClientCpu,
    /// The barrier between an epoch's steps took longer than a step.
    Barrier,
    /// Other I/O went on in the same window.
    OtherIo,
    /// The plan's events may have disturbed it.
    Drill,
}

impl Bound {
    pub fn words(self) -> &'static str {
        match self {
            Bound::Demand => "the storage kept up with the demand",
            Bound::ClientCpu => "the client's CPU was the limit",
            Bound::Barrier => "the step barrier was too slow",
            Bound::OtherIo => "other I/O shared the storage",
            Bound::Drill => "a failure drill went on",
        }
    }
}

/// The label that tables and exports put beside a workload's figures, in the order shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caveat {
    Simulated,
    Degraded,
    Incomplete,
    Cached,
    CacheUnknown,
    WarmMetadata,
    SparseDataset,
    Unsynced,
}

impl Caveat {
    /// For scripts, so it never changes.
    pub fn code(self) -> &'static str {
        self.labels().0
    }

    pub fn words(self) -> &'static str {
        self.labels().1
    }

    fn labels(self) -> (&'static str, &'static str) {
        match self {
            Self::Simulated => ("simulated", "simulated: no storage was used"),
            Self::Degraded => ("degraded", "went on without a lost node"),
            Self::Incomplete => ("incomplete", "did not finish"),
            Self::Cached => ("cached", "read mostly from the clients' RAM"),
            Self::CacheUnknown => ("cache_unknown", "may have read from the clients' RAM"),
            Self::WarmMetadata => ("warm_metadata", "looked items up on the host that made them"),
            Self::SparseDataset => ("sparse_dataset", "read files that hold no data"),
            Self::Unsynced => ("unsynced", "wrote bytes that never left the clients' RAM"),
        }
    }
}

pub struct Finding {
    /// Its rule's. The judge fills it in.
    pub code: &'static str,
    pub effect: Effect,
    /// The cause in a few words, to stand beside a figure.
    pub reason: String,
    /// The numbers behind it and the remedy. None where the reader is told in another way.
    pub warning: Option<String>,
    pub caveat: Option<Caveat>,
    affects: Box<dyn Fn(&Definition) -> bool>,
}

impl Finding {
    /// It affects every metric, until it is narrowed.
    pub(super) fn new(effect: Effect, reason: impl Into<String>) -> Self {
        let (reason, affects) = (reason.into(), Box::new(|_: &Definition| true));
        Self { code: "", effect, reason, warning: None, caveat: None, affects }
    }

    pub(super) fn note(warning: impl Into<String>) -> Self {
        Self::new(Effect::Note, "").warn(warning)
    }

    pub(super) fn lower_bound(bound: Bound) -> Self {
        Self::new(Effect::LowerBound(bound), bound.words())
    }

    pub(super) fn only(self, affects: impl Fn(&Definition) -> bool + 'static) -> Self {
        Self { affects: Box::new(affects), ..self }
    }

    /// Narrows it to the metrics that rest on `basis`.
    pub(super) fn on(self, basis: Basis) -> Self {
        self.only(move |metric| metric.rests_on.intersects(basis))
    }

    pub(super) fn warn(self, warning: impl Into<String>) -> Self {
        Self { warning: Some(warning.into()), ..self }
    }

    pub(super) fn labelled(self, caveat: Caveat) -> Self {
        Self { caveat: Some(caveat), ..self }
    }

    pub fn affects(&self, metric: &Definition) -> bool {
        (self.affects)(metric)
    }
}
