//! Applies the rules, and answers questions about their findings.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stallbench_common::plan::{CachePolicy, KindName, Limit};

use super::accept::{is_accepted, parse};
use super::finding::{Bound, Caveat, Effect, Figure, Finding};
use super::rule::{Rule, Subject};
use super::rules::{RULES, RUN_RULES};
use crate::result::{RunResult, Values, Warning, WorkloadResult};

/// All that the rules find about one workload, the gravest cause first.
pub struct Findings {
    kind: KindName,
    in_force: Vec<Finding>,
    /// Those that the plan's `accept` names. They are still shown, but have no effect.
    accepted: Vec<Finding>,
}

impl Findings {
    pub fn of(result: &RunResult, workload: &WorkloadResult) -> Self {
        let mut findings = Self::own(result, workload);
        // Training that pauses for checkpoints is no better proven than their stall.
        let called = result.plan.workload(&workload.name).and_then(|w| w.called_checkpoint());
        if let Some(checkpoint) = called.and_then(|name| result.workload(name)) {
            let Self { kind, in_force, .. } = Self::own(result, checkpoint);
            let stall = kind.metric(kind.headlines()[0]);
            let is_new = |f: &Finding| findings.in_force.iter().all(|own| own.code != f.code);
            let spoils = |f: &Finding| f.flatters || (f.effect == Effect::NoEvidence && is_new(f));
            let passes = |f: &Finding| spoils(f) && stall.is_some_and(|stall| f.affects(&stall));
            let inherit = |finding: Finding| finding.passed_on(&checkpoint.name);
            let inherited = Vec::from_iter(in_force.into_iter().filter(passes).map(inherit));
            findings.in_force.extend(inherited);
        }
        findings
    }

    fn own(result: &RunResult, workload: &WorkloadResult) -> Self {
        let subject = Subject::new(result, workload);
        let check = |rule: &&dyn Rule| {
            let mut finding = rule.check(subject.as_ref()?)?;
            finding.code = rule.code();
            Some(finding)
        };
        let (accepted, in_force) = (RULES.iter().filter_map(check))
            .partition(|finding| is_accepted(&result.plan, &workload.name, finding.code));
        Self { kind: workload.kind, in_force, accepted }
    }

    /// Why the metric as measured is no evidence, if it isn't. Then it wins no comparison.
    pub fn against_limit(&self, metric: &str) -> Option<&Finding> {
        self.affecting(metric).find(|finding| finding.effect == Effect::NoEvidence)
    }

    /// Whether the metric is a latency that no run of this plan on such a mount could prove, as that
    /// of buffered writes. It then describes the client, and is no headline.
    pub fn is_client_latency(&self, metric: &str) -> bool {
        self.kind.metric(metric).is_some_and(|known| known.quantile.is_some())
            && self.affecting(metric).any(|f| f.is_inherent && f.effect == Effect::NoEvidence)
    }

    /// What keeps a limit from being met, whatever its value.
    pub fn blocking(&self, limit: &Limit) -> Vec<&Finding> {
        let (metric, of_nodes) = (limit.definition, limit.worst_node);
        let figure = Figure { name: &limit.metric, metric, of_nodes };
        let blocks = |finding: &&Finding| {
            // A floor is no help to a limit that asks for less.
            let has_floor = finding.floor_of(&metric).is_some() && !limit.is_reversed();
            finding.effect == Effect::NoEvidence && finding.affects_figure(&figure) && !has_floor
        };
        self.in_force.iter().filter(blocks).collect()
    }

    /// The parts of a repeat's or a node's `value` that findings leave proven, where not all is.
    pub fn floors(&self, limit: &Limit, value: f64, others: &Values) -> Vec<(f64, &Finding)> {
        let floors = self.in_force.iter().filter_map(|finding| {
            Some((finding.floor_of(&limit.definition)?(value, others), finding))
        });
        floors.filter(|(floor, _)| *floor < value && !limit.is_reversed()).collect()
    }

    /// The ranges in which findings put the truth behind a repeat's or a node's `value`.
    pub fn ranges(
        &self,
        limit: &Limit,
        value: f64,
        others: &Values,
    ) -> Vec<(RangeInclusive<f64>, &Finding)> {
        let ranges = self.in_force.iter().filter_map(|finding| {
            Some((finding.range_of(&limit.definition, value, others)?, finding))
        });
        ranges.collect()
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
        self.in_force.iter().find(|finding| finding.code == rule.code())
    }

    pub fn caveats(&self) -> BTreeSet<Caveat> {
        self.in_force.iter().chain(&self.accepted).filter_map(|finding| finding.caveat).collect()
    }

    fn affecting(&self, name: &str) -> impl Iterator<Item = &Finding> {
        let figure = self.kind.metric(name).map(|metric| Figure { name, metric, of_nodes: false });
        self.in_force.iter().filter(move |f| figure.is_none_or(|figure| f.affects_figure(&figure)))
    }
}

/// What the user has taken on themselves, which every verdict must mention.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Waivers {
    /// The entries of `accept`. One for a single workload is listed only if it has that finding.
    pub accepted: Vec<String>,
    /// The workloads with `cache = "keep"`.
    pub cache_kept: Vec<String>,
}

impl Waivers {
    pub fn of(result: &RunResult) -> Self {
        let listed = |entry: &String| match parse(entry) {
            (None, code) => Some(code),
            (Some(name), code) => {
                let accepted = Findings::of(result, result.workload(name)?).accepted;
                let is_used = accepted.iter().any(|finding| finding.code == code);
                is_used.then(|| format!("{name}.{code}"))
            }
        };
        let accepted = BTreeSet::from_iter(result.plan.accept.iter().filter_map(listed));
        let keys = result.plan.workloads.iter().map(|workload| &workload.common);
        let kept =
            keys.filter(|keys| keys.cache == CachePolicy::Keep).map(|keys| keys.name.clone());
        Self { accepted: accepted.into_iter().collect(), cache_kept: kept.collect() }
    }
}

/// The warnings of every rule: each workload's, and then the run's.
pub fn warnings(result: &RunResult) -> Vec<Warning> {
    let of_workloads = result.workloads.iter().flat_map(|workload| {
        let Findings { in_force, accepted, .. } = Findings::of(result, workload);
        let warned = in_force.into_iter().chain(accepted).filter(|finding| finding.is_warning);
        warned.filter_map(|f| Some(Warning::new(f.code, Some(&workload.name), f.advice?)))
    });
    of_workloads.chain(RUN_RULES.iter().flat_map(|rule| rule.warnings(result))).collect()
}
