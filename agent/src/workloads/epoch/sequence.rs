//! The reads with which a program goes through a file from start to end.

use std::ops::Range;

use stallbench_common::units::Bytes;

use super::Loader;
use super::files::OpenFile;
use crate::engine::read_range;
use crate::failure::Outcome;
use crate::worker::Worker;

/// A filesystem that states a larger block gets a buffer of this size.
const LARGEST_BUFFER: u64 = 64 << 20;

/// The sizes of the system calls, given those that the program asks for.
///
/// Python's buffered reader takes as many whole buffers as it lacks in one call, straight from the
/// file, and fills its buffer for the rest. A program without a buffer has one of a single byte.
struct CallSizes<'a> {
    first_reads: std::slice::Iter<'a, Bytes>,
    block_size: u64,
    buffer: u64,
    /// What the program has asked for, less what the calls have fetched.
    missing: i64,
}

impl CallSizes<'_> {
    #[inline]
    fn next_size(&mut self) -> u64 {
        while self.missing <= 0 {
            self.missing += self.first_reads.next().map_or(self.block_size, |size| size.0) as i64;
        }
        let size = (self.missing as u64 / self.buffer).max(1) * self.buffer;
        self.missing -= size as i64;
        size
    }
}

pub struct ReadSequence<'a> {
    sizes: CallSizes<'a>,
    /// What is still to be read.
    rest: Range<u64>,
}

impl<'a> Loader<'a> {
    #[inline]
    pub fn sequence(
        &self,
        worker: &mut Worker,
        open: &OpenFile,
        range: Range<u64>,
    ) -> Outcome<ReadSequence<'a>> {
        let buffer = open.facts.python_buffer.map_or(1, |size| size.clamp(1, LARGEST_BUFFER));
        let largest = self.block_size.max(buffer);
        if buffer > 1 && (worker.buffer.len() as u64) < largest {
            worker.rules.block_size = largest;
            worker.reserve(largest)?;
            worker.charge_harness();
        }
        let (first_reads, block_size) = (self.spec.first_reads.iter(), self.block_size);
        Ok(ReadSequence {
            sizes: CallSizes { first_reads, block_size, buffer, missing: 0 },
            rest: range,
        })
    }
}

impl ReadSequence<'_> {
    /// Reads on until the bytes before `offset` have arrived, and returns the nanoseconds that
    /// took. `None` if they had arrived already.
    #[inline(always)]
    pub fn read_to(
        &mut self,
        worker: &mut Worker,
        open: &OpenFile,
        offset: u64,
    ) -> Outcome<Option<i64>> {
        let mut latency = None;
        while self.rest.start < offset {
            let asked = self.rest.start + self.sizes.next_size();
            let block = self.rest.start..self.rest.end.min(asked);
            let meets_end = self.sizes.buffer > 1 && block.end == open.facts.size;
            worker.read_beyond = if meets_end { asked - block.end } else { 0 };
            self.rest.start = block.end;
            *latency.get_or_insert(0) += read_range(worker, &open.file, block, open.facts.content)?;
            if meets_end {
                *latency.get_or_insert(0) += self.read_at_end(worker, open)?;
            }
        }
        Ok(latency)
    }

    /// Python knows that a file has ended only when a read returns nothing. It is no transfer, but
    /// a network filesystem may have to ask its server.
    fn read_at_end(&self, worker: &mut Worker, open: &OpenFile) -> Outcome<i64> {
        let began = worker.timestamp();
        worker.read_uncounted(&open.file, open.facts.size..open.facts.size + self.sizes.buffer)?;
        Ok(worker.timestamp() - began)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(first_reads: &[u64], block_size: u64, buffer: u64) -> [u64; 8] {
        let first_reads = Vec::from_iter(first_reads.iter().copied().map(Bytes));
        let mut sizes =
            CallSizes { first_reads: first_reads.iter(), block_size, buffer, missing: 0 };
        std::array::from_fn(|_| sizes.next_size())
    }

    #[test]
    fn the_calls_are_those_that_strace_shows_of_pillow_and_tarfile() {
        assert_eq!(calls(&[16, 65_520], 65_536, 4096)[..4], [4096, 61_440, 65_536, 65_536]);
        assert_eq!(calls(&[512], 10_240, 4096), [1, 1, 1, 2, 1, 1, 1, 2].map(|n| n * 4096));
        assert_eq!(calls(&[512], 10_240, 1 << 20), [1 << 20; 8]);
        assert_eq!(calls(&[512], 10_240, 1)[..3], [512, 10_240, 10_240]);
    }
}
