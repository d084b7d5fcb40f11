//! One timed phase, merged across its nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::histogram::Histogram;
use stallbench_common::node_report::{NodeReport, Totals};
use stallbench_common::op::Op;
use stallbench_proto as proto;

use super::coarse::Coarse;
use super::figures::{Figure, Figures};

/// Merges latencies as they arrive.
#[derive(Default)]
pub struct RoundLatencies {
    cluster: BTreeMap<Op, Histogram>,
    /// By the node's position in the workload.
    nodes: BTreeMap<u32, BTreeMap<Op, Coarse>>,
}

impl RoundLatencies {
    pub fn add(&mut self, position: u32, wire: &proto::Latencies) {
        let Some(op) = Op::from_index(wire.op) else { return };
        self.cluster.entry(op).or_default().merge_wire(wire);
        let coarse = self.nodes.entry(position).or_default().entry(op).or_default();
        wire.values
            .iter()
            .zip(&wire.counts)
            .for_each(|(nanos, count)| coarse.record(*nanos, *count));
    }
}

pub struct MeasuredNode {
    pub position: u32,
    pub report: NodeReport,
    pub figures: Figures<Coarse>,
    /// The time by which it is compared with other nodes.
    pub effort: Duration,
}

/// A workload adds the figures of its kind to this, and then hands it to the tally.
pub struct Measured {
    /// When the window opened: at the release, or after the ramp-up.
    pub start: ClusterTime,
    pub window: Duration,
    pub figures: Figures<Histogram>,
    pub nodes: Vec<MeasuredNode>,
}

impl Measured {
    /// `reports` come with each node's position and its number of CPUs. The window runs from
    /// `bounds.start` after the release to the last finish, or to `bounds.end` if that is later.
    pub fn new(
        release: ClusterTime,
        bounds: std::ops::Range<Duration>,
        reports: Vec<(u32, u32, NodeReport)>,
        mut latencies: RoundLatencies,
    ) -> Self {
        let window_of =
            |report: &NodeReport| report.finish.max(bounds.end).saturating_sub(bounds.start);
        let window = reports.iter().map(|(.., report)| window_of(report)).max().unwrap_or_default();
        let first_start =
            reports.iter().map(|(.., report)| report.first_start).min().unwrap_or_default();
        let last_start =
            reports.iter().map(|(.., report)| report.last_start).max().unwrap_or_default();

        let (mut totals, mut cpu_seconds) = (Totals::default(), 0.0);
        let measure = |(position, cpus, report): (u32, u32, NodeReport)| {
            let (own, window) =
                (latencies.nodes.remove(&position).unwrap_or_default(), window_of(&report));
            let mut figures = Figures::of_window(own, report.totals, window.as_secs_f64());
            let available = f64::from(cpus) * (bounds.start + window).as_secs_f64();
            figures.add(
                "client_cpu",
                Figure::Ratio(report.totals.cpu_time.as_secs_f64().min(available), available),
            );
            totals += report.totals;
            cpu_seconds += available;
            MeasuredNode { position, report, figures, effort: window }
        };
        let nodes = reports.into_iter().map(measure).collect();

        let mut figures = Figures::of_window(latencies.cluster, totals, window.as_secs_f64());
        figures
            .add("start_skew", Figure::Max(last_start.saturating_sub(first_start).as_secs_f64()));
        figures.add(
            "client_cpu",
            Figure::Ratio(totals.cpu_time.as_secs_f64().min(cpu_seconds), cpu_seconds),
        );
        Self { start: release + bounds.start, window, figures, nodes }
    }

    /// Adds the window plus `extra` to `STEM_mean` and `STEM_max`; for a node, its own finish.
    pub fn add_time(&mut self, stem: &str, extra: Duration) {
        self.figures.add_time(stem, (self.window + extra).as_secs_f64());
        for node in &mut self.nodes {
            node.figures.add_time(stem, node.report.finish.as_secs_f64());
        }
    }
}
