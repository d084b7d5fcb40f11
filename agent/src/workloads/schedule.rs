//! When the steps of an epoch start, and so which batches may be read.
//!
//! No thread sleeps through the compute time. A step starts when its batch is ready on every rank
//! and the step before is over, and its start lets the readers go one batch further. This node
//! offers the earliest start it can meet as soon as it knows it, so the coordinator's answer
//! travels while earlier steps are still computing.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use stallbench_common::clock::{ClockEstimate, ClusterTime, duration, monotonic};
use stallbench_common::plan::Epoch;
use stallbench_proto::BarrierResult;

use crate::failure::Outcome;
use crate::phase::{Phase, Worker};
use crate::stop::NAP;

pub struct Schedule {
    spec: Epoch,
    steps: u64,
    /// The samples of one step on this node.
    samples_per_step: u64,
    deadline: Option<ClusterTime>,
    /// Readers stop at this instant on the node's clock.
    closing_time: AtomicI64,
    /// Batches below this may be read.
    open: AtomicU64,
    /// Samples read, for each batch that can be open at once.
    delivered: Vec<AtomicU64>,
    state: Mutex<State>,
    changed: Condvar,
}

/// Instants are on this node's clock.
#[derive(Default)]
struct State {
    /// When the batches of steps without a start became ready.
    ready: BTreeMap<u64, i64>,
    /// The first step whose readiness is not yet folded into `earliest`.
    unoffered: u64,
    /// The earliest start of the step before that, by this node's batches since the last barrier.
    earliest: i64,
    agreed: VecDeque<i64>,
    /// The first step whose start is unknown.
    unscheduled: u64,
    last_start: i64,
    /// The starts that have not yet opened a batch.
    upcoming: VecDeque<i64>,
    /// When the last node offered the latest agreed step, in cluster time.
    last_offered: ClusterTime,
    round_trips: (Duration, u32),
}

impl Schedule {
    pub fn new(
        spec: &Epoch,
        steps: u64,
        ranks: u64,
        deadline: Option<ClusterTime>,
        clock: ClockEstimate,
    ) -> Self {
        // Without steps to agree on, each node keeps to the deadline by itself.
        let own = deadline.filter(|_| spec.compute.is_zero());
        Self {
            spec: spec.clone(),
            steps,
            samples_per_step: ranks * spec.batch,
            deadline,
            closing_time: AtomicI64::new(own.map_or(i64::MAX, |at| clock.to_local(at))),
            open: AtomicU64::new(if spec.compute.is_zero() { u64::MAX } else { spec.prefetch }),
            delivered: (0..spec.prefetch).map(|_| AtomicU64::new(0)).collect(),
            state: Mutex::new(State { earliest: i64::MIN, ..State::default() }),
            changed: Condvar::new(),
        }
    }

    /// Waits until the batch of `step` may be read. False if the epoch is cut short before it.
    #[inline]
    pub fn admit(&self, worker: &mut Worker, step: u64) -> Outcome<bool> {
        if step >= self.open.load(SeqCst) {
            self.wait_for(worker.phase, step)?;
            worker.skip_idle();
        }
        Ok(worker.mark() < self.closing_time.load(SeqCst))
    }

    fn wait_for(&self, phase: &Phase, step: u64) -> Outcome {
        let mut state = self.state.lock();
        loop {
            let now = monotonic();
            while state.upcoming.front().is_some_and(|start| *start <= now) {
                state.upcoming.pop_front();
                self.open.fetch_add(1, SeqCst);
            }
            let Some(ahead) = step.checked_sub(self.open.load(SeqCst)) else { return Ok(()) };
            phase.check()?;
            if now >= self.closing_time.load(SeqCst) {
                return Ok(());
            }
            let pause = state
                .upcoming
                .get(ahead as usize)
                .map_or(NAP, |start| duration(start - now).min(NAP));
            self.changed.wait_for(&mut state, pause);
        }
    }

    /// Notes that one sample of `step` was in memory at the worker's mark.
    #[inline]
    pub fn deliver(&self, worker: &mut Worker, step: u64) {
        if self.spec.compute.is_zero() {
            return;
        }
        let count = self.delivered[(step % self.spec.prefetch) as usize].fetch_add(1, SeqCst) + 1;
        if count.is_multiple_of(self.samples_per_step) {
            self.complete(worker.phase, step);
            worker.skip_idle();
        }
    }

    fn complete(&self, phase: &Phase, step: u64) {
        let state = &mut *self.state.lock();
        state.ready.insert(step, monotonic());
        while let Some(ready) = state.ready.get(&state.unoffered) {
            state.earliest = (state.earliest + self.spec.compute.nanos()).max(*ready);
            if self.spec.is_barrier(state.unoffered, self.steps) {
                phase.offer(state.unoffered, phase.link.estimate().to_cluster(state.earliest).0);
                state.earliest = i64::MIN;
            }
            state.unoffered += 1;
        }
        self.schedule(state);
    }

    pub fn agree(&self, agreed: BarrierResult, clock: ClockEstimate) {
        let state = &mut *self.state.lock();
        state.agreed.push_back(clock.to_local(ClusterTime(agreed.value)));
        // A batch that was ready before an earlier one could be offered only after that.
        state.last_offered = state.last_offered.max(ClusterTime(agreed.largest));
        state.round_trips.0 += clock.to_cluster(monotonic()).since(state.last_offered);
        state.round_trips.1 += 1;
        if self.deadline.is_some_and(|end| ClusterTime(agreed.value) + self.spec.compute.0 >= end) {
            self.closing_time.store(i64::MIN, SeqCst);
        }
        self.schedule(state);
    }

    /// Works out every start that can be known by now.
    fn schedule(&self, state: &mut State) {
        while state.unscheduled < state.unoffered {
            let step = state.unscheduled;
            state.last_start = match self.spec.is_barrier(step, self.steps) {
                true if state.agreed.is_empty() => return,
                true => state.agreed.pop_front().unwrap_or_default(),
                false => (state.last_start + self.spec.compute.nanos()).max(state.ready[&step]),
            };
            state.ready.remove(&step);
            state.upcoming.push_back(state.last_start);
            state.unscheduled += 1;
            self.changed.notify_all();
        }
    }

    pub fn mean_round_trip(&self) -> Duration {
        let (total, count) = self.state.lock().round_trips;
        total / count.max(1)
    }
}
