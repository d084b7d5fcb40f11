//! The live state of one workload.

use std::collections::BTreeMap;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::op::Op;
use stallbench_common::progress::{Progress, Stuck};

use super::goal::Goal;
use super::recent::{RecentLatencies, RecentSlots};
use super::snapshot::{Amounts, NodeSnapshot, Running, WorkloadTotals};

/// As long as Prometheus's usual scrape interval, so that no slow operation falls between scrapes.
const LATENCY_WINDOW: Duration = Duration::from_secs(15);
/// A node counts as silent after this long, or after two heartbeats if they take longer.
const SILENCE: Duration = Duration::from_secs(2);

/// How often agents sample their counters, send them, and send latencies.
#[derive(Clone, Copy, Default)]
pub(crate) struct Periods {
    pub slot: Duration,
    pub heartbeat: Duration,
    pub latency: Duration,
}

#[derive(Default)]
struct NodeState {
    recent: RecentSlots,
    has_finished: bool,
    stuck: Option<Stuck>,
}

#[derive(Default)]
struct PhaseState {
    periods: Periods,
    /// Starts the names of a timed phase's metrics. None in an untimed one, and before the release.
    prefix: Option<&'static str>,
    /// The start of the phase or, after a ramp-up, of its window.
    opened: ClusterTime,
    has_ramp_up: bool,
    nodes: BTreeMap<String, NodeState>,
}

/// One repeat of a workload, while it runs.
#[derive(Default)]
pub struct RunningWorkload {
    activity: String,
    goal: Goal,
    began: ClusterTime,
    /// What has been done towards the goal.
    done: Amounts<u64>,
    pub is_waiting: bool,
    pub expected_end: Option<ClusterTime>,
    pub checkpoint_stall: Option<Duration>,
    phase: PhaseState,
    latencies: BTreeMap<String, RecentLatencies>,
}

impl RunningWorkload {
    pub fn begin(&mut self, activity: String, goal: Goal, now: ClusterTime) {
        (self.activity, self.goal, self.began) = (activity, goal, now);
        (self.done, self.phase.prefix) = (Amounts::default(), None);
        self.is_waiting = false;
        self.phase.nodes.clear();
    }

    pub fn begin_phase<'a>(
        &mut self,
        nodes: impl Iterator<Item = &'a str>,
        periods: Periods,
        now: ClusterTime,
    ) {
        let nodes = nodes.map(|name| (name.into(), NodeState::default())).collect();
        self.phase = PhaseState { periods, prefix: None, opened: now, has_ramp_up: false, nodes };
    }

    /// Progress counts from the release, which can be long after the activity began.
    pub fn release(&mut self, prefix: &'static str, at: ClusterTime, ramp_up: Duration) {
        (self.began, self.done, self.is_waiting) = (at, Amounts::default(), false);
        let phase = &mut self.phase;
        (phase.prefix, phase.opened) = (Some(prefix), at + ramp_up);
        phase.has_ramp_up = !ramp_up.is_zero();
    }

    pub fn note(
        &mut self,
        node: &str,
        progress: &Progress,
        now: ClusterTime,
        totals: &mut WorkloadTotals,
    ) {
        let mut moved = Amounts::default();
        progress.slots.iter().for_each(|slot| moved += slot.into());
        self.done += moved;
        if let Some(state) = self.phase.nodes.get_mut(node) {
            state.recent.add(&progress.slots, now, self.phase.periods.slot);
            state.stuck = progress.stuck;
        }
        let Some(prefix) = self.phase.prefix else { return };
        let stem = |op: Op| format!("{prefix}{}", op.name());
        *totals.nodes.entry(node.into()).or_default() += moved;
        for (op, bytes) in [(Op::Read, moved.read_bytes), (Op::Write, moved.write_bytes)] {
            if bytes > 0 {
                *totals.bytes.entry(stem(op)).or_default() += bytes;
            }
        }
        let window = self.latency_window();
        for some in &progress.latencies {
            let count: u64 = some.counts.iter().map(|(_, count)| count).sum();
            *totals.ops.entry(stem(some.op)).or_default() += count;
            let recent = self.latencies.entry(stem(some.op));
            recent.or_insert_with(|| RecentLatencies::new(some.op)).add(&some.counts, now, window);
        }
    }

    pub fn finish_node(&mut self, node: &str) {
        if let Some(state) = self.phase.nodes.get_mut(node) {
            (state.has_finished, state.stuck) = (true, None);
        }
    }

    pub fn stalled(&self) -> impl Iterator<Item = (&String, Stuck)> {
        self.phase.nodes.iter().filter_map(|(name, state)| Some((name, state.stuck?)))
    }

    fn latency_window(&self) -> Duration {
        LATENCY_WINDOW.max(2 * self.phase.periods.latency)
    }

    pub fn snapshot(&self, now: ClusterTime) -> Running {
        let silence = SILENCE.max(2 * self.phase.periods.heartbeat);
        let node = |(name, state): (&String, &NodeState)| NodeSnapshot {
            name: name.clone(),
            rates: state.recent.rates(
                self.phase.opened,
                now,
                if state.has_finished { Duration::ZERO } else { silence },
            ),
            has_finished: state.has_finished,
            stuck: state.stuck,
        };
        let nodes = Vec::from_iter(self.phase.nodes.iter().map(node));
        // A sum over only some of the nodes would pass for a low rate.
        let rates = nodes.iter().try_fold(Amounts::default(), |mut sum, node| {
            sum += node.rates?;
            Some(sum)
        });
        let Amounts { read_bytes, write_bytes, ops } = self.done;
        // A phase that runs for a time uses none of it up before its release.
        let is_preparing = self.phase.prefix.is_none() && !nodes.is_empty();
        let goal = match self.goal {
            Goal::Time(_) if is_preparing => Goal::Unknown,
            _ if self.is_waiting => Goal::Unknown,
            goal => goal,
        };
        let (fraction, left) = goal.progress(read_bytes + write_bytes, ops, now.since(self.began));
        let latency = |(stem, recent): (&String, &RecentLatencies)| {
            Some((stem.clone(), recent.summary(now, self.latency_window(), self.began)?))
        };
        Running {
            activity: self.activity.clone(),
            fraction,
            left,
            left_in_all: self.expected_end.filter(|end| *end > now).map(|end| end.since(now)),
            is_timed: self.phase.prefix.is_some(),
            is_waiting: self.is_waiting,
            is_ramping_up: self.phase.has_ramp_up && now < self.phase.opened,
            rates: rates.filter(|_| !nodes.is_empty()),
            latencies: self.latencies.iter().filter_map(latency).collect(),
            checkpoint_stall: self.checkpoint_stall,
            nodes,
        }
    }
}
