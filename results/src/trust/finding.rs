//! What a rule says about a workload's figures.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stallbench_common::metric::{Basis, Definition};

use crate::result::Values;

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
    /// Together the nodes got about as much as the sum of what each got alone.
    ClientLink,
    /// The barrier between an epoch's steps took longer than a step.
    Barrier,
    /// Other I/O went on in the same window.
    OtherIo,
    /// The plan's events may have disturbed it.
    Drill,
    /// An epoch opens only as fast as it reads.
    Reads,
}

impl Bound {
    pub fn words(self) -> &'static str {
        match self {
            Bound::Demand => "the storage kept up with the demand",
            Bound::ClientCpu => "the client's CPU was the limit",
            Bound::ClientLink => "the nodes' own links may have been the limit",
            Bound::Barrier => "the step barrier was too slow",
            Bound::OtherIo => "other I/O shared the storage",
            Bound::Reads => "an epoch opens only as fast as it reads",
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
    Unwitnessed,
    OneMount,
    GpuFallback,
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
            Self::Unsynced => ("unsynced", "wrote bytes that may not have left the clients' RAM"),
            Self::OneMount => ("one_mount", "had only one mount, which proves no coherence"),
            Self::GpuFallback => ("gpu_fallback", "may have gone through host memory to the GPU"),
            Self::Unwitnessed => ("unwitnessed", "moved bytes that are not shown to reach storage"),
        }
    }
}

/// One metric of a workload, as a limit or a comparison asks about it.
#[derive(Clone, Copy)]
pub struct Figure<'a> {
    pub name: &'a str,
    pub metric: Definition,
    /// Each node's own figure is meant, not the cluster's.
    pub of_nodes: bool,
}

/// From a figure and the others of the same repeat or node, to the part of it that is proven.
type Floor = Box<dyn Fn(f64, &Values) -> f64>;

/// From the same, to the range in which the true value lies.
type Uncertainty = Box<dyn Fn(&Definition, f64, &Values) -> Option<RangeInclusive<f64>>>;

pub struct Finding {
    /// Its rule's. The judge fills it in.
    pub code: &'static str,
    pub effect: Effect,
    /// The cause in a few words, to stand beside a figure.
    pub reason: String,
    /// The numbers behind it and the remedy.
    pub advice: Option<String>,
    /// The advice is a warning of the run. Otherwise it shows only beside an unproven limit.
    pub is_warning: bool,
    pub caveat: Option<Caveat>,
    /// It can only make a figure look better, so a limit that is missed all the same is missed.
    pub flatters: bool,
    /// It can only make a figure look worse, so a limit that is met all the same is met.
    pub worsens: bool,
    /// It follows from the plan and the kind of mount, so every such run has it.
    pub(super) is_inherent: bool,
    affects: Box<dyn Fn(&Figure) -> bool>,
    /// For the metrics that rest on this basis and have a floor.
    floor: Option<(Basis, Floor)>,
    uncertainty: Option<Uncertainty>,
}

impl Finding {
    /// It affects every metric, until it is narrowed.
    pub(super) fn new(effect: Effect, reason: impl Into<String>) -> Self {
        Self {
            code: "",
            effect,
            reason: reason.into(),
            advice: None,
            is_warning: false,
            caveat: None,
            flatters: false,
            worsens: false,
            is_inherent: false,
            affects: Box::new(|_| true),
            floor: None,
            uncertainty: None,
        }
    }

    /// For a cause that can only make figures look better.
    pub(super) fn flattering(effect: Effect, reason: impl Into<String>) -> Self {
        Self { flatters: true, ..Self::new(effect, reason) }
    }

    pub(super) fn only_worsening(self) -> Self {
        Self { worsens: true, ..self }
    }

    pub(super) fn inherent(self) -> Self {
        Self { is_inherent: true, ..self }
    }

    pub(super) fn note(warning: impl Into<String>) -> Self {
        Self::new(Effect::Note, "").warn(warning)
    }

    pub(super) fn lower_bound(bound: Bound) -> Self {
        Self::new(Effect::LowerBound(bound), bound.words())
    }

    pub(super) fn only_figures(self, affects: impl Fn(&Figure) -> bool + 'static) -> Self {
        Self { affects: Box::new(affects), ..self }
    }

    pub(super) fn only(self, affects: impl Fn(&Definition) -> bool + 'static) -> Self {
        self.only_figures(move |figure| affects(&figure.metric))
    }

    /// Narrows it to the metrics that rest on `basis`.
    pub(super) fn on(self, basis: Basis) -> Self {
        self.only(move |metric| metric.rests_on.intersects(basis))
    }

    /// Has a limit judged on `floor`, whatever the effect, where the metric allows that.
    pub(super) fn with_floor(
        self,
        basis: Basis,
        floor: impl Fn(f64, &Values) -> f64 + 'static,
    ) -> Self {
        Self { floor: Some((basis, Box::new(floor))), ..self }
    }

    /// Has a limit judged on both ends of a range, whatever the effect.
    pub(super) fn with_range(
        self,
        range: impl Fn(&Definition, f64, &Values) -> Option<RangeInclusive<f64>> + 'static,
    ) -> Self {
        Self { uncertainty: Some(Box::new(range)), ..self }
    }

    pub(super) fn range_of(
        &self,
        metric: &Definition,
        value: f64,
        others: &Values,
    ) -> Option<RangeInclusive<f64>> {
        self.uncertainty.as_ref()?(metric, value, others)
    }

    pub(super) fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    pub(super) fn warn(self, warning: impl Into<String>) -> Self {
        Self { is_warning: true, ..self.advise(warning) }
    }

    pub(super) fn labelled(self, caveat: Caveat) -> Self {
        Self { caveat: Some(caveat), ..self }
    }

    /// The finding of the checkpoint workload `name`, as it affects the epoch that pauses for it.
    pub(super) fn passed_on(self, name: &str) -> Self {
        let reason = format!("in its checkpoints `{name}`, {}", self.reason);
        let inherited = Self::new(self.effect, reason).only(Definition::sums_up_steps);
        let Self { code, advice, flatters, worsens, .. } = self;
        Self { code, advice, flatters, worsens, ..inherited }
    }

    pub fn affects(&self, metric: &Definition) -> bool {
        self.affects_figure(&Figure { name: "", metric: *metric, of_nodes: false })
    }

    pub(super) fn affects_figure(&self, figure: &Figure) -> bool {
        (self.affects)(figure)
    }

    /// None where the plan means to measure the cause, as with `cache = "keep"`.
    pub(super) fn floor_of(&self, metric: &Definition) -> Option<&Floor> {
        let (basis, floor) = self.floor.as_ref().filter(|_| self.effect != Effect::NotCapacity)?;
        // Utilization rests on reads too, but no share of the bytes gives a floor for it.
        let fits = metric.is_rate() != basis.contains(Basis::STEPS);
        (fits && metric.has_floor && metric.rests_on.intersects(*basis)).then_some(floor)
    }
}
