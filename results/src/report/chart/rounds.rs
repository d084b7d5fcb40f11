//! One column a round: utilization by epoch, the stall of each checkpoint, the rate of each operation.

use stallbench_common::metric::Unit;
use stallbench_common::op::Op;
use stallbench_common::plan::KindName;

use super::axis::{Axis, largest};
use super::{Chart, HALF_WIDTH, Side, which_repeat};
use crate::result::{Round, WorkloadResult};

/// Up to this many columns have room for their values.
const MOST_LABELLED: usize = 8;
const MOST_COLUMNS: usize = 64;

struct Subject {
    title: &'static str,
    note: &'static str,
    unit: Unit,
    /// None for the rate of each operation.
    metric: Option<&'static str>,
}

fn subject(workload: &WorkloadResult) -> Option<Subject> {
    let (title, note, unit, metric) = match workload.kind {
        KindName::Epoch if workload.value("utilization").is_some() => (
            "Utilization by epoch",
            "Compute time over elapsed time, without each epoch's first step.",
            Unit::Ratio,
            Some("utilization"),
        ),
        KindName::Epoch => (
            "Read throughput by epoch",
            "A jump after the first epoch points to a cache.",
            Unit::BytesPerSecond,
            Some("read_throughput"),
        ),
        KindName::Checkpoint => (
            "Stall by checkpoint",
            "From the release until the last rank is done and the checkpoint is committed.",
            Unit::Seconds,
            Some("stall_max"),
        ),
        KindName::Metadata => {
            ("Rate by operation", "All nodes together, a phase at a time.", Unit::PerSecond, None)
        }
        KindName::Stream | KindName::Load | KindName::Stage => return None,
    };
    Some(Subject { title, note, unit, metric })
}

impl Subject {
    fn columns(&self, workload: &WorkloadResult) -> Vec<(String, f64)> {
        let Some(metric) = self.metric else {
            // These are parts of other operations' phases, and have no rate of their own.
            let is_part = |op: &Op| matches!(op, Op::Read | Op::Write | Op::Fsync | Op::Close);
            let rate = |op: &str| Some((op.to_owned(), workload.value(&format!("{op}_rate"))?));
            return Op::ALL
                .into_iter()
                .filter(|op| !is_part(op))
                .map(Op::name)
                .filter_map(rate)
                .collect();
        };
        let column = |round: &Round| {
            Some((round.index.saturating_add(1).to_string(), *round.metrics.get(metric)?))
        };
        workload
            .repeats
            .last()
            .iter()
            .flat_map(|repeat| &repeat.rounds)
            .filter_map(column)
            .collect()
    }
}

pub fn draw(sides: &[Side]) -> Option<Chart> {
    let workload = sides.first()?.workload;
    let subject = subject(workload)?;
    let columns: Vec<_> = sides.iter().map(|side| subject.columns(side.workload)).collect();
    let longest = columns.iter().max_by_key(|columns| columns.len()).filter(|c| !c.is_empty())?;
    let up = match subject.unit {
        Unit::Ratio => Axis::above(1.0, Unit::Ratio),
        unit => Axis::above(largest(columns.iter().flatten().map(|column| column.1)), unit),
    };
    let mut chart = match subject.metric {
        Some(_) => upright(&subject, sides, &columns, longest, &up),
        None => sideways(&subject, sides, &columns, longest),
    };
    chart.note =
        format!("{}{}", subject.note, subject.metric.map_or("", |_| which_repeat(workload)));
    let lettered = sides.iter().filter(|side| side.letter.is_some()).map(|side| side.style(0, ""));
    chart.legend = lettered.map(|(class, label)| (format!("swatch {class}"), label)).collect();
    Some(chart)
}

type Columns = Vec<(String, f64)>;

fn upright(
    subject: &Subject,
    sides: &[Side],
    all: &[Columns],
    longest: &Columns,
    up: &Axis,
) -> Chart {
    let names = longest.iter().enumerate().step_by(longest.len().div_ceil(10));
    let ticks = names.map(|(index, (name, _))| (index as f64 + 0.5, name.clone())).collect();
    let across = Axis::linear(longest.len() as f64, ticks);
    let (mut chart, plot) = Chart::new(subject.title, HALF_WIDTH, 190.0, [72.0, 12.0], across);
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
                chart.text(
                    "middle small",
                    left + width / 2.0,
                    y - 9.0,
                    &subject.unit.format(*value),
                );
            }
        }
    }
    chart
}

/// Names need more room than numbers, so their bars lie on their sides.
fn sideways(subject: &Subject, sides: &[Side], all: &[Columns], rows: &Columns) -> Chart {
    let across = Axis::linear(largest(all.iter().flatten().map(|column| column.1)), Vec::new());
    let height = ((rows.len() * sides.len()) as f64 * 14.0).max(190.0);
    let (mut chart, plot) = Chart::new(subject.title, HALF_WIDTH, height, [84.0, 76.0], across);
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
            chart.text(
                "small",
                plot.x(*value) + 5.0,
                y + thickness / 2.0,
                &subject.unit.format(*value),
            );
        }
    }
    chart
}
