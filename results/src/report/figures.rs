//! The figures that several report formats show: key metrics, caveats, warnings and operations.

use std::collections::HashSet;

use stallbench_common::metric::{CONTENDED, DRAIN, QUIET, Statistic};
use stallbench_common::op::Op;

use super::format::{label, range};
use super::kinds::{Presentation, presentation};
use super::table::{Cell, Table, cell};
use crate::result::{Metric, RunResult, WorkloadResult};
use crate::trust::Findings;

/// Key metrics of any workload that ran during an event.
const EVENT_METRICS: [&str; 2] = ["gap_max", "recovery_max"];

pub struct LabelledFigure {
    pub label: String,
    pub figure: Cell,
}

/// The value, with the repeats' range as its note.
fn figure(metric: &Metric) -> Cell {
    let spread = metric.spread.filter(|spread| spread.min < spread.max);
    let range = spread.map(|spread| range(metric.unit, spread.min, spread.max));
    cell(metric.unit.format(metric.value)).with_note(range.unwrap_or_default())
}

pub fn headlines(result: &RunResult, workload: &WorkloadResult) -> Vec<LabelledFigure> {
    let headline = |name: &&str| {
        Some(LabelledFigure { label: label(name), figure: figure(workload.metrics.get(*name)?) })
    };
    let shown = presentation(result, workload);
    let names = shown.key_metrics.iter().chain(&EVENT_METRICS);
    let split =
        quiet_and_contended(workload, &shown).into_iter().map(|(name, [quiet, contended])| {
            LabelledFigure {
                label: format!("contended {name}"),
                figure: cell(contended.unit.format(contended.value))
                    .with_note(format!("{} when quiet", quiet.unit.format(quiet.value))),
            }
        });
    names.filter_map(headline).chain(split).collect()
}

/// The label, quiet value and contended value of each contention metric that has both values.
pub fn quiet_and_contended<'a>(
    workload: &'a WorkloadResult,
    shown: &Presentation,
) -> Vec<(String, [&'a Metric; 2])> {
    let pair = |name: &str| {
        let [quiet, contended] =
            [QUIET, CONTENDED].map(|prefix| workload.metrics.get(&format!("{prefix}{name}")));
        Some((label(name), [quiet?, contended?]))
    };
    shown.contention_metrics.iter().copied().filter_map(pair).collect()
}

/// The workload's caveats in words, and its straggler if it has one.
pub fn flags(result: &RunResult, workload: &WorkloadResult) -> Vec<String> {
    let caveats = Findings::of(result, workload).caveats().into_iter().map(|c| c.words().into());
    caveats.chain(workload.straggler.iter().map(|node| format!("straggler: {node}"))).collect()
}

pub fn warnings(result: &RunResult) -> Table {
    let rows = result.warnings.iter().map(|warning| {
        let workload = cell(warning.workload.as_deref().unwrap_or("all"));
        vec![workload, cell(&warning.message), cell(&warning.code).with_class("code")]
    });
    Table::new(&["Workload", "Warning", "Code"], rows)
}

/// The rows that the table of operations can have: a prefix of metric names, and an operation.
fn operation_rows() -> impl Iterator<Item = (&'static str, Op)> {
    ["", CONTENDED, QUIET, DRAIN].into_iter().flat_map(|prefix| Op::ALL.map(|op| (prefix, op)))
}

/// The names of the metrics in one row of that table, in the order of its columns.
fn operation_metrics((prefix, op): (&str, Op)) -> impl Iterator<Item = String> {
    use Statistic::*;
    let latencies = Statistic::QUANTILES.map(|(suffix, quantile)| Latency(suffix, quantile));
    let columns = [Ops, Rate, Bytes, Throughput].into_iter().chain(latencies);
    columns.map(move |statistic| format!("{prefix}{}", statistic.name(op)))
}

/// A row for each operation that the workload performed.
pub fn operations(workload: &WorkloadResult) -> Table {
    let row = |(prefix, op): (&str, Op)| {
        let count = workload.value(&format!("{prefix}{}", Statistic::Ops.name(op)))?;
        let figures = operation_metrics((prefix, op))
            .map(|name| workload.metrics.get(&name).map(figure).unwrap_or_default());
        let name = cell(format!("{prefix}{}", op.name())).with_class("code");
        (count > 0.0).then(|| [name].into_iter().chain(figures).collect())
    };
    let head = ["Operation", "Count", "Rate", "Bytes", "Throughput", "p50", "p99", "p99.9", "Max"];
    Table::new(&head, operation_rows().filter_map(row)).with_numeric_columns(1..head.len())
}

/// The metrics that `operations` leaves out.
pub fn other_metrics(workload: &WorkloadResult) -> Vec<LabelledFigure> {
    let in_table: HashSet<_> = operation_rows().flat_map(operation_metrics).collect();
    let others = workload.metrics.iter().filter(|(name, _)| !in_table.contains(*name));
    others
        .map(|(name, metric)| LabelledFigure { label: name.clone(), figure: figure(metric) })
        .collect()
}
