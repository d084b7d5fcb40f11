//! A file in the address space, whose bytes move by page faults.

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::ptr;

use rustix::fs::{fstat, ftruncate};
use rustix::io::Errno;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use rustix::param::page_size;

use super::sigbus::FaultTrap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MapMode {
    Read,
    /// As safetensors maps. A FUSE mount with `direct_io` allows only this.
    ReadPrivately,
    /// The file is first made this long, if it is shorter.
    Write {
        length: u64,
    },
}

pub struct Mapping {
    start: *mut u8,
    len: usize,
    page_size: usize,
    is_writable: bool,
    trap: FaultTrap,
}

// SAFETY: no reference into the mapping ever exists. Threads only copy from and to it, as any
// other process that maps the file may do at the same time.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps all of the file. `None` if it is empty.
    pub fn new(file: BorrowedFd, mode: MapMode) -> io::Result<Option<Self>> {
        let mut len = fstat(file)?.st_size as u64;
        let (access, sharing) = match mode {
            MapMode::Read => (ProtFlags::READ, MapFlags::SHARED),
            MapMode::ReadPrivately => (ProtFlags::READ, MapFlags::PRIVATE),
            MapMode::Write { length } => {
                if len < length {
                    ftruncate(file, length)?;
                    len = length;
                }
                (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED)
            }
        };
        if len == 0 {
            return Ok(None);
        }
        let (len, is_writable) = (len as usize, access.contains(ProtFlags::WRITE));
        // SAFETY: the kernel picks an unused address, so the mapping aliases nothing of ours.
        let start = unsafe { mm::mmap(ptr::null_mut(), len, access, sharing, file, 0) };
        let start = start.map_err(cannot_map)?.cast();
        Ok(Some(Self { start, len, page_size: page_size(), is_writable, trap: FaultTrap::new() }))
    }

    /// Like `pread`: it returns less than the buffer's length at the end of the file.
    pub fn read(&self, file: BorrowedFd, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.each_page(file, offset, buffer.len(), |mapped, part| {
            let part = &mut buffer[part];
            // SAFETY: `each_page` gives an address with so many mapped bytes after it.
            unsafe { ptr::copy_nonoverlapping(mapped, part.as_mut_ptr(), part.len()) }
        })
    }

    pub fn write(&self, file: BorrowedFd, buffer: &[u8], offset: u64) -> io::Result<usize> {
        if !self.is_writable {
            return Err(Errno::BADF.into());
        }
        self.each_page(file, offset, buffer.len(), |mapped, part| {
            let part = &buffer[part];
            // SAFETY: as in `read`, and the mapping is writable.
            unsafe { ptr::copy_nonoverlapping(part.as_ptr(), mapped, part.len()) }
        })
    }

    /// Calls `copy` with an address in each page, and the part of the buffer that belongs there.
    /// One large copy might start at its end, which would change what the kernel reads ahead.
    fn each_page(
        &self,
        file: BorrowedFd,
        offset: u64,
        len: usize,
        mut copy: impl FnMut(*mut u8, Range<usize>),
    ) -> io::Result<usize> {
        let (first, page) = (self.len.min(offset as usize), self.page_size);
        let (mut at, end) = (first, self.len.min(first + len));
        while at < end {
            let (next, mapped) = (end.min((at | (page - 1)) + 1), self.start.wrapping_add(at));
            let copying = || copy(mapped, at - first..next - first);
            if let Err(address) = self.trap.guard(mapped.addr() & !(page - 1), page, copying) {
                return Err(self.fault_error(file, address - self.start.addr()));
            }
            at = next;
        }
        Ok(end - first)
    }

    /// A SIGBUS carries no error code, so this names the likely causes.
    #[cold]
    fn fault_error(&self, file: BorrowedFd, offset: usize) -> io::Error {
        let cause = match fstat(file).map(|status| status.st_size as usize) {
            Ok(size) if size <= offset => format!("the file was truncated to {size} bytes"),
            _ if self.is_writable => "the filesystem is full, over its quota, or failing".into(),
            _ => "the filesystem failed to read it; see the node's kernel log".into(),
        };
        io::Error::other(format!("the mapped page at byte {offset} gave a SIGBUS: {cause}"))
    }

    /// Turns off read-around, so that a fault fetches only its page.
    pub fn expect_random_reads(&self) {
        self.advise(0..u64::MAX, Advice::Random);
    }

    /// Takes the pages out of the page table, since the cache can't drop a page that is in one.
    /// What was written to them stays in the cache.
    pub fn release(&self, range: Option<Range<u64>>) {
        self.advise(range.unwrap_or(0..u64::MAX), Advice::LinuxDontNeed);
    }

    fn advise(&self, range: Range<u64>, advice: Advice) {
        let (start, end) =
            (range.start as usize & !(self.page_size - 1), self.len.min(range.end as usize));
        if start < end {
            // SAFETY: the range lies within the mapping, and neither advice changes its bytes.
            let _ = unsafe { mm::madvise(self.start.add(start).cast(), end - start, advice) };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing points into it.
        let _ = unsafe { mm::munmap(self.start.cast(), self.len) };
    }
}

fn cannot_map(errno: Errno) -> io::Error {
    let remedy = match errno {
        Errno::NODEV => "; FUSE refuses it with `direct_io`",
        Errno::NOMEM => "; raise `ulimit -v` or `vm.max_map_count`, or map fewer or smaller files",
        _ => "",
    };
    io::Error::other(format!("mapping it failed: {}{remedy}", io::Error::from(errno)))
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn bytes_move_both_ways_and_a_truncation_is_an_error_for_every_later_copy() {
        let (file, page) = (tempfile::tempfile().unwrap(), page_size());
        let length = 3 * page as u64 + 10;
        let mapping = Mapping::new(file.as_fd(), MapMode::Write { length }).unwrap().unwrap();
        let written = Vec::from_iter((0..2 * page).map(|at| (at % 251) as u8));
        assert_eq!(mapping.write(file.as_fd(), &written, 7).unwrap(), 2 * page);
        mapping.release(None);
        let mut read = vec![0; 2 * page];
        file.read_exact_at(&mut read, 7).unwrap();
        assert_eq!(read, written);
        assert_eq!(mapping.read(file.as_fd(), &mut read, length - 4).unwrap(), 4);

        file.set_len(page as u64).unwrap();
        for _ in 0..2 {
            let error = mapping.read(file.as_fd(), &mut read, 7).unwrap_err().to_string();
            assert!(error.ends_with(&format!("was truncated to {page} bytes")), "{error}");
        }
    }
}
