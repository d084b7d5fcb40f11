//! Judging a result against its plan's limits.

use stallbench_common::metric::{self, Better, CONTENDED, QUIET, Unit};
use stallbench_common::plan::{CachePolicy, KindName, Limit, PlanError};

use crate::result::{
    CacheState, CacheUse, LimitVerdict, RunResult, Status, Values, Warning, WorkloadResult, code,
};

/// Where the probe is blind, a working set of this many times the clients' RAM counts as cold.
pub(crate) const COLD_MULTIPLE: u64 = 3;
pub(super) const WARM_METADATA: &str = "the items were looked up on the host that made them";
const UNMEASURED: &str = "it was not measured";

/// Sets the limits' verdicts and, for a valid run, the status.
pub fn judge(result: &mut RunResult) -> Result<(), PlanError> {
    let limits = result.plan.parsed_limits()?;
    result.limits = limits.iter().map(|limit| verdict(result, limit)).collect();
    result.warnings.retain(|warning| !warning.is(code::REVERSED_LIMIT));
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

fn verdict(result: &RunResult, limit: &Limit) -> LimitVerdict {
    let workload = result.workload(&limit.workload);
    let worst = workload.and_then(|workload| worst(workload, limit));
    let reason = match (result.status, workload.filter(|_| worst.is_some())) {
        (Status::Invalid, _) => Some("the run is invalid".into()),
        (Status::Interrupted, _) => Some("the run was interrupted".into()),
        (_, Some(workload)) => disqualification(result, &limit.workload, &limit.metric)
            .map(Into::into)
            .or_else(|| gap(workload, limit)),
        (_, None) => Some(UNMEASURED.into()),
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
fn gap(workload: &WorkloadResult, limit: &Limit) -> Option<String> {
    let lacks = |values: &Values| !values.contains_key(&limit.metric);
    let node = workload.nodes.iter().find(|node| limit.worst_node && lacks(&node.metrics));
    let repeat = workload.repeats.iter().position(|repeat| lacks(&repeat.metrics));
    node.map(|node| format!("{UNMEASURED} on {}", node.name))
        .or(repeat.map(|index| format!("{UNMEASURED} in repeat {}", index + 1)))
}

/// Why a metric of a valid run says nothing about the storage, if it doesn't.
pub(crate) fn disqualification(
    result: &RunResult,
    workload: &str,
    metric: &str,
) -> Option<&'static str> {
    let (Some(planned), Some(workload), Some(definition)) =
        (result.plan.workload(workload), result.workload(workload), metric::definition(metric))
    else {
        return Some(UNMEASURED);
    };
    let cache_is_meant = planned.common.cache == CachePolicy::Keep;
    let about_writes =
        (metric.contains("write_") || metric.contains("create_")) && !definition.is_total;
    let is_split = [CONTENDED, QUIET].iter().any(|prefix| metric.starts_with(prefix));
    // Where a workload does nothing but read, a cache flatters its opens and closes as well.
    let only_reads = matches!(workload.kind, KindName::Epoch | KindName::Load);
    let about_reads =
        definition.depends_on_reads || (only_reads && definition.better != Better::Neither);
    let gains_from_less_load = !matches!(definition.unit, Unit::BytesPerSecond | Unit::PerSecond)
        && !metric::OF_EVENTS.contains(&metric);
    let in_ram = writes_in_ram(result, &workload.name).filter(|_| about_writes && !cache_is_meant);
    match workload.cache.filter(|_| about_reads && !cache_is_meant) {
        _ if workload.simulated => Some("it ran on null:, not on storage"),
        _ if !workload.complete => Some("the workload did not finish"),
        _ if workload.degraded && gains_from_less_load => Some("a lost node lightened the load"),
        _ if workload.value("checkpoint_stall_total") == Some(0.0) => {
            Some("it never got to a checkpoint")
        }
        _ if in_ram.is_some() => in_ram,
        _ if is_split && about_writes && result.warns(&workload.name, code::BLURRED_CONTENTION) => {
            Some("buffered writes can't be split by when they reached storage")
        }
        _ if about_reads && result.warns(&workload.name, code::SPARSE_DATASET) => {
            Some("the dataset's files hold no data")
        }
        _ if !cache_is_meant && finds_items_warm(result, &workload.name, metric) => {
            Some(WARM_METADATA)
        }
        Some(CacheUse { state: CacheState::Cached, .. }) => {
            Some("the reads came mostly from the clients' RAM")
        }
        Some(cache) if is_unproven(cache) => Some("the reads may have come from the clients' RAM"),
        _ => None,
    }
}

/// Whether a metric times look-ups that the cache of the host that made the items could answer.
pub(super) fn finds_items_warm(result: &RunResult, workload: &str, metric: &str) -> bool {
    let is_look_up = metric.split('_').any(|word| ["stat", "open", "list"].contains(&word));
    let is_total = metric::definition(metric).is_some_and(|definition| definition.is_total);
    is_look_up && !is_total && result.warns(workload, code::WARM_METADATA)
}

/// Whether nothing shows that the reads were cold.
pub(crate) fn is_unproven(cache: CacheUse) -> bool {
    cache.state == CacheState::Unknown && cache.working_set / COLD_MULTIPLE < cache.client_memory
}

/// Why a workload's written bytes did not all reach the storage, if they didn't.
pub(crate) fn writes_in_ram(result: &RunResult, workload: &str) -> Option<&'static str> {
    let causes = [
        (code::UNSYNCED_WRITES, "buffered writes without fsync measure the clients' RAM"),
        (code::OVERWRITTEN_WRITES, "buffered writes overwrote each other in the clients' RAM"),
    ];
    causes.into_iter().find_map(|(code, words)| result.warns(workload, code).then_some(words))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::fixture;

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
