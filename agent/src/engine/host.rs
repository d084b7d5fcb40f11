//! Moves bytes between a file and host memory, by a system call or through the file's mapping.

use std::io;
use std::ops::Range;

use stallbench_common::op::Op;

use crate::storage::File;
use crate::worker::Worker;

#[inline(always)]
pub fn move_in_host_memory(
    worker: &mut Worker,
    op: Op,
    file: &File,
    part: Range<usize>,
    offset: u64,
) -> io::Result<usize> {
    let bytes = &mut worker.buffer[part];
    match (file.mapping().zip(file.descriptor()), op) {
        (None, Op::Write) => worker.storage.write(file, bytes, offset),
        (None, _) => worker.storage.read(file, bytes, offset),
        (Some((mapping, descriptor)), Op::Write) => mapping.write(descriptor, bytes, offset),
        (Some((mapping, descriptor)), _) => mapping.read(descriptor, bytes, offset),
    }
}
