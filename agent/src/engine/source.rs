//! The interface between a workload and an engine.

use std::ops::Range;

use stallbench_common::op::Op;

use crate::content::Content;
use crate::failure::Outcome;
use crate::storage::File;
use crate::worker::Worker;

/// Cuts `range` into blocks of `size`. The last may be shorter.
#[inline]
pub fn blocks(range: Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> {
    let end = range.end;
    range.step_by(size as usize).map(move |start| start..end.min(start + size))
}

/// One read or write.
pub struct Transfer<Tag> {
    /// `Op::Read` or `Op::Write`.
    pub op: Op,
    /// The bytes of the file to move.
    pub block: Range<u64>,
    /// When it should start, in nanoseconds after the release. `None` means as soon as possible.
    pub due: Option<i64>,
    /// What a write stores, and what a read is verified against.
    pub content: Content,
    /// Set if the block may be rewritten. A write stores this version. A read expects it if every
    /// byte is checked, and otherwise accepts any.
    pub version: Option<u64>,
    /// The source's own data, by which it finds the transfer's file.
    pub tag: Tag,
}

impl<Tag> Transfer<Tag> {
    #[inline]
    pub(super) fn len(&self) -> u64 {
        self.block.end - self.block.start
    }

    /// Generates the bytes that this transfer writes.
    #[inline]
    pub(super) fn fill(&self, bytes: &mut [u8]) {
        match self.version {
            Some(version) => self.content.fill_version(bytes, self.block.start, version),
            None => self.content.fill(bytes, self.block.start),
        }
    }
}

/// Gives an engine its transfers, and learns of their completion.
pub trait TransferSource {
    type Tag;

    /// The engine performs every transfer that this returns, unless the phase fails.
    fn next(&mut self, worker: &Worker) -> Option<Transfer<Self::Tag>>;

    /// Does whatever must precede a transfer. Returns false if the transfer must wait for earlier
    /// ones to complete; the engine then asks again.
    #[inline(always)]
    fn admit(&mut self, _worker: &mut Worker, _tag: &Self::Tag) -> Outcome<bool> {
        Ok(true)
    }

    /// True if `admit` waits for the storage before this transfer. If that makes the transfer late,
    /// the delay counts toward its latency.
    #[inline(always)]
    fn admission_waits_for_storage(&self, _tag: &Self::Tag) -> bool {
        false
    }

    /// Returns the transfer's open file. The worker's path must name that file afterwards.
    fn file(&mut self, worker: &mut Worker, tag: &Self::Tag) -> Outcome<&File>;

    /// Called for each completed transfer. Its latency counted from the instant `since`.
    fn complete(
        &mut self,
        worker: &mut Worker,
        transfer: &Transfer<Self::Tag>,
        since: i64,
    ) -> Outcome;

    /// Called once the worker's byte counts include everything that completed by its timestamp.
    #[inline(always)]
    fn sample_progress(&mut self, _worker: &Worker) {}
}
