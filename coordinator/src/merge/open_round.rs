//! A round that has not ended, as far as the nodes' progress messages tell.

use std::collections::BTreeMap;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::histogram::{Buckets, COARSE, EXACT};
use stallbench_common::node_report::Totals;
use stallbench_common::op::Op;
use stallbench_common::plan::Phase;
use stallbench_common::progress::{Latencies, Progress, Stuck};

use super::figures::Figures;
use super::round::RoundLatencies;

#[derive(Clone, Default)]
struct NodeProgress {
    /// Only the bytes read and written.
    totals: Totals,
    until: ClusterTime,
    /// Latencies are sent less often than bytes, so they may cover a shorter time.
    latencies_until: ClusterTime,
    owes_latencies: bool,
    stuck: Option<Stuck>,
}

#[derive(Clone)]
pub struct OpenRound {
    pub phase: Phase,
    /// When its window opens.
    pub start: ClusterTime,
    pub latencies: RoundLatencies,
    /// What the workload's kind knows so far, such as an epoch's utilization.
    pub kind_figures: Figures<EXACT>,
    /// By position.
    nodes: BTreeMap<u32, NodeProgress>,
}

impl OpenRound {
    pub fn new(phase: Phase, start: ClusterTime) -> Self {
        let (latencies, kind_figures, nodes) = Default::default();
        Self { phase, start, latencies, kind_figures, nodes }
    }

    /// `progress` covers the node's work up to `at`.
    pub fn add(&mut self, position: u32, progress: &Progress, at: ClusterTime) {
        let node = self.nodes.entry(position).or_default();
        node.until = node.until.max(at);
        for slot in &progress.slots {
            node.totals.read_bytes += slot.read_bytes;
            node.totals.write_bytes += slot.write_bytes;
            (node.until, node.owes_latencies) = (node.until.max(slot.at), true);
        }
        node.owes_latencies &= progress.latencies.is_empty();
        if !node.owes_latencies {
            node.latencies_until = node.until;
        }
        // An operation that a stopped worker abandons is never recorded, so its wait is kept until
        // a latency as long arrives.
        let in_window = (progress.stuck)
            .map(|stuck| Stuck { elapsed: stuck.elapsed.min(at.since(self.start)), ..stuck });
        let longest = [node.stuck, in_window].into_iter().flatten().max_by_key(|s| s.elapsed);
        let counts = progress.latencies.iter().flat_map(|some| &some.counts);
        let recorded = Duration::from_nanos(counts.map(|(nanos, _)| *nanos).max().unwrap_or(0));
        node.stuck = longest.filter(|stuck| stuck.elapsed > recorded);
        progress.latencies.iter().for_each(|some| self.latencies.add(position, some));
    }

    /// The bytes that a node has reported.
    pub fn bytes_of(&self, position: u32) -> Totals {
        self.nodes.get(&position).map(|node| node.totals).unwrap_or_default()
    }

    /// How long the window has been open.
    pub fn window(&self) -> Duration {
        self.nodes.values().map(|node| node.until.since(self.start)).max().unwrap_or_default()
    }

    /// Of the operations that hang.
    pub fn longest_wait(&self) -> Duration {
        self.nodes.values().filter_map(|node| Some(node.stuck?.elapsed)).max().unwrap_or_default()
    }

    pub fn cluster_figures(&self) -> Figures<EXACT> {
        let mut figures = self.figures(self.latencies.of_cluster(), self.nodes.values());
        figures.merge(&self.kind_figures);
        figures
    }

    /// None if the node has reported nothing.
    pub fn node_figures(&self, position: u32) -> Option<Figures<COARSE>> {
        let node = self.nodes.get(&position)?;
        Some(self.figures(self.latencies.of_node(position), [node].into_iter()))
    }

    fn figures<'a, const BITS: u32>(
        &self,
        latencies: BTreeMap<Op, Buckets<BITS>>,
        nodes: impl Iterator<Item = &'a NodeProgress> + Clone,
    ) -> Figures<BITS> {
        let (prefix, mut totals) = (self.phase.metric_prefix, Totals::default());
        nodes.clone().for_each(|node| totals += node.totals);
        let seconds = |end: fn(&NodeProgress) -> ClusterTime| {
            nodes.clone().map(end).max().unwrap_or_default().since(self.start).as_secs_f64()
        };
        let mut figures =
            Figures::of_window(prefix, latencies, totals, seconds(|node| node.latencies_until));
        for (op, bytes) in [(Op::Read, totals.read_bytes), (Op::Write, totals.write_bytes)] {
            if bytes > 0 {
                figures.set_bytes(prefix, op, bytes, seconds(|node| node.until));
            }
        }
        // Only a node's closing report counts the entries that it listed.
        figures.remove("list_entries");
        figures.remove("list_entry_rate");
        // An operation that hangs counts with its wait so far, or the tail would look healthy.
        for Stuck { op, elapsed } in nodes.filter_map(|node| node.stuck) {
            let counts = vec![(elapsed.as_nanos() as u64, 1)];
            figures.add_overdue(prefix, &Latencies { op, contended: false, counts });
        }
        figures
    }
}
