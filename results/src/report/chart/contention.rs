//! A workload's figures while other workloads were doing I/O, beside its figures while none was.

use stallbench_common::metric::Unit;

use super::axis::{Axis, largest};
use super::canvas::{Chart, FULL_WIDTH};
use super::plotted::PlottedWorkload;
use crate::report::figures::quiet_and_contended;

const ROW_HEIGHT: f64 = 40.0;
const BAR_HEIGHT: f64 = 15.0;

pub fn draw(PlottedWorkload { workload, presentation, .. }: &PlottedWorkload) -> Option<Chart> {
    let rows = quiet_and_contended(workload, presentation);
    let share = workload.value("contended_fraction").filter(|_| !rows.is_empty())?;
    let (height, x_axis) = (ROW_HEIGHT * rows.len() as f64, Axis::linear(1.0, Vec::new()));
    let (mut chart, plot) =
        Chart::new("Quiet and contended", FULL_WIDTH, height, [170.0, 90.0], x_axis);
    for (row, (name, metrics)) in rows.iter().enumerate() {
        let [top, bottom] = plot.row(row, rows.len());
        let (middle, longest) = ((top + bottom) / 2.0, largest(metrics.map(|metric| metric.value)));
        chart.text("end", plot.left - 8.0, middle, name);
        for ((metric, class), y) in
            metrics.iter().zip(["read", "write"]).zip([middle - BAR_HEIGHT, middle])
        {
            let end = plot.x(metric.value / longest.max(f64::MIN_POSITIVE));
            chart.bar(class, [plot.left, end], [y, y + BAR_HEIGHT - 1.0]);
            chart.text("small", end + 5.0, y + BAR_HEIGHT / 2.0, &metric.unit.format(metric.value));
        }
    }
    chart.legend =
        vec![("swatch read".into(), "quiet".into()), ("swatch write".into(), "contended".into())];
    chart.note = format!(
        "Other workloads were doing I/O for {} of this workload's time. Each pair has its own \
         scale.",
        Unit::Ratio.format(share)
    );
    Some(chart)
}
