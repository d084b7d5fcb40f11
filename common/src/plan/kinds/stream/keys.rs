//! The keys of a stream.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::common_keys::{Common, Layout, Pattern};
use crate::plan::declaration::Phase;
use crate::plan::values::Auto;
use crate::units::{ByteRate, Bytes, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stream {
    /// The phases, in order.
    pub ops: Vec<StreamOp>,
    /// The earlier stream whose files it reads, instead of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_of: Option<String>,
    pub pattern: Pattern,
    /// Draws each random block anew, so that a pass repeats some and misses others.
    pub with_replacement: bool,
    /// The sizes of reads, each with its weight, instead of `block_size`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read_sizes: Vec<(Bytes, u32)>,
    /// The sizes of writes, each with its weight, instead of `block_size`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write_sizes: Vec<(Bytes, u32)>,
    /// A rank's region, over all its files and segments. `"auto"` outgrows the caches.
    pub bytes_per_rank: Auto<Bytes>,
    /// What a rank moves in a phase that has no `duration`. Its region once, unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_per_rank: Option<Bytes>,
    /// The region is split evenly over this many files.
    pub files_per_rank: u64,
    /// A rank works through this many files before it opens the next. All, unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_files: Option<u64>,
    /// The order in which files get their turns.
    pub file_pattern: Pattern,
    /// Transfers in one turn of a file.
    pub switch_every: u64,
    /// Where in a file the regions begin.
    pub offset: Bytes,
    /// From one rank's offset to the next one's. In a shared file, zero makes the regions one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_stride: Option<Bytes>,
    /// What is done to the files, untimed, before a first phase that writes.
    pub prepare: Preparation,
    pub layout: Layout,
    /// In a shared file, the ranks' regions interleave in this many pieces.
    pub segments: u64,
    /// Transfers in flight a rank.
    pub queue_depth: u64,
    /// Loops over the region for this long, instead of passing once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
    /// Unmeasured time before `duration`, or before the volume that is measured.
    pub ramp_up: Span,
    /// Ends a pass early at this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stonewall: Option<Span>,
    /// At the stonewall, every rank goes on to the fastest rank's count.
    pub wear_out: bool,
    /// The share of reads in `mixed`.
    pub read_fraction: f64,
    /// For the whole workload, shared evenly among its ranks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput_limit: Option<ByteRate>,
    /// A rank's pause after every `think_every` transfers.
    pub think_time: Span,
    pub think_every: u64,
    /// Whether a phase that writes makes an fsync before it closes a file.
    pub fsync: bool,
    /// An fsync follows every so many of a rank's writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fsync_every: Option<u64>,
    /// Makes those of `fsync_every` with fdatasync.
    pub fdatasync: bool,
    /// Whether `read` takes another node's files.
    pub shift: bool,
    /// Runs each phase on one node after another, to measure every node alone.
    pub one_at_a_time: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StreamOp {
    Write,
    Read,
    Mixed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Preparation {
    None,
    /// Empty files.
    Create,
    /// Space is reserved, where the filesystem can do that.
    Allocate,
    /// The regions are written, so that the first phase overwrites.
    Fill,
}

impl StreamOp {
    /// The share of this phase's transfers that are reads.
    pub fn read_share(self, read_fraction: f64) -> f64 {
        match self {
            Self::Read => 1.0,
            Self::Write => 0.0,
            Self::Mixed => read_fraction,
        }
    }

    pub const fn phase(self) -> Phase {
        Phase::new(match self {
            StreamOp::Write => "write",
            StreamOp::Read => "read",
            StreamOp::Mixed => "mixed",
        })
    }
}

impl Default for Stream {
    fn default() -> Self {
        Self {
            ops: vec![StreamOp::Write, StreamOp::Read],
            pattern: Pattern::Sequential,
            files_of: None,
            with_replacement: false,
            read_sizes: Vec::new(),
            write_sizes: Vec::new(),
            bytes_per_rank: Auto::Fixed(Bytes(0)),
            volume_per_rank: None,
            files_per_rank: 1,
            open_files: None,
            file_pattern: Pattern::Sequential,
            switch_every: 1,
            offset: Bytes(0),
            rank_stride: None,
            prepare: Preparation::None,
            layout: Layout::FilePerRank,
            segments: 1,
            queue_depth: 1,
            duration: None,
            ramp_up: Span::default(),
            stonewall: None,
            wear_out: false,
            read_fraction: 0.5,
            throughput_limit: None,
            think_time: Span::default(),
            think_every: 1,
            fsync: true,
            fsync_every: None,
            fdatasync: false,
            shift: true,
            one_at_a_time: false,
        }
    }
}

impl Stream {
    pub fn region_bytes(&self) -> u64 {
        self.bytes_per_rank.resolved().0
    }

    pub fn segment_bytes(&self) -> u64 {
        self.region_bytes() / self.files_per_rank / self.segments
    }

    pub fn volume(&self) -> u64 {
        self.volume_per_rank.map_or(self.region_bytes(), |volume| volume.0)
    }

    /// Whether a phase comes back to blocks that it has been to.
    pub fn loops(&self) -> bool {
        self.duration.is_some() || !self.ramp_up.is_zero() || self.volume() > self.region_bytes()
    }

    /// What ends a phase by the clock, whether it loops or passes once.
    pub fn time_limit(&self) -> Option<Span> {
        self.duration.or(self.stonewall)
    }

    pub fn files_open(&self) -> u64 {
        self.open_files.unwrap_or(u64::MAX).min(self.files_per_rank)
    }

    /// Whether all ranks have one and the same region.
    pub fn overlaps(&self) -> bool {
        self.layout == Layout::SharedFile && self.rank_stride == Some(Bytes(0))
    }

    /// Whether the regions are written before the first phase, as one that reads needs them.
    pub fn fills(&self) -> bool {
        (self.ops[0] != StreamOp::Write && self.files_of.is_none())
            || self.prepare == Preparation::Fill
    }

    /// Whether every block that is read is known to be one whole write of its own rank.
    pub fn reads_known_content(&self, common: &Common) -> bool {
        let only_reads = self.ops.iter().all(|op| *op == StreamOp::Read);
        // Without `verify`, a transfer may start while another of the same block is in flight.
        let may_race = self.queue_depth > 1 && (self.loops() || self.with_replacement);
        // Only `verify` holds a reader to the block size of the files' writer.
        let may_cut_blocks = self.files_of.is_some() && !common.verify;
        !self.overlaps()
            && !may_cut_blocks
            && (only_reads || (self.block_sizes(common).len() == 1 && !may_race))
    }

    /// Whether the number of transfers in each phase tells the last version of every block.
    pub fn has_known_versions(&self, common: &Common) -> bool {
        let only_reads = self.ops.iter().all(|op| *op == StreamOp::Read);
        let may_race = !common.verify && self.queue_depth > 1 && self.loops();
        let has_order = self.block_sizes(common).len() == 1 && !self.with_replacement && !may_race;
        !self.overlaps() && (only_reads || has_order)
    }

    /// Whether each phase goes through its region exactly once, unless a stonewall ends it.
    pub(super) fn is_one_pass(&self) -> bool {
        !self.loops() && self.volume() == self.region_bytes()
    }

    /// Whether the last phase reads every block that was written, once and past the page cache.
    pub fn ends_by_reading_all(&self, common: &Common) -> bool {
        let is_unlimited = self.stonewall.is_none() || (self.wear_out && !self.fills());
        self.ops.last() == Some(&StreamOp::Read)
            && self.is_one_pass()
            && is_unlimited
            && !self.with_replacement
            && (common.evicts() || common.direct)
    }

    /// Whether a time limit may leave blocks unwritten, which the later phases then leave out.
    pub fn may_cut_first_write(&self) -> bool {
        !self.fills() && self.files_of.is_none() && self.time_limit().is_some()
    }

    pub fn allocates(&self) -> bool {
        !self.fills() && self.prepare == Preparation::Allocate
    }

    /// Whether the files exist before the first phase.
    pub fn prepares(&self) -> bool {
        self.fills() || self.prepare != Preparation::None
    }

    /// The sizes of reads or of writes, with their weights.
    pub fn sizes(&self, common: &Common, of_reads: bool) -> Vec<(Bytes, u32)> {
        let given = if of_reads { &self.read_sizes } else { &self.write_sizes };
        if given.is_empty() { vec![(common.block_size, 1)] } else { given.clone() }
    }

    /// The sizes that its phases use, ascending and each once.
    pub fn block_sizes(&self, common: &Common) -> Vec<Bytes> {
        let used = |(of_reads, unless): (bool, StreamOp)| {
            self.ops.iter().any(|op| *op != unless).then(|| self.sizes(common, of_reads))
        };
        let lists = [(true, StreamOp::Write), (false, StreamOp::Read)].into_iter().filter_map(used);
        let sizes = BTreeSet::from_iter(lists.flatten().map(|(size, _)| size));
        sizes.into_iter().collect()
    }

    pub fn largest_block(&self, common: &Common) -> Bytes {
        self.block_sizes(common).pop().unwrap_or(common.block_size)
    }

    /// As [`Common::alignment`], for all of its sizes.
    pub fn alignment(&self, common: &Common) -> u64 {
        let of = |block_size| Common { block_size, ..common.clone() }.alignment();
        self.block_sizes(common).into_iter().map(of).min().unwrap_or(1)
    }
}
