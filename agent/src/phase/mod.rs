//! One phase on this node: its release, its rendezvous, its end and its report.

mod bursts;
mod crew;
#[cfg(test)]
mod faulty_tests;
mod files;
mod link;
mod pinning;
mod telemetry;
mod transfer;
mod worker;

use std::collections::HashMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use stallbench_common::clock::{ClockEstimate, ClusterTime, duration, monotonic};
use stallbench_common::node_report::NodeReport;
use stallbench_common::op::Op;
use stallbench_proto::{BarrierResult, PhaseCommand, PhaseEvent, PhaseSettings, ToCoordinator};

pub use crew::Crew;
pub use link::Link;
pub use transfer::blocks;
pub use worker::{IoRules, Worker};

use crate::failure::{Failure, Outcome};
use crate::stop::{NAP, Stop};
use bursts::Bursts;
use telemetry::{Gauge, Telemetry};

/// How long something made on another node may take to appear here, outside any measurement. NFS
/// remembers for up to a minute that a name was missing.
pub const SETTLE: Duration = Duration::from_secs(66);

type Listener = Box<dyn Fn(BarrierResult) + Send>;

#[derive(Clone, Copy)]
struct Release {
    /// On this node's clock, like `quiet_until`.
    at: i64,
    quiet_until: i64,
    late: bool,
    estimate: ClockEstimate,
}

#[derive(Default)]
struct State {
    release: Option<Release>,
    /// For each round, how many workers have contributed and their largest value.
    gathering: HashMap<u64, (usize, i64)>,
    agreed: HashMap<u64, i64>,
    /// The first, which caused any others.
    failure: Option<Failure>,
}

pub struct Phase {
    id: u64,
    timed: bool,
    pub link: Arc<Link>,
    stopped: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
    listener: Mutex<Option<Listener>>,
    telemetry: Telemetry,
    bursts: Bursts,
    /// Shows work done outside any worker.
    own_gauge: Arc<Gauge>,
}

/// Runs `perform` on a thread of its own, samples the phase meanwhile, and reports its end.
pub async fn tend(
    phase: Arc<Phase>,
    slot_width: Duration,
    perform: impl FnOnce(&Arc<Phase>) -> Outcome<NodeReport> + Send + 'static,
) -> u64 {
    let slot_width = slot_width.max(Duration::from_millis(1)).as_nanos() as i64;
    let (done, mut finished) = tokio::sync::oneshot::channel();
    let working = phase.clone();
    let work = move || {
        let attempt = || working.pulse(Op::Open).and_then(|()| perform(&working));
        let _ =
            done.send(catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(Err(Failure::Panicked)));
    };
    let spawned = crew::thread_builder().spawn(work).map_err(crew::no_thread);
    let outcome = loop {
        let now = phase.link.now().0;
        let slot_end = ClusterTime(now + slot_width - now.rem_euclid(slot_width));
        tokio::select! {
            outcome = &mut finished => break outcome,
            () = tokio::time::sleep(slot_end.since(ClusterTime(now))) => {}
        }
        phase.telemetry.sample(ClusterTime(slot_end.0 - 1));
    };
    let outcome = spawned.and_then(|_| outcome.unwrap_or(Err(Failure::Panicked)));
    phase.telemetry.sample(phase.link.now());
    let release = phase.state.lock().release;
    if let Some(release) =
        release.filter(|release| release.quiet_until > monotonic() && outcome.is_ok())
    {
        tokio::time::sleep(duration(release.quiet_until - monotonic())).await;
    }
    phase.finish(outcome, release);
    phase.id
}

impl Phase {
    pub fn new(settings: PhaseSettings, link: Arc<Link>) -> Self {
        let telemetry = Telemetry::new(settings.latency_period.as_nanos() as i64);
        Self {
            id: settings.phase,
            timed: settings.timed,
            link,
            stopped: AtomicBool::new(false),
            state: Mutex::default(),
            changed: Condvar::new(),
            listener: Mutex::default(),
            bursts: Bursts::default(),
            own_gauge: telemetry.new_gauge(),
            telemetry,
        }
    }

    fn finish(&self, outcome: Outcome<NodeReport>, release: Option<Release>) {
        let (now, latest) = (monotonic(), self.link.estimate());
        let used = release.map_or(latest, |release| release.estimate);
        let bound = used.error_at(release.map_or(now, |release| release.at));
        // Later probes may show that the clock moved by more than the bound allowed for.
        let shown = (latest.offset - used.offset).abs() - latest.error_at(now);
        let with_clock = |report| NodeReport {
            clock_offset: used.offset,
            clock_error: duration(bound.max(shown)),
            released_late: release.is_some_and(|release| release.late),
            ..report
        };
        let outcome = outcome.map(with_clock).map(Box::new);
        let outcome = outcome.map_err(|failure| self.cause_of(failure).into());
        self.send(PhaseEvent::Finished { progress: self.telemetry.drain(true), outcome });
    }

    pub fn send_progress(&self) {
        self.send(PhaseEvent::Progress(self.telemetry.drain(false)));
    }

    fn send(&self, event: PhaseEvent) {
        self.link.send(ToCoordinator::InPhase { phase: self.id, event });
    }

    pub fn obey(&self, command: PhaseCommand) {
        match command {
            PhaseCommand::Release { at, quiet_until } => self.release(at, quiet_until),
            PhaseCommand::BarrierResult(result) => self.agree(result),
            PhaseCommand::Bursts(bursts) => self.expect(&bursts),
            PhaseCommand::Abort => self.stop(),
        }
    }

    fn release(&self, at: ClusterTime, quiet_until: ClusterTime) {
        let estimate = self.link.estimate();
        let (at, quiet_until) = (estimate.to_local(at), estimate.to_local(quiet_until));
        self.update(|state| {
            state.release = Some(Release { at, quiet_until, late: monotonic() > at, estimate })
        });
    }

    fn expect(&self, bursts: &[Range<ClusterTime>]) {
        let estimate = self.link.estimate();
        let local = |at| estimate.to_local(at);
        self.bursts.announce(bursts.iter().map(|b| local(b.start)..local(b.end)).collect());
    }

    pub fn stop(&self) {
        self.update(|_| self.stopped.store(true, Relaxed));
    }

    fn fail(&self, failure: Failure) {
        self.state.lock().failure.get_or_insert(failure);
        self.stop();
    }

    /// The first failure of any worker, which `failure` merely follows from.
    pub fn cause_of(&self, failure: Failure) -> Failure {
        self.state.lock().failure.take().unwrap_or(failure)
    }

    #[inline]
    pub fn check(&self) -> Outcome {
        if self.stopped.load(Relaxed) { Err(Failure::Stopped) } else { Ok(()) }
    }

    pub fn stop_signal(self: &Arc<Self>) -> Stop {
        let phase = self.clone();
        Arc::new(move || phase.check().is_err())
    }

    /// For long work outside a worker: shows that it advances, and ends it on a stop.
    pub fn pulse(&self, op: Op) -> Outcome {
        self.own_gauge.begin(op, monotonic());
        self.own_gauge.count(0, 0);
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

    /// `local` is on this node's clock.
    pub fn sleep_until(&self, local: i64) -> Outcome {
        loop {
            self.check()?;
            match duration(local - monotonic()) {
                Duration::ZERO => return Ok(()),
                left => std::thread::sleep(left.min(NAP)),
            }
        }
    }

    /// Retries until `find` finds what another node made, for `patience` at most.
    pub fn settle<T>(
        &self,
        patience: Duration,
        mut find: impl FnMut() -> Outcome<Option<T>>,
    ) -> Outcome<Option<T>> {
        let began = monotonic();
        loop {
            let waited = monotonic() - began;
            match find()? {
                None if duration(waited) < patience => {
                    self.sleep_until(monotonic() + waited / 4 + 1_000_000)?
                }
                found => return Ok(found),
            }
        }
    }

    /// Sends this node's value for a rendezvous.
    pub fn offer(&self, round: u64, value: i64) {
        self.send(PhaseEvent::BarrierArrival { round, value });
    }

    /// Adds one of `workers` values; the largest is offered once all are in.
    pub fn contribute(&self, round: u64, value: i64, workers: usize) {
        let mut state = self.state.lock();
        let (count, largest) = state.gathering.entry(round).or_insert((0, value));
        (*count, *largest) = (*count + 1, value.max(*largest));
        if *count == workers {
            self.offer(round, *largest);
        }
    }

    pub fn await_agreement(&self, round: u64) -> Outcome<i64> {
        self.wait_for(|state| state.agreed.get(&round).copied())
    }

    /// Hands agreements to `listener` as they arrive, instead of keeping them.
    pub fn listen(&self, listener: Listener) {
        *self.listener.lock() = Some(listener);
    }

    fn agree(&self, agreed: BarrierResult) {
        match &*self.listener.lock() {
            Some(listener) => listener(agreed),
            None => self.update(|state| _ = state.agreed.insert(agreed.round, agreed.value)),
        }
    }
}
