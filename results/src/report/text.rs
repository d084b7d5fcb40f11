//! The summary for a terminal: one screen, however many nodes.

use std::collections::{BTreeSet, HashMap};

use stallbench_common::hostlist;
use stallbench_common::text::{abridge, counted};
use stallbench_common::units::format_seconds;

use super::format::{MARGIN_LEGEND, leftovers};
use super::{bottleneck, io500, limits, overview, plain, summary, waivers};
use crate::result::{Problem, RunResult, Status, Warning, host_count};
use crate::trust::Waivers;

const MAX_PROBLEMS: usize = 6;

pub fn render(result: &RunResult) -> String {
    let mut lines = vec![format!("{}: {}", result.plan.name, setting(result))];
    let overview = overview::of(result).filter(|overview| !overview.covered.is_empty());
    if let Some(overview) = &overview {
        for part in [&plain::table(&overview.table), &overview.notes] {
            lines.extend((!part.is_empty()).then(String::new).into_iter().chain(part.clone()));
        }
    }
    let covered = overview.map(|overview| overview.covered).unwrap_or_default();
    for workload in result.workloads.iter().filter(|each| !covered.contains(&&*each.name)) {
        lines.extend([String::new(), summary::title(result, workload)]);
        let rows = [summary::rows(result, workload), bottleneck::rows(workload)].concat();
        lines.extend(rows.into_iter().map(|(label, text)| format!("  {label:<12} {text}")));
    }
    if result.workloads.iter().any(|workload| workload.repeats.len() > 1) {
        lines.extend([String::new(), MARGIN_LEGEND.into()]);
    }
    plain::paragraphs(&[lines]) + "\n" + &judgement(result)
}

/// The warnings, limits, problems and verdict.
pub fn judgement(result: &RunResult) -> String {
    plain::paragraphs(&[
        warnings(&result.warnings),
        plain::table(&limits::table(result)),
        bottleneck::of_limits(&result.limits),
        limits::explanations(&result.limits, &result.warnings),
        problems(&result.problems),
        leftovers(&result.leftovers).into_iter().chain([verdict(result)]).collect(),
    ])
}

/// Workloads with the same warning share a line.
pub(crate) fn warnings(warnings: &[Warning]) -> Vec<String> {
    let mut workloads: HashMap<&String, Vec<&String>> = HashMap::new();
    for warning in warnings {
        workloads.entry(&warning.message).or_default().extend(&warning.workload);
    }
    let line = |Warning { message, .. }: &Warning| {
        Some(match &workloads.remove(message)?[..] {
            [] => format!("warning: {message}"),
            names => format!("warning: {}: {message}", abridge(names, 8)),
        })
    };
    warnings.iter().filter_map(line).collect()
}

/// The nodes, targets and repeats, in a line.
pub fn setting(result: &RunResult) -> String {
    let hosts = host_count(&result.nodes);
    let targets: BTreeSet<_> = result
        .nodes
        .iter()
        .flat_map(|node| node.targets.values())
        .map(|t| format!("{} ({})", t.path, t.filesystem))
        .collect();
    let mut heading = counted(result.nodes.len() as u64, "node");
    if hosts < result.nodes.len() {
        heading += &format!(" on {}", counted(hosts as u64, "host"));
    }
    if !targets.is_empty() {
        heading += &format!(", {}", abridge(&Vec::from_iter(targets), 3));
    }
    if result.run.repeats > 1 {
        heading += &format!(", {} repeats", result.run.repeats);
    }
    heading + &result.run.labels.suffix()
}

/// Nodes with the same problem share a line.
pub fn problems(problems: &[Problem]) -> Vec<String> {
    let mut groups: Vec<(&String, Vec<&String>)> = Vec::new();
    let mut unlisted = 0;
    for problem in problems {
        match groups.iter().position(|(message, _)| **message == problem.message) {
            Some(group) => groups[group].1.extend(&problem.node),
            None if groups.len() < MAX_PROBLEMS => {
                groups.push((&problem.message, Vec::from_iter(&problem.node)))
            }
            None => unlisted += 1,
        }
    }
    let line = |(message, nodes): &(&String, Vec<&String>)| match nodes.is_empty() {
        true => format!("problem: {message}"),
        false if nodes.len() <= 8 => format!("problem: {}: {message}", abridge(nodes, 8)),
        false => format!("problem: {}: {message}", abridge(&hostlist::fold(nodes), 32)),
    };
    groups
        .iter()
        .map(line)
        .chain((unlisted > 0).then(|| format!("and {unlisted} more in result.json")))
        .collect()
}

/// The run's outcome in a few words.
pub fn verdict(result: &RunResult) -> String {
    let total = result.limits.len();
    let verdict = match result.status {
        Status::Passed if total == 0 => {
            format!("completed in {}; no limits were set", format_seconds(result.run.duration))
        }
        Status::Passed => format!("PASSED: {total} of {} met", counted(total as u64, "limit")),
        Status::Failed => limits::failure(&result.limits),
        Status::Invalid if result.workloads.is_empty() => "INVALID: nothing was measured".into(),
        Status::Invalid => "INVALID: these figures can't be trusted".into(),
        Status::Interrupted => "INTERRUPTED: the figures cover only what ran until then".into(),
    };
    let scales = limits::scales(result).map(|scales| format!(" ({scales})")).unwrap_or_default();
    let mut verdict = verdict + &scales + &waivers::suffix([&Waivers::of(result)]);
    let unsynced = limits::met_without_fsync(result);
    if !unsynced.is_empty() {
        verdict += &format!("; WITHOUT FSYNC: {}", abridge(&unsynced, 4));
    }
    verdict.extend(result.io500.iter().map(|score| format!("; {}", io500::words(score))));
    if !result.not_run.is_empty() {
        verdict += &format!("; NOT RUN: {}", abridge(&result.not_run, 4));
        if !result.limits_not_run.is_empty() {
            verdict += &format!(", with {}", counted(result.limits_not_run.len() as u64, "limit"));
        }
    }
    if !result.earlier_parts.is_empty() {
        verdict += &format!("; RESUMED: it ran in {} parts", result.earlier_parts.len() + 1);
    }
    let lost: Vec<_> = result.lost_nodes.iter().flat_map(|loss| &loss.node).collect();
    if lost.is_empty() {
        verdict
    } else {
        format!("{verdict}; DEGRADED: it went on without {}", abridge(&lost, 4))
    }
}
