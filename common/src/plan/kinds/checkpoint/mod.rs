//! `kind = "checkpoint"`: every rank saves its state at the same instant.

mod keys;
mod metrics;
mod tensors;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use keys::{Checkpoint, Commit, Zip};

use crate::metric::{Basis, DRAIN};
use crate::op::Op;
use crate::place::Place;
use crate::plan::common_keys::{Common, Layout};
use crate::plan::declaration::{Declaration, KindSpec, Looping, Phase, WorkloadKind, timed};
use crate::plan::footprint::{Environment, Footprint};
use crate::plan::model::Shard;
use crate::plan::ranks::RanksPerNode;
use crate::plan::values::{Checked, MAX_ROUNDS, MAX_THREADS_PER_RANK, above_zero, require, within};
use crate::units::{MAX_BYTES, Span};

/// A subset run emulates one server of eight accelerators on each node.
const SUBSET_RANKS_PER_NODE: u64 = 8;
const MAX_RESTORE_RANKS: u64 = 1 << 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckpointStep {
    /// Counts the checkpoints, from 0.
    pub index: u64,
    pub action: CheckpointAction,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CheckpointAction {
    /// Makes the pending folder.
    Begin,
    Write,
    /// Copies a committed checkpoint from another place into its pending folder here.
    Drain {
        from: Place,
    },
    Commit,
    Evict,
    Restore,
    /// Restores onto `restore_ranks` ranks.
    Reshard,
    RemoveFiles,
    RemoveFolder,
}

impl WorkloadKind for Checkpoint {
    const DECLARATION: Declaration = {
        use timed::*;
        Declaration {
            name: "checkpoint",
            word_keys: &["layout", "model", "commit", "zip"],
            imitations: keys::IMITATIONS,
            phases: &[Self::SAVE, Self::DRAIN, Self::RESTORE, Self::RETIRE],
            operations: &[OPEN, WRITE, FSYNC, CLOSE, READ, FIRST_BYTE, REMOVE],
            operation_notes: Some(
                "`write_throughput` is taken over the window, which leaves out the commit. With \
                 `stage_on`, `write_*` describes the staging target and `drain_write_*` the \
                 workload's own target. `read_bytes` is what the nodes need to fetch: a file that \
                 several ranks of a node read through its page cache counts once, and the small \
                 reads of headers don't count.",
            ),
            drain_operations: &[
                OPEN,
                (Op::Write, Basis::DRAIN_WRITES.union(Basis::SINGLE_WRITES)),
                (Op::Fsync, Basis::DRAIN_WRITES),
                (Op::Close, Basis::DRAIN_WRITES),
                (Op::Read, Basis::DRAIN_READS),
                (Op::FirstByte, Basis::DRAIN_READS),
            ],
            metrics: metrics::METRICS,
            headlines: &["stall_mean", "write_throughput", "restore_mean", "read_throughput"],
            supplies: &["write_throughput", "read_throughput"],
            can_use_gpus: true,
            ..Declaration::DEFAULT
        }
    };
    type Step = CheckpointStep;

    fn writes_in(&self, step: &CheckpointStep) -> bool {
        matches!(step.action, CheckpointAction::Write | CheckpointAction::Drain { .. })
    }
}

impl Checkpoint {
    pub const SAVE: Phase = Phase::new("checkpoint").timed_by(&["stall_max"]);
    pub const DRAIN: Phase = Phase {
        metric_prefix: DRAIN,
        ..Phase::new("drain").timed_by(&["drain_max", "time_to_safe_max"])
    };
    pub const RESTORE: Phase = Phase::new("restore").timed_by(&["restore_max"]);
    /// Removes the oldest checkpoint, once there are more than `retain`.
    pub const RETIRE: Phase = Phase { is_housekeeping: true, ..Phase::new("retire") };

    /// What `rank` writes, in order.
    pub fn shards(&self, rank: u64) -> Vec<Shard> {
        let mut shards = match &self.model {
            Some(model) => model.shape().shards(rank),
            None => vec![Shard {
                suffix: String::new(),
                bytes: self.bytes_per_rank.unwrap_or_default().0,
            }],
        };
        if self.scale != 1.0 {
            for shard in &mut shards {
                shard.bytes =
                    ((shard.bytes as f64 * self.scale).round() as u64).clamp(1, MAX_BYTES);
            }
        }
        shards
    }

    pub fn rank_bytes(&self, rank: u64) -> u64 {
        self.shards(rank).iter().fold(0, |sum, shard| sum.saturating_add(shard.bytes))
    }

    /// Of `ranks` that saved, those whose files overlap the share of the restoring rank `reader`.
    pub fn writers_for(&self, reader: u64, ranks: u64) -> Range<u64> {
        let readers = self.restore_ranks.unwrap_or(ranks);
        reader * ranks / readers..((reader + 1) * ranks).div_ceil(readers)
    }

    /// What the ranks below `rank` write together: its offset in a shared file.
    pub fn bytes_below(&self, rank: u64) -> u64 {
        match self.model {
            Some(_) => (0..rank).fold(0, |sum, below| sum.saturating_add(self.rank_bytes(below))),
            None => self.rank_bytes(0).saturating_mul(rank),
        }
    }
}

impl KindSpec for Checkpoint {
    fn check(&self, common: &Common) -> Checked {
        match (&self.bytes_per_rank, &self.model) {
            (Some(bytes), None) => within("bytes_per_rank", bytes.0, 1..=MAX_BYTES)?,
            (None, Some(model)) => model.shape().check()?,
            (None, None) => require(false, "bytes_per_rank", "is missing; give it, or a `model`")?,
            (Some(_), Some(_)) => require(false, "bytes_per_rank", "can't be given with `model`")?,
        }
        require(!self.subset || self.model.is_some(), "subset", "needs a `model`")?;
        require(
            self.scale > 0.0 && self.scale <= 1000.0,
            "scale",
            "must be above 0 and at most 1000",
        )?;
        within("count", self.count, 1..=MAX_ROUNDS)?;
        within("writers", self.writers, 1..=MAX_THREADS_PER_RANK)?;
        within("retain", self.retain, 1..=MAX_ROUNDS)?;
        above_zero("duration", self.duration)?;
        self.check_tensors(common)?;
        if let Some(ranks) = self.restore_ranks {
            within("restore_ranks", ranks, 1..=MAX_RESTORE_RANKS)?;
            require(self.restore, "restore_ranks", "needs `restore = true`")?;
        }
        let reason = "= false can't be given with `stage_on`, whose first tier is always synced";
        require(self.fsync || self.stage_on.is_none(), "fsync", reason)?;
        let other_tier = self.stage_on.as_ref() != Some(&common.target);
        require(other_tier, "stage_on", "must be another target than `target`")?;
        let aligned = self.model.is_none() && self.rank_bytes(0).is_multiple_of(common.alignment());
        require(
            aligned || !common.direct || self.layout == Layout::FilePerRank,
            "direct",
            format_args!(
                "in a shared file needs a `bytes_per_rank` that is a multiple of {}",
                common.alignment()
            ),
        )
    }

    fn check_for_bucket(&self) -> Checked {
        let reason = "= \"rename\" needs folders, which a bucket lacks; leave it out";
        require(self.commit != Some(Commit::Rename), "commit", reason)?;
        require(self.fsync, "fsync", "= false has no meaning in a bucket; set `fsync = true`")
    }

    fn needs_shared_target(&self) -> Option<&'static str> {
        self.restore_ranks.map(|_| "restore_ranks")
    }

    fn needs_one_path(&self) -> Option<&'static str> {
        [
            (self.uses_shared_file(), "its ranks share one file"),
            (self.stage_on.is_some(), "`stage_on` copies between two single folders"),
            (
                self.restore_ranks.is_some(),
                "with `restore_ranks` a rank reads several ranks' files",
            ),
        ]
        .into_iter()
        .find_map(|(applies, cause)| applies.then_some(cause))
    }

    fn resolve(&mut self, common: &mut Common, environment: &Environment) -> Checked {
        let Some(model_ranks) = self.model.as_ref().map(|model| model.shape().ranks()) else {
            return Ok(());
        };
        if common.ranks_per_node == RanksPerNode::Auto {
            let spread = model_ranks.div_ceil(environment.nodes);
            let per_node = if self.subset { spread.min(SUBSET_RANKS_PER_NODE) } else { spread };
            common.ranks_per_node = RanksPerNode::Each(per_node);
        }
        let ranks = common.ranks(environment.nodes);
        let up_to = if common.has_uneven_ranks() { "up to " } else { "" };
        require(
            ranks == model_ranks || (self.subset && ranks < model_ranks),
            "model",
            format_args!(
                "has {model_ranks} ranks, but {} nodes of {up_to}{} make {ranks}; choose `nodes` and \
                 `ranks_per_node` to match, or set `subset = true` to write with fewer",
                environment.nodes,
                common.ranks_per_node()
            ),
        )
    }

    fn footprint(&self, common: &Common, environment: &Environment) -> Footprint {
        let ranks = common.ranks(environment.nodes);
        let bytes = self.bytes_below(ranks);
        let files = match (self.layout, &self.model) {
            (Layout::SharedFile, _) => 1,
            (_, None) => ranks,
            (_, Some(_)) => (0..ranks).map(|rank| self.shards(rank).len() as u64).sum(),
        };
        // An old checkpoint is removed only once the new one is committed.
        let counted = self.duration.is_none() && !environment.called_by_epoch;
        let at_once = (self.retain + 1).min(if counted { self.count } else { u64::MAX });
        let largest = self.shards(0).iter().map(|shard| self.largest_tensor(0, shard)).max();
        let readers = self.restore_ranks.unwrap_or(0).div_ceil(environment.nodes);
        let threads_per_node = common.ranks_per_node().max(readers) * self.writers;
        let metadata =
            if self.commit == Some(Commit::Metadata) { self.metadata_bytes(0..ranks) } else { 0 };
        Footprint {
            space: bytes.saturating_add(metadata).saturating_mul(at_once),
            threads_per_node,
            buffer_bytes_per_node: threads_per_node * common.block_size.0.min(largest.unwrap_or(0)),
            inodes: (files + 1) * at_once,
            on_second_target: if self.stage_on.is_some() { (bytes, files + 1) } else { (0, 0) },
            ..Footprint::new(ranks, bytes, files)
        }
    }

    fn missing_for(&self, op: Op) -> Option<&'static str> {
        (op == Op::Read && !self.restore).then_some("`restore = true`")
    }

    fn looping(&self) -> Option<Looping> {
        Some(Looping::as_a_whole(self.duration))
    }

    fn set_duration(&mut self, each_phase: Span) {
        self.duration = Some(each_phase);
    }

    fn written_targets<'a>(&'a self, common: &'a Common) -> Vec<&'a str> {
        [&common.target].into_iter().chain(&self.stage_on).map(String::as_str).collect()
    }

    fn largest_file(&self, ranks: u64) -> u64 {
        let differing = if self.model.is_some() { ranks } else { 1 };
        let shards = (0..differing).flat_map(|rank| self.shards(rank));
        shards.map(|shard| shard.bytes).max().unwrap_or(0)
    }

    fn has_model(&self) -> bool {
        self.model.is_some()
    }

    fn second_target(&self) -> Option<(&'static str, &str)> {
        Some(("stage_on", self.stage_on.as_ref()?))
    }

    fn uses_shared_file(&self) -> bool {
        self.layout == Layout::SharedFile
    }
}
