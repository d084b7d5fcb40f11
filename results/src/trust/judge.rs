//! Applies the rules, and answers questions about their findings.

use std::collections::BTreeSet;

use stallbench_common::plan::KindName;

use super::finding::{Bound, Caveat, Effect, Finding};
use super::rule::{Rule, Subject};
use super::rules::{RULES, RUN_RULES};
use crate::result::{RunResult, Warning, WorkloadResult};

/// All that the rules find about one workload, the gravest cause first.
pub struct Findings {
    kind: KindName,
    all: Vec<Finding>,
}

impl Findings {
    pub fn of(result: &RunResult, workload: &WorkloadResult) -> Self {
        let subject = Subject::new(result, workload);
        let check = |rule: &&dyn Rule| {
            let mut finding = rule.check(subject.as_ref()?)?;
            finding.code = rule.code();
            Some(finding)
        };
        Self { kind: workload.kind, all: RULES.iter().filter_map(check).collect() }
    }

    /// Why the metric can't pass a limit or win a comparison, if it can't.
    pub fn against_limit(&self, metric: &str) -> Option<&Finding> {
        self.affecting(metric).find(|finding| finding.effect == Effect::NoEvidence)
    }

    /// Why the metric is no measure of the storage's capacity, if it isn't.
    pub fn against_capacity(&self, metric: &str) -> Option<&Finding> {
        self.against_limit(metric)
            .or_else(|| self.affecting(metric).find(|f| f.effect == Effect::NotCapacity))
    }

    /// Why the storage may be able to do more than the metric shows.
    pub fn bounds(&self, metric: &str) -> impl Iterator<Item = Bound> {
        self.affecting(metric).filter_map(|finding| match finding.effect {
            Effect::LowerBound(bound) => Some(bound),
            _ => None,
        })
    }

    pub fn by(&self, rule: &dyn Rule) -> Option<&Finding> {
        self.all.iter().find(|finding| finding.code == rule.code())
    }

    pub fn caveats(&self) -> BTreeSet<Caveat> {
        self.all.iter().filter_map(|finding| finding.caveat).collect()
    }

    fn affecting(&self, metric: &str) -> impl Iterator<Item = &Finding> {
        let metric = self.kind.metric(metric);
        self.all.iter().filter(move |finding| metric.is_none_or(|metric| finding.affects(&metric)))
    }
}

/// The warnings of every rule: each workload's, and then the run's.
pub fn warnings(result: &RunResult) -> Vec<Warning> {
    let of_workloads = result.workloads.iter().flat_map(|workload| {
        let warn =
            |found: Finding| Some(Warning::new(found.code, Some(&workload.name), found.warning?));
        Findings::of(result, workload).all.into_iter().filter_map(warn)
    });
    of_workloads.chain(RUN_RULES.iter().flat_map(|rule| rule.warnings(result))).collect()
}
