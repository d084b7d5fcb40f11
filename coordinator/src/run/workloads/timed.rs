//! Runs a timed phase, which every node starts at the same instant, and records its measurements.

use std::ops::Range;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::histogram::EXACT;
use stallbench_common::job::NodeAssignment;
use stallbench_common::node_report::Totals;
use stallbench_common::plan::{Phase, Step};
use stallbench_common::progress::Progress;

use super::driver::Driver;
use crate::cluster::{Cluster, Fault, Goal, PhaseObserver};
use crate::merge::{Figures, Measured, OpenRound, SharedAccumulator, Window};
use crate::run::concurrent::ConcurrentGroup;

/// Agents prepare this long before a phase is due, so that their clocks are freshly probed.
const PREPARATION: Duration = Duration::from_secs(1);
/// Agents are sent only this many of the latest bursts. An operation that overlaps an older burst
/// overlaps these too.
const BURSTS_SENT: usize = 8;
/// How often a kind's own figures of the running round are brought up to date.
const KIND_FIGURES_PERIOD: Duration = Duration::from_secs(1);

/// The parts of a timed phase that differ between kinds.
pub trait Timing {
    fn release_from(&self) -> ClusterTime {
        ClusterTime::default()
    }

    fn released(&mut self, _at: ClusterTime) {}

    /// See [`PhaseObserver::barrier_result`].
    fn barrier_result(&mut self, _round: u64, largest: i64) -> Option<i64> {
        Some(largest)
    }

    /// See [`PhaseObserver::barrier_closed`].
    fn barrier_closed(&mut self, _latest: &NodeAssignment, _others: i64) {}

    async fn changed(&mut self) {
        std::future::pending().await
    }

    /// When the window opens and the earliest that it closes, both counted from the release.
    fn bounds(&self, _release: ClusterTime) -> Range<Duration> {
        Range::default()
    }

    /// The kind's own figures, if the round ended at `now`.
    fn figures_so_far(&self, _release: ClusterTime, _now: ClusterTime) -> Figures<EXACT> {
        Figures::default()
    }
}

impl Timing for () {}

struct Recorder<'a, T: Timing> {
    accumulator: &'a SharedAccumulator,
    timing: &'a mut T,
    concurrent: &'a mut ConcurrentGroup,
    phase: Phase,
    began: ClusterTime,
    release: ClusterTime,
    kind_figures_due: ClusterTime,
    cluster: &'a Cluster,
}

impl<T: Timing> Recorder<'_, T> {
    fn update_kind_figures(&mut self) {
        let now = self.cluster.clock.now();
        self.kind_figures_due = now + KIND_FIGURES_PERIOD;
        if let Some(open) = &mut self.accumulator.borrow_mut().open_round {
            open.kind_figures = self.timing.figures_so_far(self.release, now);
        }
    }
}

/// A signal, a timeout or a fault drops the phase at any point.
impl<T: Timing> Drop for Recorder<'_, T> {
    fn drop(&mut self) {
        self.update_kind_figures();
    }
}

impl<T: Timing> PhaseObserver for Recorder<'_, T> {
    fn released(&mut self, at: ClusterTime) {
        let mut accumulator = self.accumulator.borrow_mut();
        accumulator.released(at, self.cluster.slot_width());
        accumulator.begin_latencies(self.phase, at, self.cluster.latency_period());
        let ramp_up = self.timing.bounds(at).start;
        accumulator.open_round = Some(OpenRound::new(self.phase, at + ramp_up));
        self.cluster.live.release(&accumulator.planned.common.name, self.phase, at, ramp_up);
        self.release = at;
        self.timing.released(at);
        if !self.phase.is_housekeeping {
            self.concurrent.begin_burst(at);
        }
    }

    fn progressed(&mut self, assignment: &NodeAssignment, progress: &Progress) {
        let now = self.cluster.clock.now();
        // An agent has sampled its counters at the end of the last whole slot.
        let sampled = now.floor(self.cluster.slot_width());
        self.accumulator.borrow_mut().add_progress(assignment.position, progress, sampled);
        if now >= self.kind_figures_due {
            self.update_kind_figures();
        }
    }

    fn barrier_result(&mut self, round: u64, largest: i64) -> Option<i64> {
        self.timing.barrier_result(round, largest)
    }

    fn barrier_closed(&mut self, latest: &NodeAssignment, others: i64) {
        self.timing.barrier_closed(latest, others);
    }

    fn bursts(&self) -> Vec<Range<ClusterTime>> {
        let all = self.concurrent.bursts_of_others(self.began);
        all.as_slice().rchunks(BURSTS_SENT).next().unwrap_or_default().into()
    }

    async fn changed(&mut self) {
        tokio::select! {
            biased;
            () = self.timing.changed() => {}
            () = self.concurrent.changed() => {}
        }
    }
}

impl Driver<'_> {
    /// Returns the workload's start. The first call waits for the concurrent workloads to be
    /// prepared, and for this workload's `delay`.
    pub(super) async fn start(&mut self) -> ClusterTime {
        if let Some(start) = self.first_release {
            return start;
        }
        self.cluster.live.begin_wait(&self.planned.common.name);
        let start = self.concurrent.wait_for_start().await + self.planned.common.delay.0;
        self.first_release = Some(start);
        if !self.concurrent.is_alone() {
            tokio::time::sleep(start.since(self.now() + PREPARATION)).await;
        }
        start
    }

    /// Sleeps until it is time to prepare for a phase at `due`.
    pub(super) async fn idle_until(&self, due: ClusterTime, activity: &str) {
        if let Some(idle) = due.since(self.now()).checked_sub(PREPARATION) {
            self.show(activity, Goal::Time(idle + PREPARATION));
            tokio::time::sleep(idle).await;
        }
    }

    /// Tells the concurrent workloads that this one does no I/O until its next timed phase.
    pub(super) fn end_burst(&self) {
        self.concurrent.end_burst(self.now() + self.cluster.broadcast_delay());
    }

    pub(super) async fn timed<T: Timing>(
        &mut self,
        declared: Phase,
        assignments: &[NodeAssignment],
        step: Step,
        timing: &mut T,
    ) -> Result<Measured, Fault> {
        let release_from = self.start().await.max(timing.release_from());
        let request = self.phase_request(assignments, step, Some(release_from));
        let outcome = {
            let began = self.now();
            let mut recorder = Recorder {
                accumulator: self.accumulator,
                timing,
                concurrent: &mut self.concurrent,
                phase: declared,
                began,
                release: began,
                kind_figures_due: began,
                cluster: self.cluster,
            };
            self.cluster.run_phase(request, &mut recorder).await?
        };
        self.check_survivors()?;
        let (release, bounds) = (outcome.release, timing.bounds(outcome.release));
        let last_finish = outcome.reports.iter().flatten().map(|report| report.finish).max();
        self.accumulator().add_idle(release..release + bounds.start);
        self.accumulator()
            .add_idle(release + last_finish.unwrap_or_default()..release + bounds.end);

        // The round stays open until it is added, since the run may end before that.
        let streamed = self.accumulator().open_round.clone();
        let streamed = streamed.unwrap_or_else(|| OpenRound::new(declared, release));
        let (mut reports, mut unreported) = (Vec::new(), Totals::default());
        for (assignment, report) in assignments.iter().zip(outcome.reports) {
            let agent = &self.cluster.agents[assignment.node as usize];
            if let Some(report) = report.as_ref().filter(|report| !report.paused.is_zero()) {
                let pauses = &mut self.accumulator().observed.agent_pauses;
                *pauses.entry(agent.name.clone()).or_default() += report.paused.as_secs_f64();
            }
            match report {
                Some(report) => reports.push((assignment.position, agent.host.cpus, report)),
                None => unreported += streamed.bytes_of(assignment.position),
            }
        }
        let is_split = !declared.is_housekeeping
            && declared.metric_prefix.is_empty()
            && self.concurrent.has_neighbours;
        let bursts = is_split.then(|| self.concurrent.bursts_of_others(release));
        let window = Window { release, bounds, bursts, unreported };
        Ok(Measured::new(declared, window, reports, streamed.latencies))
    }
}
