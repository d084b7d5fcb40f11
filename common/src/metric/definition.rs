//! What is declared about each metric. Code decides from this, never from a metric's name.

use super::unit::Unit;
use crate::op::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    Higher,
    Lower,
    /// It describes the job or the harness, and takes no part in a ranking.
    Neither,
}

bitflags::bitflags! {
    /// What must be true of a run for a metric to describe the storage.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Basis: u8 {
        /// Its reads were served by the storage.
        const READS = 1;
        /// Its writes reached the storage.
        const WRITES = 1 << 1;
        /// Each write had reached the storage when its own call returned, not only by the fsync.
        const SINGLE_WRITES = 1 << 2;
        /// Its look-ups of names and attributes were answered by the storage.
        const LOOKUPS = 1 << 3;
        /// Its steps waited as a long, synchronous job's would: prefetching hid nothing, and every
        /// node waited for the slowest.
        const STEPS = 1 << 4;
        /// As `READS` and `WRITES`, for the drain of a staged checkpoint.
        const DRAIN_READS = 1 << 5;
        const DRAIN_WRITES = 1 << 6;
    }
}

/// What a plan must have for a metric to be measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requirement {
    /// Another workload that runs at the same time.
    Neighbours,
    /// An `[[event]]`.
    Events,
    /// A second tier, which `stage_on` names.
    Staging,
    /// A checkpoint that becomes safe while training goes on: staged, or without fsync.
    BackgroundWrites,
    /// A checkpoint's `serialize_rate`.
    Serializing,
    /// A checkpoint that training pauses for.
    Pauses,
    /// `gpu = "direct"`.
    GpuDirect,
}

/// The part of a workload's time that a metric is confined to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contention {
    /// Another workload was at work.
    Contended,
    Quiet,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Definition {
    pub unit: Unit,
    pub better: Better,
    /// It grows with every repeat, so the figure over repeats is their mean.
    pub is_total: bool,
    /// It is the worst case so far, which more measuring can only raise.
    pub is_maximum: bool,
    /// Each node has a figure of its own.
    pub per_node: bool,
    pub rests_on: Basis,
    /// For a percentile, from 0 to 1. The maximum is 1.
    pub quantile: Option<f64>,
    /// The operation that it is computed from.
    pub op: Option<Op>,
    pub requires: Option<Requirement>,
    pub confined_to: Option<Contention>,
    /// It has a lower bound that needs less proof, on which a limit can be judged instead: for a
    /// throughput, the bytes that are proven; for utilization, the time with every wait included.
    pub has_floor: bool,
    /// What the reference says about it.
    pub meaning: &'static str,
}

impl Definition {
    /// A time that the job waits.
    pub const WAIT: Self = Self::new(Unit::Seconds, Better::Lower);
    pub const RATE: Self = Self::new(Unit::PerSecond, Better::Higher);
    pub const THROUGHPUT: Self = Self::new(Unit::BytesPerSecond, Better::Higher);
    pub const COUNT: Self = Self::new(Unit::Count, Better::Neither).total();
    pub const BYTES: Self = Self::new(Unit::Bytes, Better::Neither).total();
    /// A time that the harness takes.
    pub const OVERHEAD: Self = Self::new(Unit::Seconds, Better::Neither);
    pub const SHARE: Self = Self::new(Unit::Ratio, Better::Neither);
    /// A share that the job loses.
    pub const LOSS: Self = Self::new(Unit::Ratio, Better::Lower);

    pub const fn new(unit: Unit, better: Better) -> Self {
        Self {
            unit,
            better,
            is_total: false,
            is_maximum: false,
            per_node: false,
            rests_on: Basis::empty(),
            quantile: None,
            op: None,
            requires: None,
            confined_to: None,
            has_floor: false,
            meaning: "",
        }
    }

    pub const fn means(self, meaning: &'static str) -> Self {
        Self { meaning, ..self }
    }

    pub const fn total(self) -> Self {
        Self { is_total: true, ..self }
    }

    pub const fn maximum(self) -> Self {
        Self { is_maximum: true, ..self }
    }

    pub const fn per_node(self) -> Self {
        Self { per_node: true, ..self }
    }

    pub const fn resting_on(self, basis: Basis) -> Self {
        Self { rests_on: self.rests_on.union(basis), ..self }
    }

    pub const fn quantile(self, quantile: f64) -> Self {
        Self { quantile: Some(quantile), is_maximum: quantile == 1.0, ..self }
    }

    pub const fn of(self, op: Op) -> Self {
        Self { op: Some(op), ..self }
    }

    pub const fn requiring(self, requirement: Requirement) -> Self {
        Self { requires: Some(requirement), ..self }
    }

    pub const fn with_floor(self) -> Self {
        Self { has_floor: true, ..self }
    }

    /// False for what describes only the job or the harness. A total depends on the storage too,
    /// as soon as the work ends at a set time.
    pub fn depends_on_storage(&self) -> bool {
        self.better != Better::Neither || self.op.is_some() || !self.rests_on.is_empty()
    }

    /// Of an epoch: true for the figures of training as a whole, unlike those of one operation.
    pub fn sums_up_steps(&self) -> bool {
        self.depends_on_storage() && self.op.is_none() && self.requires != Some(Requirement::Events)
    }

    /// True for operations or bytes a second.
    pub fn is_rate(&self) -> bool {
        matches!(self.unit, Unit::BytesPerSecond | Unit::PerSecond)
    }
}
