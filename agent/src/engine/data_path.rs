//! The one place where a blocking transfer's bytes move, for every kind of workload.
//!
//! `Worker::open_for_engine` readies a file for the plan's `engine`, and the file then decides
//! here or in `host`. Another way to move bytes takes an arm in both places.

use std::io;
use std::ops::Range;

use stallbench_common::op::Op;

use super::host::move_in_host_memory;
use crate::storage::File;
use crate::worker::Worker;

/// Makes one attempt to move `part` of the worker's buffer, and returns how many bytes moved.
#[inline(always)]
pub fn move_bytes(
    worker: &mut Worker,
    op: Op,
    file: &File,
    part: Range<usize>,
    offset: u64,
) -> io::Result<usize> {
    match worker.gpu {
        None => move_in_host_memory(worker, op, file, part, offset),
        Some(_) => super::gpu::move_bytes(worker, op, file, part, offset),
    }
}
