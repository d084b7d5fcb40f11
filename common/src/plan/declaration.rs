//! What a workload kind declares. Each file in `kinds/` implements the two traits here.

use std::path::PathBuf;

use super::common_keys::Common;
use super::footprint::{Environment, Footprint};
use super::imitation::Imitation;
use super::values::Checked;
use crate::metric::{Basis, Catalog, Definition};
use crate::op::Op;
use crate::units::Span;

/// The facts about a kind that hold whatever its keys say.
pub struct Declaration {
    /// The value of `kind` in a plan.
    pub name: &'static str,
    /// The key that names its first target.
    pub target_key: &'static str,
    /// Its keys whose values are fixed words, in which letter case and `_` or `-` don't matter.
    pub word_keys: &'static [&'static str],
    /// The values of its key `imitate`, and the one that holds where a plan gives none.
    pub imitations: &'static [Imitation],
    pub default_imitation: Option<&'static str>,
    pub phases: &'static [Phase],
    /// The operations that it times, each with what its speed rests on.
    pub operations: &'static [(Op, Basis)],
    /// What the reference must add about its operations' metrics.
    pub operation_notes: Option<&'static str>,
    /// As `operations`, for the copy to a second tier that goes on in the background.
    pub drain_operations: &'static [(Op, Basis)],
    /// Its metrics besides those of its operations.
    pub metrics: &'static [(&'static str, Definition)],
    /// Those of `metrics` that are also reported for contended and for quiet time.
    pub split_metrics: &'static [&'static str],
    /// The few metrics that sum it up, most telling first. A run may lack some.
    pub headlines: &'static [&'static str],
    /// The rates that sizing may take as what the storage supplies.
    pub supplies: &'static [&'static str],
    /// Its progress is counted in bytes. Otherwise it is counted in operations.
    pub moves_data: bool,
    /// Its timed phases only read, so a cache flatters every figure, opens and closes too.
    pub only_reads: bool,
    /// It can move its data with `engine = "mmap"`.
    pub can_map: bool,
    /// Its transfers can go to and from GPU memory.
    pub can_use_gpus: bool,
}

impl Declaration {
    pub(super) const DEFAULT: Self = Self {
        name: "",
        target_key: "target",
        word_keys: &[],
        imitations: &[],
        default_imitation: None,
        phases: &[],
        operations: &[],
        operation_notes: None,
        drain_operations: &[],
        metrics: &[],
        split_metrics: &[],
        headlines: &[],
        supplies: &[],
        moves_data: true,
        only_reads: false,
        can_map: false,
        can_use_gpus: false,
    };

    /// True if a round of this name is one that no job waits for.
    pub fn is_housekeeping(&self, phase: &str) -> bool {
        self.phases.iter().any(|known| known.name == phase && known.is_housekeeping)
    }

    pub(super) fn catalog(&self) -> Catalog {
        Catalog::new(self.metrics, self.operations, self.split_metrics)
            .with_drain(self.drain_operations)
            .all_resting_on(if self.only_reads { Basis::READS } else { Basis::empty() })
    }
}

/// A timed phase. Each time that it runs is a round in the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phase {
    pub name: &'static str,
    /// Starts the names of its operations' metrics.
    pub metric_prefix: &'static str,
    /// No job waits for it, so it is no burst to other workloads and shows no straggler.
    pub is_housekeeping: bool,
    /// The maxima that are at least as long as any of its rounds.
    pub maxima: &'static [&'static str],
}

impl Phase {
    pub(super) const fn new(name: &'static str) -> Self {
        Self { name, metric_prefix: "", is_housekeeping: false, maxima: &[] }
    }

    pub(super) const fn timed_by(self, maxima: &'static [&'static str]) -> Self {
        Self { maxima, ..self }
    }
}

/// The operations that most kinds time, with what their speed rests on.
pub(super) mod timed {
    use super::{Basis, Op};

    /// Files are opened as fast as their bytes move.
    pub const OPEN: (Op, Basis) = (Op::Open, Basis::READS.union(Basis::WRITES));
    pub const READ: (Op, Basis) = (Op::Read, Basis::READS);
    pub const FIRST_BYTE: (Op, Basis) = (Op::FirstByte, Basis::READS);
    pub const WRITE: (Op, Basis) = (Op::Write, Basis::WRITES.union(Basis::SINGLE_WRITES));
    pub const FSYNC: (Op, Basis) = (Op::Fsync, Basis::WRITES);
    pub const CLOSE: (Op, Basis) = (Op::Close, Basis::WRITES);
    pub const REMOVE: (Op, Basis) = (Op::Remove, Basis::empty());
}

/// The part of a kind that needs its type to be known.
pub(super) trait WorkloadKind: KindSpec {
    const DECLARATION: Declaration;
    /// What the coordinator asks of the agents, one phase at a time.
    type Step;

    /// True if the step writes files. In a bucket, its blocks then become parts of uploads.
    fn writes_in(&self, step: &Self::Step) -> bool;
}

/// How a workload uses a `duration`.
#[derive(Clone, Copy)]
pub(super) struct Looping {
    /// The workload's own `duration`, if the plan gives it one.
    pub duration: Option<Span>,
    /// How many phases each last that long.
    pub phases: u32,
    /// Unmeasured time before each of them.
    pub ramp_up: Span,
}

impl Looping {
    pub fn as_a_whole(duration: Option<Span>) -> Self {
        Self { duration, phases: 1, ramp_up: Span::default() }
    }
}

/// What follows from a kind's keys. `Workload` documents the methods that it passes on.
pub(super) trait KindSpec {
    /// Checks what can be checked without knowing the cluster.
    fn check(&self, common: &Common) -> Checked;

    /// Checks what more it must keep to in an object store.
    fn check_for_bucket(&self) -> Checked {
        Ok(())
    }

    /// The key that has nodes use each other's files, if no node-local target will do.
    fn needs_shared_target(&self) -> Option<&'static str> {
        None
    }

    /// Why its ranks can't be dealt over a target's `paths`, if they can't.
    fn needs_one_path(&self) -> Option<&'static str> {
        Some("its ranks use the same files")
    }

    /// Why every node must have equally many ranks, if it must.
    fn needs_even_ranks(&self) -> Option<&'static str> {
        None
    }

    /// Fills in its `auto` values, and checks what depends on the cluster.
    fn resolve(&mut self, _common: &mut Common, _environment: &Environment) -> Checked {
        Ok(())
    }

    fn footprint(&self, common: &Common, environment: &Environment) -> Footprint;

    /// The key that it would need to perform `op`, if its keys leave that operation out.
    fn missing_for(&self, _op: Op) -> Option<&'static str> {
        None
    }

    /// The key that `metric` can't exceed on any storage, with its value.
    fn cap_on(&self, _metric: &str) -> Option<(&'static str, u64)> {
        None
    }

    /// None if it can't go on until a `duration` is over.
    fn looping(&self) -> Option<Looping> {
        None
    }

    fn set_duration(&mut self, _each_phase: Span) {}

    /// The names of the targets that its timed phases write to.
    fn written_targets<'a>(&'a self, _common: &'a Common) -> Vec<&'a str> {
        Vec::new()
    }

    /// Not asked of a kind whose files have a `DatasetShape`.
    fn largest_file(&self, _ranks: u64) -> u64 {
        0
    }

    /// True if an `auto` value takes its size from the nodes' RAM.
    fn depends_on_memory(&self) -> bool {
        false
    }

    /// True if a model fixes the number of ranks, so that `ranks_per_node` may be `auto`.
    fn has_model(&self) -> bool {
        false
    }

    fn dataset(&self) -> Option<&PathBuf> {
        None
    }

    fn second_target(&self) -> Option<(&'static str, &str)> {
        None
    }

    fn called_checkpoint(&self) -> Option<&String> {
        None
    }

    fn staged_by(&self) -> Option<&String> {
        None
    }

    fn files_of(&self) -> &[String] {
        &[]
    }

    /// What it must do for a later workload to have its files, if it doesn't.
    fn cannot_hand_over(&self) -> Option<&'static str> {
        None
    }

    fn uses_shared_file(&self) -> bool {
        false
    }

    fn syncs_writes(&self) -> bool {
        true
    }

    fn may_stop_mid_file(&self) -> bool {
        false
    }
}
