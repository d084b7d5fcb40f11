//! What agents find out about their hosts and targets: the disclosure.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::capabilities::{Capabilities, FileOperation, ProcessLimits};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HostFacts {
    pub hostname: String,
    /// Equal for agents that share a kernel, and so its memory.
    pub boot_id: String,
    pub kernel: String,
    pub arch: String,
    /// The CPUs that the agent may use.
    pub cpus: u32,
    /// RAM in bytes.
    pub memory: u64,
    /// In bytes. Zero in results of release 0.1.
    #[serde(default)]
    pub page_size: u64,
    /// Absent in results of release 0.1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process_limits: Option<ProcessLimits>,
}

/// What the page-cache probe can tell on a filesystem.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CacheProbe {
    /// It saw a file cached and then evicted.
    Works,
    /// The files are RAM, as on tmpfs.
    InMemory,
    /// It saw a file cached, but eviction had no effect.
    Unevictable,
    /// It can't see what is cached.
    #[default]
    Blind,
}

/// Whether a counter of the kernel's followed the I/O of preflight's trial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WitnessTrial {
    /// As in results of release 0.1.
    #[default]
    NotTried,
    Followed,
    NotFollowed,
    /// None followed, but this is a network filesystem whose client is in the kernel. The
    /// page-cache probe is relied on instead.
    ProbeOnly,
}

/// One node's view of one target or dataset folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TargetFacts {
    pub path: String,
    pub filesystem: String,
    pub source: String,
    pub mount_point: String,
    pub mount_options: String,
    /// Agents with the same boot id and device share a page cache.
    pub device: u64,
    /// Bytes used or free, without root's reserve, as df counts. Zero if the filesystem doesn't tell.
    pub capacity: u64,
    /// Bytes that this user can still write.
    pub free: u64,
    /// Absent where the filesystem has no fixed number, or tells one that means nothing.
    pub free_inodes: Option<u64>,
    pub cache_probe: CacheProbe,
    /// Whether a workload asks for direct I/O here.
    pub direct_requested: bool,
    /// Whether a file opened for direct I/O was read, and nothing says that it was cached.
    pub direct_effective: bool,
    /// Of a dataset: over a twentieth of a sample of its files are empty or largely holes.
    #[serde(default)]
    pub sparse: bool,
    /// The layout of a new file, where the filesystem tells it.
    pub stripes: Option<Stripes>,
    /// The parts of that layout, if it changes as the file grows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub layout: Vec<LayoutPart>,
    #[serde(default)]
    pub witness_trial: WitnessTrial,
    /// The version of the filesystem's client, where it tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_version: Option<String>,
    /// Of the client or the device below it, beyond the mount options. The names vary by system.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    /// Absent for a bucket, and in results of release 0.1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Capabilities>,
    /// Seconds until this node saw a file that another had made. Absent if that was not tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_delay: Option<f64>,
}

impl TargetFacts {
    /// The share of the capacity that is used, where that is told.
    pub fn fill(&self) -> Option<f64> {
        (self.capacity > 0).then(|| 1.0 - self.free as f64 / self.capacity as f64)
    }

    /// The read-ahead that is set, in bytes, where the mount or its device tells a single one.
    pub fn read_ahead(&self) -> Option<u64> {
        // Lustre reads ahead by itself, and tells the kernel not to.
        let (name, unit) = match self.filesystem.as_str() {
            "lustre" => ("llite.max_read_ahead_per_file_mb", 1 << 20),
            _ => ("read_ahead_kb", 1 << 10),
        };
        self.settings.get(name)?.parse::<u64>().ok()?.checked_mul(unit)
    }

    /// Mount options without those that name the client or the one server that it happens to use.
    pub fn comparable_options(&self) -> String {
        let own = [
            "clientaddr=",
            "addr=",
            "mountaddr=",
            "fsid=",
            "mountport=",
            "localports=",
            "container_name=",
        ];
        let options = self.mount_options.split(',');
        let common = options.filter(|option| !own.iter().any(|name| option.starts_with(name)));
        Vec::from_iter(common).join(",")
    }

    /// Whether a process of the user's serves the mount, with whatever caches it may have.
    pub fn is_fuse(&self) -> bool {
        self.filesystem.starts_with("fuse") || self.filesystem == "moosefs"
    }

    /// Whether only one thread of one node may write a file here, if it is to arrive whole.
    pub fn needs_single_writer(&self) -> bool {
        // These accept several writers, but upload each file as one object, which can lose parts.
        const BUCKET_MOUNTS: [&str; 3] = ["fuse.gcsfuse", "fuse.rclone", "fuse.s3fs"];
        BUCKET_MOUNTS.contains(&self.filesystem.as_str())
            || FileOperation::SEVERAL_WRITERS.into_iter().any(|operation| self.refuses(operation))
    }

    /// Whether preflight found that the mount can't do this.
    pub fn refuses(&self, operation: FileOperation) -> bool {
        self.capabilities.as_ref().is_some_and(|can| can.refusal(operation).is_some())
    }

    /// Whether the filesystem lies directly on a block device of this node.
    pub fn is_on_block_device(&self) -> bool {
        // GPFS may name itself like a device.
        self.source.starts_with("/dev/") && !self.is_fuse() && self.filesystem != "gpfs"
    }

    pub fn is_nfs(&self) -> bool {
        matches!(self.filesystem.as_str(), "nfs" | "nfs4")
    }

    pub fn has_option(&self, name: &str) -> bool {
        self.mount_options.split(',').any(|option| option == name)
    }

    /// Whether a cache on the client may answer the read of a file that was just evicted.
    pub fn may_cache_after_eviction(&self) -> bool {
        self.cache_probe == CacheProbe::Unevictable || self.may_have_own_cache()
    }

    /// Whether the client may keep data outside the page cache, in a FUSE daemon or on a disk.
    pub fn may_have_own_cache(&self) -> bool {
        self.is_fuse() || self.has_disk_cache()
    }

    /// Whether a process stands between the kernel and the storage. Direct I/O bypasses only the
    /// kernel's cache, so that process may still buffer writes, merge them and read ahead.
    pub fn has_daemon(&self) -> bool {
        self.is_fuse() || matches!(self.filesystem.as_str(), "virtiofs" | "9p")
    }

    /// Whether a direct write is known to return only once the device or the server has it.
    pub fn writes_through(&self) -> bool {
        self.is_on_block_device()
            || self.is_nfs()
            || matches!(self.filesystem.as_str(), "lustre" | "ceph" | "gpfs" | "cifs" | "smb3")
    }

    /// Whether the mount caches on a local disk, behind the page cache.
    pub fn has_disk_cache(&self) -> bool {
        self.mount_options.split(',').any(|option| option == "fsc" || option.starts_with("fsc="))
    }
}

/// One stretch of a progressive layout. It starts where the one before it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LayoutPart {
    /// The offset at which it ends. Absent if it takes the rest of the file.
    pub end: Option<u64>,
    /// -1 is "all servers", and 0 is data on the metadata server.
    pub count: i32,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stripes {
    /// For a layout that changes as the file grows, the widest part's. -1 is "all servers".
    pub count: i32,
    pub size: u64,
}
