//! The one table of the preset `survey`, and of plans that were copied from it.

use stallbench_common::plan::{Plan, Workload, presets};
use stallbench_common::units::Bytes;

use super::Overview;
use crate::analysis::bottleneck_of;
use crate::report::kinds::rows::fill;
use crate::report::table::{Cell, Table, cell};
use crate::result::{Bottleneck, RunResult};
use crate::trust::Findings;

struct Row {
    label: &'static str,
    workload: &'static str,
    metric: &'static str,
    /// A template of what stands beside the metric. `SIZE` is the size of a checkpoint.
    detail: &'static str,
}

const fn row(
    label: &'static str,
    workload: &'static str,
    metric: &'static str,
    detail: &'static str,
) -> Row {
    Row { label, workload, metric, detail }
}

const ROWS: [Row; 12] = [
    row("write bandwidth", "write", "write_throughput", ""),
    row("read bandwidth", "read", "read_throughput", ""),
    row("random write IOPS", "random-write", "write_rate", "p99 {write_p99}"),
    row("random read IOPS", "random-read", "read_rate", "p99 {read_p99}"),
    row("read latency", "read-latency", "read_p50", "p99 {read_p99}"),
    row("fsync latency", "sync-latency", "fsync_p50", "p99 {fsync_p99}"),
    row("file creates", "files", "create_rate", "p99 {create_p99}"),
    row("file stats", "files", "stat_rate", "p99 {stat_p99}"),
    row("file removes", "files", "remove_rate", "p99 {remove_p99}"),
    row("checkpoint save", "save", "write_throughput", "SIZE in {stall_mean}"),
    row("checkpoint restore", "save", "read_throughput", "SIZE in {restore_mean}"),
    row("training epoch", "train", "read_throughput", "{sample_rate} samples"),
];

/// Whether it has each of the preset's workloads, by name and kind. The plan may be called anything.
fn is_survey(plan: &Plan) -> bool {
    let has = |own: &Workload| {
        plan.workload(&own.common.name).is_some_and(|found| found.kind.name() == own.kind.name())
    };
    presets::plan("survey").is_some_and(|preset| preset.workloads.iter().all(has))
}

pub fn overview(result: &RunResult) -> Option<Overview> {
    if !is_survey(&result.plan) {
        return None;
    }
    let (mut rows, mut notes, mut covered) = (Vec::new(), Vec::new(), Vec::new());
    for Row { label, workload: name, metric, detail } in ROWS {
        let Some(workload) = result.workload(name).filter(|each| each.complete) else { continue };
        let Some(figure) = fill(workload, &format!("{{{metric}±}}")) else { continue };
        let saved = workload.value("write_bytes").zip(workload.value("checkpoints"));
        let size = Bytes(saved.map_or(0, |(bytes, count)| (bytes / count) as u64)).to_string();
        let beside = detail.split(['{', '}']).nth(1).filter(|name| workload.value(name).is_some());
        let detail = fill(workload, &detail.replace("SIZE", &size)).unwrap_or_default();

        let findings = Findings::of(result, workload);
        let doubt = match (findings.against_capacity(metric), beside) {
            (Some(finding), _) => Some((finding, "UNPROVEN", label.into())),
            (None, Some(name)) => (findings.against_capacity(name))
                .map(|finding| (finding, "detail UNPROVEN", format!("{name} of {label}"))),
            (None, None) => None,
        };
        let proof = doubt.map_or_else(Cell::default, |(finding, mark, figure)| {
            notes.push(format!("unproven: {figure}: {}", finding.reason));
            cell(mark).with_class("bad")
        });
        // The latencies are of one operation at a time, which has no bottleneck.
        let is_rate = workload.kind.metric(metric).is_some_and(|known| known.is_rate());
        let bottleneck = bottleneck_of(result, workload, metric).filter(|_| is_rate);
        let cause = bottleneck.map(|found| Bottleneck { phase: None, ..found }.headline());
        rows.push(vec![
            cell(label),
            cell(figure),
            cell(detail),
            proof,
            cell(cause.unwrap_or_default()),
        ]);
        covered.push(name);
    }
    let table = Table::new(&["Figure", "Result", "Detail", "Proof", "Bottleneck"], rows);
    (!covered.is_empty()).then(|| Overview {
        title: "Survey",
        table: table.with_numeric_columns(1..2),
        notes,
        covered,
    })
}
