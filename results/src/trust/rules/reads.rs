//! Reads and look-ups that something other than the storage may have answered.

use stallbench_common::facts::CacheProbe;
use stallbench_common::metric::{Basis, Unit::Ratio};
use stallbench_common::plan::{CachePolicy, KindName, Pattern};
use stallbench_common::units::Bytes;

use crate::result::CacheState;
use crate::trust::finding::{Caveat, Effect, Finding};
use crate::trust::mount_cache::MountCache;
use crate::trust::rule::{Rule, Subject};

fn is_in_ram(subject: &Subject) -> bool {
    subject.views.iter().any(|view| view.cache_probe == CacheProbe::InMemory)
}

fn cached_share(subject: &Subject) -> String {
    let remedy = match subject.planned.common.cache {
        _ if is_in_ram(subject) => "the filesystem itself is RAM",
        CachePolicy::Keep => "the plan says `cache = \"keep\"`",
        CachePolicy::Evict => "set `direct = true`, or read more than the RAM holds",
    };
    let share = Ratio.format(subject.value("cached_fraction").unwrap_or(0.0));
    format!("{share} of the reads were cached in the clients' RAM; {remedy}")
}

fn mount_cache(subject: &Subject) -> Option<MountCache> {
    let each_node =
        subject.workload.cache?.working_set / subject.workload.nodes.len().max(1) as u64;
    subject.views.iter().find_map(|view| {
        MountCache::of(subject.planned, view).or(MountCache::of_small_set(each_node, view))
    })
}

/// The target is tmpfs, or the like.
pub struct RamFilesystem;

impl Rule for RamFilesystem {
    fn code(&self) -> &'static str {
        "ram_filesystem"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        is_in_ram(subject)
            .then(|| Finding::new(Effect::NotCapacity, "the filesystem itself is RAM"))
    }
}

/// Most reads of some repeat were found in the clients' page cache.
pub struct CachedReads;

impl Rule for CachedReads {
    fn code(&self) -> &'static str {
        "cached_reads"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        (subject.workload.cache?.state == CacheState::Cached).then(|| {
            Finding::new(subject.effect_of_cache(), "the reads came mostly from the clients' RAM")
                .on(Basis::READS)
                .labelled(Caveat::Cached)
                .warn(cached_share(subject))
        })
    }
}

/// Some reads were found in the clients' page cache.
pub struct PartlyCachedReads;

impl Rule for PartlyCachedReads {
    fn code(&self) -> &'static str {
        "partly_cached_reads"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        const MATTERS: f64 = 0.05;
        let is_mostly = subject.workload.cache?.state == CacheState::Cached;
        (!is_mostly && subject.value("cached_fraction")? > MATTERS).then(|| {
            Finding::new(Effect::NotCapacity, "the reads came partly from the clients' RAM")
                .on(Basis::READS)
                .warn(cached_share(subject))
        })
    }
}

/// The probe is blind, and the working set could fit in the clients' RAM.
pub struct CacheUnknown;

impl Rule for CacheUnknown {
    fn code(&self) -> &'static str {
        "cache_unknown"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        /// A working set of this many times the clients' RAM counts as cold.
        const COLD_MULTIPLE: u64 = 3;
        let cache = subject.workload.cache.filter(|cache| cache.state == CacheState::Unknown)?;
        if cache.working_set / COLD_MULTIPLE >= cache.client_memory {
            return None;
        }
        let reason = "the reads may have come from the clients' RAM";
        let finding = Finding::new(subject.effect_of_cache(), reason)
            .on(Basis::READS)
            .labelled(Caveat::CacheUnknown);
        // `HiddenCache` gives a remedy that takes far less data.
        if mount_cache(subject) == Some(MountCache::FuseBuffers) {
            return Some(finding);
        }
        let direct = if subject.is_buffered() { "set `direct = true`, or " } else { "" };
        let enough = Bytes(cache.client_memory.saturating_mul(COLD_MULTIPLE));
        Some(finding.warn(format!(
            "the cache state is unknown, since this user or filesystem doesn't show it; \
             {direct}read at least {enough}"
        )))
    }
}

/// The mount may have a cache of its own, which the probe doesn't see.
pub struct HiddenCache;

impl Rule for HiddenCache {
    fn code(&self) -> &'static str {
        "hidden_cache"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let reason = "the reads may have come from the mount's own cache";
        let remedy = mount_cache(subject)?.remedy();
        Some(Finding::new(Effect::NotCapacity, reason).on(Basis::READS).warn(remedy))
    }
}

/// The working set is no larger than the stated `server_cache`.
pub struct FitsServerCache;

impl Rule for FitsServerCache {
    fn code(&self) -> &'static str {
        "fits_server_cache"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let set = Bytes(subject.workload.cache?.working_set);
        let size = subject.result.plan.target_of(subject.planned).server_cache?;
        (set <= size).then(|| {
            Finding::new(Effect::NotCapacity, "the reads fit in the servers' cache")
                .on(Basis::READS)
                .warn(format!(
                    "the working set of {set} fits in the servers' cache of {size}; make it larger"
                ))
        })
    }
}

/// A user's dataset has a file that is one hole.
pub struct SparseDataset;

impl Rule for SparseDataset {
    fn code(&self) -> &'static str {
        "sparse_dataset"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        subject.workload.cache?;
        subject.views.iter().any(|view| view.sparse).then(|| {
            Finding::new(Effect::NoEvidence, "the dataset's files hold no data")
                .on(Basis::READS)
                .labelled(Caveat::SparseDataset)
                .warn(
                    "the file that preflight tried is one hole, so reading it needs no storage; \
                     fill the files with data, or let the epoch generate them",
                )
        })
    }
}

/// Items were looked up through the client that made them.
pub struct WarmMetadata;

impl Rule for WarmMetadata {
    fn code(&self) -> &'static str {
        "warm_metadata"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        subject.observed().warm_lookups.then(|| {
            let reason = "the items were looked up on the host that made them";
            Finding::new(subject.effect_of_cache(), reason)
                .on(Basis::LOOKUPS)
                .labelled(Caveat::WarmMetadata)
                .warn(
                    "items are examined on the host that made them, whose cache can answer without \
                     asking storage; use two hosts or more, with `shift`",
                )
        })
    }
}

/// Agents on one host read the same files.
pub struct SharedPageCache;

impl Rule for SharedPageCache {
    fn code(&self) -> &'static str {
        "shared_page_cache"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let files = if subject.workload.kind == KindName::Load { "weights" } else { "working set" };
        subject.observed().shared_page_cache.then(|| {
            Finding::note(format!(
                "agents on one host read the {files} through one page cache; run one agent a \
                 host, or set `direct = true`"
            ))
        })
    }
}

/// Lustre reads ahead of buffered random reads.
pub struct ReadAhead;

impl Rule for ReadAhead {
    fn code(&self) -> &'static str {
        "read_ahead"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        subject.workload.cache?;
        let is_random = subject.stream()?.pattern == Pattern::Random;
        let is_lustre = subject.views.iter().any(|view| view.filesystem == "lustre");
        (is_random && is_lustre && subject.is_buffered()).then(|| {
            Finding::note(
                "Lustre before 2.17 reads ahead of random reads, and those hits count as cold; \
                 set `direct = true`",
            )
        })
    }
}
