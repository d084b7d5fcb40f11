//! Bar charts: a metric in each round, or the rate of each operation.

use stallbench_common::metric::{Statistic, Unit};
use stallbench_common::op::Op;

use super::axis::{Axis, largest};
use super::canvas::{Chart, HALF_WIDTH};
use super::plotted::{PlottedWorkload, last_repeat_note};
use crate::report::kinds::Bars;
use crate::result::{Round, WorkloadResult};

/// Up to this many bars have room for a label with their value.
const MAX_LABELLED: usize = 8;
const MAX_BARS: usize = 64;

/// The label and the value of each bar.
type Values = Vec<(String, f64)>;

pub fn draw(workloads: &[PlottedWorkload]) -> Option<Chart> {
    let PlottedWorkload { workload, presentation, .. } = workloads.first()?;
    let spec = presentation.bar_chart.as_ref()?;
    let all: Vec<_> =
        workloads.iter().map(|plotted| values(&spec.bars, plotted.workload)).collect();
    let longest = all.iter().max_by_key(|values| values.len()).filter(|v| !v.is_empty())?;
    let (mut chart, repeat) = match spec.bars {
        Bars::ByRound(metric) => {
            let unit = workload.kind.metric(metric)?.unit;
            (vertical(spec.title, unit, workloads, &all, longest), last_repeat_note(workload))
        }
        Bars::ByOperation(_) => {
            (horizontal(spec.title, Unit::PerSecond, workloads, &all, longest), "")
        }
    };
    chart.note = format!("{}{repeat}", spec.note);
    let lettered = workloads
        .iter()
        .filter(|plotted| plotted.letter.is_some())
        .map(|plotted| plotted.style(0, ""));
    chart.legend = lettered.map(|(class, label)| (format!("swatch {class}"), label)).collect();
    Some(chart)
}

fn values(bars: &Bars, workload: &WorkloadResult) -> Values {
    match bars {
        Bars::ByRound(metric) => {
            let bar = |round: &Round| {
                Some((round.index.saturating_add(1).to_string(), *round.metrics.get(*metric)?))
            };
            let rounds = workload.repeats.last().into_iter().flat_map(|repeat| &repeat.rounds);
            rounds.filter_map(bar).collect()
        }
        Bars::ByOperation(ops) => {
            let bar =
                |op: &Op| Some((op.name().into(), workload.value(&Statistic::Rate.name(*op))?));
            ops.iter().filter_map(bar).collect()
        }
    }
}

fn vertical(
    title: &str,
    unit: Unit,
    workloads: &[PlottedWorkload],
    all: &[Values],
    longest: &Values,
) -> Chart {
    let highest = largest(all.iter().flatten().map(|(_, value)| *value));
    let y_axis = &Axis::from_zero(if unit == Unit::Ratio { 1.0 } else { highest }, unit);
    let names = longest.iter().enumerate().step_by(longest.len().div_ceil(10));
    let ticks = names.map(|(index, (name, _))| (index as f64 + 0.5, name.clone())).collect();
    let x_axis = Axis::linear(longest.len() as f64, ticks);
    let (mut chart, plot) = Chart::new(title, HALF_WIDTH, 190.0, [72.0, 12.0], x_axis);
    chart.y_grid(&plot, y_axis);
    let count = longest.len() * workloads.len();
    let width = ((plot.right - plot.left) * 0.8 / count as f64).min(64.0);
    for (position, (plotted, values)) in workloads.iter().zip(all).enumerate() {
        let class = plotted.style(0, "read").0;
        let top = |(index, (_, value)): (usize, &(String, f64))| {
            (plot.x(index as f64 + 0.5), plot.y(y_axis, *value))
        };
        let tops = values.iter().enumerate().map(top);
        if count > MAX_BARS {
            chart.line(&format!("line {class}"), tops);
            continue;
        }
        for ((middle, y), (_, value)) in tops.zip(values) {
            let left = middle + (position as f64 - workloads.len() as f64 / 2.0) * width;
            chart.bar(&class, [left + 0.5, left + width - 0.5], [y, plot.bottom]);
            if count <= MAX_LABELLED {
                chart.text("middle small", left + width / 2.0, y - 9.0, &unit.format(*value));
            }
        }
    }
    chart
}

/// Horizontal bars leave room for the operations' names.
fn horizontal(
    title: &str,
    unit: Unit,
    workloads: &[PlottedWorkload],
    all: &[Values],
    rows: &Values,
) -> Chart {
    let x_axis = Axis::linear(largest(all.iter().flatten().map(|bar| bar.1)), Vec::new());
    let height = ((rows.len() * workloads.len()) as f64 * 14.0).max(190.0);
    let (mut chart, plot) = Chart::new(title, HALF_WIDTH, height, [84.0, 76.0], x_axis);
    for (row, (name, _)) in rows.iter().enumerate() {
        let [top, bottom] = plot.row(row, rows.len());
        let thickness = ((bottom - top - 4.0) / workloads.len() as f64).min(22.0);
        let middle = (top + bottom) / 2.0;
        chart.text("end", plot.left - 8.0, middle, name);
        for (position, (plotted, values)) in workloads.iter().zip(all).enumerate() {
            let Some((_, value)) = values.iter().find(|bar| bar.0 == *name) else {
                continue;
            };
            let y = middle + (position as f64 - workloads.len() as f64 / 2.0) * thickness;
            chart.bar(
                &plotted.style(0, "read").0,
                [plot.left, plot.x(*value)],
                [y, y + thickness - 1.0],
            );
            chart.text("small", plot.x(*value) + 5.0, y + thickness / 2.0, &unit.format(*value));
        }
    }
    chart
}
