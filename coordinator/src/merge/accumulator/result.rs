//! Builds a workload's result from what has been accumulated, at any moment.

use stallbench_common::histogram::COARSE;
use stallbench_common::metric::Statistic;
use stallbench_common::op::Op;
use stallbench_common::plan::ranks_on_path;
use stallbench_results::result::{
    CacheState, CacheUse, Metric, NodeFigures, PathFigures, Round, Verification, WorkloadResult,
    spread,
};

use super::{NodeAccumulator, WorkloadAccumulator};
use crate::merge::figures::{Figure, Figures};
use crate::merge::open_round::OpenRound;
use crate::merge::outage;
use crate::merge::series::Timeline;

impl WorkloadAccumulator {
    /// None before the first release. It includes a round that has not ended.
    pub fn result(&self, planned_repeats: u32) -> Option<WorkloadResult> {
        let Some(open) = self.open_round.as_ref().filter(|open| !open.window().is_zero()) else {
            return self.build_result(planned_repeats, |_| None);
        };
        let (left_out, mut cut_short) = (self.unsynced_rates(open), self.clone());
        cut_short.add_unfinished(open, &left_out);
        cut_short.build_result(planned_repeats, |position| {
            let mut figures = open.node_figures(position)?;
            left_out.iter().for_each(|name| figures.remove(name));
            Some(figures)
        })
    }

    /// Buffered writes run at the speed of RAM until the fsync that ends their round. They must not
    /// raise the rates of rounds that had theirs.
    fn unsynced_rates(&self, open: &OpenRound) -> Vec<String> {
        let write_rates = [Statistic::Throughput, Statistic::Rate]
            .map(|rate| format!("{}{}", open.phase.metric_prefix, rate.name(Op::Write)));
        let is_buffered = !self.planned.common.direct;
        write_rates.into_iter().filter(|name| is_buffered && self.overall.has(name)).collect()
    }

    /// Adds the round to the cluster's figures.
    fn add_unfinished(&mut self, open: &OpenRound, left_out: &[String]) {
        let mut figures = open.cluster_figures();
        left_out.iter().for_each(|name| figures.remove(name));
        // The round would have lasted at least this long. An unsynced checkpoint's round goes on
        // after its stall has ended.
        for name in open.phase.maxima.iter().filter(|_| !self.planned.is_unsynced_checkpoint()) {
            figures.add(name, Figure::Max(open.window().as_secs_f64()));
        }
        self.observed.unfinished_wait = open.longest_wait().as_secs_f64();
        let index = self.next_indexes.get(open.phase.name).copied().unwrap_or(0);
        let phase = open.phase.name.into();
        let round = Round { phase, index, cut_short: true, ..Round::default() };
        self.add_figures(round, open.start..open.start + open.window(), &figures);
    }

    /// `unfinished` gives a node's figures of an open round. It is asked for one node at a time,
    /// because those of thousands together take much memory.
    fn build_result(
        &self,
        planned_repeats: u32,
        unfinished: impl Fn(u32) -> Option<Figures<COARSE>>,
    ) -> Option<WorkloadResult> {
        let (mut repeats, kind) = (self.repeats.to_vec(), self.planned.kind.name());
        for (repeat, series) in
            repeats[self.resumed_repeats..].iter_mut().zip(self.latencies.series())
        {
            repeat.latency_series = Some(series);
        }
        let last = repeats.last_mut()?;
        if let Some(timeline) = &self.timeline {
            (last.metrics, last.series) = (self.current.values(kind, 1), timeline.to_series());
        }
        let node_values = |node: &NodeAccumulator, position| match unfinished(position) {
            None => node.figures.values(kind, repeats.len()),
            Some(mut figures) => {
                figures.merge(&node.figures);
                figures.values(kind, repeats.len())
            }
        };
        let node_figures = |(node, position): (&NodeAccumulator, u32)| NodeFigures {
            name: node.name.clone(),
            metrics: node_values(node, position),
            series: node.timeline.as_ref().map(Timeline::to_series).unwrap_or_default(),
            slowest_checkpoint: node.bar,
            slowness: None,
            waited_for: None,
        };
        let ranks = self.planned.common.ranks(self.nodes.len() as u64);
        let path_figures =
            |(number, (path, figures)): (usize, &(String, Figures<COARSE>))| PathFigures {
                path: path.clone(),
                ranks: ranks_on_path(0..ranks, number, self.paths.len()).count() as u64,
                metrics: figures.values(kind, repeats.len()),
            };
        let counters = Vec::from_iter(self.counters.iter().map(String::as_str));
        let mut result = WorkloadResult {
            name: self.planned.common.name.clone(),
            kind,
            complete: repeats.iter().filter(|repeat| repeat.complete).count()
                == planned_repeats as usize,
            simulated: self.simulated,
            ranks,
            straggler: None,
            bottleneck: None,
            cache: self.cache_use(),
            engine: self.engine.map(|engine| engine.name().into()),
            witness: (!counters.is_empty()).then(|| counters.join("+")),
            observations: self.observed.clone(),
            verification: self.planned.common.verify.then(|| Verification {
                compared_bytes: self.overall.totals.read_bytes,
                ..self.verification.clone()
            }),
            kept: self.kept.clone(),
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
            nodes: self.nodes.iter().zip(0..).map(node_figures).collect(),
            paths: self.paths.iter().enumerate().map(path_figures).collect(),
            repeats,
            resume_state: None,
        };
        let resume_state = self.resume_state.as_ref().filter(|_| !result.complete);
        result.resume_state = resume_state.map(|state| state.to_json());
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

    /// The cache state stays `Unknown` here. `analysis::conclude` decides it.
    fn cache_use(&self) -> Option<CacheUse> {
        let (working_set, client_memory) = (self.working_set, self.client_memory);
        let has_read = !self.simulated && self.overall.totals.read_bytes > 0;
        has_read.then_some(CacheUse { state: CacheState::Unknown, working_set, client_memory })
    }
}
