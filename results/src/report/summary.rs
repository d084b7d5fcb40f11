//! A workload's main figures, as labelled lines of text.

use stallbench_common::metric::{CONTENDED, QUIET, Unit};
use stallbench_common::op::Op;
use stallbench_common::plan::{Kind, KindName, Workload};
use stallbench_common::text::abridge;

use super::figures::{effect_in_words, label, margin, split_metrics};
use super::text::cache;
use crate::result::WorkloadResult;

const MOST_EPOCHS: usize = 8;
const MOST_EVENTS: usize = 6;

/// Fills each `{metric}` in. None if the workload lacks one. `{metric±}` adds the 95% interval.
fn fill(workload: &WorkloadResult, template: &str) -> Option<String> {
    let mut parts = template.split('{');
    let start = parts.next()?.to_owned();
    parts.try_fold(start, |text, part| {
        let (name, rest) = part.split_once('}')?;
        let metric = workload.metrics.get(name.trim_end_matches('±'))?;
        let interval =
            margin(metric.spread.filter(|_| name.ends_with('±'))).map(|m| format!(" {m}"));
        Some(format!(
            "{text}{}{}{rest}",
            metric.unit.format(metric.value),
            interval.unwrap_or_default()
        ))
    })
}

pub fn rows(workload: &WorkloadResult, planned: Option<&Workload>) -> Vec<(&'static str, String)> {
    let tail = |op: &str| {
        format!("p50 {{{op}_p50}}, p99 {{{op}_p99}}, p99.9 {{{op}_p999}}, max {{{op}_max}}")
    };
    let flow = |op: &str| format!("{{{op}_throughput±}}; {}", tail(op));
    let mut templates: Vec<(&str, String)> = match workload.kind {
        KindName::Checkpoint => vec![
            (
                "stall",
                match workload.value("idle_fraction") {
                    // There was no interval.
                    Some(1.0) | None => "{stall_mean±} mean, {stall_max} max",
                    Some(_) => "{stall_mean±} mean, {stall_max} max; accelerators idle {idle_fraction}",
                }.into(),
            ),
            (
                "spent in",
                "open {stall_open}, write {stall_write}, fsync {stall_fsync}, close \
                 {stall_close}, commit {stall_commit}, harness {stall_harness}"
                    .into(),
            ),
            ("write", "{write_throughput±}".into()),
            ("drain", "{drain_mean±} mean, {drain_max} max; {drain_write_throughput}".into()),
            ("safe after", "{time_to_safe_mean±} mean, {time_to_safe_max} max".into()),
            (
                "backpressure",
                "{stall_backpressure} of the mean stall, {backpressure_max} max".into(),
            ),
            ("restore", "{restore_mean±} mean, {restore_max} max; {read_throughput}".into()),
        ],
        KindName::Epoch => vec![
            (
                "utilization",
                format!(
                    "{{utilization±}}; stalled {{stall_total}} {}{}, {{step_stall_max}} at most for one step's data",
                    if workload.repeats.len() > 1 { "a repeat" } else { "in all" },
                    workload.value("checkpoint_stall_total").map_or("", |_| " with the checkpoints")
                ),
            ),
            (
                "time lost",
                "{lost_fraction±} end to end; {checkpoint_stall_total} of it to checkpoints".into(),
            ),
            ("by epoch", by_epoch(workload)),
            (
                "read",
                "{read_throughput±}; {samples} samples at {sample_rate}, {samples_dropped} left unread"
                    .into(),
            ),
            ("sample", tail("sample")),
        ],
        KindName::Stream => vec![
            (
                "write",
                "{write_throughput±} ({first_finisher_write_throughput} to the first finisher), \
                 IOPS {write_rate}, {write_bytes}"
                    .into(),
            ),
            ("", tail("write")),
            ("fsync", "{fsync_ops} in all; p50 {fsync_p50}, max {fsync_max}".into()),
            (
                "read",
                "{read_throughput±} ({first_finisher_read_throughput} to the first finisher), \
                 IOPS {read_rate}, {read_bytes}"
                    .into(),
            ),
            ("", tail("read")),
        ],
        KindName::Load => vec![
            ("load", "{load_mean±} mean, {load_max} max, until the last node is ready".into()),
            ("read", flow("read")),
        ],
        KindName::Stage => vec![
            ("stage", "{stage_mean±}, until the last node has its copy; {write_throughput}".into()),
            ("pays", "from epoch {break_even_epochs}".into()),
        ],
        KindName::Metadata => {
            let shown = Op::ALL
                .into_iter()
                .filter(|op| !matches!(op, Op::Read | Op::Write | Op::Fsync | Op::Close))
                .map(Op::name);
            let label = |op| if op == "open" { "open, read" } else { op };
            shown.map(|op| (label(op), format!("{{{op}_rate±}}; {}", tail(op)))).collect()
        }
    };
    templates.extend([
        ("first byte", tail("first_byte")),
        ("requests", "{requests}; {retries} retried, {requests_throttled} throttled".into()),
    ]);
    let filled = templates
        .into_iter()
        .filter_map(|(label, template)| Some((label, fill(workload, &template)?)));
    let mut rows: Vec<_> = filled.filter(|(_, text)| !text.is_empty()).collect();
    if planned.is_some_and(|p| matches!(&p.kind, Kind::Stream(spec) if spec.one_at_a_time)) {
        rows.extend(["write", "read"].into_iter().filter_map(|op| by_node(workload, op)));
    }
    rows.extend(contention(workload));
    let events = workload.repeats.iter().flat_map(|repeat| &repeat.events).take(MOST_EVENTS);
    rows.extend(
        events.map(|event| ("event", format!("{}: {}", event.name, effect_in_words(event)))),
    );
    rows.extend(cache(workload).map(|text| ("cache", text)));
    rows.extend(workload.straggler.clone().map(|node| ("straggler", node)));
    rows
}

/// A line for the others' bursts, and one for the time between them.
fn contention(workload: &WorkloadResult) -> Vec<(&'static str, String)> {
    let Some(share) = workload.value("contended_fraction") else { return Vec::new() };
    let row = |(title, prefix, share): (&'static str, &str, f64)| {
        let figure = |name: &str| fill(workload, &format!("{} {{{prefix}{name}}}", label(name)));
        let figures: Vec<_> = split_metrics(workload.kind).filter_map(figure).collect();
        (share > 0.0).then(|| {
            (title, format!("{} of the time: {}", Unit::Ratio.format(share), figures.join(", ")))
        })
    };
    [("contended", CONTENDED, share), ("quiet", QUIET, 1.0 - share)]
        .into_iter()
        .filter_map(row)
        .collect()
}

fn by_node(workload: &WorkloadResult, op: &str) -> Option<(&'static str, String)> {
    let metric = format!("{op}_throughput");
    let mut rates: Vec<_> = workload
        .nodes
        .iter()
        .filter_map(|node| Some((*node.metrics.get(&metric)?, &node.name)))
        .collect();
    rates.sort_by(|a, b| a.0.total_cmp(&b.0));
    let [slowest, .., fastest] = rates[..] else { return None };
    let [low, middle, high] = [slowest, rates[rates.len() / 2], fastest]
        .map(|(rate, _)| Unit::BytesPerSecond.format(rate));
    let middle = if rates.len() > 2 { format!(", median {middle}") } else { String::new() };
    Some(("by node", format!("{op} {low} on {}{middle}, {high} on {}", slowest.1, fastest.1)))
}

fn by_epoch(workload: &WorkloadResult) -> String {
    let rounds =
        workload.repeats.last().iter().flat_map(|repeat| &repeat.rounds).collect::<Vec<_>>();
    let (metric, unit) = match workload.value("utilization") {
        Some(_) => ("utilization", Unit::Ratio),
        None => ("read_throughput", Unit::BytesPerSecond),
    };
    let values: Vec<_> =
        rounds.iter().filter_map(|round| Some(unit.format(*round.metrics.get(metric)?))).collect();
    if values.len() > 1 { abridge(&values, MOST_EPOCHS) } else { String::new() }
}
