//! A result's figures as every report shows them: headlines, caveats, limits and all metrics.

use stallbench_common::metric::{CONTENDED, DRAIN, QUIET, Unit};
use stallbench_common::op::Op;
use stallbench_common::plan::KindName;

use super::table::{Cell, Table, cell};
use super::text::limit_cells;
use crate::result::{EventEffect, Metric, RunResult, Spread, Status, WorkloadResult};
use crate::trust::Findings;

const OP_SUFFIXES: [&str; 8] = ["ops", "rate", "bytes", "throughput", "p50", "p99", "p999", "max"];
const OP_PREFIXES: [&str; 4] = ["", CONTENDED, QUIET, DRAIN];
/// Shown at the top too, where a workload has them.
const OCCASIONAL_HEADLINES: [&str; 4] =
    ["time_to_safe_mean", "break_even_epochs", "gap_max", "recovery_max"];

pub struct Headline {
    pub label: String,
    pub figure: Cell,
}

/// A metric's name in words.
pub fn label(metric: &str) -> String {
    match metric {
        "stall_mean" => "mean stall".into(),
        "stall_max" => "longest stall".into(),
        "restore_mean" => "mean restore".into(),
        "load_mean" => "mean load time".into(),
        "stage_mean" => "staging time".into(),
        "time_to_safe_mean" => "mean time until safe".into(),
        "break_even_epochs" => "epochs until it pays".into(),
        "lost_fraction" => "accelerator time lost".into(),
        "gap_max" => "longest gap".into(),
        "recovery_max" => "time to recover".into(),
        "utilization" => "accelerator utilization".into(),
        _ => metric.replace("p999", "p99.9").replace('_', " "),
    }
}

pub fn unit_symbol(unit: Unit) -> String {
    serde_json::json!(unit).as_str().unwrap_or_default().into()
}

pub fn status_name(status: Status) -> String {
    serde_json::json!(status).as_str().unwrap_or_default().into()
}

/// The value, with the repeats' range as its note.
fn figure(metric: &Metric) -> Cell {
    let spread = metric.spread.filter(|spread| spread.min < spread.max);
    let range = spread.map(|spread| range(metric.unit, spread.min, spread.max));
    cell(metric.unit.format(metric.value)).noted(range.unwrap_or_default())
}

/// Explains [`margin`].
pub const MARGIN_LEGEND: &str =
    "± gives the 95% interval of the repeats' mean, as a share of that mean.";

/// "±3.1%".
pub fn margin(spread: Option<Spread>) -> Option<String> {
    let spread = spread.filter(|spread| spread.mean > 0.0)?;
    Some(match spread.high / spread.mean - 1.0 {
        share if share > 1.0 => "±over 100%".into(),
        share => format!("±{}", Unit::Ratio.format(share)),
    })
}

/// "26.2 to 50.5 ms", but "900 µs to 1.20 ms".
fn range(unit: Unit, min: f64, max: f64) -> String {
    let (min, max) = (unit.format(min), unit.format(max));
    match (min.split_once(' '), max.split_once(' ')) {
        (Some((number, a)), Some((_, b))) if a == b => format!("{number} to {max}"),
        _ => format!("{min} to {max}"),
    }
}

pub fn headlines(workload: &WorkloadResult) -> Vec<Headline> {
    let headline = |name: &&str| {
        Some(Headline { label: label(name), figure: figure(workload.metrics.get(*name)?) })
    };
    let lost = workload.value("checkpoint_stall_total").map(|_| &"lost_fraction");
    let names = lost.into_iter().chain(workload.kind.headlines()).chain(&OCCASIONAL_HEADLINES);
    let split = splits(workload).into_iter().map(|(name, [quiet, contended])| Headline {
        label: format!("contended {name}"),
        figure: cell(contended.unit.format(contended.value))
            .noted(format!("{} when quiet", quiet.unit.format(quiet.value))),
    });
    names.filter_map(headline).chain(split).collect()
}

/// The labels of the metrics that have both a quiet and a contended value, with those.
pub fn splits(workload: &WorkloadResult) -> Vec<(String, [&Metric; 2])> {
    let pair = |name: &str| {
        let [quiet, contended] =
            [QUIET, CONTENDED].map(|prefix| workload.metrics.get(&format!("{prefix}{name}")));
        Some((label(name), [quiet?, contended?]))
    };
    split_metrics(workload.kind).filter_map(pair).collect()
}

/// The metrics by which a workload's contended time is set against its quiet time.
pub fn split_metrics(kind: KindName) -> impl Iterator<Item = &'static str> {
    let extra: &[_] = match kind {
        KindName::Checkpoint | KindName::Stage => &["write_p99"],
        KindName::Load => &["read_p99"],
        _ => &[],
    };
    kind.headlines().iter().chain(extra).copied()
}

pub fn effect_in_words(effect: &EventEffect) -> String {
    let time = |seconds| Unit::Seconds.format(seconds);
    let Some(gap) = effect.gap else {
        return "NOT TESTED: the workload wanted no I/O while it lasted".into();
    };
    let gap = match gap > 0.0 {
        true => format!("no I/O for {} (±{})", time(gap), time(effect.resolution)),
        false => "no gap".into(),
    };
    let dip = |dip| Unit::Ratio.format(dip);
    match (effect.dip, effect.recovery) {
        (None, _) => format!("{gap}; too little time around it to tell a dip"),
        (Some(depth), None) => format!("{gap}; dip {}; NEVER RECOVERED", dip(depth)),
        (Some(depth), Some(0.0)) => format!("{gap}; dip {}", dip(depth)),
        (Some(depth), Some(after)) => {
            format!("{gap}; dip {}; recovered after {}", dip(depth), time(after))
        }
    }
}

/// The caveats in words, and the straggler.
pub fn flags(result: &RunResult, workload: &WorkloadResult) -> Vec<String> {
    let caveats = Findings::of(result, workload).caveats().into_iter().map(|c| c.words().into());
    caveats.chain(workload.straggler.iter().map(|node| format!("straggler: {node}"))).collect()
}

pub fn limits(result: &RunResult) -> Table {
    let rows = result.limits.iter().map(|limit| {
        let classes = ["code", "", "", "", if limit.passed { "good" } else { "bad" }];
        limit_cells(limit).into_iter().zip(classes).map(|(text, c)| cell(text).styled(c)).collect()
    });
    Table::of_text(&["Limit", "Required", "Measured", "Margin", "Verdict"], rows).with_numbers(1..4)
}

pub fn warnings(result: &RunResult) -> Table {
    let rows = result.warnings.iter().map(|warning| {
        let workload = cell(warning.workload.as_deref().unwrap_or("all"));
        vec![workload, cell(&warning.message), cell(&warning.code).styled("code")]
    });
    Table::of_text(&["Workload", "Warning", "Code"], rows)
}

fn op_stems() -> impl Iterator<Item = String> {
    OP_PREFIXES.into_iter().flat_map(|prefix| Op::ALL.map(|op| format!("{prefix}{}", op.name())))
}

/// A row for each operation.
pub fn operations(workload: &WorkloadResult) -> Table {
    let row = |stem: String| {
        let metrics = OP_SUFFIXES.map(|end| workload.metrics.get(&format!("{stem}_{end}")));
        let figures = metrics.iter().map(|metric| metric.map(figure).unwrap_or_default());
        let cells = [cell(&stem).styled("code")].into_iter().chain(figures);
        workload.value(&format!("{stem}_ops")).filter(|count| *count > 0.0).map(|_| cells.collect())
    };
    let head = ["Operation", "Count", "Rate", "Bytes", "Throughput", "p50", "p99", "p99.9", "Max"];
    Table::of_text(&head, op_stems().filter_map(row)).with_numbers(1..head.len())
}

/// The metrics that `operations` leaves out.
pub fn other_metrics(workload: &WorkloadResult) -> Vec<Headline> {
    let is_of_op = |name: &str| {
        name.rsplit_once('_').is_some_and(|(stem, end)| {
            OP_SUFFIXES.contains(&end) && op_stems().any(|known| known == stem)
        })
    };
    let others = workload.metrics.iter().filter(|(name, _)| !is_of_op(name));
    others.map(|(name, metric)| Headline { label: name.clone(), figure: figure(metric) }).collect()
}
