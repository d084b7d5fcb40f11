//! Charts as lists of shapes, which `templates/chart.html` writes as SVG and the style sheet colours.
//!
//! The number of shapes never grows with the number of nodes.

mod axis;
mod bars;
mod canvas;
mod contention;
mod heatmap;
mod latency;
pub mod needs;
mod plotted;
pub mod ratios;
pub mod scaling;
mod throughput;
mod tiers;
mod waterfall;

pub use canvas::Chart;
use canvas::{FULL_WIDTH, HALF_WIDTH};
use plotted::Side;

use crate::result::{RunResult, WorkloadResult};

/// Every chart for which the workload has data.
pub fn of_workload(result: &RunResult, workload: &WorkloadResult) -> Vec<Chart> {
    let sides = [Side::new(None, result, workload)];
    let beside = waterfall::draw(workload)
        .or_else(|| bars::draw(&sides))
        .or_else(|| tiers::payback(result, workload));
    let latency = latency::draw(&sides, if beside.is_some() { HALF_WIDTH } else { FULL_WIDTH });
    [
        throughput::draw(&sides),
        contention::draw(&sides[0]),
        tiers::drains(workload),
        latency,
        beside,
        heatmap::draw(&sides[0]),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// One workload of two runs, on common axes.
pub fn overlaid(a: (&RunResult, &WorkloadResult), b: (&RunResult, &WorkloadResult)) -> Vec<Chart> {
    let sides = [Side::new(Some('a'), a.0, a.1), Side::new(Some('b'), b.0, b.1)];
    let beside = bars::draw(&sides);
    let latency = latency::draw(&sides, if beside.is_some() { HALF_WIDTH } else { FULL_WIDTH });
    [throughput::draw(&sides), latency, beside].into_iter().flatten().collect()
}
