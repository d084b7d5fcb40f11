//! `[target.NAME]`: where workloads do their I/O.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::required_mount::RequiredMount;
use super::values::{Checked, require};
use crate::facts::Stripes;
use crate::layout::bucket_url;
use crate::units::{Bytes, Share};

pub const MAIN_TARGET: &str = "main";
/// The target on which every operation succeeds at once.
pub const NULL_TARGET: &str = "null:";

const MIN_FILL: Share = Share(0.01);
const MAX_FILL: Share = Share(0.99);
/// Lustre's limits.
const MAX_STRIPES: i32 = 2000;
const STRIPE_UNIT: u64 = 64 << 10;
const MAX_STRIPE_SIZE: u64 = (4 << 30) - STRIPE_UNIT;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Target {
    /// A folder that exists on every node, or `s3://BUCKET/PREFIX`. The special path `null:` does
    /// no I/O, and so measures stallbench itself. `--target [NAME=]DIR` overrides this key.
    /// Default: the current folder, for `main`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    /// Up to 256 folders, in place of `path`. The ranks are spread over them: rank r has its files
    /// in folder r modulo the number of folders.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathBuf>,
    /// Whether all nodes see the same files. Set it to `false` for a disk that each node has for
    /// itself. Each node then commits and reads back its own files, and holds a whole copy of a
    /// dataset.
    pub shared: bool,
    /// The total size of the storage servers' caches. Sizes that are `"auto"` are made larger than
    /// this. A workload whose reads fit in it gets the warning `fits_server_cache`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_cache: Option<Bytes>,
    /// On Lustre, the number of stripes of each file that the run creates: 1 to 2,000, or -1 for a
    /// stripe on every OST.
    /// Default: the folder's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stripe_count: Option<i32>,
    /// On Lustre, the size of one stripe, which must be a multiple of 64 KiB.
    /// Default: the folder's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stripe_size: Option<Bytes>,
    /// The properties that every node's mount of this target must have. If a mount differs, or
    /// doesn't report a required property, the run is invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require: Option<RequiredMount>,
    /// Fills the filesystem to this share of its capacity, from `"1%"` to `"99%"`, before the first
    /// workload. The filler data is removed when the run ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fill: Option<Share>,
}

impl Default for Target {
    fn default() -> Self {
        Self {
            path: None,
            paths: Vec::new(),
            shared: true,
            server_cache: None,
            stripe_count: None,
            stripe_size: None,
            require: None,
            fill: None,
        }
    }
}

impl Target {
    pub fn is_null(&self) -> bool {
        self.path.as_ref().is_some_and(|path| path.as_os_str() == NULL_TARGET)
    }

    pub fn is_bucket(&self) -> bool {
        self.path.as_deref().and_then(bucket_url).is_some()
    }

    /// The stripes that it asks for. Zero leaves the count or the size to the filesystem.
    pub fn stripes(&self) -> Option<Stripes> {
        let (count, size) =
            (self.stripe_count.unwrap_or(0), self.stripe_size.unwrap_or_default().0);
        (count != 0 || size != 0).then_some(Stripes { count, size })
    }

    /// The first of the keys that a run must prove of its mount, if it has any.
    pub fn proven_key(&self) -> Option<&'static str> {
        self.require.as_ref().map(|_| "require").or(self.fill.map(|_| "fill"))
    }

    pub(super) fn check(&self) -> Checked {
        self.check_paths()?;
        self.require.iter().try_for_each(RequiredMount::check)?;
        require(
            self.fill.is_none_or(|share| (MIN_FILL..=MAX_FILL).contains(&share)),
            "fill",
            format_args!("must be from {MIN_FILL} to {MAX_FILL}"),
        )?;
        require(
            self.stripe_count.is_none_or(|count| count == -1 || (1..=MAX_STRIPES).contains(&count)),
            "stripe_count",
            format_args!("must be from 1 to {MAX_STRIPES}, or -1 for a stripe on every OST"),
        )?;
        let is_stripe = |Bytes(size)| {
            (STRIPE_UNIT..=MAX_STRIPE_SIZE).contains(&size) && size.is_multiple_of(STRIPE_UNIT)
        };
        let reason = "must be a multiple of 64 KiB, above zero and below 4 GiB";
        require(self.stripe_size.is_none_or(is_stripe), "stripe_size", reason)
    }
}
