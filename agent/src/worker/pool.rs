//! Runs a phase's workers on threads, and sums up what they did.

use std::num::NonZeroU64;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::thread::{get_keep_capabilities, set_keep_capabilities};
use stallbench_common::clock::duration;
use stallbench_common::node_report::{NodeReport, OpCount};
use stallbench_common::op::Op;
use stallbench_common::plan::{GpuPath, Pinning};
use stallbench_common::usage::Usage;

use super::file_log::{self, FileLog};
use super::start::StartBarrier;
use super::{IoRules, Worker, WorkerReport, pinning};
use crate::buffer::Buffer;
use crate::failure::{Failure, Outcome};
use crate::gpu::{GpuMemory, Gpus};
use crate::phase::Phase;
use crate::probe::usage::Monitor;
use crate::probe::witness::{Watch, Witness};
use crate::storage::Storage;

const STACK_BYTES: usize = 2 << 20;

pub fn thread_builder() -> std::thread::Builder {
    std::thread::Builder::new().name("worker".into()).stack_size(STACK_BYTES)
}

pub fn no_thread(error: std::io::Error) -> Failure {
    Failure::NodeResources(format!(
        "can't start a thread: {error}; raise `ulimit -u`, or use fewer ranks"
    ))
}

#[derive(Clone, Copy)]
pub struct WorkerPool<'a> {
    pub phase: &'a Phase,
    pub storage: &'a dyn Storage,
    pub rules: IoRules,
    pub pin: Pinning,
    /// With the ranks that the workers belong to, in equal shares and in this order.
    pub gpu: Option<(GpuPath, &'a [u64])>,
    /// The node's position in the workload. It offsets the pinning, so that agents on one host use
    /// different CPUs.
    pub position: u64,
    /// How many nodes the workload has.
    pub nodes: u64,
    pub monitor: Option<&'a Arc<Monitor>>,
    /// They differ for a copy from one place to another.
    pub read_witness: &'a Witness,
    pub write_witness: &'a Witness,
}

impl<'a> WorkerPool<'a> {
    /// Runs `work` once for each index below `workers`. `work` prepares, calls `Worker::start`, and
    /// then does the measured I/O.
    pub fn run(
        self,
        workers: u64,
        work: impl Fn(&mut Worker<'a>, u64) -> Outcome + Sync,
    ) -> Outcome<NodeReport> {
        // Nothing blocks on `null:`, so one thread can run all the workers in sequence.
        let threads = if self.storage.is_noop() { 1 } else { workers };
        let share = |worker: &mut Worker<'a>, thread: u64| {
            (thread..workers).step_by(threads as usize).try_for_each(|index| work(worker, index))
        };
        Ok(self.run_threads(threads, share)?.0)
    }

    /// Like `run`, but always gives each worker its own thread, and collects what they return.
    pub fn run_threads<T: Send>(
        self,
        threads: u64,
        work: impl Fn(&mut Worker<'a>, u64) -> Outcome<T> + Sync,
    ) -> Outcome<(NodeReport, Vec<T>)> {
        self.phase.own_counters().set_idle();
        let watch = if self.phase.timed {
            Watch::new(self.read_witness, self.write_witness)
        } else {
            Watch::default()
        };
        let barrier = Arc::new(StartBarrier::new(threads as usize, watch, self.monitor.cloned()));
        let cpu_sets = pinning::cpu_sets(if self.phase.timed { self.pin } else { Pinning::None })?;
        let gpu = self.gpu.filter(|_| self.phase.timed);
        let gpus = gpu.map(|(path, _)| Gpus::for_path(path)).transpose()?;
        let paths_before = gpus.and_then(Gpus::path_counts);
        // Freeing GPU memory waits for the whole GPU, which would hold up the other workers.
        let finished = Mutex::new(Vec::new());
        let run_worker = |index: u64| {
            // The default slack of 50 µs would be added to every wake-up.
            let _ = rustix::thread::set_current_timer_slack(NonZeroU64::new(1));
            // Rewriting this flag gives the thread its own copy of the credentials. Every open and
            // close updates their reference count, which would otherwise bounce between CPUs.
            let _ = get_keep_capabilities().and_then(set_keep_capabilities);
            let mut worker = Worker::new(self.phase, self.storage, self.rules, barrier.clone());
            worker.files =
                FileLog::new(if self.storage.is_noop() { 0 } else { self.nodes * threads });
            let attempt = AssertUnwindSafe(|| {
                pinning::pin_thread(&cpu_sets, self.position * threads + index)?;
                if let Some((gpus, (_, ranks))) = gpus.zip(gpu) {
                    let rank = ranks[(index * ranks.len() as u64 / threads) as usize];
                    worker.gpu = Some(self.attach(gpus, rank)?);
                }
                work(&mut worker, index).and_then(|output| Ok((worker.end()?, output)))
            });
            let outcome = catch_unwind(attempt).unwrap_or_else(|_| Err(Failure::Panicked));
            if let Some(gpu) = worker.gpu.take() {
                finished.lock().push((gpu, std::mem::replace(&mut worker.buffer, Buffer::empty())));
            }
            outcome.map_err(|failure| self.phase.fail(failure)).ok()
        };
        let outcomes: Option<Vec<_>> = std::thread::scope(|scope| {
            let spawn = |index| {
                let spawned = thread_builder().spawn_scoped(scope, move || run_worker(index));
                spawned.map_err(|error| self.phase.fail(no_thread(error))).ok()
            };
            let others: Vec<_> = (1..threads).map_while(spawn).collect();
            let all_started = others.len() as u64 + 1 == threads;
            let own = run_worker(0).filter(|_| all_started);
            std::iter::once(own)
                .chain(others.into_iter().map(|other| other.join().ok().flatten()))
                .collect()
        });
        // No worker is left to show a hang, so this thread's own calls are watched again.
        self.phase.begin(Op::Close);
        let mut finished = finished.into_inner();
        finished.iter_mut().for_each(|(gpu, host)| gpu.release(host));
        let (reports, outputs): (Vec<_>, Vec<_>) =
            outcomes.ok_or(Failure::Stopped)?.into_iter().unzip();
        let mut report = NodeReport { readings: barrier.readings(), ..sum_up(&reports) };
        let direct_calls = finished.iter().map(|(gpu, _)| gpu.direct_calls).sum();
        gpus.inspect(|gpus| gpus.prove_path(paths_before, direct_calls, &mut report.totals));
        if self.phase.timed {
            let moved_bytes = report.totals.read_bytes + report.totals.write_bytes > 0;
            report.usage = self.usage(reports, moved_bytes);
            barrier.add_host_usage(&mut report.usage);
        }
        Ok((report, outputs))
    }

    /// Ties the calling thread to the GPU of `rank` and, unless the plan pins it, to the CPUs near it.
    fn attach(self, gpus: Gpus, rank: u64) -> Outcome<GpuMemory> {
        if let Some(node) = gpus.numa_node_of(rank).filter(|_| self.pin == Pinning::None) {
            pinning::pin_to_numa_node(node as usize)?;
        }
        GpuMemory::new(gpus, rank).map_err(|error| Failure::NodeResources(error.to_string()))
    }

    fn usage(self, reports: Vec<WorkerReport>, moved_bytes: bool) -> Usage {
        let fastest = reports.iter().filter_map(|worker| worker.files.fastest_transfer());
        let mut usage = Usage { fastest_transfer: fastest.reduce(f64::min), ..Usage::default() };
        let mut logs = Vec::new();
        for worker in reports {
            let busy = worker.totals.io_time + worker.totals.harness_time;
            usage.busiest_worker = usage.busiest_worker.max(busy.as_secs_f64());
            usage.workers += worker.usage;
            usage.pace.merge(worker.pace.into_series(moved_bytes));
            logs.push(worker.files);
        }
        Usage { files: file_log::merge(logs, self.nodes, self.storage.root()), ..usage }
    }

    /// Runs `work` on one worker that starts at once.
    pub fn run_single(self, work: impl Fn(&mut Worker) -> Outcome + Sync) -> Outcome<NodeReport> {
        self.run(1, |worker, _| worker.start().and_then(|()| work(worker)))
    }
}

fn sum_up(reports: &[WorkerReport]) -> NodeReport {
    let mut report = NodeReport { first_start: std::time::Duration::MAX, ..NodeReport::default() };
    let finishes = reports.iter().map(|worker| duration(worker.finished - worker.release));
    report.first_finish = finishes.min().unwrap_or_default();
    let count = |op| OpCount { op, count: reports.iter().map(|w| w.op_counts[op as usize]).sum() };
    report.operations = Op::ALL.into_iter().map(count).filter(|each| each.count > 0).collect();
    for worker in reports {
        let (start, finish) =
            (duration(worker.started - worker.release), duration(worker.finished - worker.release));
        report.first_start = report.first_start.min(start);
        report.last_start = report.last_start.max(start);
        report.totals += worker.totals;
        if finish >= report.finish {
            (report.finish, report.slowest) = (finish, worker.time_by_call);
        }
    }
    report
}
