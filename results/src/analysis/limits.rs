//! Judging a result against its plan's limits.

use std::collections::{BTreeSet, HashMap};

use stallbench_common::metric::Unit;
use stallbench_common::plan::{Limit, PlanError};

use crate::result::{
    LimitVerdict, RunResult, Status, Values, Verdict, Warning, WorkloadResult, code,
};
use crate::trust::Findings;
use crate::trust::rules::InvalidRun;

const UNMEASURED: &str = "it was not measured";
const LEFT_OUT: &str = "its workload was not run, and neither was any other that has a limit";

/// Sets the limits' verdicts, the IO500's and, for a valid run, the status.
pub fn judge(result: &mut RunResult) -> Result<(), PlanError> {
    let all = result.plan.parsed_limits()?;
    let was_run = |limit: &Limit| !result.not_run.contains(&limit.workload);
    // A run that left out every limit must not pass as one that met them all.
    let has_any = all.iter().any(was_run);
    let (limits, not_run): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|limit| was_run(limit) || !has_any);
    result.limits_not_run = not_run.into_iter().map(|limit| limit.key).collect();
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
    super::diagnosis::explain_limits(result);
    result.io500 = super::io500::evaluate(result);
    result.limits_checked = result.limits.len();
    if result.status.is_valid() {
        let all_met = result.limits.iter().all(|limit| limit.passed);
        result.status = if all_met { Status::Passed } else { Status::Failed };
    }
    Ok(())
}

fn verdict(result: &RunResult, limit: &Limit, findings: Option<&Findings>) -> LimitVerdict {
    let absence = if result.not_run.contains(&limit.workload) { LEFT_OUT } else { UNMEASURED };
    let mut verdict = LimitVerdict {
        name: limit.key.clone(),
        comparison: limit.comparison.symbol().into(),
        required: limit.required,
        measured: None,
        unit: limit.definition.unit,
        margin: None,
        passed: false,
        verdict: Verdict::Unproven,
        proven: None,
        node: None,
        reason: Some(InvalidRun::reason(result).unwrap_or(absence).into()),
        code: None,
        other_codes: Vec::new(),
        remedy: None,
        bottleneck: None,
    };
    let Some((workload, findings)) = result.workload(&limit.workload).zip(findings) else {
        return verdict;
    };
    let overall = workload.values();
    // A maximum that a run saw before it was cut short stands, or resuming would erase it.
    let cut_short = result.earlier_parts.iter().flat_map(|part| &part.cut_short);
    let has_maximum = limit.definition.is_maximum && limit.comparison.is_ceiling();
    let cut_short = cut_short.filter(|earlier| has_maximum && earlier.name == workload.name);
    let cut_short = Vec::from_iter(cut_short.map(|earlier| (earlier, earlier.values())));
    let mut samples = samples(workload, &overall, limit);
    if !samples.is_empty() {
        samples
            .extend(cut_short.iter().flat_map(|(earlier, all)| self::samples(earlier, all, limit)));
    }
    let badness = |value: f64| if limit.comparison.is_ceiling() { value } else { -value };
    let Some(worst) = samples.iter().max_by(|a, b| badness(a.value).total_cmp(&badness(b.value)))
    else {
        return verdict;
    };
    let floors = samples.iter().flat_map(|each| findings.floors(limit, each.value, each.others));
    let mut floors = Vec::from_iter(floors.filter(|(floor, _)| *floor < worst.value));
    floors.sort_by(|a, b| a.0.total_cmp(&b.0));
    let holds = |value| limit.comparison.holds(value, limit.required);

    let ranges = samples.iter().flat_map(|each| findings.ranges(limit, each.value, each.others));
    let ranges =
        Vec::from_iter(ranges.map(|(range, cause)| ([*range.start(), *range.end()], cause)));
    let is_disproved = ranges.iter().any(|(ends, _)| ends.map(holds) == [false; 2]);
    let is_within = holds(worst.value) && !is_disproved;

    let mut causes = findings.blocking(limit);
    if is_within {
        causes.retain(|finding| !finding.worsens || limit.is_reversed());
        causes.extend(floors.iter().filter(|(floor, _)| !holds(*floor)).map(|(_, cause)| *cause));
    } else if !limit.is_reversed() {
        // The storage itself can only have done worse than a flattered figure.
        causes.retain(|finding| !finding.flatters);
    }
    let straddling = ranges.iter().filter(|([low, high], _)| holds(*low) != holds(*high));
    causes.extend(straddling.filter(|_| !is_disproved).map(|(_, cause)| *cause));
    let cause = causes.first();
    let others = causes.iter().map(|each| each.code).filter(|code| *code != causes[0].code);
    verdict.other_codes = BTreeSet::from_iter(others).into_iter().map(Into::into).collect();
    // Nobody knows which figures an operation that never ended would have raised.
    let hang = (cut_short.iter().map(|(earlier, _)| earlier.observations.unfinished_wait))
        .find(|wait| limit.definition.unit == Unit::Seconds && holds(worst.value) && !holds(*wait))
        .map(|wait| {
            let wait = Unit::Seconds.format(wait);
            format!("an operation had hung for {wait} when an earlier part of the run ended")
        });
    verdict.reason = cause
        .map(|cause| cause.reason.clone())
        .or(hang)
        .or_else(|| missing_figure(workload, limit));
    verdict.code = cause.map(|cause| cause.code.into());
    verdict.remedy = cause.and_then(|cause| cause.advice.clone());
    verdict.verdict = match verdict.reason {
        Some(_) => Verdict::Unproven,
        None if is_within => Verdict::Met,
        None => Verdict::Missed,
    };
    verdict.passed = verdict.verdict == Verdict::Met;
    (verdict.measured, verdict.node) = (Some(worst.value), worst.node.cloned());
    let ends = ranges.iter().filter(|_| is_within).flat_map(|(ends, _)| *ends);
    let worst_end = ends.max_by(|a, b| badness(*a).total_cmp(&badness(*b)));
    verdict.proven =
        floors.first().map(|(floor, _)| *floor).or(worst_end.filter(|end| end.is_finite()));
    let judged = verdict.proven.filter(|_| holds(worst.value)).unwrap_or(worst.value);
    let inside = badness(limit.required) - badness(judged);
    // A figure that is within a limit which is missed all the same has no distance from it.
    let has_margin = limit.required > 0.0 && is_within == holds(worst.value);
    verdict.margin = has_margin.then(|| inside / limit.required);
    verdict
}

/// One of the values that must all meet a limit.
struct Sample<'a> {
    value: f64,
    /// The other figures of the same repeat or node.
    others: &'a Values,
    node: Option<&'a String>,
}

fn samples<'a>(
    workload: &'a WorkloadResult,
    overall: &'a Values,
    limit: &Limit,
) -> Vec<Sample<'a>> {
    let sample = |others: &'a Values, node| {
        Some(Sample { value: *others.get(&limit.metric)?, others, node })
    };
    if limit.worst_node {
        return workload.nodes.iter().filter_map(|n| sample(&n.metrics, Some(&n.name))).collect();
    }
    // The figure that reports show must meet the limit too.
    let all = workload.repeats.iter().map(|repeat| &repeat.metrics).chain([overall]);
    all.filter_map(|values| sample(values, None)).collect()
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
