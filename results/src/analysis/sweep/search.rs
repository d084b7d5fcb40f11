//! Searches for the most accelerators that meet a utilization limit: it doubles, then bisects.
//!
//! It assumes that adding accelerators never raises utilization, and runs each trial only once.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stallbench_common::plan::Limit;

use crate::result::RunResult;
use crate::trust::rules::{FewSteps, LooseBarrier, ShrunkCluster};
use crate::trust::{Bound, Findings, Rule};

/// Every node of a workload has the same number of ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Layout {
    pub nodes: u64,
    pub ranks_per_node: u64,
}

/// What kept the number from being higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ceiling {
    Storage,
    /// Every node had the most ranks allowed.
    Nodes,
    ClientCpu,
    /// The barrier between steps took longer than a step.
    Barrier,
    /// The dataset had too few steps to prove the limit.
    Dataset,
    /// The search did not end.
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Maximum {
    pub workload: String,
    /// The limit on its utilization.
    pub comparison: String,
    pub required: f64,
    /// The most accelerators that met the limit; 0 if none did.
    pub accelerators: u64,
    pub met: Option<Layout>,
    /// The smallest trial that missed the limit. No number between the two was tried.
    pub missed: Option<Layout>,
    pub ceiling: Ceiling,
    /// Why a trial ended the search.
    pub reason: Option<String>,
    /// Why the trial that met the limit didn't measure the storage alone.
    pub caveat: Option<String>,
}

pub struct Search {
    limit: Limit,
    first: Layout,
    max: Layout,
    met: Option<Layout>,
    missed: Option<(Layout, Ceiling)>,
    reason: Option<String>,
    caveat: Option<String>,
}

impl Layout {
    pub fn accelerators(self) -> u64 {
        self.nodes.saturating_mul(self.ranks_per_node)
    }
}

impl Search {
    pub fn new(limit: Limit, first_per_node: u64, max: Layout) -> Self {
        let first = Layout { ranks_per_node: first_per_node.min(max.ranks_per_node), ..max };
        Self { limit, first, max, met: None, missed: None, reason: None, caveat: None }
    }

    pub fn next_layout(&self) -> Option<Layout> {
        match (self.met, self.missed) {
            _ if self.reason.is_some() => None,
            (None, None) => Some(self.first),
            (Some(met), None) => (met != self.max).then(|| Layout {
                ranks_per_node: self.max.ranks_per_node.min(2 * met.ranks_per_node),
                ..met
            }),
            (met, Some((missed, _))) => {
                self.between(met.map_or(0, Layout::accelerators), missed.accelerators())
            }
        }
    }

    /// The next layout to try between two counts. It prefers those on all nodes, since fewer nodes
    /// also have fewer links to the storage.
    fn between(&self, low: u64, high: u64) -> Option<Layout> {
        let Layout { nodes, .. } = self.max;
        let (min, max) = (low / nodes + 1, (high - 1) / nodes);
        if min <= max {
            return Some(Layout { nodes, ranks_per_node: min.midpoint(max) });
        }
        let layouts = (low + 1..high).filter_map(|count| self.layout_for(count));
        layouts.min_by_key(|layout| layout.accelerators().abs_diff(low.midpoint(high)))
    }

    /// Spreads `count` ranks evenly over as many nodes as possible. None if that is under half of
    /// the nodes that they could use.
    fn layout_for(&self, count: u64) -> Option<Layout> {
        let Layout { nodes, ranks_per_node: max } = self.max;
        let ranks_per_node = (count.div_ceil(nodes)..=max).find(|r| count.is_multiple_of(*r))?;
        let used = count / ranks_per_node;
        (2 * used >= nodes.min(count)).then_some(Layout { nodes: used, ranks_per_node })
    }

    /// Records the result of the layout that `next_layout` returned.
    pub fn record(&mut self, result: &RunResult) {
        let verdict = result.limits.iter().find(|verdict| verdict.name == self.limit.key);
        let (Some(layout), Some(verdict)) = (self.next_layout(), verdict) else { return };
        // A trial whose floor misses the limit is too many accelerators, and no reason to give up.
        let failed_on = |rule: &dyn Rule| verdict.code.as_deref() == Some(rule.code());
        let has_low_floor = failed_on(&FewSteps) || failed_on(&LooseBarrier);
        self.reason = verdict.reason.clone().filter(|_| !has_low_floor);
        let workload = result.workload(&self.limit.workload).filter(|_| self.reason.is_none());
        let Some(findings) = workload.map(|workload| Findings::of(result, workload)) else {
            return;
        };
        if let Some(finding) = findings.by(&ShrunkCluster) {
            self.reason = Some(finding.reason.clone());
            return;
        }
        let metric = &self.limit.metric;
        let is_bound_by = |cause| findings.bounds(metric).any(|bound| bound == cause);
        let ceiling = match verdict.passed {
            true => {
                let caveat =
                    findings.against_capacity(metric).map(|finding| finding.reason.clone());
                (self.met, self.caveat) = (Some(layout), caveat);
                return;
            }
            false if failed_on(&FewSteps) => Ceiling::Dataset,
            false if failed_on(&LooseBarrier) => Ceiling::Barrier,
            false if is_bound_by(Bound::ClientCpu) => Ceiling::ClientCpu,
            false if is_bound_by(Bound::Barrier) => Ceiling::Barrier,
            false => Ceiling::Storage,
        };
        self.missed = Some((layout, ceiling));
    }

    pub fn maximum(&self) -> Maximum {
        Maximum {
            workload: self.limit.workload.clone(),
            comparison: self.limit.comparison.symbol().into(),
            required: self.limit.required,
            accelerators: self.met.map_or(0, Layout::accelerators),
            met: self.met,
            missed: self.missed.map(|(layout, _)| layout),
            ceiling: match self.missed {
                _ if self.reason.is_some() || self.next_layout().is_some() => Ceiling::Unknown,
                Some((_, ceiling)) => ceiling,
                None => Ceiling::Nodes,
            },
            reason: self.reason.clone(),
            caveat: self.caveat.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use stallbench_common::metric::Unit;
    use stallbench_common::plan::{Draft, KindName};

    use super::*;
    use crate::analysis::limits;
    use crate::fixture;
    use crate::result::{Metric, WorkloadResult};

    /// An epoch of 100 steps on two ranks, at 50% utilization.
    const EPOCH: [(&str, f64); 4] =
        [("utilization", 0.5), ("samples", 200.0), ("samples_dropped", 0.0), ("epochs", 1.0)];

    type Change = fn(&mut WorkloadResult);

    fn set(workload: &mut WorkloadResult, metric: &str, value: f64) {
        workload.metrics.insert(metric.into(), Metric { value, unit: Unit::Count, spread: None });
        workload.repeats[0].metrics.insert(metric.into(), value);
    }

    /// Applies `change` to each result. Up to `true_maximum` accelerators meet the limit.
    fn search(
        max: Layout,
        first: u64,
        true_maximum: u64,
        change: Change,
    ) -> (Maximum, Vec<Layout>) {
        let plan = "[[workload]]\nname = 'io'\nkind = 'epoch'\ncompute = '1ms'\ndataset = \
                    '/d'\n[limits]\n'io.utilization' = '>= 90%'";
        let mut result = fixture::result(&[("io", "utilization", &[0.5])]);
        result.plan = Draft::from_toml("test", plan).unwrap().finish(&[]).unwrap();
        let mut search = Search::new(result.plan.parsed_limits().unwrap().remove(0), first, max);
        let workload = &mut result.workloads[0];
        workload.kind = KindName::Epoch;
        EPOCH.into_iter().for_each(|(metric, value)| set(workload, metric, value));
        let mut trials = Vec::new();
        while let Some(layout) = search.next_layout() {
            let workload = &mut result.workloads[0];
            let utilization = if layout.accelerators() <= true_maximum { 0.95 } else { 0.5 };
            set(workload, "utilization", utilization);
            set(workload, "lost_fraction", 1.0 - utilization);
            change(workload);
            limits::judge(&mut result).unwrap();
            search.record(&result);
            trials.push(layout);
        }
        (search.maximum(), trials)
    }

    #[test]
    fn the_ceiling_is_the_storages_only_when_nothing_else_explains_it() {
        let cases: [(u64, Change, _); 8] = [
            (10, |_| {}, (10, Ceiling::Storage)),
            (11, |_| {}, (10, Ceiling::Storage)),
            (0, |_| {}, (0, Ceiling::Storage)),
            (99, |_| {}, (32, Ceiling::Nodes)),
            (
                10,
                |w| _ = w.nodes[0].metrics.insert("client_cpu_fraction".into(), 0.95),
                (10, Ceiling::ClientCpu),
            ),
            (10, |w| set(w, "harness_fraction", 0.2), (10, Ceiling::ClientCpu)),
            (10, |w| w.observations.barrier_round = Some(0.002), (10, Ceiling::Barrier)),
            (10, |w| set(w, "lost_fraction", 0.6), (0, Ceiling::Dataset)),
        ];
        for (true_maximum, change, found) in cases {
            let (maximum, _) =
                search(Layout { nodes: 4, ranks_per_node: 8 }, 1, true_maximum, change);
            assert_eq!((maximum.accelerators, maximum.ceiling), found);
        }
    }

    proptest! {
        #[test]
        fn the_answer_is_within_one_rank_per_node_of_the_true_maximum(
            nodes in 1..300u64, ranks_per_node in 1..130u64, first in 1..200u64, true_maximum in 0..3000u64,
        ) {
            let max = Layout { nodes, ranks_per_node };
            let (maximum, trials) = search(max, first, true_maximum, |_| {});
            let above = maximum.missed.map(Layout::accelerators);
            prop_assert!(maximum.accelerators <= true_maximum);
            match above {
                Some(above) => prop_assert!(true_maximum < above && above - maximum.accelerators <= nodes),
                None => prop_assert_eq!(maximum.met, Some(max)),
            }
            let counts: std::collections::BTreeSet<_> = trials.iter().map(|t| t.accelerators()).collect();
            prop_assert!(counts.len() == trials.len() && trials.len() <= 26);
            prop_assert!(trials.iter().all(|t| t.nodes <= nodes && t.ranks_per_node <= ranks_per_node));
        }
    }
}
