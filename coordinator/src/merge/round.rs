//! One timed phase, merged across its nodes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::histogram::{Buckets, COARSE, EXACT, Histogram};
use stallbench_common::metric::{CONTENDED, QUIET};
use stallbench_common::node_report::{NodeReport, Totals};
use stallbench_common::op::Op;
use stallbench_common::plan::Phase;
use stallbench_common::progress::Latencies;
use stallbench_common::witness::Direction;

use super::figures::{Figure, Figures};
use super::intervals::IntervalSet;
use super::witness;

/// Merges latencies as they arrive.
#[derive(Clone, Default)]
pub struct RoundLatencies {
    /// Cluster-wide latencies of the operations that overlapped a concurrent workload's I/O, and of
    /// those that did not.
    contended: BTreeMap<Op, Histogram>,
    quiet: BTreeMap<Op, Histogram>,
    /// By the node's position in the workload. A save shares them, so that it copies none.
    nodes: BTreeMap<u32, Arc<BTreeMap<Op, Buckets<COARSE>>>>,
}

impl RoundLatencies {
    pub fn add(&mut self, position: u32, Latencies { op, contended, counts }: &Latencies) {
        let cluster = if *contended { &mut self.contended } else { &mut self.quiet };
        cluster.entry(*op).or_default().record_all(counts.iter().copied());
        let node = Arc::make_mut(self.nodes.entry(position).or_default());
        node.entry(*op).or_default().record_all(counts.iter().copied());
    }

    pub(super) fn of_cluster(&self) -> BTreeMap<Op, Histogram> {
        let mut all = self.quiet.clone();
        self.contended.iter().for_each(|(op, some)| all.entry(*op).or_default().merge(some));
        all
    }

    pub(super) fn of_node(&self, position: u32) -> BTreeMap<Op, Buckets<COARSE>> {
        self.nodes.get(&position).map(|node| BTreeMap::clone(node)).unwrap_or_default()
    }
}

/// What is known of a timed phase besides its nodes' reports.
#[derive(Default)]
pub struct Window {
    pub release: ClusterTime,
    /// The window opens `bounds.start` after the release. It closes when the last node finishes, or
    /// at `bounds.end` if that is later.
    pub bounds: Range<Duration>,
    /// When concurrent workloads were doing I/O. `None` if figures are not split by contention.
    pub bursts: Option<IntervalSet>,
    /// The bytes that nodes moved before they were lost. They count as neither contended nor quiet.
    pub unreported: Totals,
}

pub struct MeasuredNode {
    pub position: u32,
    pub report: NodeReport,
    pub figures: Figures<COARSE>,
    /// The time that is compared between nodes to find slow ones.
    pub work_time: Duration,
    /// For how long the other nodes waited for it at barriers.
    pub waited_for: Duration,
}

/// One round of a timed phase. A workload adds its kind's figures, and passes it to the
/// accumulator.
pub struct Measured {
    pub phase: Phase,
    /// When the window opened: at the release, or after the ramp-up.
    pub start: ClusterTime,
    pub ramp_up: Duration,
    pub window: Duration,
    pub figures: Figures<EXACT>,
    pub nodes: Vec<MeasuredNode>,
    /// Empty unless the target has several.
    pub paths: Vec<Figures<COARSE>>,
}

impl Measured {
    /// `reports` come with each node's position and its number of CPUs.
    pub fn new(
        phase: Phase,
        window: Window,
        reports: Vec<(u32, u32, NodeReport)>,
        mut latencies: RoundLatencies,
    ) -> Self {
        let Window { release, bounds, bursts, unreported } = window;
        let prefix = phase.metric_prefix;
        let window_of =
            |report: &NodeReport| report.finish.max(bounds.end).saturating_sub(bounds.start);
        let window = reports.iter().map(|(.., report)| window_of(report)).max().unwrap_or_default();
        let first_start =
            reports.iter().map(|(.., report)| report.first_start).min().unwrap_or_default();
        let last_start =
            reports.iter().map(|(.., report)| report.last_start).max().unwrap_or_default();

        // An operation that was only ever overdue still gets its count and its rate, of zero.
        for (position, _, report) in &reports {
            for waits in &report.overdue {
                latencies.add(*position, &Latencies { counts: Vec::new(), ..*waits });
            }
        }

        let (mut totals, mut cpu_seconds) = (unreported, 0.0);
        let measure = |(position, cpus, report): (u32, u32, NodeReport)| {
            let (own, window) = (latencies.of_node(position), window_of(&report));
            let mut figures = Figures::of_window(prefix, own, report.totals, window.as_secs_f64());
            report.overdue.iter().for_each(|waits| figures.add_overdue(prefix, waits));
            let available = f64::from(cpus) * (bounds.start + window).as_secs_f64();
            figures.add(
                "client_cpu_fraction",
                Figure::Ratio(report.totals.cpu_time.as_secs_f64().min(available), available),
            );
            totals += report.totals;
            cpu_seconds += available;
            MeasuredNode {
                position,
                report,
                figures,
                work_time: window,
                waited_for: Duration::ZERO,
            }
        };
        let nodes: Vec<_> = reports.into_iter().map(measure).collect();

        let all = latencies.of_cluster();
        let RoundLatencies { mut contended, mut quiet, .. } = latencies;
        // Give both parts every operation, so that a part in which none completed still adds its
        // time to that operation's rate.
        for op in all.keys().filter(|_| bursts.is_some()) {
            [&mut contended, &mut quiet]
                .into_iter()
                .for_each(|part| _ = part.entry(*op).or_default());
        }
        let (start, seconds) = (release + bounds.start, window.as_secs_f64());
        let mut figures = Figures::of_window(prefix, all, totals, seconds);
        if let Some(bursts) = &bursts {
            let covered = bursts.cover(start..start + window).as_secs_f64();
            let during = [totals.contended_read_bytes, totals.contended_write_bytes];
            let between = [
                totals.read_bytes - unreported.read_bytes - during[0],
                totals.write_bytes - unreported.write_bytes - during[1],
            ];
            figures.add("contended_fraction", Figure::Ratio(covered, seconds));
            figures.add_operations(CONTENDED, contended, during, covered);
            figures.add_operations(QUIET, quiet, between, seconds - covered);
        }
        for waits in nodes.iter().flat_map(|node| &node.report.overdue) {
            figures.add_overdue(prefix, waits);
            if bursts.is_some() {
                figures.add_overdue(if waits.contended { CONTENDED } else { QUIET }, waits);
            }
        }
        figures
            .add("start_skew", Figure::Max(last_start.saturating_sub(first_start).as_secs_f64()));
        figures.add(
            "client_cpu_fraction",
            Figure::Ratio(totals.cpu_time.as_secs_f64().min(cpu_seconds), cpu_seconds),
        );
        let of_path = |number: usize| {
            let parts = || nodes.iter().filter_map(|node| node.report.paths.get(number));
            Figures::of_path(
                parts(),
                parts().map(window_of).max().unwrap_or_default().as_secs_f64(),
            )
        };
        let paths =
            (0..nodes.first().map_or(0, |node| node.report.paths.len())).map(of_path).collect();
        let ramp_up = bounds.start;
        let mut measured = Self { phase, start, ramp_up, window, figures, nodes, paths };
        Direction::BOTH.into_iter().for_each(|direction| measured.add_witness(direction));
        measured
    }

    /// From the opening of the window until the first rank had finished.
    pub fn first_finish(&self) -> Option<Duration> {
        let reports = || self.nodes.iter().map(|node| &node.report);
        let first = reports().map(|report| report.first_finish).min()?;
        let last = reports().map(|report| report.finish).max()?;
        Some(self.window.saturating_sub(last.saturating_sub(first)))
    }

    /// The bytes that the witnesses saw, with the index in `nodes` and the report that they are for.
    /// Each path of a node has a report of its own.
    pub fn witnessed(&self, direction: Direction) -> Vec<(usize, &NodeReport, f64)> {
        let nodes = self.nodes.iter().enumerate();
        let (indexes, reports): (Vec<_>, Vec<_>) =
            nodes.flat_map(|(at, node)| node.report.by_path().iter().map(move |r| (at, r))).unzip();
        let seen = witness::witnessed(&reports, direction);
        let all = indexes.into_iter().zip(reports).zip(seen);
        all.filter_map(|((at, report), seen)| Some((at, report, seen?))).collect()
    }

    fn add_witness(&mut self, direction: Direction) {
        let names = [direction.witnessed_metric(), direction.proven_metric()];
        let [bytes, share] = names.map(|name| format!("{}{name}", self.phase.metric_prefix));
        let witnessed = self.witnessed(direction).into_iter();
        for (at, totals, seen) in
            Vec::from_iter(witnessed.map(|(at, r, seen)| (at, r.totals, seen)))
        {
            let counted = witness::counted(&totals, direction).0 as f64;
            // A few misses that each fetch far more than they read must not prove the other reads.
            let expected = witness::expected(&totals, direction) as f64;
            let proven = (seen * (counted / expected)).min(counted);
            // A surplus on one node or path, or in one round, makes up for no shortfall elsewhere.
            for (name, figure) in
                [(&bytes, Figure::Sum(seen)), (&share, Figure::Ratio(proven, counted))]
            {
                self.nodes[at].figures.add(name, figure);
                self.figures.add(name, figure);
            }
        }
    }

    /// Adds bytes that a model, and not the probe, says came from the page cache.
    pub fn add_estimated_hits(&mut self, bytes: u64) {
        let totals = &mut self.figures.totals;
        totals.cached_bytes += bytes;
        let share = Figure::Ratio(bytes as f64, totals.probed_bytes as f64);
        self.figures.add("estimated_cached_fraction", share);
    }

    /// Writes how far each node's ranks got into `extents`, which are by position.
    pub fn note_extents(self, extents: &mut Vec<Vec<u64>>) {
        for node in self.nodes {
            extents.resize(extents.len().max(node.position as usize + 1), Vec::new());
            extents[node.position as usize] = node.report.extents;
        }
    }

    /// Adds one time to `STEM_mean` and `STEM_max`: `extra` plus the window for the cluster, and
    /// `extra` plus its own finish time for each node.
    pub fn add_time(&mut self, stem: &str, extra: Duration) {
        self.figures.add_time(stem, (self.window + extra).as_secs_f64());
        for node in &mut self.nodes {
            node.figures.add_time(stem, (node.report.finish + extra).as_secs_f64());
        }
    }
}
