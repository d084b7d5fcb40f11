//! One workload's rounds and repeats, summed up into its result.

use std::cell::Cell;
use std::ops::Range;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::histogram::{COARSE, EXACT};
use stallbench_common::node_report::{QueueEngine, Totals};
use stallbench_common::plan::{Phase, Workload};
use stallbench_common::progress::Slot;

use super::figures::Figures;
use super::outage::{self, Incident};
use super::round::Measured;
use super::series::Timeline;
use super::straggler::Paces;
use super::stretches::Stretches;
use stallbench_results::result::{
    CacheState, CacheUse, CheckpointBar, Metric, NodeFigures, Observations, Repeat, Round,
    WorkloadResult, spread,
};

const CLUSTER_SLOTS: usize = 1024;
const NODE_SLOTS: usize = 128;
/// For the effects of events: over a day at the finest width.
const FINE_SLOTS: usize = 1 << 20;
const LISTED_BURSTS: usize = 1000;
/// Later rounds of a repeat count in its figures, but are not listed.
const LISTED_ROUNDS: usize = 10_000;

struct NodeTally {
    name: String,
    figures: Figures<COARSE>,
    timeline: Option<Timeline>,
    bar: Option<CheckpointBar>,
}

pub struct Tally {
    pub planned: Workload,
    pub simulated: bool,
    pub client_memory: u64,
    /// The distinct bytes that are read.
    pub working_set: u64,
    pub put_size: Option<u64>,
    pub reused_dataset: bool,
    pub degraded: bool,
    pub observed: Observations,
    pub run_began: ClusterTime,
    /// When the workloads alongside were at work, in the repeat under way.
    pub bursts: Stretches,
    has_events: bool,
    /// For the effects of events: the repeat under way in detail, and its deliberate waits.
    fine: Option<Timeline>,
    idle: Vec<Range<ClusterTime>>,
    engine: Option<QueueEngine>,
    untimed_retries: Cell<u64>,
    overall: Figures<EXACT>,
    nodes: Vec<NodeTally>,
    paces: Paces,
    longest_stall: Duration,
    /// The last one is under way, unless it is complete.
    repeats: Vec<Repeat>,
    current: Figures<EXACT>,
    timeline: Option<Timeline>,
}

impl Tally {
    /// `names` are the workload's nodes, by position.
    pub fn new(planned: Workload, names: Vec<String>) -> Self {
        let node =
            |name| NodeTally { name, figures: Figures::default(), timeline: None, bar: None };
        Self {
            planned,
            simulated: false,
            client_memory: 0,
            working_set: 0,
            put_size: None,
            reused_dataset: false,
            degraded: false,
            observed: Observations::default(),
            run_began: ClusterTime::default(),
            bursts: Stretches::default(),
            has_events: false,
            fine: None,
            idle: Vec::new(),
            engine: None,
            untimed_retries: Cell::new(0),
            overall: Figures::default(),
            nodes: names.into_iter().map(node).collect(),
            paces: Paces::default(),
            longest_stall: Duration::ZERO,
            repeats: Vec::new(),
            current: Figures::default(),
            timeline: None,
        }
    }

    /// The first release after the start, or after `end_repeat`, opens a repeat.
    pub fn released(&mut self, at: ClusterTime, slot_width: Duration) {
        if self.timeline.is_none() {
            let origin = self.timeline.insert(Timeline::new(at, slot_width, CLUSTER_SLOTS)).origin;
            let origin = origin.since(self.run_began).as_secs_f64();
            self.repeats.push(Repeat { origin, ..Repeat::default() });
            self.fine = self.has_events.then(|| Timeline::new(at, slot_width, FINE_SLOTS));
            self.nodes
                .iter_mut()
                .for_each(|node| node.timeline = Some(Timeline::new(at, slot_width, NODE_SLOTS)));
        }
    }

    pub fn add_slot(&mut self, position: u32, slot: &Slot) {
        let timelines =
            [&mut self.timeline, &mut self.fine, &mut self.nodes[position as usize].timeline];
        timelines.into_iter().flatten().for_each(|timeline| timeline.add(slot));
    }

    pub fn add_round(&mut self, phase: Phase, index: u64, measured: &Measured) {
        let (Some(timeline), Some(repeat)) = (&mut self.timeline, self.repeats.last_mut()) else {
            return;
        };
        timeline.reach(measured.start + measured.window);
        self.fine.as_mut().map(|fine| fine.reach(measured.start + measured.window));
        if repeat.rounds.len() < LISTED_ROUNDS {
            repeat.rounds.push(Round {
                phase: phase.name.into(),
                index,
                start: measured.start.since(timeline.origin).as_secs_f64(),
                duration: measured.window.as_secs_f64(),
                metrics: measured.figures.values(self.planned.kind.name(), 1),
            });
        }
        self.current.merge(&measured.figures);
        self.overall.merge(&measured.figures);
        if !phase.is_housekeeping {
            self.paces.add(phase.name, &measured.nodes);
        }
        for node in &measured.nodes {
            self.nodes[node.position as usize].figures.merge(&node.figures);
            self.engine = self.engine.max(node.report.engine);
        }
    }

    /// Keeps each node's part in this checkpoint if it is the slowest so far.
    pub fn add_waterfall(&mut self, measured: &Measured) {
        if measured.window > self.longest_stall {
            self.longest_stall = measured.window;
            for node in &measured.nodes {
                let (report, split) = (&node.report, node.report.slowest);
                let [start, open, write, fsync, close, finish] = [
                    report.last_start,
                    split.open,
                    split.write,
                    split.fsync,
                    split.close,
                    report.finish,
                ]
                .map(|d| d.as_secs_f64());
                self.nodes[node.position as usize].bar =
                    Some(CheckpointBar { start, open, write, fsync, close, finish });
            }
        }
    }

    pub fn expect_events(&mut self) {
        self.has_events = true;
    }

    /// A stretch in which the workload means to do no I/O.
    pub fn add_idle(&mut self, stretch: Range<ClusterTime>) {
        self.idle.extend(self.has_events.then_some(stretch));
    }

    pub fn add_untimed(&self, totals: &Totals) {
        self.untimed_retries.set(self.untimed_retries.get() + totals.retries);
    }

    /// Works out what the events did to the repeat under way.
    pub fn add_incidents(&mut self, incidents: &[Incident]) {
        let idle = self.idle.drain(..).collect();
        if let Some((repeat, fine)) = self.repeats.last_mut().zip(self.fine.take()) {
            repeat.events = outage::effects(&fine, &self.planned.kind, &idle, incidents);
        }
    }

    pub fn end_repeat(&mut self, incidents: &[Incident]) {
        self.add_incidents(incidents);
        if let Some((repeat, timeline)) = self.repeats.last_mut().zip(self.timeline.take()) {
            (repeat.complete, repeat.series) = (true, timeline.to_series());
            repeat.metrics = std::mem::take(&mut self.current).values(self.planned.kind.name(), 1);
            repeat.metrics.extend(outage::worst(repeat.events.iter()));
            let end = timeline.origin + timeline.width() * repeat.series.ops.len() as u32;
            let on_axis = |at: ClusterTime| at.since(timeline.origin).as_secs_f64();
            let bursts = self.bursts.within(timeline.origin..end).take(LISTED_BURSTS);
            repeat.bursts = bursts.map(|burst| [burst.start, burst.end].map(on_axis)).collect();
        }
    }

    /// None before the first release.
    pub fn result(&self, planned_repeats: u32) -> Option<WorkloadResult> {
        let (mut repeats, kind) = (self.repeats.clone(), self.planned.kind.name());
        let last = repeats.last_mut()?;
        if let Some(timeline) = &self.timeline {
            (last.metrics, last.series) =
                (self.current.values(self.planned.kind.name(), 1), timeline.to_series());
        }
        let node_figures = |node: &NodeTally| NodeFigures {
            name: node.name.clone(),
            metrics: node.figures.values(kind, repeats.len()),
            series: node.timeline.as_ref().map(Timeline::to_series).unwrap_or_default(),
            slowest_checkpoint: node.bar,
        };
        let (slow, mut observations) = (self.paces.slow(), self.observed.clone());
        let name_of = |position: &u32| self.nodes[*position as usize].name.clone();
        observations.slow_nodes = slow.nodes.iter().map(name_of).collect();
        observations.untimed_retries = self.untimed_retries.get();
        let mut result = WorkloadResult {
            name: self.planned.common.name.clone(),
            kind,
            complete: repeats.iter().filter(|repeat| repeat.complete).count()
                == planned_repeats as usize,
            simulated: self.simulated,
            ranks: self.nodes.len() as u64 * self.planned.common.ranks_per_node(),
            straggler: slow.straggler.as_ref().map(name_of),
            cache: self.cache_use(),
            engine: self.engine.map(|engine| engine.name().into()),
            observations,
            put_size: self.put_size,
            reused_dataset: self.reused_dataset,
            degraded: self.degraded,
            metrics: Default::default(),
            histograms: self
                .overall
                .latencies
                .iter()
                .map(|(name, histogram)| (name.clone(), histogram.clone()))
                .collect(),
            nodes: self.nodes.iter().map(node_figures).collect(),
            repeats,
        };
        let with_unit = |(name, value): (String, f64)| {
            let metric = Metric {
                value,
                unit: kind.metric(&name)?.unit,
                spread: spread(&result.repeat_values(&name)),
            };
            Some((name, metric))
        };
        let mut values = self.overall.values(kind, result.repeats.len());
        values.extend(outage::worst(result.repeats.iter().flat_map(|repeat| &repeat.events)));
        result.metrics = values.into_iter().filter_map(with_unit).collect();
        Some(result)
    }

    /// Its state is left for `trust` to judge.
    fn cache_use(&self) -> Option<CacheUse> {
        let (working_set, client_memory) = (self.working_set, self.client_memory);
        let has_read = !self.simulated && self.overall.totals.read_bytes > 0;
        has_read.then_some(CacheUse { state: CacheState::Unknown, working_set, client_memory })
    }
}

#[cfg(test)]
mod tests {
    use stallbench_common::node_report::{NodeReport, Totals};
    use stallbench_common::op::Op;
    use stallbench_common::plan::{Checkpoint, Draft};
    use stallbench_common::progress::Latencies;

    use super::*;
    use crate::merge::RoundLatencies;

    const GIB: f64 = (1 << 30) as f64;

    /// Each round gives each node's start and finish, in seconds; every node writes `bytes`.
    fn merged(bytes: f64, rounds: &[&[(f64, f64)]]) -> WorkloadResult {
        let plan =
            Draft::from_toml("test", "[[workload]]\nkind = 'checkpoint'\nbytes_per_rank = 1")
                .unwrap();
        let names = (0..rounds[0].len()).map(|node| format!("n{node}")).collect();
        let mut tally = Tally::new(plan.finish(&[]).unwrap().workloads.remove(0), names);
        tally.released(ClusterTime(0), Duration::from_secs(1));
        for (index, spans) in (0..).zip(rounds) {
            let mut latencies = RoundLatencies::default();
            let report = |(position, span): (u32, &(f64, f64))| {
                latencies.add(
                    position,
                    &Latencies { op: Op::Write, counts: vec![(1, 1)], contended: false },
                );
                let [start, finish] = [span.0, span.1].map(Duration::from_secs_f64);
                let totals = Totals { write_bytes: bytes as u64, ..Totals::default() };
                (
                    position,
                    1,
                    NodeReport {
                        first_start: start,
                        last_start: start,
                        finish,
                        totals,
                        ..NodeReport::default()
                    },
                )
            };
            let reports = (0..).zip(*spans).map(report).collect();
            let mut measured = Measured::new(Default::default(), reports, latencies);
            measured.add_time("stall", Duration::ZERO);
            tally.add_round(Checkpoint::SAVE, index, &measured);
        }
        tally.end_repeat(&[]);
        tally.result(1).unwrap()
    }

    #[test]
    fn throughput_is_total_bytes_over_total_time() {
        let result = merged(GIB, &[&[(0.0, 1.0)], &[(0.0, 9.0)]]);
        assert_eq!(result.value("write_throughput"), Some(0.2 * GIB));
        assert_eq!((result.value("stall_mean"), result.value("stall_max")), (Some(5.0), Some(9.0)));
    }

    #[test]
    fn the_stall_is_the_slowest_ranks() {
        let result = merged(GIB, &[&[(0.0, 0.1), (0.0, 2.0), (0.0, 0.12)]]);
        assert_eq!(
            (result.value("stall_max"), result.straggler.as_deref()),
            (Some(2.0), Some("n1"))
        );
        assert_eq!(merged(GIB, &[&[(0.0, 1.8), (0.0, 2.0), (0.0, 1.7)]]).straggler, None);
    }

    #[test]
    fn rates_of_different_moments_are_not_added() {
        let result = merged(15e6, &[&[(0.0, 0.015), (2.0, 2.015)]]);
        assert!((result.value("write_throughput").unwrap() - 30e6 / 2.015).abs() < 1.0);
        assert_eq!(result.value("start_skew"), Some(2.0));
    }
}
