//! The cluster's throughput over time.

use stallbench_common::metric::Unit;
use stallbench_common::plan::KindName;

use super::axis::{Axis, largest};
use super::{Chart, FULL_WIDTH, Plot, Side, TIME_MARGINS, which_repeat};
use crate::result::{Repeat, Series};

/// With more rounds than this, their bands would be a blur.
const MOST_BANDS: usize = 60;

struct Flow<'a> {
    class: String,
    label: String,
    interval: f64,
    amounts: &'a [u64],
}

pub fn unit(kind: KindName) -> Unit {
    if kind == KindName::Metadata { Unit::PerSecond } else { Unit::BytesPerSecond }
}

/// The columns of a series that tell how a workload of this kind is getting on.
pub fn columns(kind: KindName, series: &Series) -> Vec<(&'static str, &[u64])> {
    match kind {
        KindName::Metadata => vec![("operations", &series.ops)],
        _ => vec![("write", &series.write_bytes), ("read", &series.read_bytes)],
    }
}

fn flows<'a>(side: &Side<'a>) -> Vec<Flow<'a>> {
    let series = side.workload.repeats.last().map(|repeat| &repeat.series);
    let Some(series) = series.filter(|series| series.interval > 0.0) else { return Vec::new() };
    let moving = columns(side.workload.kind, series)
        .into_iter()
        .filter(|(_, amounts)| amounts.iter().any(|amount| *amount > 0));
    let flow = |(index, (name, amounts))| {
        let (class, label) = side.style(index, name);
        Flow { class, label, interval: series.interval, amounts }
    };
    moving.enumerate().map(flow).collect()
}

pub fn draw(sides: &[Side]) -> Option<Chart> {
    let flows: Vec<_> = sides.iter().flat_map(flows).collect();
    let (workload, interval) = (sides.first()?.workload, flows.first()?.interval);
    let span = largest(flows.iter().map(|flow| flow.amounts.len() as f64 * flow.interval));
    let rates =
        flows.iter().flat_map(|f| f.amounts.iter().map(|amount| *amount as f64 / f.interval));
    let up = Axis::above(largest(rates), unit(workload.kind));
    let (title, caveat) = match workload.kind {
        KindName::Metadata => ("Operations over time", ""),
        _ if workload.value("write_bytes").is_none() => ("Throughput over time", ""),
        _ => (
            "Throughput over time",
            " A buffered write ends in the client's RAM, so peaks may exceed what the storage takes, and an fsync shows as a gap.",
        ),
    };
    let margins = if sides.len() == 1 { TIME_MARGINS } else { [TIME_MARGINS[0], 24.0] };
    let (mut chart, plot) = Chart::new(title, FULL_WIDTH, 150.0, margins, Axis::time(span));
    if let ([_], Some(repeat)) = (sides, workload.repeats.last()) {
        add_bands(&mut chart, &plot, repeat);
        add_averages(&mut chart, &plot, &up, repeat);
    }
    chart.rule(&plot, &up);
    let slot = match flows.iter().all(|flow| flow.interval == interval) {
        true => Unit::Seconds.format(interval),
        false => "interval".into(),
    };
    chart.note =
        format!("What ended in each {slot}, on all nodes.{caveat}{}", which_repeat(workload));
    for flow in flows {
        let step = |(slot, amount): (usize, &u64)| {
            let y = plot.y(&up, *amount as f64 / flow.interval);
            [slot, slot + 1].map(|edge| (plot.x(edge as f64 * flow.interval), y))
        };
        let end = (plot.x(flow.amounts.len() as f64 * flow.interval), plot.bottom);
        let steps = flow.amounts.iter().enumerate().flat_map(step);
        let outline = [(plot.left, plot.bottom)].into_iter().chain(steps).chain([end]);
        chart.line(&format!("line area {}", flow.class), outline);
        chart.legend.push((format!("line {}", flow.class), flow.label));
    }
    Some(chart)
}

/// Shades the timed rounds, and names those that are wide enough.
fn add_bands(chart: &mut Chart, plot: &Plot, repeat: &Repeat) {
    if repeat.rounds.len() > MOST_BANDS {
        return;
    }
    for round in &repeat.rounds {
        let (left, right) = (plot.x(round.start), plot.x(round.start + round.duration));
        chart.bar("band", [left + 0.5, right - 0.5], [plot.top - 18.0, plot.bottom]);
        if right - left > 6.0 * round.phase.len() as f64 {
            chart.text("middle small", (left + right) / 2.0, plot.top - 10.0, &round.phase);
        }
    }
    chart.legend.push(("swatch band".into(), "timed".into()));
}

/// Marks the figures that count, so that nobody quotes a peak instead.
fn add_averages(chart: &mut Chart, plot: &Plot, up: &Axis, repeat: &Repeat) {
    let mut averages: Vec<_> = ["write", "read"]
        .into_iter()
        .filter_map(|op| Some((op, *repeat.metrics.get(&format!("{op}_throughput"))?)))
        .filter(|(_, rate)| up.holds(*rate))
        .collect();
    averages.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut free_from = 0.0;
    for (op, rate) in &averages {
        let y = plot.y(up, *rate);
        chart.line(&format!("guide {op}"), [(plot.left, y), (plot.right + 4.0, y)]);
        let label = format!("{op} {}", Unit::BytesPerSecond.format(*rate));
        chart.text("strong", plot.right + 10.0, y.max(free_from), &label);
        free_from = y + 14.0;
    }
    if !averages.is_empty() {
        chart.legend.push(("guide neutral".into(), "bytes over timed seconds".into()));
    }
}
