//! `kind = "stream"`: ranks move blocks through large files, as ior and fio do.

mod checks;
mod keys;

use serde::{Deserialize, Serialize};

pub use keys::{Preparation, Stream, StreamOp};

use super::written::ByRank;
use crate::metric::{Basis, Definition as D};
use crate::op::Op;
use crate::plan::common_keys::{Common, Layout, Pattern};
use crate::plan::declaration::{Declaration, KindSpec, Looping, WorkloadKind, timed};
use crate::plan::footprint::{CACHE_MULTIPLE, Environment, Footprint};
use crate::plan::values::{Auto, Checked, MAX_THREADS_PER_RANK, require, within};
use crate::units::{Bytes, MAX_BYTES, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum StreamStep {
    /// Writes the whole region, for reads that no write precedes.
    Fill,
    /// The entry of `ops` at `index`. If its reads are verified, `earlier` has the number of
    /// transfers that each phase before it made.
    Transfer {
        index: usize,
        earlier: Vec<ByRank>,
    },
    Evict,
}

impl WorkloadKind for Stream {
    const DECLARATION: Declaration = {
        use timed::*;
        Declaration {
            name: "stream",
            word_keys: &["ops", "pattern", "file_pattern", "prepare", "layout"],
            phases: &[StreamOp::Write.phase(), StreamOp::Read.phase(), StreamOp::Mixed.phase()],
            operations: &[OPEN, WRITE, READ, FIRST_BYTE, FSYNC, CLOSE],
            operation_notes: Some(
                "The window of a throughput runs from the release, before the first open, \
                       to the last close, so it includes the fsync.",
            ),
            metrics: &[
                // The first rank may finish before the others have synced anything.
                (
                    "first_finisher_write_throughput",
                    D::THROUGHPUT.of(Op::Write).resting_on(WRITE.1).means(
                        "The bytes that all ranks had written when the first rank finished, \
                         divided by that time. Buffered bytes count before they are synced.",
                    ),
                ),
                (
                    "first_finisher_read_throughput",
                    D::THROUGHPUT.of(Op::Read).resting_on(Basis::READS).means(
                        "The bytes that all ranks had read when the first rank finished, divided \
                         by that time.",
                    ),
                ),
                (
                    "overdue_ops",
                    D::COUNT
                        .resting_on(Basis::READS.union(Basis::WRITES).union(Basis::SINGLE_WRITES))
                        .means(
                            "With `throughput_limit`: the transfers that were due before the phase \
                         ended, but were never started. Each counts in the latencies, with its \
                         wait until the rank's last transfer completed. None counts in bytes, \
                         operations or rates.",
                        ),
                ),
            ],
            headlines: &["write_throughput", "read_throughput", "write_p99", "read_p99"],
            supplies: &["write_throughput", "read_throughput"],
            can_map: true,
            can_use_gpus: true,
            ..Declaration::DEFAULT
        }
    };
    type Step = StreamStep;

    fn writes_in(&self, step: &StreamStep) -> bool {
        match step {
            StreamStep::Fill => true,
            StreamStep::Transfer { index, .. } => self.ops.get(*index) == Some(&StreamOp::Write),
            StreamStep::Evict => false,
        }
    }
}

impl KindSpec for Stream {
    fn check(&self, common: &Common) -> Checked {
        require(
            self.bytes_per_rank != Auto::Fixed(Bytes(0)),
            "bytes_per_rank",
            "is missing or zero",
        )?;
        require(
            (1..=64).contains(&self.ops.len()),
            "ops",
            "must list 1 to 64 of write, read and mixed",
        )?;
        within("queue_depth", self.queue_depth, 1..=MAX_THREADS_PER_RANK)?;
        require((0.0..=1.0).contains(&self.read_fraction), "read_fraction", "must be from 0 to 1")?;
        self.check_reader()?;
        self.check_pace()?;
        self.check_sizes(common)?;
        self.check_files(common)?;
        self.check_mapping(common)
    }

    fn resolve(&mut self, common: &mut Common, environment: &Environment) -> Checked {
        if self.bytes_per_rank == Auto::Auto {
            // Direct I/O needn't outgrow the clients' RAM, which then only scales the size.
            let memory = environment.known_memory("bytes_per_rank")?;
            let for_clients =
                if common.direct { memory / 8 } else { memory.saturating_mul(CACHE_MULTIPLE) };
            let total = for_clients
                .max(environment.server_cache.unwrap_or(0).saturating_mul(CACHE_MULTIPLE));
            let unit = common.block_size.0.saturating_mul(self.segments * self.files_per_rank);
            let units = total.div_ceil(common.ranks(environment.nodes)).div_ceil(unit).max(1);
            self.bytes_per_rank = Auto::Fixed(Bytes(units.saturating_mul(unit)));
        }
        let ranks = common.ranks(environment.nodes);
        let stride = u128::from(self.rank_stride.unwrap_or_default().0);
        let is_in_reach = stride * u128::from(ranks - 1) <= MAX_BYTES.into();
        require(is_in_reach, "rank_stride", "gives offsets above the limit of 1 EiB")?;
        let one_each = self.largest_block(common).0.min(self.segment_bytes()) as f64 * ranks as f64;
        let paced = self.throughput_limit.zip(self.time_limit());
        require(
            paced.is_none_or(|(rate, span)| rate.0 as f64 * span.0.as_secs_f64() >= one_each),
            "throughput_limit",
            "is too low for each rank to move one block in the time given",
        )
    }

    fn footprint(&self, common: &Common, environment: &Environment) -> Footprint {
        let ranks = common.ranks(environment.nodes);
        let files = if self.layout == Layout::SharedFile { 1 } else { ranks };
        let bytes = self.region_bytes().saturating_mul(if self.overlaps() { 1 } else { ranks });
        let footprint = Footprint::new(ranks, bytes, files.saturating_mul(self.files_per_rank));
        let cut_short = !self.fills()
            && !self.allocates()
            && (self.stonewall.is_some() || self.volume() < self.region_bytes());
        let footprint = Footprint { space_is_a_cap: cut_short, ..footprint }.unless_borrowed(self);
        let common = &Common { block_size: self.largest_block(common), ..common.clone() };
        footprint.with_threads(common, self.queue_depth, self.segment_bytes())
    }

    fn check_for_bucket(&self) -> Checked {
        self.check_bucket()
    }

    fn needs_one_path(&self) -> Option<&'static str> {
        self.uses_shared_file().then_some("its ranks share one file")
    }

    fn files_of(&self) -> &[String] {
        self.files_of.as_slice()
    }

    fn cannot_hand_over(&self) -> Option<&'static str> {
        let writes_once = self.is_one_pass() && !self.fills();
        let is_in_order = self.pattern == Pattern::Sequential && self.write_sizes.is_empty();
        [
            (self.ops == [StreamOp::Write], "have `ops = [\"write\"]`"),
            (writes_once, "write each block once, without a `duration`, a volume or a fill"),
            (is_in_order, "write sequentially, in its `block_size`"),
            (self.files_per_rank == 1 && !self.overlaps(), "give each rank one region in one file"),
        ]
        .into_iter()
        .find_map(|(holds, rule)| (!holds).then_some(rule))
    }

    fn missing_for(&self, op: Op) -> Option<&'static str> {
        let has_only = |only: StreamOp| self.ops.iter().all(|op| *op == only);
        match op {
            Op::Read if has_only(StreamOp::Write) => Some("\"read\" in `ops`"),
            Op::Write if has_only(StreamOp::Read) => Some("\"write\" in `ops`"),
            _ => None,
        }
    }

    fn looping(&self) -> Option<Looping> {
        let (duration, phases, ramp_up) = (self.duration, self.ops.len() as u32, self.ramp_up);
        let can_loop = self.stonewall.is_none() && !self.one_at_a_time;
        can_loop.then_some(Looping { duration, phases, ramp_up })
    }

    fn set_duration(&mut self, each_phase: Span) {
        self.duration = Some(each_phase);
    }

    fn written_targets<'a>(&'a self, common: &'a Common) -> Vec<&'a str> {
        Vec::from_iter(self.ops.contains(&StreamOp::Write).then_some(common.target.as_str()))
    }

    fn largest_file(&self, _: u64) -> u64 {
        self.segment_bytes()
    }

    fn depends_on_memory(&self) -> bool {
        self.bytes_per_rank == Auto::Auto
    }

    fn uses_shared_file(&self) -> bool {
        self.layout == Layout::SharedFile
    }

    fn syncs_writes(&self) -> bool {
        self.fsync
    }

    fn may_stop_mid_file(&self) -> bool {
        self.time_limit().is_some()
    }
}
