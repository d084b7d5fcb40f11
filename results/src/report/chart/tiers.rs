//! Charts for a second storage tier: how long staged checkpoints are at risk, and when a staged
//! dataset breaks even.

use stallbench_common::metric::Unit;
use stallbench_common::plan::Checkpoint;

use super::axis::{Axis, largest};
use super::canvas::{Chart, FULL_WIDTH, HALF_WIDTH, TIME_MARGINS};
use super::plotted::last_repeat_note;
use crate::analysis::staging::TierComparison;
use crate::result::{Round, RunResult, WorkloadResult};

const MAX_CHECKPOINTS: usize = 16;
const ROW_HEIGHT: f64 = 22.0;
/// The CSS class and the label of each part of the time until a checkpoint is safe.
const PARTS: [(&str, &str); 3] = [
    ("alarm", "waiting for the previous drain"),
    ("write", "stalled writing"),
    ("read", "draining while training"),
];

pub fn drains(workload: &WorkloadResult) -> Option<Chart> {
    let rounds = &workload.repeats.last()?.rounds;
    let of = |phase: &'static str| rounds.iter().filter(move |round| round.phase == phase);
    let parts = |(written, drained): (&Round, &Round)| {
        let (stall, waited) =
            (written.metrics.get("stall_max")?, written.metrics.get("backpressure_max")?);
        Some((
            written.index,
            [*waited, (stall - waited).max(0.0), *drained.metrics.get("drain_max")?],
        ))
    };
    let mut rows: Vec<_> =
        of(Checkpoint::SAVE.name).zip(of(Checkpoint::DRAIN.name)).filter_map(parts).collect();
    let (all, total) = (rows.len(), |parts: &[f64; 3]| parts.iter().sum::<f64>());
    rows.sort_by(|a, b| total(&b.1).total_cmp(&total(&a.1)));
    rows.truncate(MAX_CHECKPOINTS);
    let x_axis = Axis::time(total(&rows.first()?.1));
    rows.sort_by_key(|row| row.0);

    let height = ROW_HEIGHT * rows.len() as f64;
    let (mut chart, plot) =
        Chart::new("Time until each checkpoint is safe", FULL_WIDTH, height, TIME_MARGINS, x_axis);
    for (row, (index, parts)) in rows.iter().enumerate() {
        let ([top, bottom], mut elapsed) = (plot.row(row, rows.len()), 0.0);
        for (part, (class, _)) in parts.iter().zip(PARTS) {
            chart.bar(class, [plot.x(elapsed), plot.x(elapsed + part)], [top + 3.0, bottom - 3.0]);
            elapsed += part;
        }
        let middle = (top + bottom) / 2.0;
        chart.text(
            "end",
            plot.left - 8.0,
            middle,
            &format!("checkpoint {}", index.saturating_add(1)),
        );
        chart.text("small", plot.x(elapsed) + 5.0, middle, &Unit::Seconds.format(elapsed));
    }
    chart.legend = PARTS.map(|(class, name)| (format!("swatch {class}"), name.into())).into();
    let chosen = if all > rows.len() {
        format!(" The slowest {} of {all}.", rows.len())
    } else {
        String::new()
    };
    chart.note = format!(
        "From when each checkpoint was due until its commit on the shared tier.{chosen}{}",
        last_repeat_note(workload)
    );
    Some(chart)
}

pub fn break_even(result: &RunResult, workload: &WorkloadResult) -> Option<Chart> {
    let [copying, on_source, on_copy] = TierComparison::find(result, &workload.name)?.times()?;
    let break_even_epochs = workload.value("break_even_epochs");
    let epochs = (2.0 * break_even_epochs.unwrap_or(0.0)).max(5.0);
    let lines =
        [("write", "on the source", 0.0, on_source), ("read", "staged first", copying, on_copy)];
    let y_axis = Axis::from_zero(
        largest(lines.map(|(.., start, each)| start + each * epochs)),
        Unit::Seconds,
    );
    let x_axis = Axis::from_zero(epochs, Unit::Count);
    let (mut chart, plot) =
        Chart::new("Total time by number of epochs", HALF_WIDTH, 190.0, [72.0, 24.0], x_axis);
    chart.y_grid(&plot, &y_axis);
    for (class, name, start, each) in lines {
        chart.line(
            &format!("line {class}"),
            [0.0, epochs].map(|at| (plot.x(at), plot.y(&y_axis, start + each * at))),
        );
        chart.legend.push((format!("line {class}"), name.into()));
    }
    if let Some(at) = break_even_epochs {
        chart.line("guide neutral", [(plot.x(at), plot.top), (plot.x(at), plot.bottom)]);
        chart.text(
            "middle strong",
            plot.x(at),
            plot.top - 10.0,
            &format!("breaks even at epoch {at}"),
        );
    }
    chart.note = "Projected from the time to copy and the mean epoch on each tier.".into();
    Some(chart)
}
