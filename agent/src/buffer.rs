//! Page-aligned memory for transfers.

use std::io;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{self, Advice, MapFlags, ProtFlags};

const HUGE_PAGE: usize = 2 << 20;
/// How many times the same pages appear in a buffer made by `discarding`.
const REPEATS: usize = 4;

pub struct Buffer {
    start: NonNull<u8>,
    len: usize,
    period: usize,
}

impl Buffer {
    pub fn empty() -> Self {
        Self { start: NonNull::dangling(), len: 0, period: 0 }
    }

    /// Every page is touched, so that no page fault lands in a timed operation.
    pub fn new(len: usize) -> io::Result<Self> {
        if len == 0 {
            return Ok(Self::empty());
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new anonymous mapping aliases nothing.
        let start = unsafe { mm::mmap_anonymous(ptr::null_mut(), len, access, MapFlags::PRIVATE) }?;
        if len >= HUGE_PAGE {
            // SAFETY: the range is the mapping just made. The kernel may ignore the advice.
            let _ = unsafe { mm::madvise(start, len, Advice::LinuxHugepage) };
        }
        let start = NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?;
        let mut buffer = Self { start, len, period: len };
        buffer.iter_mut().step_by(4096).for_each(|byte| *byte = 1);
        Ok(buffer)
    }

    /// A buffer for reads whose bytes are only sampled. It maps the same pages several times, so
    /// the kernel's copy stays within the CPU's cache while each read keeps its full size.
    pub fn discarding(len: usize) -> io::Result<Self> {
        if len < HUGE_PAGE {
            return Self::new(len);
        }
        let period = len.div_ceil(REPEATS).next_multiple_of(rustix::param::page_size());
        // Kernels before 3.17 lack memfd_create.
        let Ok(pages) = memfd_create(c"sink", MemfdFlags::CLOEXEC) else { return Self::new(len) };
        ftruncate(&pages, period as u64)?;
        let len = period * REPEATS;
        // SAFETY: a new anonymous mapping aliases nothing.
        let start = unsafe {
            mm::mmap_anonymous(ptr::null_mut(), len, ProtFlags::empty(), MapFlags::PRIVATE)
        }?;
        let first = NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?;
        let buffer = Self { start: first, len, period };
        let flags = MapFlags::SHARED | MapFlags::FIXED | MapFlags::POPULATE;
        for offset in (0..len).step_by(period) {
            // SAFETY: this replaces a part of the mapping just made, which `buffer` owns.
            unsafe {
                mm::mmap(
                    start.add(offset),
                    period,
                    ProtFlags::READ | ProtFlags::WRITE,
                    flags,
                    &pages,
                    0,
                )
            }?;
        }
        Ok(buffer)
    }

    /// Bytes that are this far apart are the same memory.
    pub fn period(&self) -> usize {
        self.period
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `start` points at `len` initialized bytes that this value owns.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `&mut self` makes the access exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.len > 0 {
            // SAFETY: this is the mapping that was made for it, and no slice of it outlives `self`.
            let _ = unsafe { mm::munmap(self.start.as_ptr().cast(), self.len) };
        }
    }
}
