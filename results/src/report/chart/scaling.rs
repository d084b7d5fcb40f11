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

/// The curve and, where it has one, its efficiency.
pub fn draw(sweep: &Sweep, curve: &Curve) -> Vec<Chart> {
    [Some(measured(sweep, curve)), efficiency(sweep, curve)].into_iter().flatten().collect()
}

fn measured(sweep: &Sweep, curve: &Curve) -> Chart {
    let (mut chart, plot, places) = frame(sweep, curve, &label(&curve.metric));
    let readings = || places.iter().copied().zip(&curve.readings);
    let highest = largest(curve.readings.iter().map(|r| r.spread.map_or(r.measured, |s| s.max)));
    let up = Axis::above(if curve.unit == Unit::Ratio { 1.0 } else { highest * 1.05 }, curve.unit);
    chart.rule(&plot, &up);
    chart.legend.push(("line read".into(), "measured".into()));

    let slope = readings().filter_map(|(place, r)| Some((place, r.linear?))).next_back();
    if let Some((place, linear)) = slope {
        // It ends where it leaves the plot, so that the measured curve keeps the height.
        let top = up.ticks.last().map_or(linear, |(top, _)| *top);
        let share = (top / linear).min(1.0);
        let ends = [(0.0, 0.0), (place * share, linear * share)];
        chart.line("guide neutral", ends.map(|(x, y)| (plot.x(x), plot.y(&up, y))));
        chart.legend.push(("guide neutral".into(), "linear".into()));
    }
    if let Some(maximum) = sweep.maximum.as_ref().filter(|_| curve.metric == "utilization") {
        let y = plot.y(&up, maximum.required);
        chart.line("guide alarm", [(plot.left, y), (plot.right, y)]);
        chart.legend.push(("guide alarm".into(), "limit".into()));
    }
    let knee = curve.knee.as_ref().filter(|knee| knee.outcome == Outcome::Found);
    let most = sweep.maximum.as_ref().map(|maximum| ("most", maximum.accelerators.to_string()));
    if let Some((name, value)) = knee.and_then(|knee| Some(("knee", knee.value.clone()?))).or(most)
        && let Some((place, _)) = readings().find(|(_, reading)| reading.value == value)
    {
        let x = plot.x(place);
        chart.line("guide write", [(x, plot.top), (x, plot.bottom)]);
        chart.text("middle strong", x, plot.top - 10.0, name);
    }
    for (place, reading) in readings() {
        if let Some(spread) = reading.spread {
            let ends = [spread.min, spread.max].map(|y| (plot.x(place), plot.y(&up, y)));
            chart.line(&format!("line {}", colour(reading)), ends);
        }
    }
    trace(&mut chart, curve, readings().map(|(x, r)| (r, plot.x(x), plot.y(&up, r.measured))));
    if curve.readings.iter().any(|reading| reading.excluded.is_some()) {
        chart.legend.push(("swatch late".into(), "not counted".into()));
    }
    if curve.readings.iter().any(|reading| reading.spread.is_some()) {
        chart.note += " Upright lines span the repeats.";
    }
    chart
}

fn efficiency(sweep: &Sweep, curve: &Curve) -> Option<Chart> {
    let highest = curve.readings.iter().filter_map(|r| r.efficiency).reduce(f64::max)?;
    let title = format!("{}: efficiency against linear", label(&curve.metric));
    let (mut chart, plot, places) = frame(sweep, curve, &title);
    let up = Axis::above(highest, Unit::Ratio);
    chart.rule(&plot, &up);
    let spot = |(place, reading): (f64, &'_ Reading)| {
        Some((plot.x(place), plot.y(&up, reading.efficiency?)))
    };
    let spots: Vec<_> = places.into_iter().zip(&curve.readings).filter_map(spot).collect();
    chart.line("line read", spots.iter().copied());
    spots.into_iter().for_each(|(x, y)| chart.dot("read", x, y));
    Some(chart)
}

fn colour(reading: &Reading) -> &'static str {
    if reading.excluded.is_some() { "late" } else { "read" }
}

/// Only numbers are joined, and only those that count.
fn trace<'a>(
    chart: &mut Chart,
    curve: &Curve,
    spots: impl Iterator<Item = (&'a Reading, f64, f64)>,
) {
    let spots: Vec<_> = spots.collect();
    let joined = spots.iter().filter(|spot| curve.is_numeric() && spot.0.excluded.is_none());
    chart.line("line read", joined.map(|(_, x, y)| (*x, *y)));
    let size = if curve.is_numeric() { "" } else { "large " };
    spots
        .iter()
        .for_each(|(reading, x, y)| chart.dot(&format!("{size}{}", colour(reading)), *x, *y));
}

/// An empty chart, and each reading's place across it: to scale for a load, and else evenly spaced.
fn frame(sweep: &Sweep, curve: &Curve, title: &str) -> (Chart, Plot, Vec<f64>) {
    let to_scale = sweep.scales_load() && curve.is_numeric();
    let place = |(index, reading): (usize, &Reading)| {
        reading.position.filter(|_| to_scale).unwrap_or(index as f64 + 0.5)
    };
    let places: Vec<_> = curve.readings.iter().enumerate().map(place).collect();
    let end = largest(places.iter().copied()).ceil().max(1.0);
    let scale = (HALF_WIDTH - MARGINS[0] - MARGINS[1]) / end;
    let (mut ticks, mut taken) = (Vec::new(), f64::NEG_INFINITY);
    for (place, reading) in places.iter().zip(&curve.readings) {
        let text = shortened(&reading.value, 14);
        let half = (text.chars().count() + 1) as f64 * LETTER_WIDTH / 2.0;
        let fits = place * scale - half >= taken;
        taken = if fits { place * scale + half } else { taken };
        ticks.push((*place, if fits { text } else { String::new() }));
    }
    let (mut chart, plot) =
        Chart::new(title, HALF_WIDTH, HEIGHT, MARGINS, Axis::linear(end, ticks));
    chart.note = format!("Across: {}{}.", sweep.key, if to_scale { "" } else { ", evenly spaced" });
    (chart, plot, places)
}
