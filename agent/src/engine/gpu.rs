//! Transfers that start or end in GPU memory.
//!
//! Data is made and checked in host memory. Taking it to the GPU for a write, and fetching it for a
//! check, counts as the harness's time and as no part of the transfer.

use std::io;
use std::ops::Range;

use stallbench_common::op::Op;

use super::check::{self, Damage};
use super::host::move_in_host_memory;
use super::source::{Transfer, blocks};
use crate::failure::Outcome;
use crate::gpu::GpuMemory;
use crate::storage::File;
use crate::worker::{ReadCheck, Worker};

type Copy = fn(&GpuMemory, &mut [u8], Range<usize>) -> io::Result<()>;
const UPLOAD: Copy = |gpu, host, part| gpu.upload(host, part);
const DOWNLOAD: Copy = GpuMemory::download;

fn copy(worker: &mut Worker, way: Copy, part: Range<usize>) -> io::Result<()> {
    worker
        .gpu
        .as_ref()
        .filter(|_| !part.is_empty())
        .map_or(Ok(()), |gpu| way(gpu, &mut worker.buffer, part))
}

/// As `data_path::move_bytes`.
#[inline(never)]
pub fn move_bytes(
    worker: &mut Worker,
    op: Op,
    file: &File,
    part: Range<usize>,
    offset: u64,
) -> io::Result<usize> {
    if let Some((gpu, handle)) = worker.gpu.as_mut().zip(file.cufile_handle()) {
        let moved = gpu.transfer(op, handle, part, offset)?;
        worker.totals.cufile_bytes += moved as u64;
        return Ok(moved);
    }
    if op == Op::Write {
        copy(worker, DOWNLOAD, part.clone())?;
        return move_in_host_memory(worker, op, file, part, offset);
    }
    let moved = move_in_host_memory(worker, op, file, part.clone(), offset)?;
    copy(worker, UPLOAD, part.start..part.start + moved).map(|()| moved)
}

/// As `Worker::read_uncounted`, for data that another rank of the node has fetched. This rank's GPU
/// needs it all the same.
pub fn read_again(worker: &mut Worker, file: &File, range: Range<u64>) -> Outcome {
    if worker.gpu.is_none() {
        return worker.read_uncounted(file, range);
    }
    blocks(range, worker.rules.block_size).try_for_each(|block| {
        worker.read_uncounted(file, block.clone())?;
        let copied = copy(worker, UPLOAD, 0..(block.end - block.start) as usize);
        worker.charge(Op::Read);
        copied.map_err(|error| worker.failure(Op::Read, Some(block.start), error))
    })
}

/// Copies `parts` of the transfer's block, in the harness's time.
fn copy_parts<Tag>(
    worker: &mut Worker,
    way: Copy,
    transfer: &Transfer<Tag>,
    parts: [Range<usize>; 2],
) -> Outcome {
    let skip = (transfer.block.start - worker.aligned(&transfer.block).start) as usize;
    let copied = parts
        .into_iter()
        .try_for_each(|part| copy(worker, way, skip + part.start..skip + part.end));
    worker.charge_harness();
    copied.map_err(|error| worker.failure(transfer.op, Some(transfer.block.start), error))
}

fn whole<Tag>(transfer: &Transfer<Tag>) -> [Range<usize>; 2] {
    [0..transfer.len() as usize, 0..0]
}

/// Gives the GPU what the host's buffer was just given: a write's data, or a read's cleared cells.
#[inline(never)]
pub fn prepare<Tag>(worker: &mut Worker, transfer: &Transfer<Tag>, file: &File) -> Outcome {
    match transfer.op {
        Op::Write => copy_parts(worker, UPLOAD, transfer, whole(transfer)),
        _ if file.cufile_handle().is_none() || worker.rules.check == ReadCheck::Nothing => Ok(()),
        _ => copy_parts(worker, UPLOAD, transfer, check::cells(transfer)),
    }
}

/// As `check::find_damage`. With `verify` it is the bytes in the GPU that are compared.
#[inline(never)]
pub fn find_damage<Tag>(
    worker: &mut Worker,
    transfer: &Transfer<Tag>,
    is_direct: bool,
) -> Outcome<Option<Damage>> {
    let wanted = worker.rules.check;
    let find = |worker: &mut Worker| {
        check::find_damage(wanted, transfer, worker.bytes_of(&transfer.block))
    };
    if wanted == ReadCheck::Nothing || (wanted != ReadCheck::EveryByte && !is_direct) {
        return Ok(find(worker));
    }
    if wanted != ReadCheck::EveryByte {
        copy_parts(worker, DOWNLOAD, transfer, check::cells(transfer))?;
        if find(worker).is_none() {
            return Ok(None);
        }
    }
    copy_parts(worker, DOWNLOAD, transfer, whole(transfer))?;
    Ok(find(worker))
}
