//! How a back end is opened.

use std::path::Path;
use std::sync::Arc;

use super::{Directory, Storage};
use crate::failure::Outcome;
use crate::stop::StopSignal;

/// One kind of storage. It lives for a session, so it may cache clients between phases.
pub trait Backend: Send + Sync {
    /// Opens the target or dataset at `path`. A back end that retries gives up on `stop`.
    fn open(&self, path: &Path, stop: StopSignal) -> Outcome<Root>;
}

/// An opened target or dataset.
pub enum Root {
    /// Its top folder. [`Directory::into_storage`] gives the measured operations in any folder.
    Directory(Box<dyn Directory>),
    /// The back end keeps nothing, so it has no folders to manage and nothing to inspect.
    Folderless(Arc<dyn Storage>),
}

impl Root {
    pub fn directory(&self) -> Option<&dyn Directory> {
        match self {
            Root::Directory(directory) => Some(&**directory),
            Root::Folderless(_) => None,
        }
    }

    pub fn into_directory(self) -> Option<Box<dyn Directory>> {
        match self {
            Root::Directory(directory) => Some(directory),
            Root::Folderless(_) => None,
        }
    }
}
