//! Clients' caches that the residency probe doesn't see and eviction doesn't empty.

use stallbench_common::facts::TargetFacts;
use stallbench_common::plan::{Kind, Workload};
use stallbench_common::units::Bytes;

/// Five times the default caches of the GlusterFS and Ceph FUSE clients.
const FUSE_CACHE: Bytes = Bytes(1 << 30);
/// From a region of this size on, MooseFS fetches every byte that a loop reads.
const FUSE_BUFFERS: Bytes = Bytes(64 << 20);

#[derive(Clone, Copy, PartialEq)]
pub enum MountCache {
    /// A stream comes back to blocks that a FUSE client still holds, even with direct I/O.
    FuseBuffers,
    /// NFS's `fsc`, on a local disk.
    Disk,
    /// A FUSE client's own cache, which may be off.
    FuseClient,
}

impl MountCache {
    /// A cache that is so likely to be in use that the cache state is unknown.
    pub fn of(planned: &Workload, view: &TargetFacts) -> Option<Self> {
        let is_fuse = view.is_fuse();
        match &planned.kind {
            Kind::Stream(spec)
                if is_fuse && spec.loops() && spec.region_bytes() < FUSE_BUFFERS.0 =>
            {
                Some(Self::FuseBuffers)
            }
            _ => (view.has_disk_cache() && !planned.common.direct).then_some(Self::Disk),
        }
    }

    /// A cache that could hold a small working set. MooseFS's client has no such cache.
    pub fn of_small_set(bytes_a_node: u64, view: &TargetFacts) -> Option<Self> {
        let has_room = view.filesystem.starts_with("fuse.") && bytes_a_node < FUSE_CACHE.0;
        has_room.then_some(Self::FuseClient)
    }

    pub fn remedy(self) -> String {
        match self {
            Self::FuseBuffers => format!(
                "a FUSE client can keep so short a loop in its own buffers; set \
                 `bytes_per_rank` to {FUSE_BUFFERS} or more"
            ),
            Self::Disk => "the mount's `fsc` caches on a local disk, which is neither seen nor \
                           emptied; mount without it, or set `direct = true`"
                .into(),
            Self::FuseClient => format!(
                "a FUSE client may have a cache that is neither seen nor emptied, as GlusterFS's \
                 quick-read and ceph-fuse's are; read over {FUSE_CACHE} a node"
            ),
        }
    }
}
