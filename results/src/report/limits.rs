//! The limits and their three verdicts. Only `missed` says that the storage fell short.

use std::collections::BTreeSet;

use stallbench_common::plan::Limit;
use stallbench_common::text::{abridge, counted};

use super::table::{Table, cell};
use super::waivers;
use crate::result::{LimitVerdict, RunResult, Verdict, Warning};
use crate::trust::rules::UnsyncedCheckpoint;
use crate::trust::{Findings, is_acceptable};

/// The name, required, measured, margin and verdict of a limit.
pub fn cells(limit: &LimitVerdict) -> [String; 5] {
    let measured = limit.measured.map(|value| limit.unit.format(value));
    let proven = limit.proven.map(|value| limit.unit.format(value));
    let proven = proven.filter(|proven| Some(proven) != measured.as_ref());
    let proven = proven.map(|proven| format!(", {proven} proven")).unwrap_or_default();
    let node = limit.node.as_ref().map(|node| format!(" ({node})")).unwrap_or_default();
    let verdict = match limit.verdict {
        Verdict::Met => "met",
        Verdict::Missed => "MISSED",
        Verdict::Unproven => "UNPROVEN",
    };
    [
        limit.name.clone(),
        format!("{} {}", limit.comparison, limit.unit.format(limit.required)),
        measured.map_or("-".into(), |measured| measured + &node + &proven),
        limit.margin.map_or("-".into(), |margin| format!("{:+.1}%", margin * 100.0)),
        verdict.into(),
    ]
}

pub fn table(result: &RunResult) -> Table {
    let not_run = result.limits_not_run.iter().map(|name| {
        let required = result.plan.limits.get(name).map_or("", String::as_str);
        let others = [required, "-", "-", "not run"].map(cell);
        [cell(name).with_class("code")].into_iter().chain(others).collect()
    });
    let rows = result.limits.iter().map(|limit| {
        let class = match limit.verdict {
            Verdict::Met => "good",
            Verdict::Missed => "bad",
            Verdict::Unproven => "unproven",
        };
        let cells = cells(limit).into_iter().zip(["code", "", "", "", class]);
        cells.map(|(text, class)| cell(text).with_class(class)).collect()
    });
    Table::new(&["Limit", "Required", "Measured", "Margin", "Verdict"], rows.chain(not_run))
        .with_numeric_columns(1..4)
}

/// Why the limit is unproven, if it is. A remedy that one of the warnings `above` gives is not
/// repeated.
pub fn explanation(limit: &LimitVerdict, above: &[Warning]) -> Option<String> {
    let is_above = |remedy| above.iter().any(|warning| warning.message == remedy);
    let remedy = limit.remedy.as_deref();
    let remedy = remedy.map(|text| if is_above(text) { "see the warning above" } else { text });
    let with_others = |code: &str| [&[code.into()], &limit.other_codes[..]].concat().join(",");
    let codes = limit.code.as_deref().filter(|code| is_acceptable(code)).map(with_others);
    Some(waivers::explain(limit.reason.as_ref()?, remedy, codes.as_deref()))
}

/// A line for each cause of unproven limits.
pub fn explanations(limits: &[LimitVerdict], above: &[Warning]) -> Vec<String> {
    let mut groups: Vec<(String, Vec<&String>)> = Vec::new();
    for limit in limits {
        let Some(text) = explanation(limit, above) else { continue };
        match groups.iter_mut().find(|(known, _)| *known == text) {
            Some((_, names)) => names.push(&limit.name),
            None => groups.push((text, vec![&limit.name])),
        }
    }
    groups.iter().map(|(text, names)| format!("unproven: {}: {text}", abridge(names, 4))).collect()
}

/// "h100-better for 512 GPUs", if any limit was worked out for a number of GPUs.
pub fn scales(result: &RunResult) -> Option<String> {
    let scales = BTreeSet::from_iter(result.plan.scaled_limits.values().map(ToString::to_string));
    (!scales.is_empty()).then(|| abridge(&Vec::from_iter(scales), 3))
}

/// The limits that were met by a checkpoint's stall without fsync, which may be that of RAM.
pub fn met_without_fsync(result: &RunResult) -> Vec<String> {
    let is_met =
        |limit: &Limit| result.limits.iter().any(|each| each.passed && each.name == limit.key);
    let is_unsynced = |limit: &Limit| {
        result.workload(&limit.workload).is_some_and(|workload| {
            let findings = Findings::of(result, workload);
            findings.by(&UnsyncedCheckpoint).is_some_and(|found| found.affects(&limit.definition))
        })
    };
    let limits = result.plan.parsed_limits().unwrap_or_default().into_iter();
    limits.filter(is_met).filter(is_unsynced).map(|limit| limit.key).collect()
}

pub fn count(limits: &[LimitVerdict], verdict: Verdict) -> usize {
    limits.iter().filter(|limit| limit.verdict == verdict).count()
}

/// The verdict line of a valid run that did not meet every limit.
pub fn failure(limits: &[LimitVerdict]) -> String {
    let total = counted(limits.len() as u64, "limit");
    match (count(limits, Verdict::Missed), count(limits, Verdict::Unproven)) {
        (missed, 0) => format!("FAILED: {missed} of {total} missed"),
        (0, 1) => format!("UNPROVEN: 1 of {total} lacks proof, and none was missed"),
        (0, unproven) => format!("UNPROVEN: {unproven} of {total} lack proof, and none was missed"),
        (missed, unproven) => format!("FAILED: {missed} of {total} missed, {unproven} unproven"),
    }
}
