//! `kind = "epoch"`: synchronous training that reads a shuffled dataset.

mod keys;
mod reading;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use keys::Epoch;

use crate::dataset::DatasetShape;
use crate::metric::{Basis, Better, Definition as D, Requirement, Unit};
use crate::op::Op;
use crate::plan::common_keys::Common;
use crate::plan::declaration::{Declaration, KindSpec, Looping, Phase, WorkloadKind, timed};
use crate::plan::footprint::{CACHE_MULTIPLE, Environment, Footprint};
use crate::plan::values::{
    Auto, Checked, Invalid, MAX_FILES, MAX_ROUNDS, MAX_THREADS_PER_RANK, above_zero, require,
    within,
};
use crate::text::counted;
use crate::units::{MAX_BYTES, Span};

/// MLPerf Storage's least number of steps in an epoch.
const AUTO_STEPS: u128 = 500;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct EpochStep {
    /// Counts the epochs, from 0.
    pub index: u64,
    /// The dataset lies in its own folder, beside the run's.
    pub kept: bool,
}

const UTILIZATION: D = D::new(Unit::Ratio, Better::Higher);
const PROGRESS: D = D::COUNT.resting_on(Basis::READS);
const STEP_WAIT: D = D::WAIT.resting_on(Basis::STEPS);
const STEP_STALL: D = STEP_WAIT.means(
    "The wait before one step, or before one group of `sync_every` steps. Pauses for checkpoints \
     are left out.",
);
const EPOCH_TIME: D = D::WAIT.means("The length of a whole epoch.");
const FIRST_STEP: D = D::WAIT.means("The wait for an epoch's first batch.");

impl WorkloadKind for Epoch {
    const DECLARATION: Declaration = {
        use timed::*;
        Declaration {
            name: "epoch",
            word_keys: &["pattern", "fadvise"],
            imitations: keys::IMITATIONS,
            phases: &[Self::EPOCH],
            operations: &[(Op::Sample, Basis::READS), OPEN, READ, FIRST_BYTE, CLOSE],
            operation_notes: Some(
                "`read_throughput` is taken over the whole epoch, including its first and \
                       last step.",
            ),
            metrics: &[
                (
                    "utilization",
                    UTILIZATION.resting_on(Basis::STEPS).with_floor().means(
                        "The configured compute time, divided by the elapsed time. Each epoch's \
                         first step is left out.",
                    ),
                ),
                (
                    "utilization_floor",
                    UTILIZATION.resting_on(Basis::STEPS).means(
                        "With `sync_every` above 1: the utilization if every step had waited for \
                         its slowest node.",
                    ),
                ),
                (
                    "stall_total",
                    STEP_WAIT.total().means(
                        "The elapsed time in which the accelerators did not compute. Each epoch's \
                         first step is left out.",
                    ),
                ),
                (
                    "checkpoint_stall_total",
                    D::WAIT.total().requiring(Requirement::Pauses).means(
                        "The time for which training paused for checkpoints. It also counts in \
                         `utilization` and `stall_total`.",
                    ),
                ),
                (
                    "lost_fraction",
                    D::LOSS.means(
                        "The share of the whole time in which the accelerators waited: for a \
                         first batch, for later data or for a checkpoint.",
                    ),
                ),
                ("epoch_mean", EPOCH_TIME),
                ("epoch_max", EPOCH_TIME.maximum()),
                ("epochs", PROGRESS.means("The number of epochs that were run.")),
                ("step_stall_p99", STEP_STALL.quantile(0.99)),
                ("step_stall_max", STEP_STALL.quantile(1.0)),
                ("first_step_mean", FIRST_STEP),
                ("first_step_max", FIRST_STEP.maximum()),
                ("samples", PROGRESS.per_node().means("The number of samples that were read.")),
                (
                    "samples_dropped",
                    D::COUNT.means(
                        "The samples that the epochs left unread, for example because they didn't \
                         fill a last step.",
                    ),
                ),
                ("steps", PROGRESS.means("The number of steps in all epochs together.")),
            ],
            split_metrics: &["utilization"],
            headlines: &["utilization", "read_throughput", "sample_p99"],
            supplies: &["read_throughput", "open_rate"],
            only_reads: true,
            can_map: true,
            can_use_gpus: true,
            ..Declaration::DEFAULT
        }
    };
    type Step = EpochStep;

    fn writes_in(&self, _: &EpochStep) -> bool {
        false
    }
}

impl Epoch {
    pub const EPOCH: Phase = Phase::new("epoch").timed_by(&["epoch_max"]);

    /// None when the dataset is the user's, or a staged copy.
    pub fn shape(&self, seed: u64) -> Option<DatasetShape> {
        let files = self.files?.resolved();
        let subfolders = self.subfolders.unwrap_or(DatasetShape::usual_subfolders(files));
        Some(DatasetShape {
            files,
            samples_per_file: self.samples_per_file,
            sample_size: self.sample_size?.0,
            sample_stdev: self.sample_stdev.0,
            longer_files: 0,
            subfolders: subfolders.min(files),
            seed,
        })
    }

    /// Every rank runs this many steps; the samples left over are dropped.
    pub fn steps(&self, samples: u64, ranks: u64) -> u64 {
        (samples / self.batch / ranks).min(self.steps.unwrap_or(u64::MAX))
    }

    pub fn prefetch(&self) -> u64 {
        self.prefetch.unwrap_or(if self.whole_batches { 2 * self.readers } else { 2 })
    }

    /// Whether all nodes start this step together.
    pub fn is_barrier(&self, step: u64, steps: u64) -> bool {
        step.is_multiple_of(self.sync_every) || step + 1 == steps
    }

    /// Why `samples` are too few for one step, if they are.
    pub fn shortage(&self, samples: u64, ranks: u64) -> Option<String> {
        (self.steps(samples, ranks) == 0).then(|| {
            format!(
                "{} can't fill one step of {} with a batch of {}; use more samples, fewer ranks \
                 or a smaller batch",
                counted(samples, "sample"),
                counted(ranks, "rank"),
                self.batch
            )
        })
    }

    fn check_pauses(&self) -> Checked {
        let Some(every) = self.checkpoint_every else {
            return require(self.checkpoint.is_none(), "checkpoint", "needs `checkpoint_every`");
        };
        let reason = "needs `checkpoint`, the name of a workload of that kind";
        require(self.checkpoint.is_some(), "checkpoint_every", reason)?;
        require(!self.compute.is_zero(), "checkpoint_every", "needs a `compute` time above zero")?;
        // Training can pause only where all nodes meet.
        within("checkpoint_every", every, self.sync_every..=u32::MAX.into())
    }

    /// Why training would never pause for its checkpoint, if it wouldn't.
    pub fn missed_checkpoint(&self, steps: u64) -> Option<String> {
        let total = match self.duration {
            Some(span) => (span.0.as_nanos() / self.compute.0.as_nanos().max(1)) as u64,
            None => steps.saturating_mul(self.epochs),
        };
        let every = self.checkpoint_every.filter(|every| *every > total)?;
        let within = if self.duration.is_some() { " within the `duration`" } else { "" };
        Some(format!(
            "is {every}, but all epochs together have only {}{within}",
            counted(total, "step")
        ))
    }

    fn auto_files(&self, ranks: u64, environment: &Environment) -> Checked<u64> {
        let memory = environment.known_memory("files")?;
        let per_file = u128::from(self.samples_per_file);
        let row = self.bytes_read_of(self.sample_size.unwrap_or_default().0);
        let file_size = per_file * u128::from(row.max(1));
        let for_steps = AUTO_STEPS * u128::from(self.batch * ranks) / per_file;
        let caches = memory.max(environment.server_cache.unwrap_or(0));
        let for_caches = u128::from(CACHE_MULTIPLE) * u128::from(caches) / file_size;
        Ok(for_steps.max(for_caches).clamp(1, u64::MAX.into()) as u64)
    }
}

impl KindSpec for Epoch {
    fn check(&self, common: &Common) -> Checked {
        within("samples_per_file", self.samples_per_file, 1..=10_000_000_000)?;
        if self.dataset.is_some() || self.staged_by.is_some() {
            let source = if self.staged_by.is_some() { "staged_by" } else { "dataset" };
            for (key, given) in [
                ("files", self.files.is_some()),
                ("sample_size", self.sample_size.is_some()),
                ("sample_stdev", self.sample_stdev.0 > 0),
                ("samples_per_file", self.samples_per_file != 1 && self.staged_by.is_some()),
                ("subfolders", self.subfolders.is_some()),
                ("keep_dataset", self.keep_dataset),
                ("verify", common.verify && self.staged_by.is_none()),
                ("dataset", self.dataset.is_some() && self.staged_by.is_some()),
            ] {
                require(
                    !given,
                    key,
                    format_args!("can't be given with `{source}`, which settles the files"),
                )?;
            }
        } else {
            require(self.files.is_some(), "files", "is missing; give it, or a `dataset` folder")?;
            require(self.sample_size.is_some(), "sample_size", "is missing")?;
            let size = self.sample_size.unwrap_or_default().0;
            let most_files = MAX_FILES.min(u64::MAX / self.samples_per_file);
            within("files", self.files.and_then(Auto::fixed).unwrap_or(1), 1..=most_files)?;
            within("sample_size", size, 1..=MAX_BYTES / self.samples_per_file)?;
            require(
                self.sample_stdev.0 <= size,
                "sample_stdev",
                "must not be above `sample_size`",
            )?;
            within("subfolders", self.subfolders.unwrap_or(1), 1..=MAX_FILES)?;
        }
        within("batch", self.batch, 1..=10_000_000)?;
        within("readers", self.readers, 1..=MAX_THREADS_PER_RANK)?;
        within("prefetch", self.prefetch(), 1..=10_000)?;
        within("epochs", self.epochs, 1..=MAX_ROUNDS)?;
        within("sync_every", self.sync_every, 1..=1_000_000)?;
        above_zero("duration", self.duration)?;
        within("steps", self.steps.unwrap_or(1), 1..=u64::MAX)?;
        self.check_reading(common)?;
        self.check_pauses()?;
        require(self.decode_time.0.as_secs() < 3600, "decode_time", "must be under an hour")?;
        require(self.compute.0.as_secs() < 3600, "compute", "must be under an hour")
    }

    fn resolve(&mut self, common: &mut Common, environment: &Environment) -> Checked {
        let ranks = common.ranks(environment.nodes);
        if common.write_time.is_some() {
            // However slow the target, each rank gets whole files that hold a batch.
            self.raise_files(ranks.saturating_mul(self.batch.div_ceil(self.samples_per_file)));
        }
        self.prefetch = Some(self.prefetch());
        if self.files == Some(Auto::Auto) {
            self.files = Some(Auto::Fixed(self.auto_files(ranks, environment)?));
            self.check(common)?;
        }
        let Some(shape) = environment.staged.clone().or(self.shape(environment.seed)) else {
            return Ok(());
        };
        let samples = shape.files * shape.samples_per_file;
        if let Some(reason) = self.shortage(samples, ranks) {
            let key = if self.staged_by.is_some() { "staged_by" } else { "files" };
            return Err(Invalid { key, reason: format!("is too small: {reason}") });
        }
        let missed = self.missed_checkpoint(self.steps(samples, ranks));
        missed.map_or(Ok(()), |reason| Err(Invalid { key: "checkpoint_every", reason }))
    }

    fn footprint(&self, common: &Common, environment: &Environment) -> Footprint {
        let ranks = common.ranks(environment.nodes);
        let Some(shape) = environment.staged.clone().or(self.shape(environment.seed)) else {
            return Footprint::new(ranks, 0, 0).with_threads(common, self.readers, MAX_BYTES);
        };
        let copies = u64::from(self.staged_by.is_none());
        Footprint {
            shape: Some(shape.clone()),
            space: shape.bytes() * copies,
            steps: Some(self.steps(shape.files * shape.samples_per_file, ranks)),
            inodes: (shape.files + shape.subfolders) * copies,
            copied_to_each_node: true,
            ..Footprint::new(ranks, shape.bytes(), shape.files).with_threads(
                common,
                self.readers,
                shape.largest_sample() * shape.samples_per_file,
            )
        }
    }

    fn check_for_bucket(&self) -> Checked {
        require(
            self.first_reads.is_empty(),
            "first_reads",
            "are for a filesystem, whose read-ahead joins small reads; in a bucket each would be \
             a request. Use a mount of it, or leave out `first_reads` and any `imitate` that sets it",
        )
    }

    fn looping(&self) -> Option<Looping> {
        Some(Looping::as_a_whole(self.duration))
    }

    fn set_duration(&mut self, each_phase: Span) {
        self.duration = Some(each_phase);
    }

    fn depends_on_memory(&self) -> bool {
        self.files == Some(Auto::Auto)
    }

    fn dataset(&self) -> Option<&PathBuf> {
        self.dataset.as_ref()
    }

    fn called_checkpoint(&self) -> Option<&String> {
        self.checkpoint.as_ref()
    }

    fn staged_by(&self) -> Option<&String> {
        self.staged_by.as_ref()
    }
}
