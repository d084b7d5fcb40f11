//! How much of a file is holes, which a read gets without asking the storage.

use std::os::fd::BorrowedFd;

use rustix::fs::{SeekFrom, seek};

/// A file's later extents are not looked at, and count as data.
const MAX_EXTENTS: usize = 64;

/// The bytes in holes, or in space that was only reserved. Evict the file first, because cached
/// zeros count as data. Zero where the filesystem doesn't tell.
pub fn hole_bytes(file: BorrowedFd, size: u64) -> u64 {
    let (mut holes, mut at) = (0, 0);
    for _ in 0..MAX_EXTENTS {
        let Some(start) = seek(file, SeekFrom::Hole(at)).ok().filter(|start| *start < size) else {
            break;
        };
        at = seek(file, SeekFrom::Data(start)).unwrap_or(size).clamp(start, size);
        holes += at - start;
    }
    holes
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;
    use std::os::unix::fs::FileExt;

    #[test]
    fn a_header_and_a_footer_hide_no_hole() {
        const MIB: u64 = 1 << 20;
        let file = tempfile::tempfile().unwrap();
        file.set_len(16 * MIB).unwrap();
        for at in [0, 8 * MIB] {
            file.write_all_at(&vec![1; 4 * MIB as usize], at).unwrap();
        }
        assert_eq!(super::hole_bytes(file.as_fd(), 16 * MIB), 8 * MIB);
    }
}
