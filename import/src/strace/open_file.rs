//! Tracks an open file, and each thread's I/O on it, until it is closed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use stallbench_common::witness::Direction;

use super::period::Period;
use super::signature::Signature;
use super::size_histogram::SizeHistogram;
use super::tensors::Tensors;

/// Bounds the memory of a file that stays open while many threads come and go.
const MAX_OPEN_ACCESSES: usize = 1024;

#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadIds {
    pub thread: u32,
    pub process: u32,
    /// The process that it works for: a thread's own process, or a child process's parent.
    pub owner: u32,
}

/// Statistics of transfers in one direction.
#[derive(Debug, Default)]
pub struct IoStats {
    pub transfers: SizeHistogram,
    pub period: Period,
    /// The number of runs of calls in which each call starts where the previous one ended.
    pub sequential_runs: u64,
    /// The number of runs that start before the end of the previous call.
    pub backward_seeks: u64,
    /// Only in one access to a file that PyTorch seems to save or load.
    pub tensors: Option<Box<Tensors>>,
}

impl IoStats {
    pub fn bytes(&self) -> u64 {
        self.transfers.bytes
    }

    pub fn merge(&mut self, other: &IoStats) {
        self.transfers.merge(&other.transfers);
        self.period.extend(other.period);
        self.sequential_runs += other.sequential_runs;
        self.backward_seeks += other.backward_seeks;
    }
}

/// One thread's use of one open file.
#[derive(Debug, Default)]
pub struct FileAccess {
    pub ids: ThreadIds,
    pub read: IoStats,
    pub written: IoStats,
    pub first_offset: u64,
    /// The highest offset that a transfer reached.
    pub max_offset: u64,
    next_offset: u64,
}

#[derive(Clone, Debug, Default)]
pub struct OpenFileInfo {
    pub path: Rc<str>,
    /// The size according to the latest stat or seek to the end. Zero if the trace has neither.
    pub size: u64,
    pub direct: bool,
    pub appends: bool,
    pub syncs: u64,
    pub syncs_each_write: bool,
    pub signature: Signature,
}

/// The queue that an [`OpenFile`] moves its accesses to when it is dropped.
pub type FinishedAccesses = Rc<RefCell<Vec<(OpenFileInfo, FileAccess)>>>;

/// An open file description. As in the kernel, descriptors share one after `dup` and `fork`.
pub struct OpenFile {
    pub info: OpenFileInfo,
    /// The path with symbolic links resolved, if the trace shows it.
    pub real_path: Rc<str>,
    pub is_data: bool,
    pub opener: u32,
    pub position: u64,
    accesses: BTreeMap<u32, Box<FileAccess>>,
    finished: FinishedAccesses,
}

impl OpenFile {
    pub fn new(path: Rc<str>, is_data: bool, opener: u32, finished: FinishedAccesses) -> Self {
        let info = OpenFileInfo { path: path.clone(), ..OpenFileInfo::default() };
        let accesses = BTreeMap::new();
        Self { info, real_path: path, is_data, opener, position: 0, accesses, finished }
    }

    /// Without an `offset`, the transfer starts at the file's position and advances it.
    pub fn transfer(
        &mut self,
        ids: ThreadIds,
        direction: Direction,
        (offset, bytes): (Option<u64>, u64),
        period: Period,
    ) {
        let start = offset.unwrap_or(self.position);
        let end = start.saturating_add(bytes);
        if offset.is_none() {
            self.position = end;
        }
        if self.accesses.len() > MAX_OPEN_ACCESSES {
            self.flush_accesses();
        }
        let new = || Box::new(FileAccess { ids, first_offset: start, ..FileAccess::default() });
        let access = self.accesses.entry(ids.thread).or_insert_with(new);
        let io = if direction == Direction::Read { &mut access.read } else { &mut access.written };
        io.sequential_runs += u64::from(io.sequential_runs == 0 || start != access.next_offset);
        io.backward_seeks += u64::from(start < access.next_offset);
        io.transfers.record(bytes);
        if self.info.signature.gathered_writes > 0 || self.info.path.ends_with(".distcp") {
            io.tensors.get_or_insert_default().record(direction, bytes, period);
        }
        io.period.extend(period);
        access.next_offset = end;
        access.max_offset = access.max_offset.max(end);
    }

    /// Counts an fsync or a close as part of the time that the thread spent writing.
    pub fn extend_write_period(&mut self, thread: u32, period: Period) {
        if let Some(access) = self.accesses.get_mut(&thread).filter(|v| v.written.bytes() > 0) {
            access.written.period.extend(period);
        }
    }

    /// A rough estimate.
    pub fn memory_bytes(&self) -> usize {
        360 + self.info.path.len() + self.real_path.len() + 420 * self.accesses.len()
    }

    fn flush_accesses(&mut self) {
        let accesses = std::mem::take(&mut self.accesses).into_values();
        self.finished.borrow_mut().extend(accesses.map(|access| (self.info.clone(), *access)));
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.flush_accesses();
    }
}
