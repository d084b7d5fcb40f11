//! A folder as the place where runs keep their folders.

use std::io::{ErrorKind, Write};
use std::path::Path;

use rustix::fs::{FlockOperation, OFlags, flock};
use rustix::io::Errno;
use stallbench_common::facts::TargetFacts;
use stallbench_common::layout::LEASE;
use stallbench_common::op::Op;

use super::{Folder, Posix, inspect};
use crate::directory::{Directory, Pulse};
use crate::failure::{Failure, Outcome};
use crate::lease::{Lease, Sighting};
use crate::probe::residency::Residency;
use crate::storage::{Storage, Uploading};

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

    fn is_husk(&self, name: &str) -> bool {
        Folder::is_husk(self, name)
    }

    fn remove_entries(&self, chosen: &dyn Fn(&[u8]) -> bool, pulse: Pulse) -> Outcome {
        Folder::remove_entries(self, chosen, pulse)
    }

    fn remove_tree(&self, name: &str, pulse: Pulse) -> Outcome {
        Folder::remove_tree(self, name, pulse)
    }

    fn move_here(&self, [child, grandchild]: [&str; 2], name: &str) -> Outcome<bool> {
        match rustix::fs::renameat(Folder::child(self, child)?, grandchild, self, name) {
            Ok(()) => Ok(true),
            Err(Errno::EXIST | Errno::NOTEMPTY) => Ok(false),
            Err(errno) => Err(Failure::io(Op::DirRename, self.path.join(name), errno)),
        }
    }

    fn take_lease(self: Box<Self>) -> Outcome<Lease> {
        let lock = self.write_new(LEASE, b"0")?;
        // Some filesystems have no locks; the rewriting serves there.
        let _ = flock(&lock, FlockOperation::NonBlockingLockExclusive);
        let (path, mut lock) = (self.path.clone(), Some(lock));
        Lease::keep(&path, move |count| match count {
            // Opened anew each time, because NFS shows a write to others only on close.
            Some(count) => {
                if let Ok(mut file) = self.file(LEASE, OFlags::WRONLY) {
                    let _ = file.write_all(count.to_string().as_bytes());
                }
            }
            None => {
                drop(lock.take());
                let _ = self.remove_file(LEASE);
            }
        })
    }

    fn look_at_lease(&self) -> Outcome<Sighting> {
        let sight = |file| match flock(&file, FlockOperation::NonBlockingLockShared) {
            Err(Errno::WOULDBLOCK) => Ok(Sighting::Locked),
            _ => self.read_text(LEASE).map(Sighting::Counter),
        };
        match self.file(LEASE, OFlags::RDONLY | OFlags::NONBLOCK).and_then(sight) {
            Err(failure) if failure.is(ErrorKind::NotFound) => Ok(Sighting::Absent),
            sighting => sighting,
        }
    }

    fn sharing_advice(&self) -> &'static str {
        "a file that another node made there never appeared here; mount the same filesystem on \
         every node, or set `shared = false` for a node-local target"
    }

    fn inspect(&self, run: &str, trial: &str, direct: bool) -> Outcome<(TargetFacts, Residency)> {
        inspect::target(self, run, trial, direct)
    }

    fn into_storage(self: Box<Self>, _: Option<Uploading>) -> Box<dyn Storage> {
        Box::new(Posix(*self))
    }
}
