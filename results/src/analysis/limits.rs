//! Judging a result against its plan's limits.

use std::collections::HashMap;

use stallbench_common::plan::{Limit, PlanError};

use crate::result::{LimitVerdict, RunResult, Status, Values, Warning, WorkloadResult, code};
use crate::trust::Findings;
use crate::trust::rules::InvalidRun;

const UNMEASURED: &str = "it was not measured";

/// Sets the limits' verdicts and, for a valid run, the status.
pub fn judge(result: &mut RunResult) -> Result<(), PlanError> {
    let limits = result.plan.parsed_limits()?;
    let findings: HashMap<_, _> =
        result.workloads.iter().map(|w| (&w.name, Findings::of(result, w))).collect();
    result.limits =
        limits.iter().map(|limit| verdict(result, limit, findings.get(&limit.workload))).collect();
    result.warnings.retain(|warning| warning.code != code::REVERSED_LIMIT);
    result.warnings.extend(limits.iter().filter(|limit| limit.is_reversed()).map(|limit| {
        let (key, symbol) = (&limit.key, limit.comparison.symbol());
        let message = format!("the limit on {key} is met by worse storage; check its `{symbol}`");
        Warning::new(code::REVERSED_LIMIT, None, message)
    }));
    result.limits_checked = result.limits.len();
    if result.status.is_valid() {
        let all_met = result.limits.iter().all(|limit| limit.passed);
        result.status = if all_met { Status::Passed } else { Status::Failed };
    }
    Ok(())
}

fn verdict(result: &RunResult, limit: &Limit, findings: Option<&Findings>) -> LimitVerdict {
    let workload = result.workload(&limit.workload);
    let worst = workload.and_then(|workload| worst(workload, limit));
    let reason = match workload.zip(findings).filter(|_| worst.is_some()) {
        Some((workload, findings)) => {
            let finding = findings.against_limit(&limit.metric);
            finding
                .map(|finding| finding.reason.clone())
                .or_else(|| missing_figure(workload, limit))
        }
        None => Some(InvalidRun::reason(result).unwrap_or(UNMEASURED).into()),
    };
    let (measured, node) = worst.unzip();
    let inside = |value: f64| {
        if limit.comparison.is_ceiling() { limit.required - value } else { value - limit.required }
    };
    LimitVerdict {
        name: limit.key.clone(),
        comparison: limit.comparison.symbol().into(),
        required: limit.required,
        measured,
        unit: limit.definition.unit,
        margin: measured
            .filter(|_| limit.required > 0.0)
            .map(|value| inside(value) / limit.required),
        passed: reason.is_none()
            && measured.is_some_and(|value| limit.comparison.holds(value, limit.required)),
        node: node.flatten(),
        reason,
    }
}

/// The value furthest on the wrong side, and its node for a limit on nodes.
fn worst(workload: &WorkloadResult, limit: &Limit) -> Option<(f64, Option<String>)> {
    let values: Vec<(f64, Option<&String>)> = match limit.worst_node {
        true => workload
            .nodes
            .iter()
            .filter_map(|n| Some((*n.metrics.get(&limit.metric)?, Some(&n.name))))
            .collect(),
        false => workload
            .repeats
            .iter()
            .filter_map(|repeat| repeat.metrics.get(&limit.metric).copied())
            // The figure that reports show must meet the limit too.
            .chain(workload.value(&limit.metric))
            .map(|value| (value, None))
            .collect(),
    };
    let badness = |value: f64| if limit.comparison.is_ceiling() { value } else { -value };
    let worst = values.into_iter().max_by(|a, b| badness(a.0).total_cmp(&badness(b.0)))?;
    Some((worst.0, worst.1.cloned()))
}

/// A node or a repeat that finished no operation has no figure, and must not drop out for that.
fn missing_figure(workload: &WorkloadResult, limit: &Limit) -> Option<String> {
    let lacks = |values: &Values| !values.contains_key(&limit.metric);
    let node = workload.nodes.iter().find(|node| limit.worst_node && lacks(&node.metrics));
    let repeat = workload.repeats.iter().position(|repeat| lacks(&repeat.metrics));
    node.map(|node| format!("{UNMEASURED} on {}", node.name))
        .or(repeat.map(|index| format!("{UNMEASURED} in repeat {}", index + 1)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture;
    use crate::result::{CacheState, CacheUse};

    fn judged(name: &str, limit: &str, change: fn(&mut WorkloadResult)) -> LimitVerdict {
        let mut result = fixture::result(&[("io", "read_throughput", &[120.0, 80.0, 130.0])]);
        change(&mut result.workloads[0]);
        result.plan.limits.insert(format!("io.{name}"), limit.into());
        judge(&mut result).unwrap();
        assert_eq!(result.status == Status::Passed, result.limits[0].passed);
        result.limits.remove(0)
    }

    #[test]
    fn a_limit_judges_the_worst_repeat() {
        let floor = judged("read_throughput", ">= 100B/s", |_| {});
        assert_eq!((floor.measured, floor.margin, floor.passed), (Some(80.0), Some(-0.2), false));
        let ceiling = judged("read_throughput", "<= 200B/s", |_| {});
        assert_eq!(
            (ceiling.measured, ceiling.margin, ceiling.passed),
            (Some(130.0), Some(0.35), true)
        );
        assert!(judged("read_throughput", ">= 80B/s", |_| {}).passed);
        assert!(!judged("read_throughput", "> 80B/s", |_| {}).passed);
    }

    #[test]
    fn a_node_or_repeat_without_the_figure_fails_the_limit() {
        let node = judged("worst_node.read_throughput", ">= 1B/s", |w| w.nodes[1].metrics.clear());
        assert_eq!((node.passed, node.reason.unwrap()), (false, format!("{UNMEASURED} on n1")));
        assert!(!judged("read_throughput", ">= 1B/s", |w| w.repeats[1].metrics.clear()).passed);
    }

    #[test]
    fn reads_that_the_probe_cannot_see_pass_only_when_they_outgrow_the_ram() {
        fn blind<const WORKING_SET: u64>(workload: &mut WorkloadResult) {
            let state = CacheState::Unknown;
            workload.cache =
                Some(CacheUse { state, working_set: WORKING_SET, client_memory: 1000 });
        }
        assert!(!judged("read_throughput", ">= 1B/s", blind::<2999>).passed);
        assert!(judged("read_throughput", ">= 1B/s", blind::<3000>).passed);
    }
}
