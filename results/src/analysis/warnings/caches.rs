//! Caches that may have answered instead of the storage.

use stallbench_common::facts::CacheProbe;
use stallbench_common::metric::Unit::Ratio;
use stallbench_common::plan::{CachePolicy, Kind, Pattern, Workload};
use stallbench_common::units::Bytes;

use super::Found;
use crate::analysis::hidden_cache::HiddenCache;
use crate::analysis::limits::{COLD_MULTIPLE, is_unproven};
use crate::result::{CacheState, RunResult, WorkloadResult, code};

/// The share of cached reads above which they are worth a warning.
const PARTLY_CACHED: f64 = 0.05;

pub fn of(result: &RunResult, workload: &WorkloadResult, planned: &Workload) -> Found {
    let mut found = Found::new();
    let (is_buffered, writes) = (!planned.common.direct, workload.value("write_bytes").is_some());
    let never_syncs = match &planned.kind {
        Kind::Stream(spec) => !spec.fsync,
        Kind::Metadata(spec) => !spec.fsync && !spec.sync_filesystem,
        Kind::Checkpoint(_) | Kind::Epoch(_) | Kind::Load(_) | Kind::Stage(_) => false,
    };
    if writes && is_buffered && never_syncs {
        let message =
            "buffered writes without fsync measure the clients' RAM; set `fsync` or `direct`";
        found.push((code::UNSYNCED_WRITES, message.into()));
    }
    if is_buffered && workload.put_size.is_none() && straddles_bursts(workload) {
        let message = "buffered writes count as contended or quiet when they enter the clients' \
                       RAM, not when they are flushed; set `direct = true` to split them truly";
        found.push((code::BLURRED_CONTENTION, message.into()));
    }
    let Some(cache) = workload.cache else { return found };
    let share = workload.value("cached_fraction").unwrap_or(0.0);
    let views = || result.views(planned);
    let in_memory = views().any(|view| view.cache_probe == CacheProbe::InMemory);
    let each_node = cache.working_set / workload.nodes.len().max(1) as u64;
    let hidden = views().find_map(|view| {
        HiddenCache::of(planned, view).or(HiddenCache::of_small_set(each_node, view))
    });
    found.extend(hidden.map(|hidden| (code::HIDDEN_CACHE, hidden.remedy())));
    if views().any(|view| view.sparse) {
        let message = "the file that preflight tried is one hole, which no storage is asked for; \
                       fill the files with data, or let the epoch generate them";
        found.push((code::SPARSE_DATASET, message.into()));
    }
    let is_random = matches!(&planned.kind, Kind::Stream(spec) if spec.pattern == Pattern::Random);
    if is_random && !planned.common.direct && views().any(|view| view.filesystem == "lustre") {
        found.push((
            code::READ_AHEAD,
            "Lustre before 2.17 reads ahead of random reads, and those hits count as cold; set \
             `direct = true`"
                .into(),
        ));
    }
    let remedy = match planned.common.cache {
        _ if in_memory => "the filesystem itself is RAM",
        CachePolicy::Keep => "the plan says `cache = \"keep\"`",
        CachePolicy::Evict => "set `direct = true`, or read more than the RAM holds",
    };
    if cache.state == CacheState::Cached || share > PARTLY_CACHED {
        let code = if cache.state == CacheState::Cached {
            code::CACHED_READS
        } else {
            code::PARTLY_CACHED_READS
        };
        found.push((
            code,
            format!(
                "{} of the reads were cached in the clients' RAM; {remedy}",
                Ratio.format(share)
            ),
        ));
    }
    if is_unproven(cache) && hidden != Some(HiddenCache::FuseBuffers) {
        let direct = if planned.common.direct { "" } else { "set `direct = true`, or " };
        let enough = Bytes(cache.client_memory.saturating_mul(COLD_MULTIPLE));
        found.push((
            code::CACHE_UNKNOWN,
            format!(
                "the cache state is unknown, since this user or filesystem doesn't show it; \
                 {direct}read at least {enough}"
            ),
        ));
    }
    if let Some(size) =
        result.plan.target_of(planned).server_cache.filter(|size| cache.working_set <= size.0)
    {
        let set = Bytes(cache.working_set);
        found.push((
            code::FITS_SERVER_CACHE,
            format!(
                "the working set of {set} fits in the servers' cache of {size}; make it larger"
            ),
        ));
    }
    found
}

/// Whether a round that wrote was contended for some of its time only.
fn straddles_bursts(workload: &WorkloadResult) -> bool {
    let rounds = workload.repeats.iter().flat_map(|repeat| &repeat.rounds);
    let writing = rounds.filter(|round| round.metrics.contains_key("write_bytes"));
    let mut shares = writing.filter_map(|round| round.metrics.get("contended_fraction"));
    !workload.simulated && shares.any(|share| (0.1..0.9).contains(share))
}
