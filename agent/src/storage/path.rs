//! Building paths without allocating.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A reusable path. Its bytes always end with a NUL and contain no other.
#[derive(Clone)]
pub struct PathBuffer(Vec<u8>);

impl Default for PathBuffer {
    fn default() -> Self {
        let mut bytes = Vec::with_capacity(128);
        bytes.push(0);
        Self(bytes)
    }
}

impl PathBuffer {
    #[inline]
    pub fn set(&mut self, start: impl AsRef<[u8]>) -> &mut Self {
        self.0.truncate(1);
        self.push(start)
    }

    #[inline]
    pub fn push(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        self.0.pop();
        self.0.extend_from_slice(part.as_ref());
        self.0.push(0);
        self
    }

    #[inline]
    pub fn number(&mut self, number: u64) -> &mut Self {
        self.push(itoa::Buffer::new().format(number))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0[..self.0.len() - 1]
    }

    #[inline]
    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.as_bytes()))
    }
}
