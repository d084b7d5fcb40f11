//! `kind = "coherence"`: what each node sees of the changes and locks of a node on another mount.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::capabilities::FileOperation;
use crate::facts::TargetFacts;
use crate::metric::{Better, Definition as D, Unit};
use crate::op::Op;
use crate::plan::common_keys::Common;
use crate::plan::declaration::{Declaration, KindSpec, Phase, WorkloadKind};
use crate::plan::footprint::{Environment, Footprint};
use crate::plan::ranks::RanksPerNode;
use crate::plan::values::{Checked, above_zero, require, within};
use crate::units::Span;

/// Each node reports all of a check's trials in one message.
const MAX_TRIALS: u64 = 10_000;
/// A listing takes one bit of memory for each entry.
const MAX_ENTRIES: u64 = 100_000_000;

/// Measures how soon one node sees another node's changes, whether locks keep other nodes out, and
/// whether listings are complete. It always has one rank on each node and buffered I/O, so it
/// ignores `ranks_per_node`, `direct` and `verify`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Coherence {
    /// The checks to run. Preflight refuses a listed check that a mount can't do. Without this key,
    /// such a check is left out, with the warning `skipped_checks`.
    /// Default: all that the mounts allow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<Vec<CoherenceCheck>>,
    /// The number of trials of each check on each node, up to 10,000. Each variant of a check gets
    /// at least one trial. The `listing` check runs only once.
    pub count: u64,
    /// No further trial begins once a check has run for this long.
    pub stonewall: Span,
    /// A change that the other node has not seen within this time counts as never seen, and ends
    /// its check. By default, NFS caches for up to 60 s.
    pub max_wait: Span,
    /// The number of files in the first folder that the `listing` check lists, up to 100 million. A
    /// node needs one bit of memory for each.
    pub files: u64,
    /// The number of subfolders in the second folder that the `listing` check lists, up to 100
    /// million. A node needs one bit of memory for each.
    pub folders: u64,
}

impl Default for Coherence {
    fn default() -> Self {
        Self {
            checks: None,
            count: 100,
            stonewall: Span(Duration::from_secs(30)),
            // By default, NFS caches attributes and names for up to a minute.
            max_wait: Span(Duration::from_secs(70)),
            files: 10_000,
            folders: 1000,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CoherenceCheck {
    /// How soon another node reads the data that one node has written.
    Visibility,
    /// How soon another node's `stat` shows a file's new size and time.
    Attributes,
    /// How soon another node sees a renamed file or folder.
    Rename,
    /// Whether `flock` and `fcntl` locks keep another node out.
    Locks,
    /// Whether every node lists two large folders completely.
    Listing,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum CoherenceStep {
    /// Makes the two folders that are listed.
    MakeFolders,
    /// Makes the files that the trials start from, or the entries that are listed.
    Prepare(CoherenceCheck),
    Check(CoherenceCheck),
    Remove(CoherenceCheck),
}

/// A mount may share one kind of lock between nodes and not the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    Flock,
    Fcntl,
}

impl LockKind {
    pub const ALL: [Self; 2] = [Self::Flock, Self::Fcntl];

    pub fn of_trial(trial: u64) -> Self {
        Self::ALL[trial as usize % Self::ALL.len()]
    }

    pub fn metric(self) -> &'static str {
        match self {
            Self::Flock => "flock_violations",
            Self::Fcntl => "fcntl_violations",
        }
    }
}

impl CoherenceCheck {
    /// Its trials take turns at this many ways of making a change, or kinds of lock.
    pub fn variants(self) -> u64 {
        if self == Self::Rename { 3 } else { 2 }
    }

    pub const ALL: [Self; 5] =
        [Self::Visibility, Self::Attributes, Self::Rename, Self::Locks, Self::Listing];
    /// Those that measure how long a change takes to be seen.
    pub const DELAYS: [Self; 3] = [Self::Visibility, Self::Attributes, Self::Rename];

    /// Its phase has its name. No job waits for a check, so it shows no straggler.
    pub const fn phase(self) -> Phase {
        let name = match self {
            Self::Locks => "locks",
            Self::Listing => "listing",
            _ => self.op().name(),
        };
        Phase { is_housekeeping: true, ..Phase::new(name) }
    }

    /// The operation that its metrics belong to.
    pub const fn op(self) -> Op {
        match self {
            Self::Visibility => Op::Visibility,
            Self::Attributes => Op::Attributes,
            Self::Rename => Op::Rename,
            Self::Locks => Op::Lock,
            Self::Listing => Op::List,
        }
    }

    pub fn needs(self) -> &'static [FileOperation] {
        match self {
            Self::Visibility | Self::Attributes | Self::Locks => &[FileOperation::Rewrite],
            Self::Rename => &[FileOperation::FileRename, FileOperation::FolderRename],
            Self::Listing => &[],
        }
    }

    /// What it needs and a mount can't do, with the system's words for the error.
    pub fn refusal_by(self, mount: &TargetFacts) -> Option<(FileOperation, &str)> {
        let can = mount.capabilities.as_ref()?;
        self.needs().iter().find_map(|needed| Some((*needed, can.refusal(*needed)?)))
    }

    /// The metric that counts its changes that were never seen.
    pub fn unseen_metric(self) -> String {
        format!("{}_unseen", self.op().name())
    }
}

const fn delay(op: Op, quantile: f64) -> D {
    let meaning = match op {
        Op::Rename => {
            "The time from the return of one node's `rename` until the end of another node's \
             first look that saw it."
        }
        _ => op.meaning(),
    };
    D::WAIT.of(op).quantile(quantile).per_node().means(meaning)
}

const fn trials(op: Op) -> D {
    D::COUNT.of(op).per_node().means("The number of trials of this check, on all nodes together.")
}

/// The worst repeat's count, since a mean could round a flaw away.
const fn flaws(op: Op) -> D {
    D::new(Unit::Count, Better::Lower).of(op).maximum().per_node()
}

const fn unseen(op: Op) -> D {
    flaws(op).means(
        "The changes that the other node never saw. Each counts in the times with its whole wait.",
    )
}

const LISTED: D = D::new(Unit::Count, Better::Higher).total().of(Op::List);

impl WorkloadKind for Coherence {
    const DECLARATION: Declaration = {
        use CoherenceCheck as Check;
        Declaration {
            name: "coherence",
            word_keys: &["checks"],
            phases: &[
                Check::Visibility.phase(),
                Check::Attributes.phase(),
                Check::Rename.phase(),
                Check::Locks.phase(),
                Check::Listing.phase(),
            ],
            metrics: &[
                ("visibility_p50", delay(Op::Visibility, 0.5)),
                ("visibility_p99", delay(Op::Visibility, 0.99)),
                ("visibility_p999", delay(Op::Visibility, 0.999)),
                ("visibility_max", delay(Op::Visibility, 1.0)),
                ("visibility_ops", trials(Op::Visibility)),
                ("visibility_unseen", unseen(Op::Visibility)),
                ("attributes_p50", delay(Op::Attributes, 0.5)),
                ("attributes_p99", delay(Op::Attributes, 0.99)),
                ("attributes_p999", delay(Op::Attributes, 0.999)),
                ("attributes_max", delay(Op::Attributes, 1.0)),
                ("attributes_ops", trials(Op::Attributes)),
                ("attributes_unseen", unseen(Op::Attributes)),
                ("rename_p50", delay(Op::Rename, 0.5)),
                ("rename_p99", delay(Op::Rename, 0.99)),
                ("rename_p999", delay(Op::Rename, 0.999)),
                ("rename_max", delay(Op::Rename, 1.0)),
                ("rename_ops", trials(Op::Rename)),
                ("rename_unseen", unseen(Op::Rename)),
                (
                    "clock_error",
                    D::OVERHEAD.maximum().per_node().means(
                        "The most by which the two nodes' clocks can have shifted a measured \
                         time.",
                    ),
                ),
                (
                    "look_lead",
                    D::OVERHEAD.maximum().per_node().means(
                        "How long before the change the other node had last looked at the file. A \
                         cache with a fixed lifetime seems shorter by this much.",
                    ),
                ),
                ("lock_trials", trials(Op::Lock)),
                (
                    "lock_violations",
                    flaws(Op::Lock).means(
                        "The trials in which a lock let the other node in, outlasted its release, \
                         or failed with an error.",
                    ),
                ),
                ("flock_violations", flaws(Op::Lock).means("The violations of `flock` locks.")),
                ("fcntl_violations", flaws(Op::Lock).means("The violations of `fcntl` locks.")),
                (
                    "entries_missing",
                    flaws(Op::List).means("The entries that the worst node's listings lacked."),
                ),
                (
                    "entries_unexpected",
                    flaws(Op::List).means(
                        "The names that the worst node's listings repeated, or that no node had \
                         created.",
                    ),
                ),
                (
                    "files_listed",
                    LISTED.means("The fewest files that any node found in the first folder."),
                ),
                (
                    "folders_listed",
                    LISTED.means("The fewest subfolders that any node found in the second folder."),
                ),
            ],
            // It has no headlines: they would make every regression gate wait for worst cases of
            // a millisecond to agree between runs.
            moves_data: false,
            ..Declaration::DEFAULT
        }
    };
    type Step = CoherenceStep;

    fn writes_in(&self, step: &CoherenceStep) -> bool {
        !matches!(step, CoherenceStep::Remove(_))
    }
}

impl Coherence {
    /// Several pages, so that a file can be seen half written.
    pub const FILE_SIZE: u64 = 16 << 10;

    /// In the order in which they run.
    pub fn planned_checks(&self) -> impl Iterator<Item = CoherenceCheck> {
        let all = CoherenceCheck::ALL.into_iter();
        all.filter(|check| self.checks.as_ref().is_none_or(|listed| listed.contains(check)))
    }

    pub fn trials(&self, check: CoherenceCheck) -> u64 {
        self.count.max(check.variants())
    }

    /// How long a node that has waited this long pauses between two looks.
    pub fn pause_after(waited: Duration) -> Duration {
        Duration::from_micros(500) + waited / 100
    }
}

impl KindSpec for Coherence {
    fn check(&self, _: &Common) -> Checked {
        require(self.planned_checks().next().is_some(), "checks", "must list at least one")?;
        within("count", self.count, 1..=MAX_TRIALS)?;
        above_zero("stonewall", Some(self.stonewall))?;
        above_zero("max_wait", Some(self.max_wait))?;
        within("files", self.files, 0..=MAX_ENTRIES)?;
        within("folders", self.folders, 0..=MAX_ENTRIES)?;
        let has_entries = self.files + self.folders > 0;
        require(
            has_entries || self.missing_for(Op::List).is_some(),
            "files",
            "and `folders` are both zero; give `checks` without \"listing\"",
        )
    }

    fn check_for_bucket(&self) -> Checked {
        let reason = "= \"coherence\" tests the caches and locks of a filesystem's clients, which \
                      a bucket lacks; give it a mount as its `target`";
        require(false, "kind", reason)
    }

    /// `--set '*.direct=true'` is meant for the other workloads, and would hide the caches here.
    fn resolve(&mut self, common: &mut Common, _: &Environment) -> Checked {
        (common.ranks_per_node, common.direct, common.verify) =
            (RanksPerNode::Each(1), false, false);
        Ok(())
    }

    fn footprint(&self, common: &Common, environment: &Environment) -> Footprint {
        // Each check's files are removed before the next one's are made. A trial has a folder with
        // two files, perhaps each in a subfolder, or with one that grows to twice the size.
        let checks = self.planned_checks().filter(|check| *check != CoherenceCheck::Listing);
        let trials = environment.nodes * checks.map(|check| self.trials(check)).max().unwrap_or(0);
        let lists = u64::from(self.missing_for(Op::List).is_none());
        let files = (2 * trials).max(lists * self.files);
        let footprint = Footprint::new(environment.nodes, 2 * trials * Self::FILE_SIZE, files);
        let inodes = (4 * trials + environment.nodes).max(lists * (self.files + self.folders + 2));
        Footprint { inodes, ..footprint.with_threads(common, 2, Self::FILE_SIZE) }
    }

    fn missing_for(&self, op: Op) -> Option<&'static str> {
        self.planned_checks().all(|check| check.op() != op).then_some("its check in `checks`")
    }

    fn cap_on(&self, metric: &str) -> Option<(&'static str, u64)> {
        match metric {
            "files_listed" => Some(("files", self.files)),
            "folders_listed" => Some(("folders", self.folders)),
            _ => None,
        }
    }

    fn largest_file(&self, _: u64) -> u64 {
        2 * Self::FILE_SIZE
    }
}
