//! The state of one phase on this node, shared by its threads: its release, its barriers, its stop
//! flag and its telemetry.

mod arrivals;
mod bursts;
mod link;
mod pauses;
mod telemetry;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use stallbench_common::clock::{ClockEstimate, ClusterTime, duration};
use stallbench_common::node_report::NodeReport;
use stallbench_common::op::Op;
use stallbench_proto::{BarrierResult, PhaseCommand, PhaseEvent, PhaseSettings, ToCoordinator};

pub use arrivals::Arrivals;
pub use bursts::{BurstCache, Bursts};
pub use link::CoordinatorLink;
use pauses::Pauses;
pub use telemetry::{PackedTime, Telemetry, ThreadCounters};

use crate::clock::AgentClock;
use crate::failure::{Failure, Outcome};
use crate::stop::{STOP_POLL, StopSignal};

/// How long to wait, outside any measurement, for a file that another node made to appear here. NFS
/// caches a missing name for up to a minute.
pub const VISIBILITY_TIMEOUT: Duration = Duration::from_secs(66);

type Listener = Box<dyn Fn(BarrierResult) + Send>;

/// When a timed phase starts. Instants are on this node's clock.
#[derive(Clone, Copy)]
pub struct Release {
    pub at: i64,
    /// Nodes that finish early stay idle until then, so that they don't delay others' starts.
    pub quiet_until: i64,
    /// True if the release arrived after `at`.
    late: bool,
    estimate: ClockEstimate,
}

#[derive(Default)]
struct State {
    release: Option<Release>,
    /// The coordinator's result for each barrier round.
    results: HashMap<u64, i64>,
    /// The first failure of any worker. Later ones only follow from it.
    failure: Option<Failure>,
}

pub struct Phase {
    pub id: u64,
    pub timed: bool,
    pub link: Arc<CoordinatorLink>,
    stopped: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
    listener: Mutex<Option<Listener>>,
    pub telemetry: Telemetry,
    pub bursts: Bursts,
    /// Counts the work that is done outside any worker.
    own_counters: Arc<ThreadCounters>,
    /// The same for the thread of each path, so that work on one path hides no hang on another.
    path_counters: Mutex<HashMap<ThreadId, Arc<ThreadCounters>>>,
    /// How many of the target's paths this node works on at once. Each gets ready, and arrives at
    /// barriers, by itself.
    paths: AtomicUsize,
    ready_paths: Arrivals,
    arrived_paths: Arrivals,
}

impl Phase {
    pub fn new(settings: PhaseSettings, link: Arc<CoordinatorLink>) -> Self {
        let pauses = Pauses::new(settings.slot_width, link.cluster_time());
        let telemetry = Telemetry::new(settings.latency_period.as_nanos() as i64, pauses);
        Self {
            id: settings.phase,
            timed: settings.timed,
            link,
            stopped: AtomicBool::new(false),
            state: Mutex::default(),
            changed: Condvar::new(),
            listener: Mutex::default(),
            bursts: Bursts::default(),
            own_counters: telemetry.add_thread(),
            path_counters: Mutex::default(),
            paths: AtomicUsize::new(1),
            ready_paths: Arrivals::default(),
            arrived_paths: Arrivals::default(),
            telemetry,
        }
    }

    pub fn clock(&self) -> &dyn AgentClock {
        &*self.link.clock
    }

    /// `None` until the coordinator has sent it, and in an untimed phase.
    pub fn release(&self) -> Option<Release> {
        self.state.lock().release
    }

    pub fn await_release(&self) -> Outcome<Release> {
        self.wait_for(|state| state.release)
    }

    /// Call it before the work on any of them starts.
    pub fn expect_paths(&self, paths: usize) {
        self.paths.store(paths, Relaxed);
    }

    /// Gives the calling thread, which leads the work on one path, counters of its own.
    pub fn begin_path(&self) {
        self.path_counters.lock().insert(thread::current().id(), self.telemetry.add_thread());
    }

    /// The counters for the calling thread's work outside any worker.
    pub fn own_counters(&self) -> Arc<ThreadCounters> {
        self.path_counters.lock().get(&thread::current().id()).unwrap_or(&self.own_counters).clone()
    }

    /// Tells the coordinator that every worker is waiting for the release, once all paths have said so.
    pub fn send_ready(&self) {
        if self.ready_paths.add(0, 0, self.paths.load(Relaxed)).is_none() {
            return;
        }
        let clock_error = duration(self.link.estimate().error_at(self.clock().now()));
        self.send(PhaseEvent::Ready { clock_error });
    }

    /// Sends the node's report or failure, with how accurate its clock was.
    pub fn finish(&self, outcome: Outcome<NodeReport>, release: Option<Release>) {
        let (now, latest) = (self.clock().now(), self.link.estimate());
        let used = release.map_or(latest, |release| release.estimate);
        let bound = used.error_at(release.map_or(now, |release| release.at));
        // Later probes may show that the clock moved by more than the bound allowed for.
        let shown = (latest.offset - used.offset).abs() - latest.error_at(now);
        let paused_until = |finish| {
            let start = used.to_cluster(release?.at);
            Some(self.telemetry.pauses.lock().total_within(start..start + finish))
        };
        let with_clock = |report: NodeReport| NodeReport {
            paused: paused_until(report.finish).unwrap_or_default(),
            clock_offset: used.offset,
            clock_error: duration(bound.max(shown)),
            released_late: release.is_some_and(|release| release.late),
            ..report
        };
        let outcome = outcome.map(with_clock).map(Box::new);
        let outcome = outcome.map_err(|failure| self.cause_of(failure).into());
        self.send(PhaseEvent::Finished {
            progress: self.telemetry.drain(self.clock().now(), true),
            outcome,
        });
    }

    pub fn send_progress(&self) {
        self.send(PhaseEvent::Progress(self.telemetry.drain(self.clock().now(), false)));
    }

    fn send(&self, event: PhaseEvent) {
        self.link.send(ToCoordinator::InPhase { phase: self.id, event });
    }

    pub fn handle(&self, command: PhaseCommand) {
        match command {
            PhaseCommand::Release { at, quiet_until } => self.set_release(at, quiet_until),
            PhaseCommand::BarrierResult(result) => self.set_barrier_result(result),
            PhaseCommand::Bursts(bursts) => self.set_bursts(&bursts),
            PhaseCommand::Abort => self.stop(),
        }
    }

    fn set_release(&self, at: ClusterTime, quiet_until: ClusterTime) {
        let estimate = self.link.estimate();
        let (at, quiet_until) = (estimate.to_local(at), estimate.to_local(quiet_until));
        self.update(|state| {
            state.release =
                Some(Release { at, quiet_until, late: self.clock().now() > at, estimate })
        });
    }

    fn set_bursts(&self, bursts: &[Range<ClusterTime>]) {
        let estimate = self.link.estimate();
        let local = |at| estimate.to_local(at);
        self.bursts.announce(bursts.iter().map(|b| local(b.start)..local(b.end)).collect());
    }

    pub fn stop(&self) {
        self.update(|_| self.stopped.store(true, Relaxed));
    }

    /// Records a worker's failure, and stops the other workers.
    pub fn fail(&self, failure: Failure) {
        self.state.lock().failure.get_or_insert(failure);
        self.stop();
    }

    /// Returns the first failure of any worker, or `failure` if no worker failed.
    pub fn cause_of(&self, failure: Failure) -> Failure {
        self.state.lock().failure.take().unwrap_or(failure)
    }

    /// Fails once the phase has been stopped.
    #[inline]
    pub fn check(&self) -> Outcome {
        if self.stopped.load(Relaxed) { Err(Failure::Stopped) } else { Ok(()) }
    }

    pub fn stop_signal(self: &Arc<Self>) -> StopSignal {
        let phase = self.clone();
        Arc::new(move || phase.check().is_err())
    }

    /// If the calling thread hangs outside a worker from now on, it is reported as stalled in `op`.
    pub fn begin(&self, op: Op) {
        self.own_counters().begin(op, self.clock().now());
    }

    /// Long work outside a worker calls this at every step. The coordinator then sees progress, and
    /// the work ends when the phase is stopped.
    pub fn note_progress(&self, op: Op) -> Outcome {
        self.begin(op);
        self.own_counters().count(0, 0);
        self.check()
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }

    fn wait_for<T>(&self, find: impl Fn(&State) -> Option<T>) -> Outcome<T> {
        let mut state = self.state.lock();
        loop {
            self.check()?;
            match find(&state) {
                Some(found) => return Ok(found),
                None => self.changed.wait(&mut state),
            }
        }
    }

    /// Sleeps until `local` on this node's clock, or fails if the phase is stopped first.
    pub fn sleep_until(&self, local: i64) -> Outcome {
        loop {
            self.check()?;
            match duration(local - self.clock().now()) {
                Duration::ZERO => return Ok(()),
                left => self.clock().sleep(left.min(STOP_POLL)),
            }
        }
    }

    /// Calls `find` with growing pauses until it returns something or `timeout` has passed.
    pub fn poll_until_found<T>(
        &self,
        timeout: Duration,
        mut find: impl FnMut() -> Outcome<Option<T>>,
    ) -> Outcome<Option<T>> {
        let began = self.clock().now();
        loop {
            let waited = self.clock().now() - began;
            match find()? {
                None if duration(waited) < timeout => {
                    self.sleep_until(self.clock().now() + waited / 4 + 1_000_000)?
                }
                found => return Ok(found),
            }
        }
    }

    /// Arrives at a cluster-wide barrier with this node's value: the largest of its paths'.
    pub fn arrive(&self, round: u64, value: i64) {
        if let Some(value) = self.arrived_paths.add(round, value, self.paths.load(Relaxed)) {
            self.send(PhaseEvent::BarrierArrival { round, value });
        }
    }

    pub fn await_barrier_result(&self, round: u64) -> Outcome<i64> {
        self.wait_for(|state| state.results.get(&round).copied())
    }

    /// `None` until all nodes have arrived.
    pub fn barrier_result(&self, round: u64) -> Option<i64> {
        self.state.lock().results.get(&round).copied()
    }

    /// Passes barrier results to `listener` as they arrive, instead of storing them.
    pub fn on_barrier_result(&self, listener: Listener) {
        *self.listener.lock() = Some(listener);
    }

    fn set_barrier_result(&self, result: BarrierResult) {
        match &*self.listener.lock() {
            Some(listener) => listener(result),
            None => self.update(|state| _ = state.results.insert(result.round, result.value)),
        }
    }
}
