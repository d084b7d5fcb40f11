//! `kind = "stream"`: ranks move blocks through large files, as ior and fio do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::resolve::{CACHE_MULTIPLE, Demand, KindRules, Setting};
use super::values::{Checked, MAX_THREADS_PER_RANK, require, within};
use super::{Auto, Common, Layout};
use crate::units::{ByteRate, Bytes, MAX_BYTES, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stream {
    /// The phases, in order.
    pub ops: Vec<StreamOp>,
    pub pattern: Pattern,
    /// A rank's region, over all its segments. `"auto"` outgrows the caches.
    pub bytes_per_rank: Auto<Bytes>,
    pub layout: Layout,
    /// In a shared file, the ranks' regions interleave in this many pieces.
    pub segments: u64,
    /// Transfers in flight a rank.
    pub queue_depth: u64,
    /// Loops over the region for this long, instead of passing once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
    /// Unmeasured time before `duration`.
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
    /// Whether a phase that writes ends with an fsync.
    pub fsync: bool,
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
pub enum Pattern {
    Sequential,
    /// Every block once a pass, in a shuffled order.
    Random,
}

impl StreamOp {
    pub fn name(self) -> &'static str {
        match self {
            StreamOp::Write => "write",
            StreamOp::Read => "read",
            StreamOp::Mixed => "mixed",
        }
    }
}

impl Default for Stream {
    fn default() -> Self {
        Self {
            ops: vec![StreamOp::Write, StreamOp::Read],
            pattern: Pattern::Sequential,
            bytes_per_rank: Auto::Fixed(Bytes(0)),
            layout: Layout::FilePerRank,
            segments: 1,
            queue_depth: 1,
            duration: None,
            ramp_up: Span::default(),
            stonewall: None,
            wear_out: false,
            read_fraction: 0.5,
            throughput_limit: None,
            fsync: true,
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
        self.region_bytes() / self.segments
    }
}

impl KindRules for Stream {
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
        within("segments", self.segments, 1..=MAX_BYTES)?;
        require(
            self.region_bytes().is_multiple_of(self.segments),
            "segments",
            "must divide `bytes_per_rank`",
        )?;
        within("queue_depth", self.queue_depth, 1..=MAX_THREADS_PER_RANK)?;
        for (key, span) in [("duration", self.duration), ("stonewall", self.stonewall)] {
            require(
                !span.is_some_and(Span::is_zero),
                key,
                "must be above zero; leave it out for one whole pass",
            )?;
        }
        let both = self.duration.is_some() && self.stonewall.is_some();
        require(
            !both,
            "stonewall",
            "ends a single pass early, so it can't be given with `duration`",
        )?;
        require(!self.wear_out || self.stonewall.is_some(), "wear_out", "needs `stonewall`")?;
        require(self.ramp_up.is_zero() || self.duration.is_some(), "ramp_up", "needs `duration`")?;
        require((0.0..=1.0).contains(&self.read_fraction), "read_fraction", "must be from 0 to 1")?;
        require(
            self.throughput_limit != Some(ByteRate(0)),
            "throughput_limit",
            "must be above zero",
        )?;
        // A padded transfer is harmless only at the end of a file.
        let ends_the_file = self.layout == Layout::FilePerRank && self.segments == 1;
        require(
            ends_the_file || self.segment_bytes().is_multiple_of(common.alignment()),
            "direct",
            format_args!(
                "needs segments that are a multiple of {} bytes, not {}",
                common.alignment(),
                self.segment_bytes()
            ),
        )
    }

    fn resolve(&mut self, common: &mut Common, setting: &Setting) -> Checked {
        if self.bytes_per_rank == Auto::Auto {
            // Direct I/O passes the clients' RAM by, which then only stands for the cluster's size.
            let memory = setting.known_memory("bytes_per_rank")?;
            let for_clients =
                if common.direct { memory / 8 } else { memory.saturating_mul(CACHE_MULTIPLE) };
            let total =
                for_clients.max(setting.server_cache.unwrap_or(0).saturating_mul(CACHE_MULTIPLE));
            let unit = common.block_size.0.saturating_mul(self.segments);
            let units =
                total.div_ceil(setting.nodes * common.ranks_per_node()).div_ceil(unit).max(1);
            self.bytes_per_rank = Auto::Fixed(Bytes(units.saturating_mul(unit)));
        }
        let ranks = setting.nodes * common.ranks_per_node();
        let one_each = common.block_size.0.min(self.segment_bytes()) as f64 * ranks as f64;
        let paced = self.throughput_limit.zip(self.duration.or(self.stonewall));
        require(
            paced.is_none_or(|(rate, span)| rate.0 as f64 * span.0.as_secs_f64() >= one_each),
            "throughput_limit",
            "is too low for each rank to move one block in the time given",
        )
    }

    fn demand(&self, common: &Common, setting: &Setting) -> Demand {
        let ranks = setting.nodes * common.ranks_per_node();
        let files = if self.layout == Layout::SharedFile { 1 } else { ranks };
        let demand = Demand::new(ranks, self.region_bytes().saturating_mul(ranks), files);
        let cut_short = self.ops[0] == StreamOp::Write && self.stonewall.is_some();
        Demand {
            space_is_a_cap: cut_short,
            ..demand.with_threads(common, self.queue_depth, self.segment_bytes())
        }
    }
}
