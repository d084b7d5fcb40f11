//! `null:`, on which every operation succeeds at once. It measures the harness itself.

use std::ffi::CStr;
use std::io;
use std::path::Path;
use std::sync::Arc;

use stallbench_common::plan::NULL_TARGET;

use super::{Access, Backend, File, Root, Storage};
use crate::failure::Outcome;
use crate::stop::StopSignal;

pub struct Null;

impl Backend for Null {
    fn open(&self, _: &Path, _: StopSignal) -> Outcome<Root> {
        Ok(Root::Folderless(Arc::new(Null)))
    }
}

impl Storage for Null {
    fn root(&self) -> &Path {
        Path::new(NULL_TARGET)
    }

    fn is_noop(&self) -> bool {
        true
    }

    fn open(&self, _: &CStr, _: Access, _: bool) -> io::Result<File> {
        Ok(File::Handle(Box::new(())))
    }

    fn read(&self, _: &File, buffer: &mut [u8], _: u64) -> io::Result<usize> {
        Ok(buffer.len())
    }

    fn write(&self, _: &File, buffer: &[u8], _: u64) -> io::Result<usize> {
        Ok(buffer.len())
    }

    fn truncate(&self, _: &File, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn fsync(&self, _: &File) -> io::Result<()> {
        Ok(())
    }

    fn close(&self, _: File) -> io::Result<()> {
        Ok(())
    }

    fn stat(&self, _: &CStr) -> io::Result<u64> {
        Ok(0)
    }

    fn list(&self, _: &CStr) -> io::Result<u64> {
        Ok(0)
    }

    fn rename(&self, _: &CStr, _: &CStr) -> io::Result<()> {
        Ok(())
    }

    fn remove(&self, _: &CStr) -> io::Result<()> {
        Ok(())
    }

    fn mkdir(&self, _: &CStr) -> io::Result<()> {
        Ok(())
    }

    fn rmdir(&self, _: &CStr) -> io::Result<()> {
        Ok(())
    }

    fn fsync_root(&self) -> io::Result<()> {
        Ok(())
    }

    fn sync_filesystem(&self) -> io::Result<()> {
        Ok(())
    }
}
