//! What a second tier buys: how long staged checkpoints are at risk, and when a copy pays.

use stallbench_common::metric::Unit;
use stallbench_common::plan::Checkpoint;

use super::axis::{Axis, largest};
use super::canvas::{Chart, FULL_WIDTH, HALF_WIDTH, TIME_MARGINS};
use super::plotted::which_repeat;
use crate::analysis::staging::Contest;
use crate::result::{Round, RunResult, WorkloadResult};

const MOST_CHECKPOINTS: usize = 16;
const ROW_HEIGHT: f64 = 22.0;
/// The class of each part of the time until a checkpoint is safe, and its name.
const PARTS: [(&str, &str); 3] = [
    ("alarm", "stalled by the drain before"),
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
    rows.truncate(MOST_CHECKPOINTS);
    let across = Axis::time(total(&rows.first()?.1));
    rows.sort_by_key(|row| row.0);

    let height = ROW_HEIGHT * rows.len() as f64;
    let (mut chart, plot) =
        Chart::new("Time until each checkpoint is safe", FULL_WIDTH, height, TIME_MARGINS, across);
    for (row, (index, parts)) in rows.iter().enumerate() {
        let ([top, bottom], mut reached) = (plot.row(row, rows.len()), 0.0);
        for (part, (class, _)) in parts.iter().zip(PARTS) {
            chart.bar(class, [plot.x(reached), plot.x(reached + part)], [top + 3.0, bottom - 3.0]);
            reached += part;
        }
        let middle = (top + bottom) / 2.0;
        chart.text(
            "end",
            plot.left - 8.0,
            middle,
            &format!("checkpoint {}", index.saturating_add(1)),
        );
        chart.text("small", plot.x(reached) + 5.0, middle, &Unit::Seconds.format(reached));
    }
    chart.legend = PARTS.map(|(class, name)| (format!("swatch {class}"), name.into())).into();
    let chosen = if all > rows.len() {
        format!(" The slowest {} of {all}.", rows.len())
    } else {
        String::new()
    };
    chart.note = format!(
        "From when it was due until its commit on the shared tier.{chosen}{}",
        which_repeat(workload)
    );
    Some(chart)
}

pub fn payback(result: &RunResult, workload: &WorkloadResult) -> Option<Chart> {
    let [copying, on_source, on_copy] = Contest::find(result, &workload.name)?.times()?;
    let break_even = workload.value("break_even_epochs");
    let epochs = (2.0 * break_even.unwrap_or(0.0)).max(5.0);
    let lines =
        [("write", "on the source", 0.0, on_source), ("read", "staged first", copying, on_copy)];
    let up =
        Axis::above(largest(lines.map(|(.., start, each)| start + each * epochs)), Unit::Seconds);
    let across = Axis::above(epochs, Unit::Count);
    let (mut chart, plot) =
        Chart::new("Total time by number of epochs", HALF_WIDTH, 190.0, [72.0, 24.0], across);
    chart.rule(&plot, &up);
    for (class, name, start, each) in lines {
        chart.line(
            &format!("line {class}"),
            [0.0, epochs].map(|at| (plot.x(at), plot.y(&up, start + each * at))),
        );
        chart.legend.push((format!("line {class}"), name.into()));
    }
    if let Some(at) = break_even {
        chart.line("guide neutral", [(plot.x(at), plot.top), (plot.x(at), plot.bottom)]);
        chart.text("middle strong", plot.x(at), plot.top - 10.0, &format!("ahead from epoch {at}"));
    }
    chart.note = "Projected from the copying and the mean epoch on each tier.".into();
    Some(chart)
}
