//! What a figure shows of the storage's capacity: nothing, a lower bound, or its ceiling.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stallbench_common::facts::CacheProbe;
use stallbench_common::metric;
use stallbench_common::plan::{Kind, StreamOp, Workload};

use super::limits::{
    WARM_METADATA, disqualification, finds_items_warm, is_unproven, writes_in_ram,
};
use crate::result::{CacheState, RunResult, Status, WorkloadResult, code};

/// A workload that got this share of what it asked for was held back by its own pace.
const KEPT_UP: f64 = 0.9;
pub(super) const LOST_NODE: &str = "a node was lost";

/// Why the storage may be able to do more than was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    /// An epoch kept up with its compute, or a stream with its `throughput_limit`.
    Demand,
    ClientCpu,
    /// The barrier between an epoch's steps took longer than a step.
    Barrier,
    /// Other I/O went on in the same window.
    OtherIo,
    /// The plan's events may have disturbed it.
    Drill,
}

impl Bound {
    pub fn words(self) -> &'static str {
        match self {
            Bound::Demand => "the storage kept up with the demand",
            Bound::ClientCpu => "the client's CPU was the limit",
            Bound::Barrier => "the step barrier was too slow",
            Bound::OtherIo => "other I/O shared the storage",
            Bound::Drill => "a failure drill went on",
        }
    }
}

/// Why a metric is no measure of the storage, if it isn't. This is stricter than a limit is: a plan
/// may mean to measure a cache, but that doesn't make the cache the storage.
pub fn flaw(result: &RunResult, workload: &WorkloadResult, metric: &str) -> Option<&'static str> {
    let (name, planned) = (&workload.name, result.plan.workload(&workload.name));
    let reads = metric == "open_rate"
        || metric::definition(metric).is_some_and(|definition| definition.depends_on_reads);
    let cache = workload.cache.filter(|_| reads);
    let in_memory = planned
        .is_some_and(|p| result.views(p).any(|view| view.cache_probe == CacheProbe::InMemory));
    let in_turns = planned.is_some_and(|p| matches!(&p.kind, Kind::Stream(s) if s.one_at_a_time));
    let flaws = [
        (!result.lost_nodes.is_empty(), LOST_NODE),
        (in_memory, "the filesystem itself is RAM"),
        (
            cache.is_some_and(|cache| cache.state == CacheState::Cached),
            "the reads came mostly from the clients' RAM",
        ),
        (cache.is_some_and(is_unproven), "the reads may have come from the clients' RAM"),
        (
            reads && result.warns(name, code::PARTLY_CACHED_READS),
            "the reads came partly from the clients' RAM",
        ),
        (
            reads && result.warns(name, code::HIDDEN_CACHE),
            "the reads may have come from the mount's own cache",
        ),
        (finds_items_warm(result, name, metric), WARM_METADATA),
        (
            reads && result.warns(name, code::FITS_SERVER_CACHE),
            "the reads fit in the servers' cache",
        ),
        (in_turns, "the nodes took turns"),
    ];
    match result.status {
        Status::Invalid => Some("the run is invalid"),
        Status::Interrupted => Some("the run was interrupted"),
        Status::Passed | Status::Failed => disqualification(result, name, metric)
            .or(writes_in_ram(result, name).filter(|_| metric.starts_with("write_")))
            .or_else(|| flaws.into_iter().find_map(|(applies, words)| applies.then_some(words))),
    }
}

/// For a rate or a throughput. None means that the workload asked for more than it got.
pub fn bound(result: &RunResult, workload: &WorkloadResult, metric: &str) -> Option<Bound> {
    let planned = result.plan.workload(&workload.name)?;
    // Unlike in contention, an epoch's own checkpoints count: its readers run on during them.
    let in_company = result.plan.group_of(planned).len() > 1;
    let mixed = matches!(&planned.kind, Kind::Stream(spec) if spec.ops.contains(&StreamOp::Mixed));
    let bounds = [
        (share_of_demand(planned, workload, metric) >= Some(KEPT_UP), Bound::Demand),
        (is_client_bound(result, &workload.name), Bound::ClientCpu),
        (result.warns(&workload.name, code::SLOW_BARRIER), Bound::Barrier),
        (in_company || mixed, Bound::OtherIo),
        (!result.plan.events.is_empty(), Bound::Drill),
    ];
    bounds.into_iter().find_map(|(applies, bound)| applies.then_some(bound))
}

/// Whether the agents ran out of CPU, or left the storage waiting while they did work of their own.
pub(super) fn is_client_bound(result: &RunResult, workload: &str) -> bool {
    result.warns(workload, code::CLIENT_LIMITED) || result.warns(workload, code::HARNESS_TIME)
}

/// None for a workload that goes as fast as it can.
fn share_of_demand(planned: &Workload, workload: &WorkloadResult, metric: &str) -> Option<f64> {
    match &planned.kind {
        // An epoch of a single step has no utilization, and yet it waited for its compute.
        Kind::Epoch(spec) if !spec.compute.is_zero() => workload.value("utilization").or(Some(1.0)),
        Kind::Stream(spec) => Some(workload.value(metric)? / spec.throughput_limit?.0 as f64),
        _ => None,
    }
}
