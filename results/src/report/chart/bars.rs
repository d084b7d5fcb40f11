//! One column a round: utilization by epoch, the stall of each checkpoint, the rate of each operation.

use stallbench_common::metric::{Statistic, Unit};
use stallbench_common::op::Op;

use super::axis::{Axis, largest};
use super::canvas::{Chart, HALF_WIDTH};
use super::plotted::{Side, which_repeat};
use crate::report::kinds::Bars;
use crate::result::{Round, WorkloadResult};

/// Up to this many columns have room for their values.
const MOST_LABELLED: usize = 8;
const MOST_COLUMNS: usize = 64;

/// The label and the value of each bar.
type Values = Vec<(String, f64)>;

pub fn draw(sides: &[Side]) -> Option<Chart> {
    let Side { workload, presentation, .. } = sides.first()?;
    let spec = presentation.bar_chart.as_ref()?;
    let all: Vec<_> = sides.iter().map(|side| values(&spec.bars, side.workload)).collect();
    let longest = all.iter().max_by_key(|values| values.len()).filter(|v| !v.is_empty())?;
    let (mut chart, repeat) = match spec.bars {
        Bars::ByRound(metric) => {
            let unit = workload.kind.metric(metric)?.unit;
            (vertical(spec.title, unit, sides, &all, longest), which_repeat(workload))
        }
        Bars::ByOperation(_) => (horizontal(spec.title, Unit::PerSecond, sides, &all, longest), ""),
    };
    chart.note = format!("{}{repeat}", spec.note);
    let lettered = sides.iter().filter(|side| side.letter.is_some()).map(|side| side.style(0, ""));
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

fn vertical(title: &str, unit: Unit, sides: &[Side], all: &[Values], longest: &Values) -> Chart {
    let highest = largest(all.iter().flatten().map(|(_, value)| *value));
    let up = &Axis::above(if unit == Unit::Ratio { 1.0 } else { highest }, unit);
    let names = longest.iter().enumerate().step_by(longest.len().div_ceil(10));
    let ticks = names.map(|(index, (name, _))| (index as f64 + 0.5, name.clone())).collect();
    let across = Axis::linear(longest.len() as f64, ticks);
    let (mut chart, plot) = Chart::new(title, HALF_WIDTH, 190.0, [72.0, 12.0], across);
    chart.rule(&plot, up);
    let count = longest.len() * sides.len();
    let width = ((plot.right - plot.left) * 0.8 / count as f64).min(64.0);
    for (place, (side, columns)) in sides.iter().zip(all).enumerate() {
        let class = side.style(0, "read").0;
        let top = |(index, (_, value)): (usize, &(String, f64))| {
            (plot.x(index as f64 + 0.5), plot.y(up, *value))
        };
        let tops = columns.iter().enumerate().map(top);
        if count > MOST_COLUMNS {
            chart.line(&format!("line {class}"), tops);
            continue;
        }
        for ((middle, y), (_, value)) in tops.zip(columns) {
            let left = middle + (place as f64 - sides.len() as f64 / 2.0) * width;
            chart.bar(&class, [left + 0.5, left + width - 0.5], [y, plot.bottom]);
            if count <= MOST_LABELLED {
                chart.text("middle small", left + width / 2.0, y - 9.0, &unit.format(*value));
            }
        }
    }
    chart
}

/// Names need more room than numbers, so their bars lie on their sides.
fn horizontal(title: &str, unit: Unit, sides: &[Side], all: &[Values], rows: &Values) -> Chart {
    let across = Axis::linear(largest(all.iter().flatten().map(|column| column.1)), Vec::new());
    let height = ((rows.len() * sides.len()) as f64 * 14.0).max(190.0);
    let (mut chart, plot) = Chart::new(title, HALF_WIDTH, height, [84.0, 76.0], across);
    for (row, (name, _)) in rows.iter().enumerate() {
        let [top, bottom] = plot.row(row, rows.len());
        let thickness = ((bottom - top - 4.0) / sides.len() as f64).min(22.0);
        let middle = (top + bottom) / 2.0;
        chart.text("end", plot.left - 8.0, middle, name);
        for (place, (side, columns)) in sides.iter().zip(all).enumerate() {
            let Some((_, value)) = columns.iter().find(|column| column.0 == *name) else {
                continue;
            };
            let y = middle + (place as f64 - sides.len() as f64 / 2.0) * thickness;
            chart.bar(
                &side.style(0, "read").0,
                [plot.left, plot.x(*value)],
                [y, y + thickness - 1.0],
            );
            chart.text("small", plot.x(*value) + 5.0, y + thickness / 2.0, &unit.format(*value));
        }
    }
    chart
}
