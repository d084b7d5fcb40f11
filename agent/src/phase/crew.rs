//! Runs a phase's workers on threads, and sums up what they did.

use std::num::NonZeroU64;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustix::thread::{get_keep_capabilities, set_keep_capabilities};
use stallbench_common::clock::{duration, monotonic};
use stallbench_common::node_report::NodeReport;
use stallbench_common::plan::Pinning;
use stallbench_proto::PhaseEvent;

use super::worker::Shift;
use super::{IoRules, Phase, Worker, pinning};
use crate::failure::{Failure, Outcome};
use crate::storage::Storage;

const STACK_BYTES: usize = 2 << 20;

pub(super) fn thread_builder() -> std::thread::Builder {
    std::thread::Builder::new().name("worker".into()).stack_size(STACK_BYTES)
}

pub(super) fn no_thread(error: std::io::Error) -> Failure {
    Failure::NodeResources(format!(
        "can't start a thread: {error}; raise `ulimit -u`, or use fewer ranks"
    ))
}

#[derive(Clone, Copy)]
pub struct Crew<'a> {
    pub phase: &'a Phase,
    pub storage: &'a dyn Storage,
    pub rules: IoRules,
    pub pin: Pinning,
    /// The node's position, which keeps agents on one host off each other's CPUs.
    pub position: u64,
}

/// Holds workers until all are ready and the release has come.
pub(super) struct Gate {
    missing: AtomicUsize,
}

impl Gate {
    /// Returns the release instant, and the end of the quiet time after it, on this node's clock.
    pub(super) fn pass(&self, phase: &Phase) -> Outcome<(i64, i64)> {
        if !phase.timed {
            return phase.check().map(|()| (monotonic(), 0));
        }
        if self.missing.fetch_sub(1, SeqCst) == 1 {
            let clock_error = duration(phase.link.estimate().error_at(monotonic()));
            phase.send(PhaseEvent::Ready { clock_error });
        }
        let release = phase.wait_for(|state| state.release)?;
        phase.sleep_until(release.at)?;
        Ok((release.at, release.quiet_until))
    }
}

impl<'a> Crew<'a> {
    /// Runs `work` once for each index below `workers`. It prepares, calls `start`, then does I/O.
    pub fn run(
        self,
        workers: u64,
        work: impl Fn(&mut Worker<'a>, u64) -> Outcome + Sync,
    ) -> Outcome<NodeReport> {
        // Nothing blocks on `null:`, so one thread can do for all.
        let threads = if self.storage.is_simulated() { 1 } else { workers };
        let share = |worker: &mut Worker<'a>, thread: u64| {
            (thread..workers).step_by(threads as usize).try_for_each(|index| work(worker, index))
        };
        Ok(self.run_threads(threads, share)?.0)
    }

    /// As `run`, but always with a thread each, and with what each returns.
    pub fn run_threads<T: Send>(
        self,
        threads: u64,
        work: impl Fn(&mut Worker<'a>, u64) -> Outcome<T> + Sync,
    ) -> Outcome<(NodeReport, Vec<T>)> {
        self.phase.own_gauge.rest();
        let gate = Arc::new(Gate { missing: AtomicUsize::new(threads as usize) });
        let homes = pinning::homes(if self.phase.timed { self.pin } else { Pinning::None })?;
        let serve = |index: u64| {
            // The default slack of 50 µs would be added to every wake-up.
            let _ = rustix::thread::set_current_timer_slack(NonZeroU64::new(1));
            // Setting this to what it is gives the thread credentials of its own. Every open and
            // close counts a reference to them, which would otherwise bounce between CPUs.
            let _ = get_keep_capabilities().and_then(set_keep_capabilities);
            let mut worker = Worker::new(self, gate.clone());
            let attempt = AssertUnwindSafe(|| {
                pinning::settle(&homes, self.position * threads + index)?;
                work(&mut worker, index).and_then(|output| Ok((worker.end()?, output)))
            });
            let outcome = catch_unwind(attempt).unwrap_or_else(|_| Err(Failure::Panicked));
            outcome.map_err(|failure| self.phase.fail(failure)).ok()
        };
        let outcomes: Option<Vec<_>> = std::thread::scope(|scope| {
            let spawn = |index| {
                let spawned = thread_builder().spawn_scoped(scope, move || serve(index));
                spawned.map_err(|error| self.phase.fail(no_thread(error))).ok()
            };
            let others: Vec<_> = (1..threads).map_while(spawn).collect();
            let all_started = others.len() as u64 + 1 == threads;
            let own = serve(0).filter(|_| all_started);
            std::iter::once(own)
                .chain(others.into_iter().map(|other| other.join().ok().flatten()))
                .collect()
        });
        let (shifts, outputs): (Vec<_>, Vec<_>) =
            outcomes.ok_or(Failure::Stopped)?.into_iter().unzip();
        Ok((sum_up(&shifts), outputs))
    }

    /// Runs `work` on one worker that starts at once.
    pub fn alone(self, work: impl Fn(&mut Worker) -> Outcome + Sync) -> Outcome<NodeReport> {
        self.run(1, |worker, _| worker.start().and_then(|()| work(worker)))
    }
}

fn sum_up(shifts: &[Shift]) -> NodeReport {
    let mut report = NodeReport { first_start: std::time::Duration::MAX, ..NodeReport::default() };
    for shift in shifts {
        let (start, finish) =
            (duration(shift.started - shift.release), duration(shift.finished - shift.release));
        report.first_start = report.first_start.min(start);
        report.last_start = report.last_start.max(start);
        report.totals += shift.totals;
        if finish >= report.finish {
            (report.finish, report.slowest) = (finish, shift.split);
        }
    }
    report
}
