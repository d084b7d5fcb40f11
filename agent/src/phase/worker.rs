//! One I/O thread: its operations, each timed with a single reading of the clock.
//!
//! An operation runs from the mark, where the thing before it ended, to the next reading. So
//! whatever is not storage's doing must end with `charge_harness` or `skip_idle`.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use stallbench_common::clock::{duration, monotonic};
use stallbench_common::node_report::{TimeByCall, Totals};
use stallbench_common::op::Op;
use stallbench_common::plan::Common;

use super::Phase;
use super::bursts::KnownBursts;
use super::crew::{Crew, Gate};
use super::telemetry::{Gauge, Tagged};
use crate::buffer::Buffer;
use crate::failure::{Failure, Outcome};
use crate::probe::host::{thread_cpu_time, thread_cpu_wait};
use crate::probe::residency::Residency;
use crate::storage::traffic::{Traffic, thread_traffic};
use crate::storage::{PathBuffer, Storage};

/// Latencies wait in a private batch until it is this long or this old.
const BATCH: usize = 1024;
const BATCH_AGE: i64 = 500_000_000;

/// How a workload does its I/O.
#[derive(Clone, Copy, Debug)]
pub struct IoRules {
    pub block_size: u64,
    pub direct: bool,
    pub alignment: u64,
    pub evicts: bool,
    pub verify: bool,
    pub residency: Residency,
    pub in_bucket: bool,
}

impl IoRules {
    pub fn new(common: &Common, residency: Residency) -> Self {
        Self {
            block_size: common.block_size.0,
            direct: common.direct,
            alignment: common.alignment(),
            evicts: common.evicts(),
            verify: common.verify,
            residency,
            in_bucket: false,
        }
    }

    /// Whether it is known without looking what the cache serves: everything, or nothing.
    pub fn needs_no_probe(&self) -> bool {
        self.direct || self.residency == Residency::Always
    }
}

/// What one worker did. Instants are on this node's clock.
pub(super) struct Shift {
    pub release: i64,
    pub started: i64,
    pub finished: i64,
    pub split: TimeByCall,
    pub totals: Totals,
}

pub struct Worker<'a> {
    pub phase: &'a Phase,
    pub storage: &'a dyn Storage,
    pub rules: IoRules,
    /// What the next operation works on, and what errors name.
    pub path: PathBuffer,
    pub totals: Totals,
    /// The release instant, on this node's clock.
    pub release: i64,
    pub(super) buffer: Buffer,
    gate: Arc<Gate>,
    gauge: Arc<Gauge>,
    started: Option<i64>,
    quiet_until: i64,
    mark: i64,
    finished: i64,
    /// Operations that end before this instant are not recorded.
    record_from: i64,
    batch: Vec<Tagged>,
    batch_due: i64,
    bursts: KnownBursts,
    op_time: [i64; Op::ALL.len()],
    harness_time: i64,
    cpu_before: (Duration, Duration),
    traffic_before: Traffic,
}

impl<'a> Worker<'a> {
    pub(super) fn new(crew: Crew<'a>, gate: Arc<Gate>) -> Self {
        Self {
            phase: crew.phase,
            storage: crew.storage,
            rules: crew.rules,
            path: PathBuffer::default(),
            totals: Totals::default(),
            release: 0,
            buffer: Buffer::empty(),
            gate,
            gauge: crew.phase.telemetry.new_gauge(),
            started: None,
            quiet_until: 0,
            mark: monotonic(),
            finished: 0,
            record_from: i64::MAX,
            batch: Vec::with_capacity(if crew.phase.timed { BATCH } else { 0 }),
            batch_due: 0,
            bursts: KnownBursts::default(),
            op_time: [0; Op::ALL.len()],
            harness_time: 0,
            cpu_before: Default::default(),
            traffic_before: Traffic::default(),
        }
    }

    /// Waits for the release. What a worker does before it is not measured.
    pub fn start(&mut self) -> Outcome {
        if self.started.is_some() {
            return Ok(());
        }
        if self.phase.timed {
            self.storage.connect();
            self.cpu_before = (thread_cpu_time(), thread_cpu_wait());
        }
        self.traffic_before = thread_traffic();
        (self.release, self.quiet_until) = self.gate.pass(self.phase)?;
        self.skip_idle();
        self.started = Some(self.mark);
        (self.finished, self.record_from, self.harness_time) = (self.mark, self.release, 0);
        self.batch_due = self.mark + BATCH_AGE;
        Ok(())
    }

    /// Leaves the first `nanos` after the release out of every figure.
    pub fn ramp_up(&mut self, nanos: i64) {
        self.record_from = self.release + nanos;
    }

    pub(super) fn end(&mut self) -> Outcome<Shift> {
        self.start()?;
        let (read_bytes, write_bytes) = self.gauge.bytes();
        let mut totals = Totals { read_bytes, write_bytes, ..self.totals };
        thread_traffic().add_since(self.traffic_before, &mut totals);
        if self.phase.timed {
            totals.cpu_time = thread_cpu_time() - self.cpu_before.0;
            // Tidying up must not take the CPU from a worker that has yet to start.
            self.phase.sleep_until(self.quiet_until)?;
            totals.cpu_wait = thread_cpu_wait().saturating_sub(self.cpu_before.1);
            self.phase.telemetry.add_latencies(&mut self.batch);
        }
        totals.io_time = duration(self.op_time.iter().sum());
        totals.harness_time = duration(self.harness_time);
        let [open, write, fsync, close] = [Op::Open, Op::Write, Op::Fsync, Op::Close]
            .map(|op| duration(self.op_time[op as usize]));
        let (release, started) = (self.release, self.started.unwrap_or_default());
        Ok(Shift {
            release,
            started,
            finished: self.finished,
            split: TimeByCall { open, write, fsync, close },
            totals,
        })
    }

    /// The last reading of this node's clock.
    #[inline]
    pub fn mark(&self) -> i64 {
        self.mark
    }

    /// Bytes read and written so far.
    pub fn bytes(&self) -> (u64, u64) {
        self.gauge.bytes()
    }

    /// The time since the mark went to generating, verifying, probing or evicting.
    #[inline]
    pub fn charge_harness(&mut self) {
        let began = self.mark;
        self.skip_idle();
        if self.mark >= self.record_from {
            self.harness_time += self.mark - began;
        }
    }

    /// The time since the mark went to waiting.
    #[inline]
    pub fn skip_idle(&mut self) {
        self.gauge.rest();
        self.mark = monotonic();
    }

    /// Shows `op` as under way since `began`, until the next reading of the clock.
    #[inline]
    pub fn announce(&self, op: Op, began: i64) {
        self.gauge.begin(op, began);
    }

    /// The time since the mark went to `op`.
    #[inline]
    pub fn charge(&mut self, op: Op) {
        let began = self.mark;
        self.skip_idle();
        self.finished = self.mark;
        if self.mark >= self.record_from {
            self.op_time[op as usize] += self.mark - began;
        }
    }

    /// Records an operation that ended at the mark.
    #[inline(always)]
    pub fn record(&mut self, op: Op, latency: i64, bytes: u64) {
        if self.mark < self.record_from {
            return;
        }
        match op {
            Op::Read => self.gauge.count(bytes, 0),
            Op::Write => self.gauge.count(0, bytes),
            Op::Sample | Op::FirstByte => {}
            _ => self.gauge.count(0, 0),
        }
        if self.phase.timed {
            let contended = self.phase.bursts.any() && self.meets_burst(op, latency, bytes);
            self.batch.push(Tagged::new(op, contended, latency));
            if self.batch.len() == BATCH || self.mark > self.batch_due {
                self.phase.telemetry.add_latencies(&mut self.batch);
                self.charge_harness();
                self.batch_due = self.mark + BATCH_AGE;
            }
        }
    }

    #[cold]
    fn meets_burst(&mut self, op: Op, latency: i64, bytes: u64) -> bool {
        let (overlapped, ended_within) =
            self.bursts.meet(&self.phase.bursts, self.mark - latency..self.mark);
        match op {
            Op::Read if ended_within => self.totals.contended_read_bytes += bytes,
            Op::Write if ended_within => self.totals.contended_write_bytes += bytes,
            _ => {}
        }
        overlapped
    }

    /// Makes one call on the current path, again after EINTR, and charges its time to `op`.
    #[inline]
    pub fn call<T>(
        &mut self,
        op: Op,
        mut call: impl FnMut(&dyn Storage, &PathBuffer) -> io::Result<T>,
    ) -> Outcome<T> {
        self.announce(op, self.mark);
        loop {
            self.phase.check()?;
            match call(self.storage, &self.path) {
                Ok(value) => {
                    self.charge(op);
                    return Ok(value);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.failure(op, None, error)),
            }
        }
    }

    /// As `call`, and records it as one operation.
    #[inline]
    pub fn operate<T>(
        &mut self,
        op: Op,
        call: impl FnMut(&dyn Storage, &PathBuffer) -> io::Result<T>,
    ) -> Outcome<T> {
        let began = self.mark;
        let value = self.call(op, call)?;
        self.record(op, self.mark - began, 0);
        Ok(value)
    }

    #[cold]
    pub fn failure(&mut self, op: Op, offset: Option<u64>, source: io::Error) -> Failure {
        self.skip_idle();
        Failure::Io { op, path: self.full_path(), offset, source }
    }

    pub(super) fn full_path(&self) -> std::path::PathBuf {
        self.storage.root().join(self.path.as_path())
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.gauge.rest();
    }
}
