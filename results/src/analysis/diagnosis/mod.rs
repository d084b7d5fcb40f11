//! Names what held each workload back, from what its nodes observed.
//!
//! A wrong cause is worse than none. Each cause needs evidence of its own, and where several fit,
//! the answer is `unknown` with the run that would tell them apart.

mod cpu;
mod errors;
mod files;
mod lag;
mod links;
mod phase;
mod saturation;
mod shared_traits;
#[cfg(test)]
mod simulations;
mod slow_nodes;
#[cfg(test)]
mod tests;
mod uneven;
mod without_usage;

use stallbench_common::plan::Common;

use self::cpu::CpuLoad;
use self::phase::Phase;
use crate::result::{Bottleneck, Cause, RunResult, Verdict, WorkloadResult};
use crate::trust::Subject;

/// The slowest of several slow nodes is the straggler only if it is this much slower than the next.
const STRAGGLER_FACTOR: f64 = 1.2;

/// Sets the bottleneck and the slow nodes of each workload that has no diagnosis yet.
pub fn diagnose(result: &mut RunResult) {
    for index in 0..result.workloads.len() {
        let workload = &result.workloads[index];
        let subject = Subject::new(result, workload).filter(|_| workload.bottleneck.is_none());
        let Some(subject) = subject else { continue };
        let phases = diagnose_phases(&subject);
        let bottleneck = choose(&subject, &phases, |_| true);
        let common = subject.planned.common.clone();
        let workload = &mut result.workloads[index];
        workload.bottleneck = Some(bottleneck);
        note_nodes(workload, &common, &phases);
    }
    explain_limits(result);
}

/// Gives each missed limit the bottleneck of the phases that its metric comes from.
pub(super) fn explain_limits(result: &mut RunResult) {
    let Ok(limits) = result.plan.parsed_limits() else { return };
    let explain = |name: &String| {
        let limit = limits.iter().find(|limit| limit.key == *name)?;
        bottleneck_of(result, result.workload(&limit.workload)?, &limit.metric)
    };
    let missed =
        result.limits.iter().map(|l| Some(&l.name).filter(|_| l.verdict == Verdict::Missed));
    let found = Vec::from_iter(missed.map(|name| name.and_then(explain)));
    result.limits.iter_mut().zip(found).for_each(|(limit, found)| limit.bottleneck = found);
}

/// The bottleneck of the phases that `metric` comes from.
pub fn bottleneck_of(
    result: &RunResult,
    workload: &WorkloadResult,
    metric: &str,
) -> Option<Bottleneck> {
    let subject = Subject::new(result, workload)?;
    let rounds = subject.workload.rounds().filter(|r| r.metrics.contains_key(metric));
    let names = std::collections::BTreeSet::from_iter(rounds.map(|round| &round.phase));
    let is_wanted = |name: &String| names.is_empty() || names.contains(name);
    let found = choose(&subject, &diagnose_phases(&subject), is_wanted);
    let is_latency = workload.kind.metric(metric).is_some_and(|known| known.quantile.is_some());
    if is_latency && found.cause == Cause::Demand {
        // A low demand explains a low rate, but not a slow operation.
        let evidence = format!(
            "{} So single operations were slow, and not the flow as a whole.",
            found.evidence
        );
        let advice = "Look at the latency over time. If it is level, the storage or the network is this slow even at a light load.";
        return Some(Bottleneck::unknown(&[], evidence, advice));
    }
    Some(found)
}

struct PhaseDiagnosis {
    name: String,
    seconds: f64,
    bottleneck: Bottleneck,
    /// The names of the slow nodes and their slowness, the worst first.
    slow_nodes: Vec<(String, f64)>,
}

fn diagnose_phases(subject: &Subject) -> Vec<PhaseDiagnosis> {
    let diagnose = |phase: Phase| {
        let (cpu, files) = (CpuLoad::of(&phase), files::check(&phase));
        // A node that was dealt slow files is not slow itself.
        let is_about_files = files.as_ref().is_some_and(|found| !found.blames_nodes_too);
        let lags = if is_about_files { Vec::new() } else { slow_nodes::find(&phase, &cpu) };
        PhaseDiagnosis {
            name: phase.usage.name.clone(),
            seconds: phase.usage.seconds,
            bottleneck: decide(&phase, &cpu, &lags, files.map(|found| found.bottleneck)),
            slow_nodes: lags.iter().map(|lag| (phase.name_of(lag.node), lag.factor)).collect(),
        }
    };
    subject
        .observed()
        .phases
        .iter()
        .filter_map(|usage| Phase::new(subject, usage))
        .map(diagnose)
        .collect()
}

/// The causes, in the order in which one explains the evidence for the next.
fn decide(
    phase: &Phase,
    cpu: &CpuLoad,
    lags: &[lag::Lag],
    files: Option<Bottleneck>,
) -> Bottleneck {
    if let Some(found) = without_usage::check(phase.subject).or_else(|| saturation::demand(phase)) {
        return found;
    }
    if let Some(found) = saturation::too_short(phase).filter(|_| lags.is_empty()) {
        return found;
    }
    if let Some(found) = cpu.check(phase, lags) {
        return found;
    }
    let (proven_files, suspect_files) = match files {
        Some(found) if found.cause == Cause::SlowFiles => (Some(found), None),
        suspect => (None, suspect),
    };
    let full_links = links::check(phase).filter(|_| lags.is_empty());
    if let Some(found) = proven_files.or(full_links).or_else(|| errors::check(phase, lags)) {
        return found;
    }
    let found = slow_nodes::check(phase, lags);
    found.or(suspect_files).unwrap_or_else(|| cpu.qualify(phase, saturation::check(phase)))
}

/// A fault in any of the wanted phases comes first, and then the longest phase.
fn choose(
    subject: &Subject,
    phases: &[PhaseDiagnosis],
    is_wanted: impl Fn(&String) -> bool,
) -> Bottleneck {
    if let Some(found) = of_pauses(subject) {
        return found;
    }
    let weight = |phase: &PhaseDiagnosis| match phase.bottleneck.cause {
        Cause::SlowNodes | Cause::SlowFiles | Cause::NetworkErrors => (2, phase.seconds),
        Cause::Demand => (0, phase.seconds),
        Cause::Unknown => (1, phase.seconds / 2.0),
        _ => (1, phase.seconds),
    };
    let wanted = phases.iter().filter(|phase| is_wanted(&phase.name));
    let chosen = wanted.reduce(|best, next| if weight(next) > weight(best) { next } else { best });
    let Some(PhaseDiagnosis { name, bottleneck, .. }) = chosen else {
        return without_usage::diagnose(subject);
    };
    let agrees = |other: &PhaseDiagnosis| other.bottleneck.headline() == bottleneck.headline();
    Bottleneck { phase: (!phases.iter().all(agrees)).then(|| name.clone()), ..bottleneck.clone() }
}

/// Training that lost most of its time to checkpoints was held back by whatever slowed those.
fn of_pauses(subject: &Subject) -> Option<Bottleneck> {
    let (paused, stalled) =
        subject.value("checkpoint_stall_total").zip(subject.value("stall_total"))?;
    let name = subject.planned.called_checkpoint().filter(|_| paused > stalled / 2.0)?;
    let checkpoint = Subject::new(subject.result, subject.result.workload(name)?)?;
    let first = &checkpoint.observed().phases.first()?.name;
    let found = choose(&checkpoint, &diagnose_phases(&checkpoint), |phase| phase == first);
    let evidence =
        format!("Most of the stall was for the checkpoints `{name}`. {}", found.evidence);
    Some(Bottleneck { evidence, ..found })
}

fn note_nodes(workload: &mut WorkloadResult, common: &Common, phases: &[PhaseDiagnosis]) {
    for usage in &workload.observations.phases {
        let slowness = uneven::slowness(common, &usage.nodes);
        for ((node, own), slowness) in workload.nodes.iter_mut().zip(&usage.nodes).zip(slowness) {
            node.slowness = node.slowness.into_iter().chain(slowness).reduce(f64::max);
            node.waited_for = Some(own.waited_for).filter(|time| *time > 0.0).or(node.waited_for);
        }
    }
    let mut slow = Vec::from_iter(phases.iter().flat_map(|phase| phase.slow_nodes.clone()));
    slow.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut seen = std::collections::BTreeSet::new();
    slow.retain(|(name, _)| seen.insert(name.clone()));
    if let [(slowest, factor), others @ ..] = &slow[..] {
        let stands_out = others.first().is_none_or(|next| *factor >= STRAGGLER_FACTOR * next.1);
        workload.straggler = stands_out.then(|| slowest.clone());
        workload.observations.slow_nodes = slow.into_iter().map(|(name, _)| name).collect();
    }
}
