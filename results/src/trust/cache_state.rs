//! Sums up, in `cache.state`, where a workload's reads came from.

use stallbench_common::witness::Counter;

use super::mount_cache::MountCache;
use super::proof::Proof;
use super::rule::Subject;
use crate::result::{CacheState, RunResult};

/// Above this share from the clients' RAM, a repeat's reads are mostly cached.
pub(super) const MOSTLY: f64 = 0.5;

/// For a result that a run has just measured.
pub fn set_cache_states(result: &mut RunResult) {
    let subjects = result.workloads.iter().map(|workload| Subject::new(result, workload));
    let states = Vec::from_iter(subjects.map(|subject| subject.as_ref().map(state)));
    for (workload, state) in result.workloads.iter_mut().zip(states) {
        if let (Some(cache), Some(state)) = (&mut workload.cache, state) {
            cache.state = state;
        }
    }
}

fn state(subject: &Subject) -> CacheState {
    let (direct, mut repeats) = (!subject.is_buffered(), subject.workload.repeats.iter());
    let is_hidden = subject.views.iter().any(|view| {
        MountCache::of(subject.planned, view).is_some() || (direct && !view.direct_effective)
    });
    let proof = Proof::of_reads(subject);
    let witnessed = proof.witnessed(&subject.overall);
    match subject.value("cached_fraction") {
        // Where no counter follows the target, a count of zero says nothing about caches.
        _ if witnessed.is_some_and(|share| share < MOSTLY)
            && subject.workload.witness.as_deref() != Some(Counter::Nothing.name())
            && !proof.may_miss_daemon(subject) =>
        {
            CacheState::Cached
        }
        _ if repeats.any(|r| r.metrics.get("cached_fraction") > Some(&MOSTLY)) => {
            CacheState::Cached
        }
        _ if witnessed.is_some_and(|share| share < MOSTLY)
            || (is_hidden && !subject.has_witness()) =>
        {
            CacheState::Unknown
        }
        _ if direct => CacheState::Bypassed,
        Some(_) => CacheState::Cold,
        None if subject.has_witness() => CacheState::Cold,
        None => CacheState::Unknown,
    }
}
