//! Untimed folder management: run folders, markers, leases, manifests and preflight.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use stallbench_common::capabilities::Capabilities;
use stallbench_common::facts::{Stripes, TargetFacts};
use stallbench_common::layout::{DATASET_PREFIX, LEASE, MANIFEST, MARKER, marker_text};
use stallbench_common::listing::Listing;
use stallbench_common::node_report::NodeReport;
use stallbench_common::op::Op;

use super::{LeaseFile, LeaseState, Storage, UploadRules};
use crate::clock::AgentClock;
use crate::failure::{Failure, Outcome, if_found};
use crate::probe::residency::Residency;
use crate::probe::usage::Monitor;
use crate::probe::witness::Witness;

/// At most this many bytes are read from a marker, a lease or a manifest.
pub const SMALL_FILE_LIMIT: u64 = 64 << 10;

/// A long job calls this before each step, and ends if it returns an error.
pub type OnProgress<'a> = &'a mut dyn FnMut() -> Outcome;

/// What preflight found out about a place, for the workloads that follow.
#[derive(Clone, Default)]
pub struct PlaceInfo {
    pub residency: Residency,
    pub witness: Witness,
    pub monitor: Option<Arc<Monitor>>,
    pub capabilities: Capabilities,
    /// The mount refuses or loses writes to one file from several threads.
    pub needs_single_writer: bool,
    /// The client lets go of written pages only after a second fsync.
    pub syncs_twice: bool,
    /// The most that the kernel reads ahead in one go, where the mount or its device says.
    pub read_ahead: Option<u64>,
    /// The files of a user's dataset.
    pub listing: Option<Arc<Listing>>,
}

/// How far a mount shows what processes on other nodes do.
#[derive(Default)]
pub struct Coherence {
    /// Mounts of a folder that have the same scope see each other's locks. `None` where locks may
    /// stay on their node.
    pub lock_scope: Option<String>,
    /// A listing may be minutes old, as on a mount of a bucket.
    pub caches_listings: bool,
}

/// A folder on a filesystem, or whatever stands for one in another back end.
pub trait Directory: Send + Sync {
    /// The measured operations in this folder. Without `rules`, an object store needs each object
    /// in a single write.
    fn into_storage(self: Box<Self>, rules: Option<UploadRules>) -> Arc<dyn Storage>;

    /// For messages.
    fn path(&self) -> &Path;
    fn parent(&self) -> Outcome<Box<dyn Directory>>;
    /// Opens a subfolder. In an object store this succeeds for any name.
    fn child(&self, name: &str) -> Outcome<Box<dyn Directory>>;
    fn make_child(&self, name: &str) -> Outcome<Box<dyn Directory>>;
    /// The subfolders whose names start with `beginning`. The list may include files too.
    fn names(&self, beginning: &str) -> Outcome<Vec<String>>;
    /// Removes the entries that `chosen` picks, and everything below them.
    fn remove_entries(&self, chosen: &dyn Fn(&[u8]) -> bool, on_progress: OnProgress) -> Outcome;
    /// Removes a subfolder. Its marker goes last, so that `clean` still recognizes the folder if
    /// the removal is interrupted.
    fn remove_tree(&self, name: &str, on_progress: OnProgress) -> Outcome;
    /// Removes a dataset that a run was generating under its kept name, unless it is complete.
    fn remove_draft(&self, name: &str, on_progress: OnProgress) -> Outcome {
        let Some(dataset) = if_found(self.child(name))? else { return Ok(()) };
        let is_draft = name.starts_with(DATASET_PREFIX)
            && dataset.is_marked(name)?
            && if_found(dataset.read_text(MANIFEST))?.is_none();
        if is_draft { self.remove_tree(name, on_progress) } else { Ok(()) }
    }
    /// Moves a subfolder's subfolder here as `name`. Returns false if `name` already exists.
    fn move_here(&self, _grandchild: [&str; 2], name: &str) -> Outcome<bool> {
        Err(Failure::io(Op::DirRename, self.path().join(name), ErrorKind::Unsupported))
    }

    fn read_text(&self, name: &str) -> Outcome<String>;
    /// Creates a file and makes it durable.
    fn write_text(&self, name: &str, text: &str) -> Outcome;

    /// Marks this folder as stallbench's. The marker is valid only while the folder is called
    /// `name`, so `clean` leaves a renamed or copied folder alone.
    fn mark(&self, name: &str) -> Outcome {
        self.write_text(MARKER, &marker_text(name))
    }
    fn is_marked(&self, name: &str) -> Outcome<bool> {
        Ok(self.marker_record(name)?.is_some())
    }
    /// What follows the text of a valid marker: in a run's folder, who holds its lease. Fails if
    /// there is a marker that can't be read.
    fn marker_record(&self, name: &str) -> Outcome<Option<String>> {
        let text = if_found(self.read_text(MARKER))?.unwrap_or_default();
        Ok(text.strip_prefix(&marker_text(name)).map(Into::into))
    }
    /// True for a run's folder that holds no data and no valid marker. A run leaves one if it is
    /// killed just before writing the marker or just after removing it.
    fn is_unmarked_run_folder(&self, name: &str) -> bool;

    fn coherence(&self) -> Coherence {
        Coherence::default()
    }
    /// Shows `clean` that this marked folder is being read, until the file is closed.
    fn lock_for_reading(&self) -> Option<std::fs::File> {
        None
    }
    /// Where this node has the folder `name`, or a part of it, mounted a second time.
    fn bind_mount_of(&self, _name: &str) -> Option<String> {
        None
    }

    /// Whether any run holds that lock on the subfolder `name`.
    fn is_locked_by_reader(&self, _name: &str) -> bool {
        false
    }

    fn create_lease(self: Box<Self>) -> Outcome<Box<dyn LeaseFile>>;
    /// Fails if the lease can't be read, because a live run may hold it.
    fn lease_state(&self) -> Outcome<LeaseState> {
        Ok(if_found(self.read_text(LEASE))?.map_or(LeaseState::Absent, LeaseState::Counter))
    }

    /// Tells the user why this node may not see what another node made here, and what to do.
    fn sharing_advice(&self) -> &'static str;
    /// What the mount says of itself, where there is one. It writes nothing.
    fn describe(&self) -> Outcome<Option<TargetFacts>> {
        Ok(None)
    }
    /// Gives these stripes to the files that are made below this folder from now on.
    fn set_stripes(&self, _stripes: Stripes) -> Outcome {
        Err(Failure::io(Op::Create, self.path(), ErrorKind::Unsupported))
    }
    /// Preflight of a target. It writes and removes a file called `trial` in the subfolder `run`.
    fn inspect_target(
        &self,
        run: &str,
        trial: &str,
        direct: bool,
        clock: &dyn AgentClock,
    ) -> Outcome<(TargetFacts, PlaceInfo)>;
    /// Preflight of a user's dataset. It lists the files and writes nothing.
    fn inspect_dataset(
        &self,
        _direct: bool,
        _clock: &dyn AgentClock,
        _on_progress: OnProgress,
    ) -> Outcome<(NodeReport, PlaceInfo)> {
        Err(Failure::io(Op::List, self.path(), ErrorKind::Unsupported))
    }
}
