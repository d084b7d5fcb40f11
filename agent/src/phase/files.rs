//! A worker's files: waiting for them, opening, syncing and closing them.

use std::io::{self, ErrorKind};

use stallbench_common::op::Op;

use super::{SETTLE, Worker};
use crate::failure::{Failure, Outcome};
use crate::storage::traffic::thread_traffic;
use crate::storage::{Access, File, PathBuffer, Storage};

impl Worker<'_> {
    /// As `operate`. In a bucket it is an operation only if it takes a request.
    #[inline]
    fn handle_file<T>(
        &mut self,
        op: Op,
        call: impl FnMut(&dyn Storage, &PathBuffer) -> io::Result<T>,
    ) -> Outcome<T> {
        let (began, requests) =
            (self.mark(), self.rules.in_bucket.then(|| thread_traffic().requests));
        let value = self.call(op, call)?;
        if requests.is_none_or(|before| thread_traffic().requests > before) {
            self.record(op, self.mark() - began, 0);
        }
        Ok(value)
    }

    #[inline]
    pub fn open(&mut self, access: Access) -> Outcome<File> {
        let direct = self.rules.direct;
        self.handle_file(Op::Open, |storage, path| storage.open(path.as_c_str(), access, direct))
    }

    /// Opens the current path for writing. This node's threads will fill it to `size`.
    pub fn create(&mut self, size: u64) -> Outcome<File> {
        let direct = self.rules.direct;
        self.handle_file(Op::Open, |storage, path| storage.create(path.as_c_str(), size, direct))
    }

    pub fn fsync(&mut self, file: &File) -> Outcome {
        self.handle_file(Op::Fsync, |storage, _| storage.fsync(file))
    }

    #[inline]
    pub fn close(&mut self, file: File) -> Outcome {
        self.handle_file(Op::Close, closing(file))
    }

    /// Closes as part of `op`.
    #[inline]
    pub fn close_as(&mut self, op: Op, file: File) -> Outcome {
        self.call(op, closing(file))
    }

    /// Waits until the current path, made on another node, is here with at least `size` bytes.
    /// Zero is for a folder.
    pub fn await_visible(&mut self, size: u64) -> Outcome {
        if size == 0 && self.rules.in_bucket {
            self.storage.connect();
            return Ok(());
        }
        let phase = self.phase;
        let mut seen = None;
        let visible = phase.settle(SETTLE, || {
            self.skip_idle();
            seen = match self.call(Op::Stat, |storage, path| storage.stat(path.as_c_str())) {
                Err(failure) if failure.is(ErrorKind::NotFound) => None,
                found => Some(found?),
            };
            Ok(seen.filter(|seen| *seen >= size || self.storage.is_simulated()))
        })?;
        visible.map(drop).ok_or_else(|| {
            let state =
                seen.map_or("is missing".into(), |seen| format!("has {seen} of its {size} bytes"));
            Failure::unusable(self.full_path(), format!(
                "{:?} {state} on this node, {SETTLE:?} after it was written; check that nothing \
                 else changes the run's folder, and the mount's attribute caching (on NFS, \
                 set lookupcache=positive)",
                self.full_path()
            ))
        })
    }
}

/// Linux frees the descriptor even on EINTR, so there is no second try.
#[inline]
fn closing(file: File) -> impl FnMut(&dyn Storage, &PathBuffer) -> io::Result<()> {
    let mut file = Some(file);
    move |storage, _| file.take().map_or(Ok(()), |file| storage.close(file))
}
