//! The keys of a stream.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::common_keys::{Common, Layout, Pattern};
use crate::plan::declaration::Phase;
use crate::plan::values::Auto;
use crate::units::{ByteRate, Bytes, Span};

/// Each rank moves blocks through large files, as ior and fio do. The bytes that one rank works on
/// are its region.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stream {
    /// The phases, in order. If the first phase is not `write`, the files are written before it,
    /// untimed.
    pub ops: Vec<StreamOp>,
    /// The name of an earlier `stream`. This workload then reads the files which that stream wrote,
    /// and has none of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_of: Option<String>,
    /// The order in which a rank visits the blocks of its region. Random order turns the kernel's
    /// read-ahead off.
    pub pattern: Pattern,
    /// With `pattern = "random"`, draws each block independently, so that a pass repeats some
    /// blocks and misses others. A buffered transfer that repeats a block can be served by the page
    /// cache.
    pub with_replacement: bool,
    /// Up to 64 read sizes, each with a weight, as in `[["4KiB", 70], ["1MiB", 30]]`. The mix
    /// continues from one file to the next, and the last transfer in a file may be shortened.
    /// `verify` needs a single size.
    /// Default: `block_size`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read_sizes: Vec<(Bytes, u32)>,
    /// Up to 64 write sizes, each with a weight, in the same form as `read_sizes`. `verify` needs a
    /// single size.
    /// Default: `block_size`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write_sizes: Vec<(Bytes, u32)>,
    /// The size of a rank's region, over all its files and segments. `"auto"` makes all regions
    /// together five times the hosts' RAM, or an eighth of that RAM with `direct`, and at least
    /// five times `server_cache`.
    /// Required without `files_of`.
    pub bytes_per_rank: Auto<Bytes>,
    /// How much a rank transfers in each phase, which may be a part of one pass over its region or
    /// several passes. A `duration` takes precedence.
    /// Default: one pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_per_rank: Option<Bytes>,
    /// The number of files over which a rank's region is divided evenly. With
    /// `layout = "shared-file"`, all of these files are shared.
    pub files_per_rank: u64,
    /// The number of files that a rank has open at a time. The rank finishes these files before it
    /// opens the next ones.
    /// Default: all its files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_files: Option<u64>,
    /// The order in which a rank's files take turns.
    pub file_pattern: Pattern,
    /// The number of transfers that a rank makes in one file before the next file has its turn.
    pub switch_every: u64,
    /// The offset in each file at which the regions begin.
    pub offset: Bytes,
    /// The distance from one rank's offset to the next rank's offset. In a shared file, 0 gives all
    /// ranks the same region.
    /// Default: one segment in a shared file, otherwise 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_stride: Option<Bytes>,
    /// What is done to the files, untimed, before a first phase that writes. Use `fill` if that
    /// phase may leave out blocks that later phases use.
    pub prepare: Preparation,
    /// Whether the ranks' regions lie in separate files or in shared ones.
    pub layout: Layout,
    /// The number of pieces into which each rank's region is cut in a shared file, where the ranks'
    /// pieces alternate. With `direct`, each piece must be aligned.
    pub segments: u64,
    /// The number of transfers that each rank has in flight. Above 1, the stream uses io_uring. It
    /// uses threads instead where io_uring is forbidden, with `fsync_every`, or with fewer
    /// `open_files` than files. The result's `engine` says which was used.
    pub queue_depth: u64,
    /// Makes each phase loop over the region for this long, in place of a single pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
    /// A time of unmeasured I/O before the `duration` begins. Without a `duration`, each rank then
    /// goes on from where it is, for one whole measured pass or until the `stonewall`.
    pub ramp_up: Span,
    /// Ends each phase after this time, even if its pass is not complete. Later phases use only the
    /// blocks that the first write covered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stonewall: Option<Span>,
    /// When the first phase reaches its `stonewall`, makes every rank go on until it has made as
    /// many transfers as the fastest rank. Later phases then run to their end.
    pub wear_out: bool,
    /// The share of the transfers in a `mixed` phase that are reads, from 0 to 1.
    pub read_fraction: f64,
    /// Paces the whole workload at this rate, which is divided evenly among the ranks. A transfer's
    /// latency then counts from the time at which it was due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput_limit: Option<ByteRate>,
    /// A rank's pause after every `think_every` transfers. It can't be used with
    /// `throughput_limit`.
    pub think_time: Span,
    /// The number of transfers from one `think_time` pause to the next.
    pub think_every: u64,
    /// Fsyncs each written file before it is closed, and between the passes of a buffered loop,
    /// inside the measured time. The last fsync comes after any time limit, so a buffered phase can
    /// last longer than its `duration` or `stonewall`.
    pub fsync: bool,
    /// Makes a rank sync after every so many writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fsync_every: Option<u64>,
    /// Uses `fdatasync` in place of `fsync` for the syncs of `fsync_every`.
    pub fdatasync: bool,
    /// Makes each node read the files that another node wrote, so that its own cache can't serve
    /// them.
    pub shift: bool,
    /// Runs each phase on one node after another, which measures every node alone.
    pub one_at_a_time: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StreamOp {
    /// Only writes.
    Write,
    /// Only reads.
    Read,
    /// Reads and writes, in the proportion that `read_fraction` gives.
    Mixed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Preparation {
    /// The first phase creates the files.
    None,
    /// The files are created empty.
    Create,
    /// The files' space is reserved, where the filesystem can do that.
    Allocate,
    /// The regions are written, so that the first phase overwrites them.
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
