//! Shows `clean`, on any node, that a run is still alive.
//!
//! The holder locks a file and keeps rewriting it. The lock covers a holder that is suspended, and
//! the rewriting covers filesystems whose locks are local to a node. Neither needs a wall clock.

use std::io::{ErrorKind, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::fs::{FlockOperation, OFlags, flock};
use rustix::io::Errno;
use stallbench_common::layout::LEASE;

use crate::failure::{Failure, Outcome};
use crate::folder::Folder;

const RENEWAL: Duration = Duration::from_secs(2);
/// A lease that stays unchanged for this long has no holder.
pub const EXPIRY: Duration = Duration::from_secs(7);

pub struct Lease {
    end: mpsc::Sender<()>,
    renewing: JoinHandle<()>,
}

impl Lease {
    pub fn take(folder: Folder) -> Outcome<Self> {
        let lock = folder.write_new(LEASE, b"0")?;
        // Some filesystems have no locks; the rewriting serves there.
        let _ = flock(&lock, FlockOperation::NonBlockingLockExclusive);
        let (end, ended) = mpsc::channel();
        let path = folder.path.clone();
        let renew = move || {
            for count in (1u64..)
                .take_while(|_| ended.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout))
            {
                // Opened anew each time, because NFS shows a write to others only on close.
                if let Ok(mut file) = folder.file(LEASE, OFlags::WRONLY) {
                    let _ = file.write_all(count.to_string().as_bytes());
                }
            }
            drop(lock);
            let _ = folder.remove_file(LEASE);
        };
        let renewing = std::thread::Builder::new().name("lease".into()).spawn(renew);
        Ok(Self {
            end,
            renewing: renewing.map_err(|error| Failure::io("keep marking", path, error))?,
        })
    }

    pub fn end(self) {
        drop(self.end);
        let _ = self.renewing.join();
    }
}

#[derive(PartialEq, Eq)]
pub enum Sighting {
    Absent,
    Locked,
    /// It is held if this changes within [`EXPIRY`].
    Counter(String),
}

/// A lease that can't be read is an error, since it may well be held.
pub fn look(folder: &Folder) -> Outcome<Sighting> {
    let sight = |file| match flock(&file, FlockOperation::NonBlockingLockShared) {
        Err(Errno::WOULDBLOCK) => Ok(Sighting::Locked),
        _ => folder.read_text(LEASE).map(Sighting::Counter),
    };
    match folder.file(LEASE, OFlags::RDONLY | OFlags::NONBLOCK).and_then(sight) {
        Err(failure) if failure.is(ErrorKind::NotFound) => Ok(Sighting::Absent),
        sighting => sighting,
    }
}
