//! Where a job does its I/O.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::layout::bucket_url;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Place {
    /// A folder, or a prefix in a bucket, under which the run has a folder of its own.
    Target { path: PathBuf, shared: bool },
    /// A user's folder, which is only read.
    Dataset { path: PathBuf },
    /// Nowhere: every operation succeeds at once.
    Null,
}

impl Place {
    /// Whether every node has files of its own here.
    pub fn is_node_local(&self) -> bool {
        matches!(self, Place::Target { shared: false, .. })
    }

    /// `s3://BUCKET/PREFIX`, if it is in an object store.
    pub fn bucket_url(&self) -> Option<&str> {
        match self {
            Place::Target { path, .. } => bucket_url(path),
            _ => None,
        }
    }
}
