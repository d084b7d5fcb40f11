//! Moving a worker's bytes: whole blocks, exact sizes, and the page cache around them.

use std::io::{self, ErrorKind};
use std::ops::Range;

use rustix::fs::{Advice, fadvise};
use stallbench_common::op::Op;

use super::Worker;
use crate::buffer::Buffer;
use crate::data::Content;
use crate::failure::{Failure, Outcome};
use crate::probe::residency::{self, Residency};
use crate::storage::traffic::thread_traffic;
use crate::storage::{Access, File};

/// `range` in pieces of `size`; the last may be shorter.
#[inline]
pub fn blocks(range: Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> {
    let end = range.end;
    range.step_by(size as usize).map(move |start| start..end.min(start + size))
}

impl Worker<'_> {
    /// Makes room for blocks of files of up to `largest` bytes.
    pub fn reserve(&mut self, largest: u64) -> Outcome {
        self.allocate(largest, Buffer::new)
    }

    /// As `reserve`, for a worker that never writes.
    pub fn reserve_for_reading(&mut self, largest: u64) -> Outcome {
        let needs_own_pages = self.rules.verify || self.rules.direct;
        self.allocate(largest, if needs_own_pages { Buffer::new } else { Buffer::sink })
    }

    fn allocate(&mut self, largest: u64, make: fn(usize) -> io::Result<Buffer>) -> Outcome {
        // A direct read of an unaligned range reaches out on both sides.
        let len = (self.rules.block_size.min(largest) + 2 * (self.rules.alignment - 1)) as usize;
        if self.buffer.len() < len {
            let no_memory = |error| {
                Failure::NodeResources(format!(
                    "can't allocate a buffer: {error}; lower `block_size`"
                ))
            };
            self.buffer = make(len).map_err(no_memory)?;
        }
        Ok(())
    }

    /// What must be transferred to move `block`.
    #[inline]
    pub fn aligned(&self, block: &Range<u64>) -> Range<u64> {
        let mask = self.rules.alignment - 1;
        block.start & !mask..(block.end + mask) & !mask
    }

    /// How far a transfer is after a call that moved `moved` bytes from `done`. A short one
    /// resumes at an aligned place, since direct I/O can start nowhere else.
    #[inline(always)]
    pub fn advance(
        &mut self,
        op: Op,
        done: u64,
        goal: u64,
        moved: io::Result<usize>,
    ) -> Outcome<u64> {
        let error = match moved.map(|moved| done + moved as u64) {
            Ok(reached) if reached >= goal => return Ok(reached),
            Ok(reached) if self.aligned(&(reached..goal)).start > done => {
                return Ok(self.aligned(&(reached..goal)).start);
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(done),
            Err(error) => error,
            Ok(_) if op == Op::Write => {
                io::Error::new(ErrorKind::WriteZero, "the filesystem took no bytes")
            }
            Ok(reached) => io::Error::new(
                ErrorKind::UnexpectedEof,
                format!("the file ends after {reached} bytes, but should have at least {goal}"),
            ),
        };
        Err(self.failure(op, Some(done), error))
    }

    /// Moves one block between the buffer and the file. Its latency counts from `since`.
    // Where the kernel guards against speculation, each return across a system call is mispredicted.
    #[inline(always)]
    pub fn transfer(&mut self, op: Op, file: &File, block: Range<u64>, since: i64) -> Outcome {
        let whole = self.aligned(&block);
        let mut done = whole.start;
        self.announce(op, self.mark());
        while done < block.end {
            self.phase.check()?;
            let rest =
                &mut self.buffer[(done - whole.start) as usize..(whole.end - whole.start) as usize];
            let moved = match op {
                Op::Write => self.storage.write(file, rest, done),
                _ => self.storage.read(file, rest, done),
            };
            done = self.advance(op, done, block.end, moved)?;
        }
        self.trim_padding(op, file, &block)?;
        self.charge(op);
        self.record(op, self.mark() - since, block.end - block.start);
        if self.rules.in_bucket && op == Op::Read {
            self.record(Op::FirstByte, thread_traffic().first_byte - since, 0);
            // There is no cache on this side, so every byte is known to have come from the store.
            self.totals.probed_bytes += block.end - block.start;
        }
        Ok(())
    }

    /// A direct write of a file's last bytes is padded; this gives the file its exact size.
    #[inline]
    pub fn trim_padding(&mut self, op: Op, file: &File, block: &Range<u64>) -> Outcome {
        match op == Op::Write && self.aligned(block).end != block.end {
            true => self.call(op, |storage, _| storage.truncate(file, block.end)),
            false => Ok(()),
        }
    }

    /// The bytes of `block` in the buffer.
    #[inline]
    pub fn bytes_of(&mut self, block: &Range<u64>) -> &mut [u8] {
        let skip = (block.start - self.aligned(block).start) as usize;
        &mut self.buffer[skip..][..(block.end - block.start) as usize]
    }

    /// Ends a comparison of bytes with what they should be.
    #[inline]
    pub fn conclude_check(&mut self, mismatch: Option<u64>) -> Outcome {
        self.charge_harness();
        mismatch.map_or(Ok(()), |offset| Err(Failure::Corrupt { path: self.full_path(), offset }))
    }

    pub fn write_range(&mut self, file: &File, range: Range<u64>, content: Content) -> Outcome {
        blocks(range, self.rules.block_size).try_for_each(|block| {
            content.fill(self.bytes_of(&block), block.start);
            self.charge_harness();
            self.transfer(Op::Write, file, block, self.mark())
        })
    }

    /// Returns the time that storage took.
    #[inline]
    pub fn read_range(&mut self, file: &File, range: Range<u64>, content: Content) -> Outcome<i64> {
        let mut waited = 0;
        for block in blocks(range, self.rules.block_size) {
            let began = self.mark();
            self.transfer(Op::Read, file, block.clone(), began)?;
            waited += self.mark() - began;
            if self.rules.verify {
                let mismatch = content.mismatch(self.bytes_of(&block), block.start);
                self.conclude_check(mismatch)?;
            }
        }
        Ok(waited)
    }

    /// Writes `range` of the current path durably and drops it from the cache, for preparation.
    pub fn prepare_file(&mut self, range: Range<u64>, content: Content) -> Outcome {
        self.prepare_part(range.clone(), range.end, content)
    }

    /// As `prepare_file`, where other threads write the rest of the file's `size`.
    pub fn prepare_part(&mut self, range: Range<u64>, size: u64, content: Content) -> Outcome {
        let file = self.create(size)?;
        self.write_range(&file, range, content)?;
        self.fsync(&file)?;
        self.evict(&file, None);
        self.close(file)
    }

    /// Notes how much of `range` is cached, as standing for `weight` bytes about to be read.
    pub fn probe(&mut self, file: &File, range: Range<u64>, weight: u64) {
        let Some(descriptor) = file.descriptor().filter(|_| !range.is_empty()) else { return };
        let share = match self.rules.residency {
            method if method == Residency::Always || !self.rules.direct => {
                method.share(descriptor, range)
            }
            _ => Some(0.0),
        };
        match share {
            Some(share) => {
                self.totals.probed_bytes += weight;
                self.totals.cached_bytes += (share * weight as f64).round() as u64;
            }
            None => self.totals.blind_bytes += weight,
        }
        self.charge_harness();
    }

    /// Before the release: waits for `range` of the current path, and probes it. Later, other
    /// workers' read-ahead would look like a warm cache.
    pub fn await_and_probe(&mut self, range: Range<u64>, weight: u64) -> Outcome {
        self.await_visible(range.end)?;
        let file = self.open(Access::Read)?;
        self.probe(&file, range, weight);
        self.close(file)
    }

    #[inline]
    pub fn evict(&mut self, file: &File, range: Option<Range<u64>>) {
        if let Some(descriptor) = file.descriptor().filter(|_| self.rules.evicts) {
            residency::evict(descriptor, range);
            self.charge_harness();
        }
    }

    /// Drops the current path from the cache, after flushing it, since dirty pages would stay.
    pub fn evict_path(&mut self) -> Outcome {
        let file = self.open(Access::Read)?;
        self.fsync(&file)?;
        self.evict(&file, None);
        self.close(file)
    }

    /// Turns read-ahead off, which would serve later random reads from the cache.
    pub fn expect_random_reads(&mut self, file: &File) {
        if let Some(descriptor) = file.descriptor().filter(|_| !self.rules.direct) {
            let _ = fadvise(descriptor, 0, None, Advice::Random);
            self.charge_harness();
        }
    }
}
