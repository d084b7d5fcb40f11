//! Moves data as a workload will, so that a fault of the way it is moved shows before any figure.

use std::io::{self, ErrorKind};

use stallbench_common::capabilities::LARGEST_PAGE;
use stallbench_common::job::TransferTrial;
use stallbench_common::op::Op;
use stallbench_common::plan::Common;
use stallbench_common::token::random_bytes;
use stallbench_common::units::Bytes;

use super::worker_pool;
use crate::content::Content;
use crate::engine::{EngineKind, Ring, transfer_range};
use crate::failure::{Failure, Outcome, bad_job};
use crate::phase::Phase;
use crate::probe::alignment;
use crate::storage::{Access, PathBuffer, PlaceInfo, Storage};
use crate::worker::{IoRules, Worker};

/// Writes the file `name`, reads it back and removes it. Every byte is compared.
pub fn write_and_read(
    phase: &Phase,
    storage: &dyn Storage,
    name: &str,
    trial: TransferTrial,
    info: &PlaceInfo,
) -> Outcome {
    let TransferTrial { block_size, file_size, direct, io_uring } = trial;
    if block_size == 0 {
        return Err(bad_job("the trial has no block size"));
    }
    let common =
        Common { block_size: Bytes(block_size), direct, verify: true, ..Common::default() };
    let rules = IoRules::at(&common, info);
    let rules = IoRules { alignment: info.capabilities.widen(rules.alignment, io_uring), ..rules };
    let pool = worker_pool(phase, storage, rules, info);
    let kind = EngineKind::choose(if io_uring { 2 } else { 1 }, storage, false);
    let content = Content::new(u64::from_le_bytes(random_bytes()));
    let transfer = |worker: &mut Worker, op: Op, access: Access| {
        let (mut engine, file) = (kind.set_up(worker, file_size, op)?, worker.open(access)?);
        engine.run(worker, &mut transfer_range(worker, op, &file, 0..file_size, content))?;
        if op == Op::Write {
            worker.fsync(&file)?;
            worker.evict_synced(&file, None)?;
        }
        worker.close(file)
    };
    // Each direction gets new buffers, or a read that skips pages would find the written ones there.
    let written = pool.run_single(|worker| {
        worker.path.set(name);
        transfer(worker, Op::Write, Access::Write)
    });
    let read = written.and_then(|_| {
        pool.run_single(|worker| {
            worker.path.set(name);
            worker.await_visible(file_size)?;
            transfer(worker, Op::Read, Access::Read)
        })
    });
    phase.begin(Op::Remove);
    let removed = storage.remove(PathBuffer::default().set(name).as_c_str());
    read.map_err(|failure| explain(phase.cause_of(failure), trial, kind))?;
    removed.map_err(|error| Failure::io(Op::Remove, storage.root().join(name), error))
}

/// Says how the data was moved, since another way may work.
fn explain(failure: Failure, trial: TransferTrial, kind: EngineKind) -> Failure {
    let is_ring = matches!(kind, EngineKind::IoUring { .. });
    let remedy = match (is_ring, trial.direct) {
        (true, _) => "`queue_depth = 1` avoids io_uring",
        (false, true) => "`direct = false` avoids direct I/O",
        (false, false) => return failure,
    };
    let path = match &failure {
        Failure::Corrupt(corruption) => &corruption.path,
        Failure::Io { path, .. } if failure.is(ErrorKind::InvalidInput) => path,
        _ => return failure,
    };
    Failure::unusable(
        path,
        format!(
            "preflight's {} transfers of {}{} failed: {failure}; the fault may be the filesystem \
         client's, and {remedy}",
            if trial.direct { "direct" } else { "buffered" },
            Bytes(trial.block_size.min(trial.file_size)),
            if is_ring { " through io_uring" } else { "" },
        ),
    )
}

/// Lustre takes any direct transfer in a blocking call, but only whole pages in an io_uring. `None`
/// if no read succeeds; `write_and_read` then reports why, if the plan uses io_uring at all.
pub fn io_uring_alignment(phase: &Phase, storage: &dyn Storage) -> Option<u64> {
    const SIZE: usize = 2 * LARGEST_PAGE as usize;
    let file = storage.open(c"aligned", Access::Write, false).ok()?;
    let size = storage.write(&file, &vec![1; SIZE], 0).ok()?;
    storage.fsync(&file).and_then(|()| storage.close(file)).ok()?;

    let file = storage.open(c"aligned", Access::Read, true).ok()?;
    let (descriptor, mut ring) = (file.descriptor()?, Ring::new(1, SIZE).ok()?);
    let read = |offset, len: u64| -> io::Result<usize> {
        ring.queue(descriptor, 0, 0..len as usize, offset, false);
        loop {
            // With another kind, an EINVAL of the ring itself is not taken for the read's.
            ring.submit(None, phase.clock()).map_err(io::Error::other)?;
            if let Some((_, read)) = ring.reap() {
                return read;
            }
        }
    };
    alignment::least(size as u64, read).ok()
}
