//! The regular files of a user's own folder tree, in an order that every node agrees on.

use std::ffi::{CStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::permutation::derive;

/// At about 60 bytes a path, 12 GB of each node's memory.
const MAX_FILES: usize = 200_000_000;

#[derive(Debug, Default)]
pub struct Listing {
    /// Relative paths, each ended by a NUL.
    paths: Vec<u8>,
    starts: Vec<usize>,
    /// Links, devices, sockets and pipes, which are not read.
    pub skipped: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("can't list {path:?}: {source}")]
pub struct ListingError {
    pub path: PathBuf,
    pub source: io::Error,
}

impl Listing {
    /// Follows no link below `root`, and reads only folders, so that files' metadata stays cold.
    /// `each_folder` is called before each one and can end the scan.
    pub fn scan(
        root: &Path,
        mut each_folder: impl FnMut() -> io::Result<()>,
    ) -> Result<Self, ListingError> {
        let mut listing = Self::default();
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            each_folder()
                .and_then(|()| listing.add_folder(root, &folder, &mut pending))
                .map_err(|source| ListingError { path: root.join(&folder), source })?;
        }
        Ok(listing)
    }

    fn add_folder(
        &mut self,
        root: &Path,
        folder: &Path,
        pending: &mut Vec<PathBuf>,
    ) -> io::Result<()> {
        let mut entries: Vec<(OsString, _)> = std::fs::read_dir(root.join(folder))?
            .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))))
            .collect::<io::Result<_>>()?;
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (name, kind) in entries {
            if kind.is_dir() {
                pending.push(folder.join(name));
            } else if kind.is_file() {
                self.starts.push(self.paths.len());
                self.paths.extend(folder.join(name).as_os_str().as_bytes());
                self.paths.push(0);
            } else {
                self.skipped += 1;
            }
        }
        if self.starts.len() > MAX_FILES {
            return Err(io::Error::other(format!("it is above the limit of {MAX_FILES} files")));
        }
        Ok(())
    }

    pub fn files(&self) -> u64 {
        self.starts.len() as u64
    }

    pub fn path(&self, file: u64) -> &CStr {
        CStr::from_bytes_until_nul(&self.paths[self.starts[file as usize]..])
            .expect("every path ends with a NUL")
    }

    /// Equal on nodes that see the same files.
    pub fn digest(&self) -> u64 {
        self.paths.iter().fold(0, |digest, byte| derive(digest, (*byte).into()))
    }

    /// The files' total size. This stats every one.
    pub fn bytes(&self, root: &Path) -> io::Result<u64> {
        let path = |file| root.join(std::ffi::OsStr::from_bytes(self.path(file).to_bytes()));
        (0..self.files()).map(|file| Ok(path(file).symlink_metadata()?.len())).sum()
    }
}
