//! What a cluster needs as it grows, against what the storage gives.

use stallbench_common::metric::Unit;
use stallbench_common::text::counted;

use super::axis::Axis;
use super::canvas::{Chart, HALF_WIDTH};
use super::scaling::{HEIGHT, MARGINS};
use crate::analysis::sizing::{Need, Resource, Sizing, Verdict, usable_by};
use crate::report::sizing::{amount, label};

/// The usable supply rises with each node. Its line is sampled at this many points.
const STEPS: u32 = 200;

pub fn draw(sizing: &Sizing, need: &Need) -> Chart {
    match need.name {
        Resource::ReadThroughput | Resource::OpenRate => by_gpus(sizing, need),
        Resource::WriteThroughput | Resource::CheckpointCapacity => bars(need),
    }
}

fn by_gpus(Sizing { cluster, .. }: &Sizing, need: &Need) -> Chart {
    let gpus = cluster.gpus as f64;
    let mut x_axis = Axis::from_zero(gpus.max(4.0) * 1.2, Unit::Count);
    x_axis.ticks.retain(|(value, _)| value.fract() == 0.0);
    let end = x_axis.ticks.last().map_or(gpus, |(end, _)| *end);
    let (mut chart, plot) = Chart::new(label(need.name), HALF_WIDTH, HEIGHT, MARGINS, x_axis);
    let at_end = need.needed * end / gpus;
    let y_axis =
        Axis::from_zero(need.supply.as_ref().map_or(0.0, |s| s.value).max(at_end), need.unit);
    chart.y_grid(&plot, &y_axis);
    let line = |chart: &mut Chart, class: &str, name: &str, points: &[(f64, f64)]| {
        chart.line(class, points.iter().map(|(x, y)| (plot.x(*x), plot.y(&y_axis, *y))));
        chart.legend.push((class.into(), name.into()));
    };
    line(&mut chart, "line write", "needed", &[(0.0, 0.0), (end, at_end)]);
    if cluster.headroom > 0.0 {
        let steady = at_end / (1.0 + cluster.headroom);
        line(&mut chart, "guide write", "without bursts", &[(0.0, 0.0), (end, steady)]);
    }
    if let Some(supply) = &need.supply {
        let (value, name) = (supply.value, supply_name(need));
        match supply.hosts {
            None => line(&mut chart, "line read", name, &[(0.0, value), (end, value)]),
            Some(hosts) => {
                let per_node = cluster.gpus_per_node as f64;
                let measured = hosts as f64 * per_node;
                let supply_at = |step: u32| {
                    let gpus = measured.min(end) * f64::from(step) / f64::from(STEPS);
                    (gpus, usable_by((gpus / per_node).ceil().max(1.0) as u64, value, hosts))
                };
                line(&mut chart, "line read", name, &Vec::from_iter((0..=STEPS).map(supply_at)));
                if measured < end {
                    line(&mut chart, "guide read", "projected", &[(measured, value), (end, value)]);
                }
            }
        }
    }
    let (x, y) = (plot.x(gpus), plot.y(&y_axis, need.needed));
    chart.dot("large write", x, y);
    chart.text("end strong", x - 9.0, y - 9.0, &amount(need.unit, need.needed));
    chart.note = format!("X axis: GPUs. The dot is the planned {}.", counted(cluster.gpus, "GPU"));
    chart
}

fn supply_name(need: &Need) -> &'static str {
    match &need.supply {
        Some(supply) if supply.workload.is_none() => "offered",
        Some(supply) if supply.at_least.is_some() => "at least",
        _ if need.name == Resource::CheckpointCapacity => "free",
        _ => "measured",
    }
}

fn bars(need: &Need) -> Chart {
    let mut rows = vec![("needed", "write", need.needed)];
    rows.extend(need.supply.as_ref().map(|supply| (supply_name(need), "read", supply.value)));
    let longest = rows.iter().map(|row| row.2).fold(0.0, f64::max);
    let x_axis = Axis::linear(longest, Vec::new());
    let (mut chart, plot) = Chart::new(label(need.name), HALF_WIDTH, 64.0, [76.0, 84.0], x_axis);
    for (index, (name, class, value)) in rows.iter().enumerate() {
        let [top, bottom] = plot.row(index, rows.len());
        let y = (top + bottom) / 2.0;
        chart.bar(class, [plot.left, plot.x(*value)], [y - 10.0, y + 10.0]);
        chart.text("end", plot.left - 8.0, y, name);
        let is_short = index > 0 && need.verdict == Some(Verdict::Short);
        let class = if is_short { "alarm" } else { "strong" };
        chart.text(class, plot.x(*value) + 8.0, y, &amount(need.unit, *value));
    }
    if need.projected {
        chart.note = "Projected: it was measured with fewer nodes.".into();
    }
    chart
}
