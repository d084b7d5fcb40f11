//! What a rule is, and what it looks at.

use std::collections::BTreeSet;

use stallbench_common::facts::{TargetFacts, WitnessTrial};
use stallbench_common::plan::{
    CachePolicy, Checkpoint, Coherence, Epoch, IoEngine, Kind, Stream, Workload,
};

use super::finding::{Effect, Finding};
use crate::result::{
    Observations, Round, RunResult, Values, Warning, WorkloadResult, disclosure_key,
};

/// One reason to doubt a workload's figures.
pub trait Rule {
    /// Users' scripts match it, so it never changes.
    fn code(&self) -> &'static str;
    fn check(&self, subject: &Subject) -> Option<Finding>;
}

/// Something that the reader should know about the run as a whole.
pub trait RunRule {
    fn code(&self) -> &'static str;
    /// One message for each case that it finds.
    fn check(&self, result: &RunResult) -> Vec<String>;

    fn warnings(&self, result: &RunResult) -> Vec<Warning> {
        self.check(result).into_iter().map(|text| Warning::new(self.code(), None, text)).collect()
    }
}

/// One workload of a result, with what the plan asked of it.
pub struct Subject<'a> {
    pub result: &'a RunResult,
    pub workload: &'a WorkloadResult,
    pub planned: &'a Workload,
    /// How each of its nodes saw the place where it did its I/O.
    pub views: Vec<&'a TargetFacts>,
    /// The workload's figures over all repeats.
    pub overall: Values,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(result: &'a RunResult, workload: &'a WorkloadResult) -> Option<Self> {
        let planned = result.plan.workload(&workload.name)?;
        let names = BTreeSet::from_iter(workload.nodes.iter().map(|node| &node.name));
        let (nodes, place) = (result.nodes.iter(), disclosure_key(planned));
        let own = nodes.filter(|node| names.contains(&node.name));
        let views = own.flat_map(|node| node.views(&place)).collect();
        Some(Self { result, workload, planned, views, overall: workload.values() })
    }

    pub(crate) fn value(&self, metric: &str) -> Option<f64> {
        self.workload.value(metric)
    }

    pub(crate) fn observed(&self) -> &Observations {
        &self.workload.observations
    }

    pub(crate) fn is_buffered(&self) -> bool {
        !self.planned.common.direct
    }

    /// Its I/O is buffered, or some node's mount caches direct I/O too.
    pub(crate) fn may_be_cached(&self) -> bool {
        self.is_buffered() || self.views.iter().any(|view| !view.direct_effective)
    }

    /// How the run's nodes saw one of the plan's targets.
    pub(super) fn views_of(&self, target: &str) -> impl Iterator<Item = &'a TargetFacts> {
        self.result.nodes.iter().flat_map(move |node| node.views(target))
    }

    /// Where nodes take turns, a round has the ranks of one node.
    pub(super) fn ranks_in_a_round(&self) -> u64 {
        let in_turns = self.stream().is_some_and(|spec| spec.one_at_a_time);
        if in_turns { self.planned.common.ranks_per_node() } else { self.workload.ranks }
    }

    /// The other workloads of its group: the keys and the result of each.
    pub(super) fn neighbours(&self) -> impl Iterator<Item = (&Workload, &WorkloadResult)> {
        let plan = &self.result.plan;
        let group = plan.group_of(self.planned).into_iter().map(|at| &plan.workloads[at]);
        let others = group.filter(|other| other.common.name != self.workload.name);
        others.filter_map(|other| Some((other, self.result.workload(&other.common.name)?)))
    }

    /// The figures of the whole workload, and of each repeat.
    pub(super) fn cluster_values(&self) -> impl Iterator<Item = &Values> {
        [&self.overall]
            .into_iter()
            .chain(self.workload.repeats.iter().map(|repeat| &repeat.metrics))
    }

    /// The rounds that ran to their end.
    pub(crate) fn whole_rounds(&self) -> impl Iterator<Item = &Round> {
        self.workload.rounds().filter(|round| !round.cut_short)
    }

    /// Whether counters of the kernel's were read around its phases on every node.
    pub(super) fn has_witness(&self) -> bool {
        self.workload.witness.is_some()
            && self.views.iter().all(|view| view.witness_trial != WitnessTrial::ProbeOnly)
    }

    /// "set `direct = true`, or " where that would get past the client's cache.
    pub(super) fn direct_advice(&self) -> &'static str {
        // ZFS takes the flag and caches all the same, and a bucket has no use for it.
        let is_useless = self.views.iter().any(|view| view.filesystem == "zfs")
            || self.result.plan.target_of(self.planned).is_bucket();
        let is_refused = self.planned.common.engine == IoEngine::Mmap
            || self.epoch().is_some_and(|spec| !spec.first_reads.is_empty())
            || self.checkpoint().is_some_and(Checkpoint::has_tensors)
            || matches!(self.planned.kind, Kind::Startup(_));
        if self.is_buffered() && !is_useless && !is_refused {
            "set `direct = true`, or "
        } else {
            ""
        }
    }

    pub(super) fn checkpoint(&self) -> Option<&Checkpoint> {
        if let Kind::Checkpoint(spec) = &self.planned.kind { Some(spec) } else { None }
    }

    pub(super) fn epoch(&self) -> Option<&Epoch> {
        if let Kind::Epoch(spec) = &self.planned.kind { Some(spec) } else { None }
    }

    pub(super) fn coherence(&self) -> Option<&Coherence> {
        if let Kind::Coherence(spec) = &self.planned.kind { Some(spec) } else { None }
    }

    pub(crate) fn stream(&self) -> Option<&Stream> {
        if let Kind::Stream(spec) = &self.planned.kind { Some(spec) } else { None }
    }

    /// The effect of a client's cache. A plan may mean to measure it, but that doesn't make the
    /// cache the storage.
    pub(super) fn effect_of_cache(&self) -> Effect {
        match self.planned.common.cache {
            CachePolicy::Keep => Effect::NotCapacity,
            CachePolicy::Evict | CachePolicy::Ignore => Effect::NoEvidence,
        }
    }
}
