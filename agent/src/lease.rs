//! Shows `clean`, on any node, that a run is still alive.
//!
//! The holder locks a file and keeps rewriting it. The lock covers a holder that is suspended, and
//! the rewriting covers filesystems whose locks are local to a node. Neither needs a wall clock.
//! A bucket has only the rewriting.

use stallbench_common::op::Op;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::failure::{Failure, Outcome};

pub const RENEWAL: Duration = Duration::from_secs(2);
/// A lease that stays unchanged for this long has no holder.
pub const EXPIRY: Duration = Duration::from_secs(7);

pub struct Lease {
    end: mpsc::Sender<()>,
    renewing: JoinHandle<()>,
}

impl Lease {
    /// Calls `renew` with a rising count until the lease ends, and then with none.
    pub fn keep(path: &Path, mut renew: impl FnMut(Option<u64>) + Send + 'static) -> Outcome<Self> {
        let (end, ended) = mpsc::channel();
        let lasts = move |_: &u64| ended.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout);
        let hold = move || (1..).take_while(lasts).map(Some).chain([None]).for_each(&mut renew);
        let renewing = std::thread::Builder::new().name("lease".into()).spawn(hold);
        Ok(Self { end, renewing: renewing.map_err(|error| Failure::io(Op::Write, path, error))? })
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
