//! `[target.NAME]`: where workloads do their I/O.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::layout::bucket_url;
use crate::units::Bytes;

pub const MAIN_TARGET: &str = "main";
/// The target on which every operation succeeds at once.
pub const NULL_TARGET: &str = "null:";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Target {
    /// A folder, `s3://BUCKET/PREFIX`, or `null:`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    /// False for a disk that each node has for itself.
    pub shared: bool,
    /// The size of the storage servers' caches, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_cache: Option<Bytes>,
}

impl Default for Target {
    fn default() -> Self {
        Self { path: None, shared: true, server_cache: None }
    }
}

impl Target {
    pub fn is_null(&self) -> bool {
        self.path.as_ref().is_some_and(|path| path.as_os_str() == NULL_TARGET)
    }

    pub fn is_bucket(&self) -> bool {
        self.path.as_deref().and_then(bucket_url).is_some()
    }
}
