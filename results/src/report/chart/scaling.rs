//! Curves over the points of a sweep.

use stallbench_common::metric::Unit;
use stallbench_common::text::shortened;

use super::axis::{Axis, largest};
use super::canvas::{Chart, HALF_WIDTH, Plot};
use crate::analysis::sweep::{Curve, Outcome, Reading, Sweep};
use crate::report::format::label;

pub(super) const MARGINS: [f64; 2] = [76.0, 28.0];
pub(super) const HEIGHT: f64 = 180.0;
const LETTER_WIDTH: f64 = 7.0;

/// The chart of the curve, and the chart of its efficiency if it has one.
pub fn draw(sweep: &Sweep, curve: &Curve) -> Vec<Chart> {
    [Some(measured(sweep, curve)), efficiency(sweep, curve)].into_iter().flatten().collect()
}

fn measured(sweep: &Sweep, curve: &Curve) -> Chart {
    let (mut chart, plot, positions) = empty_chart(sweep, curve, &label(&curve.metric));
    let readings = || positions.iter().copied().zip(&curve.readings);
    let highest = largest(curve.readings.iter().map(|r| r.spread.map_or(r.measured, |s| s.max)));
    let y_axis =
        Axis::from_zero(if curve.unit == Unit::Ratio { 1.0 } else { highest * 1.05 }, curve.unit);
    chart.y_grid(&plot, &y_axis);
    chart.legend.push(("line read".into(), "measured".into()));

    let slope = readings().filter_map(|(position, r)| Some((position, r.linear?))).next_back();
    if let Some((position, linear)) = slope {
        // Cut the line off at the top of the plot. Scaling the axis to it would flatten the
        // measured curve.
        let top = y_axis.ticks.last().map_or(linear, |(top, _)| *top);
        let share = (top / linear).min(1.0);
        let ends = [(0.0, 0.0), (position * share, linear * share)];
        chart.line("guide neutral", ends.map(|(x, y)| (plot.x(x), plot.y(&y_axis, y))));
        chart.legend.push(("guide neutral".into(), "linear".into()));
    }
    if let Some(maximum) = sweep.maximum.as_ref().filter(|_| curve.metric == "utilization") {
        let y = plot.y(&y_axis, maximum.required);
        chart.line("guide alarm", [(plot.left, y), (plot.right, y)]);
        chart.legend.push(("guide alarm".into(), "limit".into()));
    }
    let knee = curve.knee.as_ref().filter(|knee| knee.outcome == Outcome::Found);
    let max_marker =
        sweep.maximum.as_ref().map(|maximum| ("maximum", maximum.accelerators.to_string()));
    if let Some((name, value)) =
        knee.and_then(|knee| Some(("knee", knee.value.clone()?))).or(max_marker)
        && let Some((position, _)) = readings().find(|(_, reading)| reading.value == value)
    {
        let x = plot.x(position);
        chart.line("guide write", [(x, plot.top), (x, plot.bottom)]);
        chart.text("middle strong", x, plot.top - 10.0, name);
    }
    for (position, reading) in readings() {
        if let Some(spread) = reading.spread {
            let ends = [spread.min, spread.max].map(|y| (plot.x(position), plot.y(&y_axis, y)));
            chart.line(&format!("line {}", colour(reading)), ends);
        }
    }
    add_curve(
        &mut chart,
        curve,
        readings().map(|(x, r)| (r, plot.x(x), plot.y(&y_axis, r.measured))),
    );
    if curve.readings.iter().any(|reading| reading.excluded.is_some()) {
        chart.legend.push(("swatch late".into(), "not counted".into()));
    }
    if curve.readings.iter().any(|reading| reading.spread.is_some()) {
        chart.note += " Vertical lines show the range of the repeats.";
    }
    chart
}

fn efficiency(sweep: &Sweep, curve: &Curve) -> Option<Chart> {
    let highest = curve.readings.iter().filter_map(|r| r.efficiency).reduce(f64::max)?;
    let title = format!("{}: scaling efficiency", label(&curve.metric));
    let (mut chart, plot, positions) = empty_chart(sweep, curve, &title);
    let y_axis = Axis::from_zero(highest, Unit::Ratio);
    chart.y_grid(&plot, &y_axis);
    let point = |(position, reading): (f64, &'_ Reading)| {
        Some((plot.x(position), plot.y(&y_axis, reading.efficiency?)))
    };
    let points: Vec<_> = positions.into_iter().zip(&curve.readings).filter_map(point).collect();
    chart.line("line read", points.iter().copied());
    points.into_iter().for_each(|(x, y)| chart.dot("read", x, y));
    Some(chart)
}

fn colour(reading: &Reading) -> &'static str {
    if reading.excluded.is_some() { "late" } else { "read" }
}

/// Draws a dot for each point. If the swept values are numbers, a line joins the points that aren't
/// excluded.
fn add_curve<'a>(
    chart: &mut Chart,
    curve: &Curve,
    points: impl Iterator<Item = (&'a Reading, f64, f64)>,
) {
    let points: Vec<_> = points.collect();
    let joined = points.iter().filter(|point| curve.is_numeric() && point.0.excluded.is_none());
    chart.line("line read", joined.map(|(_, x, y)| (*x, *y)));
    let size = if curve.is_numeric() { "" } else { "large " };
    points
        .iter()
        .for_each(|(reading, x, y)| chart.dot(&format!("{size}{}", colour(reading)), *x, *y));
}

/// An empty chart, and each reading's x position: to scale if the key sets the load, and otherwise
/// evenly spaced.
fn empty_chart(sweep: &Sweep, curve: &Curve, title: &str) -> (Chart, Plot, Vec<f64>) {
    let to_scale = sweep.scales_load() && curve.is_numeric();
    let position = |(index, reading): (usize, &Reading)| {
        reading.position.filter(|_| to_scale).unwrap_or(index as f64 + 0.5)
    };
    let positions: Vec<_> = curve.readings.iter().enumerate().map(position).collect();
    let end = largest(positions.iter().copied()).ceil().max(1.0);
    let scale = (HALF_WIDTH - MARGINS[0] - MARGINS[1]) / end;
    let (mut ticks, mut used_up_to) = (Vec::new(), f64::NEG_INFINITY);
    for (position, reading) in positions.iter().zip(&curve.readings) {
        let text = shortened(&reading.value, 14);
        let half = (text.chars().count() + 1) as f64 * LETTER_WIDTH / 2.0;
        let fits = position * scale - half >= used_up_to;
        used_up_to = if fits { position * scale + half } else { used_up_to };
        ticks.push((*position, if fits { text } else { String::new() }));
    }
    let (mut chart, plot) =
        Chart::new(title, HALF_WIDTH, HEIGHT, MARGINS, Axis::linear(end, ticks));
    chart.note = format!("X axis: {}{}.", sweep.key, if to_scale { "" } else { ", evenly spaced" });
    (chart, plot, positions)
}
