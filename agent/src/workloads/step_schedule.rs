//! When the steps of an epoch start, and so which batches may be read.
//!
//! No thread sleeps through the compute time. A step starts when its batch is ready on every rank
//! and the previous step is over. Each start lets the readers go one batch further. A node arrives
//! at a step's barrier as soon as it knows the earliest start that it can meet, so the
//! coordinator's result travels while earlier steps are still computing.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use stallbench_common::clock::{ClockEstimate, ClusterTime, duration};
use stallbench_common::node_report::NodeReport;
use stallbench_common::plan::Epoch;
use stallbench_proto::BarrierResult;

use super::step_waits::StepWaits;
use crate::clock::Monitor;
use crate::failure::Outcome;
use crate::phase::{CoordinatorLink, Phase};
use crate::stop::STOP_POLL;
use crate::worker::Worker;

pub struct StepSchedule {
    spec: Epoch,
    steps: u64,
    /// The samples of one step on this node.
    samples_per_step: u64,
    deadline: Option<ClusterTime>,
    /// Readers stop at this instant on the node's clock.
    stop_at: AtomicI64,
    /// Batches with a number below this may be read.
    open: AtomicU64,
    /// How many samples have been read, with one counter for each batch that can be open at once.
    delivered: Vec<AtomicU64>,
    state: Arc<Monitor<State>>,
}

/// Instants are on this node's clock.
#[derive(Default)]
struct State {
    /// When each step's batch became ready. An entry is removed once the step's start is known.
    ready: BTreeMap<u64, i64>,
    /// The first step that `earliest` doesn't yet account for.
    unreported: u64,
    /// The earliest that the step before `unreported` can start, judging by this node's batches
    /// since the last barrier.
    earliest: i64,
    /// Barrier results that have not yet been matched to their steps.
    results: VecDeque<i64>,
    /// The first step whose start is unknown.
    unscheduled: u64,
    last_start: i64,
    /// Known starts that have not yet opened their batch.
    upcoming: VecDeque<i64>,
    /// When the last node arrived at the latest completed barrier.
    last_arrival: ClusterTime,
    round_trips: (Duration, u32),
    /// Noted only if nodes don't meet at every step.
    waits: StepWaits,
}

impl StepSchedule {
    pub fn new(
        spec: &Epoch,
        steps: u64,
        ranks: u64,
        deadline: Option<ClusterTime>,
        estimate: ClockEstimate,
    ) -> Self {
        // Without compute time there are no barriers, so each node enforces the deadline itself.
        let own = deadline.filter(|_| spec.compute.is_zero());
        Self {
            spec: spec.clone(),
            steps,
            samples_per_step: ranks * spec.batch,
            deadline,
            stop_at: AtomicI64::new(own.map_or(i64::MAX, |at| estimate.to_local(at))),
            open: AtomicU64::new(if spec.compute.is_zero() { u64::MAX } else { spec.prefetch() }),
            delivered: (0..spec.prefetch()).map(|_| AtomicU64::new(0)).collect(),
            state: Monitor::new(State { earliest: i64::MIN, ..State::default() }),
        }
    }

    /// Waits until the batch of `step` may be read. False if the epoch is cut short before it.
    #[inline(always)]
    pub fn admit(&self, worker: &mut Worker, step: u64) -> Outcome<bool> {
        if step >= self.open.load(SeqCst) {
            self.wait_for(worker.phase, step)?;
            worker.skip_idle();
        }
        Ok(worker.timestamp() < self.stop_at.load(SeqCst))
    }

    fn wait_for(&self, phase: &Phase, step: u64) -> Outcome {
        let mut state = self.state.lock();
        loop {
            let now = phase.clock().now();
            while state.upcoming.front().is_some_and(|start| *start <= now) {
                state.upcoming.pop_front();
                self.open.fetch_add(1, SeqCst);
            }
            let Some(ahead) = step.checked_sub(self.open.load(SeqCst)) else { return Ok(()) };
            phase.check()?;
            if now >= self.stop_at.load(SeqCst) {
                return Ok(());
            }
            let pause = state
                .upcoming
                .get(ahead as usize)
                .map_or(STOP_POLL, |start| duration(start - now).min(STOP_POLL));
            self.state.wait_for(&mut state, phase.clock(), pause);
        }
    }

    /// Counts one sample of `step` as read.
    #[inline]
    pub fn deliver(&self, worker: &mut Worker, step: u64) {
        if self.spec.compute.is_zero() {
            return;
        }
        let count =
            self.delivered[(step % self.delivered.len() as u64) as usize].fetch_add(1, SeqCst) + 1;
        if count.is_multiple_of(self.samples_per_step) {
            self.complete(worker.phase, step);
            worker.skip_idle();
        }
    }

    fn complete(&self, phase: &Phase, step: u64) {
        let state = &mut *self.state.lock();
        state.ready.insert(step, phase.clock().now());
        while let Some(ready) = state.ready.get(&state.unreported) {
            state.earliest = (state.earliest + self.spec.compute.nanos()).max(*ready);
            if self.spec.is_barrier(state.unreported, self.steps) {
                phase.arrive(state.unreported, phase.link.estimate().to_cluster(state.earliest).0);
                state.earliest = i64::MIN;
            }
            state.unreported += 1;
        }
        self.schedule(state);
    }

    pub fn set_barrier_result(&self, result: BarrierResult, link: &CoordinatorLink) {
        let estimate = link.estimate();
        let state = &mut *self.state.lock();
        state.results.push_back(estimate.to_local(ClusterTime(result.value)));
        // A batch that is ready before an earlier one still can't be reported until that one is.
        state.last_arrival = state.last_arrival.max(ClusterTime(result.largest));
        state.round_trips.0 += estimate.to_cluster(link.clock.now()).since(state.last_arrival);
        state.round_trips.1 += 1;
        if self.deadline.is_some_and(|end| ClusterTime(result.value) + self.spec.compute.0 >= end) {
            self.stop_at.store(i64::MIN, SeqCst);
        }
        self.schedule(state);
    }

    /// Computes every step start that can be known by now, and wakes the readers.
    fn schedule(&self, state: &mut State) {
        while state.unscheduled < state.unreported {
            let step = state.unscheduled;
            let agreed = match self.spec.is_barrier(step, self.steps) {
                true if state.results.is_empty() => return,
                true => state.results.pop_front(),
                false => None,
            };
            let own = self.own_start(state, step);
            state.last_start = agreed.unwrap_or(own);
            state.upcoming.push_back(state.last_start);
            state.unscheduled += 1;
            self.state.notify_all();
        }
    }

    /// When this node could start `step`, if it waited for no other. Notes the wait for its batch.
    fn own_start(&self, state: &mut State, step: u64) -> i64 {
        let computed = state.last_start + self.spec.compute.nanos();
        let ready = state.ready.remove(&step).unwrap_or(computed);
        if self.spec.sync_every > 1 {
            state.waits.add(step, ready - computed);
        }
        computed.max(ready)
    }

    /// Call it once the readers have ended.
    pub fn add_to(&self, report: &mut NodeReport) {
        let state = &mut *self.state.lock();
        // The readers don't wait for the results of the last barriers.
        for step in state.unscheduled..state.unreported {
            state.last_start = self.own_start(state, step);
        }
        state.unscheduled = state.unreported;
        std::mem::take(&mut state.waits).add_to(report);
        let (total, count) = state.round_trips;
        report.barrier_round = total / count.max(1);
    }
}
