//! The summary for a terminal: one screen, however many nodes.

use std::collections::{BTreeSet, HashMap};

use stallbench_common::metric::Unit;
use stallbench_common::plan::Kind;
use stallbench_common::text::{abridge, counted, printable};
use stallbench_common::units::{Bytes, format_seconds};

use super::figures::MARGIN_LEGEND;
use super::plain::columns;
use super::summary::rows;
use crate::result::{
    CacheState, LimitVerdict, Problem, RunResult, Status, Warning, WorkloadResult,
};

const MOST_PROBLEMS: usize = 6;

pub fn render(result: &RunResult) -> String {
    let mut lines = vec![format!("{}: {}", result.plan.name, setting(result))];
    for workload in &result.workloads {
        lines.extend([String::new(), title(result, workload)]);
        let rows = rows(workload, result.plan.workload(&workload.name));
        lines.extend(rows.into_iter().map(|(label, text)| format!("  {label:<12} {text}")));
    }
    if result.workloads.iter().any(|workload| workload.repeats.len() > 1) {
        lines.extend([String::new(), MARGIN_LEGEND.into()]);
    }
    paragraph(&lines) + "\n" + &judgement(result)
}

/// The warnings, limits, problems and verdict.
pub fn judgement(result: &RunResult) -> String {
    let sections = [
        warnings(&result.warnings),
        limits(&result.limits),
        problems(&result.problems),
        ending(result),
    ];
    let filled = sections.iter().filter(|lines| !lines.is_empty());
    filled.map(|lines| paragraph(lines)).collect::<Vec<_>>().join("\n")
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

fn paragraph(lines: &[String]) -> String {
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// The nodes, targets and repeats, in a line.
pub fn setting(result: &RunResult) -> String {
    let hosts: BTreeSet<_> = result.nodes.iter().map(|node| &node.host.boot_id).collect();
    let targets: BTreeSet<_> = result
        .nodes
        .iter()
        .flat_map(|node| node.targets.values())
        .map(|t| format!("{} ({})", t.path, t.filesystem))
        .collect();
    let mut heading = counted(result.nodes.len() as u64, "node");
    if hosts.len() < result.nodes.len() {
        heading += &format!(" on {}", counted(hosts.len() as u64, "host"));
    }
    if !targets.is_empty() {
        heading += &format!(", {}", abridge(&Vec::from_iter(targets), 3));
    }
    if result.run.repeats > 1 {
        heading += &format!(", {} repeats", result.run.repeats);
    }
    heading
}

pub(crate) fn title(result: &RunResult, workload: &WorkloadResult) -> String {
    format!("{}: {}", workload.name, description(result, workload))
}

/// What the workload did, in a line.
pub(crate) fn description(result: &RunResult, workload: &WorkloadResult) -> String {
    let ranks = counted(workload.ranks, "rank");
    let planned = result.plan.workload(&workload.name);
    let rounds = |metric, noun| counted(workload.value(metric).unwrap_or(0.0).round() as u64, noun);
    let mut title = match planned.map(|planned| &planned.kind) {
        Some(Kind::Checkpoint(spec)) => format!(
            "{} of {} by {ranks}",
            rounds("checkpoints", "checkpoint"),
            Bytes(spec.bytes_below(workload.ranks))
        ),
        Some(Kind::Epoch(_)) => format!("{} by {ranks}", rounds("epochs", "epoch")),
        Some(Kind::Stage(spec)) => format!(
            "{} in {} copied from {} to {}",
            spec.bytes,
            counted(spec.files, "file"),
            spec.from,
            spec.to
        ),
        Some(Kind::Load(spec)) => format!("{} of weights read by every node", spec.bytes),
        Some(Kind::Stream(spec)) => {
            let sizes =
                planned.map(|planned| spec.block_sizes(&planned.common)).unwrap_or_default();
            let block = match &sizes[..] {
                [smallest, .., largest] => format!("{smallest} to {largest}"),
                one => one.iter().map(Bytes::to_string).collect(),
            };
            let pattern = if spec.pattern == stallbench_common::plan::Pattern::Random {
                "random"
            } else {
                "sequential"
            };
            format!(
                "{pattern} {block} transfers by {ranks}{}",
                if spec.one_at_a_time { ", one node at a time" } else { "" }
            )
        }
        _ => format!("{} by {ranks}", workload.kind.as_str()),
    };
    let stage_on =
        planned.and_then(|planned| planned.second_target().filter(|(key, _)| *key == "stage_on"));
    for (words, name) in [
        ("staged on", stage_on.map(|(_, name)| name)),
        ("on the files of", planned.and_then(|planned| Some(planned.staged_by()?.as_str()))),
        ("pausing for", planned.and_then(|planned| Some(planned.called_checkpoint()?.as_str()))),
        ("alongside", planned.and_then(|planned| planned.common.alongside.as_deref())),
    ] {
        title.extend(name.map(|name| format!(", {words} {name}")));
    }
    title.extend(workload.put_size.map(|size| format!(", written in PUTs of {}", Bytes(size))));
    for (applies, note) in [
        (planned.is_some_and(|planned| planned.common.direct), "direct"),
        (planned.is_some_and(|planned| planned.common.verify), "verified"),
        (workload.engine.is_some(), workload.engine.as_deref().unwrap_or("")),
        (workload.reused_dataset, "kept dataset"),
        (workload.simulated, "simulated"),
        (workload.degraded, "less the lost nodes' ranks"),
        (!workload.complete, "INCOMPLETE"),
    ] {
        if applies {
            title += &format!(", {note}");
        }
    }
    title
}

/// What is known of the caches that the reads met.
pub(crate) fn cache(workload: &WorkloadResult) -> Option<String> {
    let cache = workload.cache?;
    let share = Unit::Ratio.format(workload.value("cached_fraction").unwrap_or(0.0));
    let state = match cache.state {
        CacheState::Cold => format!("cold ({share} in client RAM)"),
        CacheState::Cached => format!("CACHED ({share} in client RAM)"),
        CacheState::Bypassed => "bypassed by direct I/O".into(),
        CacheState::Unknown => "unknown".into(),
    };
    Some(format!(
        "{state}; {} working set; server and metadata caches unseen",
        Bytes(cache.working_set)
    ))
}

/// The name, required, measured, margin and verdict of a limit.
pub(crate) fn limit_cells(limit: &LimitVerdict) -> [String; 5] {
    let node = limit.node.as_ref().map(|node| format!(" ({node})")).unwrap_or_default();
    let verdict = match (&limit.reason, limit.passed) {
        (_, true) => "pass".into(),
        (Some(reason), _) => format!("FAIL: {reason}"),
        (None, _) => "FAIL".into(),
    };
    [
        limit.name.clone(),
        format!("{} {}", limit.comparison, limit.unit.format(limit.required)),
        limit.measured.map_or("-".into(), |value| limit.unit.format(value) + &node),
        limit.margin.map_or("-".into(), |margin| format!("{:+.1}%", margin * 100.0)),
        verdict,
    ]
}

fn limits(limits: &[LimitVerdict]) -> Vec<String> {
    let head = ["limit", "required", "measured", "margin", "verdict"].map(String::from);
    let rows: Vec<_> = std::iter::once(head).chain(limits.iter().map(limit_cells)).collect();
    if limits.is_empty() { Vec::new() } else { columns(&rows) }
}

/// Nodes with the same problem share a line.
pub fn problems(problems: &[Problem]) -> Vec<String> {
    let mut groups: Vec<(&String, Vec<&String>)> = Vec::new();
    let mut unlisted = 0;
    for problem in problems {
        match groups.iter().position(|(message, _)| **message == problem.message) {
            Some(group) => groups[group].1.extend(&problem.node),
            None if groups.len() < MOST_PROBLEMS => {
                groups.push((&problem.message, Vec::from_iter(&problem.node)))
            }
            None => unlisted += 1,
        }
    }
    let line = |(message, nodes): &(&String, Vec<&String>)| match nodes.is_empty() {
        true => format!("problem: {message}"),
        false => format!("problem: {}: {message}", abridge(nodes, 8)),
    };
    groups
        .iter()
        .map(line)
        .chain((unlisted > 0).then(|| format!("and {unlisted} more in result.json")))
        .collect()
}

/// The run's outcome in a few words.
pub fn verdict(result: &RunResult) -> String {
    let (total, missed) =
        (result.limits.len(), result.limits.iter().filter(|limit| !limit.passed).count());
    let verdict = match result.status {
        Status::Passed if total == 0 => {
            format!("completed in {}; no limits were set", format_seconds(result.run.duration))
        }
        Status::Passed => format!("PASSED: {total} of {} met", counted(total as u64, "limit")),
        Status::Failed => format!("FAILED: {missed} of {} not met", counted(total as u64, "limit")),
        Status::Invalid if result.workloads.is_empty() => "INVALID: nothing was measured".into(),
        Status::Invalid => "INVALID: these figures can't be trusted".into(),
        Status::Interrupted => "INTERRUPTED: the figures cover only what had finished".into(),
    };
    let lost: Vec<_> = result.lost_nodes.iter().flat_map(|loss| &loss.node).collect();
    if lost.is_empty() {
        verdict
    } else {
        format!("{verdict}; DEGRADED: it went on without {}", abridge(&lost, 4))
    }
}

fn ending(result: &RunResult) -> Vec<String> {
    let left = abridge(&result.leftovers, 3);
    let leftovers = (!left.is_empty())
        .then(|| format!("data left in {left}; `stallbench clean TARGET` removes it"));
    leftovers.into_iter().chain([verdict(result)]).collect()
}
