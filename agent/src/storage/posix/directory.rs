//! Folder management on a mounted filesystem.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{FlockOperation, OFlags, flock};
use rustix::io::Errno;
use stallbench_common::facts::TargetFacts;
use stallbench_common::layout::LEASE;
use stallbench_common::node_report::NodeReport;
use stallbench_common::op::Op;

use super::folder::Folder;
use super::inspect;
use crate::clock::AgentClock;
use crate::failure::{Failure, Outcome};
use crate::storage::{
    Directory, LeaseFile, LeaseState, OnProgress, PlaceInfo, Storage, UploadRules,
};

impl Directory for Folder {
    fn path(&self) -> &Path {
        &self.path
    }

    fn parent(&self) -> Outcome<Box<dyn Directory>> {
        Ok(Box::new(Folder::open(&self.path.join(".."), &[])?))
    }

    fn child(&self, name: &str) -> Outcome<Box<dyn Directory>> {
        Ok(Box::new(Folder::child(self, name)?))
    }

    fn make_child(&self, name: &str) -> Outcome<Box<dyn Directory>> {
        Ok(Box::new(Folder::make_child(self, name)?))
    }

    fn names(&self, beginning: &str) -> Outcome<Vec<String>> {
        let mut names = Vec::new();
        for entry in self.entries()? {
            names.extend(entry?.0.into_string().ok().filter(|name| name.starts_with(beginning)));
        }
        Ok(names)
    }

    fn read_text(&self, name: &str) -> Outcome<String> {
        Folder::read_text(self, name)
    }

    fn write_text(&self, name: &str, text: &str) -> Outcome {
        self.write_new(name, text.as_bytes()).map(drop)
    }

    fn is_marked(&self, name: &str) -> Outcome<bool> {
        Ok(Folder::is_marked(self, name))
    }

    fn is_unmarked_run_folder(&self, name: &str) -> bool {
        Folder::is_unmarked_run_folder(self, name)
    }

    fn remove_entries(&self, chosen: &dyn Fn(&[u8]) -> bool, on_progress: OnProgress) -> Outcome {
        Folder::remove_entries(self, chosen, on_progress)
    }

    fn remove_tree(&self, name: &str, on_progress: OnProgress) -> Outcome {
        Folder::remove_tree(self, name, on_progress)
    }

    fn move_here(&self, [child, grandchild]: [&str; 2], name: &str) -> Outcome<bool> {
        match rustix::fs::renameat(Folder::child(self, child)?, grandchild, self, name) {
            Ok(()) => Ok(true),
            Err(Errno::EXIST | Errno::NOTEMPTY) => Ok(false),
            Err(errno) => Err(Failure::io(Op::DirRename, self.path.join(name), errno)),
        }
    }

    fn create_lease(self: Box<Self>) -> Outcome<Box<dyn LeaseFile>> {
        let lock = self.write_new(LEASE, b"0")?;
        // Some filesystems have no locks. There, the counter alone shows that the run is alive.
        let _ = flock(&lock, FlockOperation::NonBlockingLockExclusive);
        Ok(Box::new(LockedLease { folder: *self, lock }))
    }

    fn lease_state(&self) -> Outcome<LeaseState> {
        let read = |file| match flock(&file, FlockOperation::NonBlockingLockShared) {
            Err(Errno::WOULDBLOCK) => Ok(LeaseState::Locked),
            _ => self.read_text(LEASE).map(LeaseState::Counter),
        };
        match self.file(LEASE, OFlags::RDONLY | OFlags::NONBLOCK).and_then(read) {
            Err(failure) if failure.is(ErrorKind::NotFound) => Ok(LeaseState::Absent),
            state => state,
        }
    }

    fn sharing_advice(&self) -> &'static str {
        "a file that another node made there never appeared here; mount the same filesystem on \
         every node, or set `shared = false` for a node-local target"
    }

    fn inspect_target(
        &self,
        run: &str,
        trial: &str,
        direct: bool,
        clock: &dyn AgentClock,
    ) -> Outcome<(TargetFacts, PlaceInfo)> {
        inspect::target(self, run, trial, direct, clock)
    }

    fn inspect_dataset(
        &self,
        direct: bool,
        clock: &dyn AgentClock,
        on_progress: OnProgress,
    ) -> Outcome<(NodeReport, PlaceInfo)> {
        inspect::dataset(self, direct, clock, on_progress)
    }

    fn into_storage(self: Box<Self>, _: Option<UploadRules>) -> Arc<dyn Storage> {
        Arc::new(*self)
    }
}

struct LockedLease {
    folder: Folder,
    lock: File,
}

impl LeaseFile for LockedLease {
    fn renew(&self, count: u64) {
        // Reopened each time, because NFS shows a write to other nodes only after the close.
        if let Ok(mut file) = self.folder.file(LEASE, OFlags::WRONLY) {
            let _ = file.write_all(count.to_string().as_bytes());
        }
    }

    fn remove(self: Box<Self>) {
        drop(self.lock);
        let _ = self.folder.remove_file(LEASE);
    }
}
