//! A worker's files: waiting for them, opening, syncing and closing them.

use std::io::{self, ErrorKind, IsTerminal};
use std::ops::Range;
use std::os::fd::BorrowedFd;

use rustix::fs::{SeekFrom, Stat, fstat, seek};
use stallbench_common::op::Op;
use stallbench_common::plan::IoEngine;

use super::Worker;
use crate::buffer::Buffer;
use crate::failure::{Failure, Outcome};
use crate::phase::VISIBILITY_TIMEOUT;
use crate::storage::requests::thread_requests;
use crate::storage::{Access, File, MapMode, PathBuffer, Storage};

impl Worker<'_> {
    /// Like `call_and_record`. In a bucket, a call that sends no request is not recorded.
    #[inline(always)]
    fn file_operation<T>(
        &mut self,
        op: Op,
        call: impl FnMut(&dyn Storage, &PathBuffer) -> io::Result<T>,
    ) -> Outcome<T> {
        let (began, requests) =
            (self.timestamp(), self.rules.in_bucket.then(|| thread_requests().requests));
        let value = self.call(op, call)?;
        if requests.is_none_or(|before| thread_requests().requests > before) {
            self.record(op, self.timestamp() - began, 0);
        }
        Ok(value)
    }

    #[inline]
    pub fn open(&mut self, access: Access) -> Outcome<File> {
        let direct = self.rules.direct;
        self.open_with(|storage, path| storage.open(path.as_c_str(), access, direct))
    }

    /// Opens the current path for writing. This node's threads will fill it to `size`.
    pub fn create(&mut self, size: u64) -> Outcome<File> {
        let direct = self.rules.direct;
        self.open_with(|storage, path| storage.create(path.as_c_str(), size, direct))
    }

    /// Opens the current path for the workload's measured transfers, and readies it for their
    /// engine. That is one operation.
    #[inline(always)]
    pub fn open_for_engine(&mut self, access: Access, mode: MapMode) -> Outcome<File> {
        let (direct, maps) = (self.rules.direct, self.rules.engine == IoEngine::Mmap);
        let access = if maps && access == Access::Write { Access::WriteMapped } else { access };
        self.open_and_prepare(
            self.rules.python_open,
            |storage, path| storage.open(path.as_c_str(), access, direct),
            |file| if maps { file.into_mapped(mode) } else { Ok(file) },
        )
    }

    #[inline]
    fn open_with(
        &mut self,
        open: impl Fn(&dyn Storage, &PathBuffer) -> io::Result<File>,
    ) -> Outcome<File> {
        let as_python = self.rules.python_open && self.phase.timed && self.started.is_some();
        self.open_and_prepare(as_python, open, Ok)
    }

    #[inline(always)]
    fn open_and_prepare(
        &mut self,
        as_python: bool,
        open: impl Fn(&dyn Storage, &PathBuffer) -> io::Result<File>,
        prepare: impl Fn(File) -> io::Result<File>,
    ) -> Outcome<File> {
        let cufile = self.gpu.as_ref().and_then(|gpu| gpu.cufile()).filter(|_| self.rules.direct);
        let (file, status) = self.file_operation(Op::Open, |storage, path| {
            let file = open(storage, path)?;
            let descriptor = file.descriptor().filter(|_| as_python);
            let status = descriptor.map(finish_python_open).transpose()?;
            let file = match cufile {
                Some(cufile) => file.into_registered(cufile)?,
                None => prepare(file)?,
            };
            Ok((file, status))
        })?;
        self.opened = status;
        Ok(file)
    }

    pub fn fsync(&mut self, file: &File) -> Outcome {
        self.file_operation(Op::Fsync, |storage, _| storage.fsync(file))
    }

    #[inline(always)]
    pub fn close(&mut self, file: File) -> Outcome {
        self.file_operation(Op::Close, closing(file))
    }

    /// Closes the file, charging the time to `op` instead of recording a close.
    #[inline(always)]
    pub fn close_as(&mut self, op: Op, file: File) -> Outcome {
        self.call(op, closing(file))
    }

    /// Syncs the current path, which is closed. Opening and closing it count as part of the fsync.
    pub fn sync_path(&mut self) -> Outcome {
        self.file_operation(Op::Fsync, |storage, path| {
            let file = storage.open(path.as_c_str(), Access::Read, false)?;
            storage.fsync(&file).and(storage.close(file))
        })
    }

    /// Renames the current path. The time is charged, but no operation is counted.
    pub fn rename_to(&mut self, name: &str) -> Outcome {
        let mut to = PathBuffer::default();
        to.set(name);
        self.call(Op::Rename, |storage, from| storage.rename(from.as_c_str(), to.as_c_str()))
    }

    /// Looks the current path up, whether or not it exists, and charges the time to `op`.
    pub fn look_up(&mut self, op: Op) -> Outcome {
        self.call(op, |storage, path| match storage.stat(path.as_c_str()) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        })
    }

    /// Reads `range`, or as much as the file has of it, for bytes that the page cache serves or
    /// that are counted elsewhere. The time is charged, but no operation or byte is counted.
    pub fn read_uncounted(&mut self, file: &File, range: Range<u64>) -> Outcome {
        let (mut buffer, mut offset) =
            (std::mem::replace(&mut self.buffer, Buffer::empty()), range.start);
        while offset < range.end {
            let len = buffer.len().min((range.end - offset) as usize);
            match self
                .call(Op::Read, |storage, _| storage.read(file, &mut buffer[..len], offset))?
            {
                read if read == len && len > 0 => offset += len as u64,
                _ => break,
            }
        }
        self.buffer = buffer;
        Ok(())
    }

    /// Waits until the current path, which another node made, is visible here with at least `size`
    /// bytes. Pass zero for a folder.
    pub fn await_visible(&mut self, size: u64) -> Outcome {
        if size == 0 && self.rules.in_bucket {
            self.storage.connect();
            return Ok(());
        }
        let phase = self.phase;
        let mut seen = None;
        let visible = phase.poll_until_found(VISIBILITY_TIMEOUT, || {
            self.skip_idle();
            seen = match self.call(Op::Stat, |storage, path| storage.stat(path.as_c_str())) {
                Err(failure) if failure.is(ErrorKind::NotFound) => None,
                found => Some(found?),
            };
            Ok(seen.filter(|seen| *seen >= size || self.storage.is_noop()))
        })?;
        visible.map(drop).ok_or_else(|| {
            let state =
                seen.map_or("is missing".into(), |seen| format!("has {seen} of its {size} bytes"));
            Failure::unusable(self.full_path(), format!(
                "{:?} {state} on this node, {VISIBILITY_TIMEOUT:?} after it was written; check that nothing \
                 else changes the run's folder, and the mount's attribute caching (on NFS, \
                 set lookupcache=positive)",
                self.full_path()
            ))
        })
    }
}

/// What Python's `open()` does with a new descriptor. On FUSE the ioctl is a round trip.
fn finish_python_open(descriptor: BorrowedFd) -> io::Result<Stat> {
    let status = fstat(descriptor)?;
    let _ = descriptor.is_terminal();
    let _ = seek(descriptor, SeekFrom::Current(0));
    Ok(status)
}

/// Closes at most once, because Linux frees the descriptor even if close returns EINTR.
#[inline]
fn closing(file: File) -> impl FnMut(&dyn Storage, &PathBuffer) -> io::Result<()> {
    let mut file = Some(file);
    move |storage, _| file.take().map_or(Ok(()), |file| storage.close(file))
}
