//! Reads or writes a range of one file from start to end.

use std::ops::Range;

use stallbench_common::op::Op;

use super::blocking;
use super::source::{Transfer, TransferSource, blocks};
use crate::content::Content;
use crate::failure::Outcome;
use crate::storage::{Access, File};
use crate::worker::Worker;

struct RangeSource<'a, Blocks> {
    op: Op,
    file: &'a File,
    blocks: Blocks,
    content: Content,
    total_latency: i64,
}

impl<Blocks: Iterator<Item = Range<u64>>> TransferSource for RangeSource<'_, Blocks> {
    type Tag = ();

    #[inline(always)]
    fn next(&mut self, _: &Worker) -> Option<Transfer<()>> {
        let (op, block, content) = (self.op, self.blocks.next()?, self.content);
        Some(Transfer { op, block, due: None, content, version: None, tag: () })
    }

    #[inline(always)]
    fn file(&mut self, _: &mut Worker, (): &()) -> Outcome<&File> {
        Ok(self.file)
    }

    #[inline(always)]
    fn complete(&mut self, worker: &mut Worker, _: &Transfer<()>, since: i64) -> Outcome {
        self.total_latency += worker.timestamp() - since;
        Ok(())
    }
}

#[inline(always)]
fn move_range(
    worker: &mut Worker,
    op: Op,
    file: &File,
    range: Range<u64>,
    content: Content,
) -> Outcome<i64> {
    let blocks = blocks(range, worker.rules.block_size);
    let mut source = RangeSource { op, file, blocks, content, total_latency: 0 };
    blocking::run_inline(worker, &mut source)?;
    Ok(source.total_latency)
}

/// The transfers of a range, for a caller that chooses the engine.
pub fn transfer_range<'a>(
    worker: &Worker,
    op: Op,
    file: &'a File,
    range: Range<u64>,
    content: Content,
) -> impl TransferSource<Tag = ()> + use<'a> {
    let blocks = blocks(range, worker.rules.block_size);
    RangeSource { op, file, blocks, content, total_latency: 0 }
}

/// Returns the nanoseconds that the reads took, without the time to verify them.
#[inline(always)]
pub fn read_range(
    worker: &mut Worker,
    file: &File,
    range: Range<u64>,
    content: Content,
) -> Outcome<i64> {
    move_range(worker, Op::Read, file, range, content)
}

pub fn write_range(
    worker: &mut Worker,
    file: &File,
    range: Range<u64>,
    content: Content,
) -> Outcome {
    move_range(worker, Op::Write, file, range, content).map(drop)
}

/// Reads one block into the worker's buffer, and checks nothing.
pub fn read_block(worker: &mut Worker, file: &File, block: Range<u64>) -> Outcome {
    blocking::move_block(worker, Op::Read, file, block, worker.timestamp())
}

/// Writes the block that the worker has just read, from its buffer.
pub fn write_buffered_block(worker: &mut Worker, file: &File, block: Range<u64>) -> Outcome {
    blocking::move_block(worker, Op::Write, file, block, worker.timestamp())
}

/// Writes `range` of the current path durably and evicts it, so that a later phase reads it from
/// storage. Other threads may write the rest of the file's `size`.
pub fn prepare_file(
    worker: &mut Worker,
    range: Range<u64>,
    size: u64,
    content: Content,
) -> Outcome {
    let file = worker.create(size)?;
    write_range(worker, &file, range, content)?;
    worker.fsync(&file)?;
    if worker.rules.evicts && worker.rules.syncs_twice {
        // Only a descriptor that can read shows whether the pages have gone.
        worker.close(file)?;
        let file = worker.open(Access::Read)?;
        worker.evict_synced(&file, None)?;
        return worker.close(file);
    }
    worker.evict(&file, None);
    worker.close(file)
}
