//! `kind = "metadata"`: storms of small operations in a tree of folders, as mdtest makes them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::metric::{Basis, Definition as D};
use crate::op::Op;
use crate::plan::common_keys::Common;
use crate::plan::declaration::{Declaration, KindSpec, Looping, Phase, WorkloadKind, timed};
use crate::plan::footprint::{Environment, Footprint};
use crate::plan::values::{Checked, MAX_FILES, MAX_ROUNDS, above_zero, require, within};
use crate::units::{Bytes, Span};

const MAX_TREE_FOLDERS: u64 = 100_000_000;
/// Keeps every path under the kernel's 4,096 bytes.
const MAX_DEPTH: u64 = 1000;

/// Each rank makes many small operations on files and folders in a tree, as mdtest does. Those
/// files and folders are its items.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Metadata {
    /// The name of an earlier `metadata` workload. This workload then works on the files which that
    /// one created, and has none of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_of: Option<String>,
    /// The number of levels of folders below the root of the tree. The tree is made before the
    /// first phase, untimed.
    pub depth: u64,
    /// The number of subfolders in each folder of the tree.
    pub fanout: u64,
    /// The number of files that each rank works on. They are spread evenly over the tree.
    /// Required without `folders_per_rank` or `files_of`.
    pub files_per_rank: u64,
    /// The number of empty folders that each rank works on. They are spread evenly over the tree,
    /// and their phases run before those of the files.
    pub folders_per_rank: u64,
    /// The size of each file. The `create` phase writes these bytes, and the `read` phase reads
    /// them.
    pub file_size: Bytes,
    /// Puts all ranks' items into one tree. Otherwise each rank has a tree of its own.
    pub shared_dir: bool,
    /// Puts the items only into the deepest folders of the tree.
    pub leaf_only: bool,
    /// The phases to run. They always run in the order create, stat, read, list, rename, remove.
    /// Default: all phases.
    pub ops: Vec<MetadataOp>,
    /// How many times the `stat` phase goes through the items. The client may answer the later
    /// passes from its cache, so with more than one pass, limits on `stat` are unproven.
    /// Default: `1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stat_passes: Option<u64>,
    /// Repeats all the phases until this much time has passed. It needs `remove` among the `ops`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
    /// Ends the `create` phase after this time, even if not all items have been made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stonewall: Option<Span>,
    /// At the `stonewall`, makes every rank go on until it has created as many items as the fastest
    /// rank.
    pub wear_out: bool,
    /// Fsyncs each file as it is created.
    pub fsync: bool,
    /// Syncs the whole filesystem at the end of the `create` phase, inside the measured time.
    pub sync_filesystem: bool,
    /// Makes each phase after `create` work on the items of another client, so that a client's own
    /// cache can't answer.
    pub shift: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum MetadataOp {
    Create,
    Stat,
    Read,
    List,
    Rename,
    Remove,
}

impl MetadataOp {
    pub const ALL: [Self; 6] =
        [Self::Create, Self::Stat, Self::Read, Self::List, Self::Rename, Self::Remove];
}

impl Default for Metadata {
    fn default() -> Self {
        Self {
            files_of: None,
            depth: 0,
            fanout: 1,
            files_per_rank: 0,
            folders_per_rank: 0,
            file_size: Bytes(0),
            shared_dir: false,
            leaf_only: false,
            ops: MetadataOp::ALL.into(),
            stat_passes: None,
            duration: None,
            stonewall: None,
            wear_out: false,
            fsync: false,
            sync_filesystem: false,
            shift: true,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum MetadataStep {
    MakeTree,
    Operate {
        op: MetadataOp,
        items: ItemSet,
    },
    Evict(ItemSet),
    /// Removes the items, and makes as many of the next generation.
    Renew(ItemSet),
}

/// Which items a step works on, and what they are called by then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ItemSet {
    /// Files if false.
    pub folders: bool,
    /// Each generation has names of its own, so that no client has cached anything about them.
    pub generation: u64,
    pub renamed: bool,
}

impl ItemSet {
    /// How the items' names start.
    pub fn prefix(self) -> &'static str {
        if self.folders { "folder." } else { "file." }
    }

    pub fn renewed(self) -> Self {
        Self { generation: self.generation + 1, renamed: false, ..self }
    }
}

const fn phase_of(op: Op) -> Phase {
    Phase::new(op.name())
}

pub(super) const LIST_ENTRIES: (&str, D) =
    ("list_entries", D::COUNT.per_node().means("The number of names that the listings returned."));
pub(super) const LIST_ENTRY_RATE: (&str, D) = (
    "list_entry_rate",
    D::RATE
        .resting_on(Basis::LOOKUPS)
        .per_node()
        .means("The names that the listings returned in a second."),
);

impl WorkloadKind for Metadata {
    const DECLARATION: Declaration = {
        use timed::*;
        Declaration {
            name: "metadata",
            word_keys: &["ops"],
            phases: &[
                phase_of(Op::Mkdir),
                phase_of(Op::DirStat),
                phase_of(Op::DirRename),
                phase_of(Op::Rmdir),
                phase_of(Op::Create),
                phase_of(Op::Stat),
                phase_of(Op::Read),
                phase_of(Op::List),
                phase_of(Op::Rename),
                phase_of(Op::Remove),
            ],
            operations: &[
                (Op::Create, Basis::WRITES),
                (Op::Stat, Basis::LOOKUPS),
                // A file is read as soon as it is open, so the rate of opens includes the reads.
                (Op::Open, Basis::LOOKUPS.union(Basis::READS)),
                READ,
                WRITE,
                FSYNC,
                CLOSE,
                (Op::List, Basis::LOOKUPS),
                (Op::Rename, Basis::empty()),
                REMOVE,
                (Op::Mkdir, Basis::empty()),
                (Op::DirStat, Basis::LOOKUPS),
                (Op::DirRename, Basis::empty()),
                (Op::Rmdir, Basis::empty()),
            ],
            metrics: &[LIST_ENTRIES, LIST_ENTRY_RATE],
            headlines: &["create_rate", "stat_rate", "open_rate", "remove_rate", "mkdir_rate"],
            supplies: &["open_rate"],
            moves_data: false,
            ..Declaration::DEFAULT
        }
    };
    type Step = MetadataStep;

    fn writes_in(&self, step: &MetadataStep) -> bool {
        match step {
            MetadataStep::Operate { op: MetadataOp::Create, items }
            | MetadataStep::Renew(items) => !items.folders,
            _ => false,
        }
    }
}

impl Metadata {
    /// None for what isn't done to folders: they aren't read, and are listed only if there are no
    /// files.
    pub fn phase(&self, op: MetadataOp, folders: bool) -> Option<Phase> {
        let (of_files, of_folders) = match op {
            MetadataOp::Create => (Op::Create, Some(Op::Mkdir)),
            MetadataOp::Stat => (Op::Stat, Some(Op::DirStat)),
            MetadataOp::Read => (Op::Read, None),
            MetadataOp::List => (Op::List, (self.files_per_rank == 0).then_some(Op::List)),
            MetadataOp::Rename => (Op::Rename, Some(Op::DirRename)),
            MetadataOp::Remove => (Op::Remove, Some(Op::Rmdir)),
        };
        if folders { of_folders } else { Some(of_files) }.map(phase_of)
    }

    /// The folders of one tree, its root included.
    pub fn tree_folders(&self) -> u64 {
        (0..self.depth).fold(1, |below: u64, _| below.saturating_mul(self.fanout).saturating_add(1))
    }

    /// How often the phase of `op` goes through the items.
    pub fn passes(&self, op: MetadataOp) -> u64 {
        self.stat_passes.filter(|_| op == MetadataOp::Stat).unwrap_or(1)
    }

    pub fn leaves(&self) -> u64 {
        self.fanout.saturating_pow(self.depth as u32)
    }
}

impl KindSpec for Metadata {
    fn check(&self, _: &Common) -> Checked {
        within("depth", self.depth, 0..=MAX_DEPTH)?;
        within("fanout", self.fanout, 1..=MAX_TREE_FOLDERS)?;
        require(
            self.tree_folders() <= MAX_TREE_FOLDERS,
            "depth",
            format_args!("and `fanout` give a tree above the limit of {MAX_TREE_FOLDERS} folders"),
        )?;
        within("files_per_rank", self.files_per_rank, 0..=MAX_FILES)?;
        within("folders_per_rank", self.folders_per_rank, 0..=MAX_FILES)?;
        require(
            self.files_per_rank + self.folders_per_rank > 0,
            "files_per_rank",
            "is missing or zero",
        )?;
        require(!self.ops.is_empty(), "ops", "must list at least one phase")?;
        let only_reads = self.ops.iter().all(|op| *op == MetadataOp::Read);
        require(
            self.files_per_rank > 0 || !only_reads,
            "ops",
            "lists only `read`, but there are no files",
        )?;
        if self.files_of.is_some() {
            let visits = [MetadataOp::Stat, MetadataOp::Read, MetadataOp::Remove];
            let reason = "must list only stat, read and remove with `files_of`";
            require(self.ops.iter().all(|op| visits.contains(op)), "ops", reason)?;
            let reason = "can't be given with `files_of`";
            require(self.folders_per_rank == 0, "folders_per_rank", reason)?;
            require(self.duration.is_none(), "duration", reason)?;
            require(self.passes(MetadataOp::Stat) == 1, "stat_passes", reason)?;
        }
        within("stat_passes", self.passes(MetadataOp::Stat), 1..=MAX_ROUNDS)?;
        above_zero("stonewall", self.stonewall)?;
        above_zero("duration", self.duration)?;
        let can_loop = self.ops.contains(&MetadataOp::Remove);
        require(self.duration.is_none() || can_loop, "duration", "needs `remove` among `ops`")?;
        require(!self.wear_out || self.stonewall.is_some(), "wear_out", "needs `stonewall`")
    }

    fn footprint(&self, common: &Common, environment: &Environment) -> Footprint {
        let ranks = common.ranks(environment.nodes);
        let files = self.files_per_rank.saturating_mul(ranks);
        let trees = if self.shared_dir { 1 } else { ranks };
        let footprint = Footprint::new(ranks, files.saturating_mul(self.file_size.0), files);
        Footprint {
            inodes: (self.files_per_rank + self.folders_per_rank)
                .saturating_mul(ranks)
                .saturating_add(trees * self.tree_folders()),
            space_is_a_cap: self.stonewall.is_some(),
            ..footprint.with_threads(common, 1, self.file_size.0)
        }
        .unless_borrowed(self)
    }

    fn files_of(&self) -> &[String] {
        self.files_of.as_slice()
    }

    fn cannot_hand_over(&self) -> Option<&'static str> {
        let only_creates = self.ops == [MetadataOp::Create] && self.folders_per_rank == 0;
        (!only_creates).then_some("have `ops = [\"create\"]`, and no `folders_per_rank`")
    }

    fn check_for_bucket(&self) -> Checked {
        let reason = "= \"metadata\" needs folders and renames, which a bucket lacks; give it a \
                      filesystem as its `target`, or measure small objects with an `epoch`";
        require(false, "kind", reason)
    }

    fn needs_one_path(&self) -> Option<&'static str> {
        self.shared_dir.then_some("its ranks share one folder")
    }

    fn missing_for(&self, op: Op) -> Option<&'static str> {
        let (phase, on_folders) = match op {
            Op::Create | Op::Mkdir => (MetadataOp::Create, op == Op::Mkdir),
            Op::Stat | Op::DirStat => (MetadataOp::Stat, op == Op::DirStat),
            Op::Rename | Op::DirRename => (MetadataOp::Rename, op == Op::DirRename),
            Op::Remove | Op::Rmdir => (MetadataOp::Remove, op == Op::Rmdir),
            Op::Open | Op::Read => (MetadataOp::Read, false),
            _ => return None,
        };
        let has_no_data = op == Op::Read && self.file_size.0 == 0;
        let lacks = [
            (!self.ops.contains(&phase), "its phase in `ops`"),
            (on_folders && self.folders_per_rank == 0, "`folders_per_rank`"),
            (!on_folders && self.files_per_rank == 0, "`files_per_rank`"),
            (has_no_data, "a `file_size`; `open_rate` counts empty files"),
        ];
        lacks.into_iter().find_map(|(applies, what)| applies.then_some(what))
    }

    fn looping(&self) -> Option<Looping> {
        let can_loop = self.ops.contains(&MetadataOp::Remove) && self.files_of.is_none();
        can_loop.then_some(Looping::as_a_whole(self.duration))
    }

    fn set_duration(&mut self, each_phase: Span) {
        self.duration = Some(each_phase);
    }

    fn largest_file(&self, _: u64) -> u64 {
        self.file_size.0
    }

    fn syncs_writes(&self) -> bool {
        self.fsync || self.sync_filesystem
    }
}
