//! A lease shows `clean`, on any node, that a run is still alive.
//!
//! The holder locks a file and keeps writing a rising counter to it. The lock protects a holder
//! that is suspended. The counter works where locks are local to a node or missing, as in a bucket.
//! Neither needs a wall clock.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use stallbench_common::clock::duration;
use stallbench_common::op::Op;

use crate::clock::{AgentClock, Monitor};
use crate::failure::{Failure, Outcome};

pub const LEASE_RENEWAL: Duration = Duration::from_secs(2);
/// A lease whose counter stays unchanged for this long has no holder.
pub const LEASE_EXPIRY: Duration = Duration::from_secs(7);

/// The file or object in which a back end stores a lease.
pub trait LeaseFile: Send {
    fn renew(&self, count: u64);
    fn remove(self: Box<Self>);
}

#[derive(PartialEq, Eq)]
pub enum LeaseState {
    Absent,
    Locked,
    /// The lease is held if this text changes within the expiry time.
    Counter(String),
}

/// Renews a lease on a thread of its own until it is ended or dropped.
pub struct Lease {
    ended: Arc<Monitor<bool>>,
    renewer: Option<JoinHandle<()>>,
}

impl Lease {
    pub fn hold(
        folder: &Path,
        file: Box<dyn LeaseFile>,
        clock: Arc<dyn AgentClock>,
    ) -> Outcome<Self> {
        let ended = Monitor::new(false);
        let watched = ended.clone();
        let renew = move || {
            (1..)
                .take_while(|_| await_renewal(&watched, &*clock))
                .for_each(|count| file.renew(count));
            file.remove();
        };
        let renewer = std::thread::Builder::new().name("lease".into()).spawn(renew);
        let renewer = renewer.map_err(|error| Failure::io(Op::Write, folder, error))?;
        Ok(Self { ended, renewer: Some(renewer) })
    }

    /// Unlike dropping the lease, this waits until its file is removed.
    pub fn end(mut self) {
        let renewer = self.renewer.take();
        drop(self);
        let _ = renewer.map(JoinHandle::join);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *self.ended.lock() = true;
        self.ended.notify_all();
    }
}

/// Waits until the next renewal is due. Returns false if the lease ends first.
fn await_renewal(monitor: &Arc<Monitor<bool>>, clock: &dyn AgentClock) -> bool {
    let due = clock.now() + LEASE_RENEWAL.as_nanos() as i64;
    let mut ended = monitor.lock();
    while !*ended && clock.now() < due {
        monitor.wait_for(&mut ended, clock, duration(due - clock.now()));
    }
    !*ended
}
