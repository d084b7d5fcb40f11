//! Latency by percentile. The x axis counts nines (p90, p99, p99.9), which spreads the tail out.

use stallbench_common::histogram::Histogram;
use stallbench_common::metric::Unit;

use super::axis::{Axis, largest};
use super::canvas::Chart;
use super::plotted::PlottedWorkload;

/// A point is left out if it is this close to the previous one, both in nines and in relative
/// latency.
const RESOLUTION: f64 = 0.02;

/// Points of (nines, seconds). The curve ends where the data does: 1,000 operations say nothing
/// beyond p99.9.
fn curve(histogram: &Histogram) -> Vec<(f64, f64)> {
    let total = histogram.count() as f64;
    let nines = |faster: f64| (total / (total - faster).max(1.0)).log10();
    let (mut points, mut faster, mut last) = (Vec::<(f64, f64)>::new(), 0.0, None);
    for (nanos, count) in histogram.recorded() {
        let seconds = nanos as f64 / 1e9;
        for point in [(nines(faster), seconds), (nines(faster + count as f64), seconds)] {
            let is_near =
                |(x, y): &(f64, f64)| point.0 - x < RESOLUTION && point.1 <= y * (1.0 + RESOLUTION);
            if !points.last().is_some_and(is_near) {
                points.push(point);
            }
            last = Some(point);
        }
        faster += count as f64;
    }
    points.extend(last);
    points
}

fn percentiles(nines: f64, width: f64) -> Axis {
    let last = (nines.ceil() as usize).clamp(2, 20);
    let name = |nines: usize| match nines {
        1 => "p90".into(),
        2 => "p99".into(),
        3..=5 => format!("p99.{}", "9".repeat(nines - 2)),
        _ => format!("{nines} nines"),
    };
    let every = (last as f64 * 64.0 / width).ceil() as usize;
    let median = (width / last as f64 > 60.0).then(|| (2f64.log10(), "p50".into()));
    let ticks = (every..=last).step_by(every).map(|nines| (nines as f64, name(nines)));
    Axis::linear(last as f64, median.into_iter().chain(ticks).collect())
}

pub fn draw(workloads: &[PlottedWorkload], width: f64) -> Option<Chart> {
    let max_lines = if workloads.len() > 1 { 2 } else { usize::MAX };
    let mut curves = Vec::new();
    for plotted in workloads {
        let measured = plotted
            .presentation
            .latency_ops
            .iter()
            .filter_map(|op| Some((op.name(), plotted.workload.histograms.get(op.name())?)))
            .filter(|(_, histogram)| histogram.count() > 0);
        for (index, (op, histogram)) in measured.take(max_lines).enumerate() {
            curves.push((plotted.style(index, op), curve(histogram)));
        }
    }
    let points = || curves.iter().flat_map(|(_, points)| points);
    let fastest = points().map(|point| point.1).reduce(f64::min)?;
    let y_axis = Axis::decades(fastest, largest(points().map(|point| point.1)), Unit::Seconds);
    let x_axis = percentiles(largest(points().map(|point| point.0)), width - 90.0);
    let (mut chart, plot) = Chart::new("Latency by percentile", width, 190.0, [62.0, 28.0], x_axis);
    chart.note = "Every operation of all nodes and repeats. Each line ends at its slowest \
                  operation."
        .into();
    chart.y_grid(&plot, &y_axis);
    for (nines, _) in &plot.x_axis.ticks {
        chart.line("grid", [(plot.x(*nines), plot.top), (plot.x(*nines), plot.bottom)]);
    }
    for ((class, label), points) in curves {
        let placed: Vec<_> =
            points.iter().map(|(x, y)| (plot.x(*x), plot.y(&y_axis, *y))).collect();
        placed.last().into_iter().for_each(|(x, y)| chart.dot(&class, *x, *y));
        chart.line(&format!("line {class}"), placed);
        chart.legend.push((format!("line {class}"), label));
    }
    Some(chart)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_curve_jumps_where_the_slow_operations_begin_and_ends_with_the_data() {
        let mut histogram = Histogram::default();
        histogram.record(1_000, 9_900);
        histogram.record(2_000_000_000, 100);
        let mut points = curve(&histogram);
        points.dedup();
        assert_eq!(points, [(0.0, 1e-6), (2.0, 1e-6), (2.0, 2.0), (4.0, 2.0)]);
    }
}
