//! A worker's timed calls to its storage, and their failures.

use std::io::{self, ErrorKind};

use stallbench_common::op::Op;

use super::Worker;
use crate::failure::{Failure, Outcome};
use crate::storage::{PathBuffer, Storage};

impl Worker<'_> {
    /// Makes one storage call on the current path, retrying on EINTR, and charges its time to `op`.
    #[inline(always)]
    pub fn call<T>(
        &mut self,
        op: Op,
        mut call: impl FnMut(&dyn Storage, &PathBuffer) -> io::Result<T>,
    ) -> Outcome<T> {
        self.set_in_progress(op, self.timestamp);
        loop {
            self.phase.check()?;
            match call(self.storage, &self.path) {
                Ok(value) => {
                    self.charge(op);
                    return Ok(value);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.failure(op, None, error)),
            }
        }
    }

    /// Like `call`, and also records the call as one operation.
    #[inline(always)]
    pub fn call_and_record<T>(
        &mut self,
        op: Op,
        call: impl FnMut(&dyn Storage, &PathBuffer) -> io::Result<T>,
    ) -> Outcome<T> {
        let began = self.timestamp;
        let value = self.call(op, call)?;
        self.record(op, self.timestamp - began, 0);
        Ok(value)
    }

    #[cold]
    pub fn failure(&mut self, op: Op, offset: Option<u64>, source: io::Error) -> Failure {
        self.skip_idle();
        Failure::Io { op, path: self.full_path(), offset, source }
    }

    pub fn full_path(&self) -> std::path::PathBuf {
        self.storage.root().join(self.path.as_path())
    }
}
