//! The transfers of one rank in one phase: which, in what order, when, and until when.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use stallbench_common::op::Op;
use stallbench_common::permutation::{Permutation, derive};
use stallbench_common::plan::{Pattern, Stream, StreamOp};

use super::region::Region;
use crate::phase::Worker;
use crate::storage::File;
use crate::workloads::Context;

/// Transfers end at this count or, after at least one, at this instant on the node's clock.
#[derive(Clone, Copy)]
pub struct Goal {
    count: u64,
    deadline: i64,
}

#[derive(Clone)]
pub struct Transfer {
    pub op: Op,
    pub block: Range<u64>,
    /// Makes each rewrite of a block differ from the last.
    pub version: u64,
    pub pass: u64,
    /// The first of its pass.
    pub wraps: bool,
    /// Under a throughput limit: when it should start, from the release.
    pub due: Option<i64>,
}

/// Shared by the threads of a rank, where it has several.
#[repr(align(128))]
pub struct Course {
    pub region: Region,
    pub op: StreamOp,
    pub wears_out: bool,
    /// The blocks of a pass: all of the region's, or those that a time limit let be written.
    blocks: u64,
    /// Applied in turn to a position in the pass.
    shuffles: Vec<Permutation>,
    seed: u64,
    read_threshold: u64,
    first_version: u64,
    /// Nanoseconds from one transfer to the next.
    spacing: Option<f64>,
    time_limit: Option<i64>,
    loops: bool,
    /// A pass must be over before the next begins: to evict it, or to keep rewrites apart.
    drains: bool,
    claimed: AtomicU64,
    completed: AtomicU64,
    open_pass: AtomicU64,
}

impl Course {
    pub fn new(
        context: &Context,
        spec: &Stream,
        index: usize,
        region: Region,
        extent: Option<u64>,
    ) -> Self {
        let common = &context.task.workload.common;
        let op = spec.ops[index];
        let blocks = extent.map_or(region.blocks(), |extent| extent.clamp(1, region.blocks()));
        let seed_of = |index: usize| derive(derive(context.task.seed, region.rank), index as u64);
        let mut shuffles = Vec::new();
        if spec.pattern == Pattern::Random {
            shuffles.push(Permutation::new(blocks, seed_of(index)));
            if blocks < region.blocks() {
                // What exists is the beginning of the first write's order.
                shuffles.push(Permutation::new(region.blocks(), seed_of(0)));
            }
        }
        // After a wear-out, the later phases cover everything that was written.
        let stonewall = spec.stonewall.filter(|_| index == 0 || !spec.wear_out);
        let mean_block = spec.region_bytes() as f64 / region.blocks() as f64;
        Self {
            op,
            wears_out: spec.wear_out && index == 0,
            blocks,
            shuffles,
            seed: !seed_of(index),
            read_threshold: (spec.read_fraction * (1u64 << 32) as f64) as u64,
            first_version: (index as u64 + 1) << 48,
            spacing: spec
                .throughput_limit
                .map(|rate| 1e9 * mean_block * context.total_ranks() as f64 / rate.0 as f64),
            time_limit: spec.duration.or(stonewall).map(|span| span.nanos() + spec.ramp_up.nanos()),
            loops: spec.duration.is_some(),
            drains: (common.evicts() && op != StreamOp::Write)
                || (common.verify && op != StreamOp::Read),
            claimed: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            open_pass: AtomicU64::new(0),
            region,
        }
    }

    pub fn first_goal(&self, release: i64) -> Goal {
        let deadline = self.time_limit.map_or(i64::MAX, |limit| release + limit);
        let mut count = if self.loops { u64::MAX } else { self.blocks };
        if let (Some(spacing), Some(limit)) = (self.spacing, self.time_limit) {
            count = count.min(((limit as f64 / spacing) as u64).max(1));
        }
        Goal { count, deadline }
    }

    pub fn wear_out_goal(&self, fastest: u64) -> Goal {
        Goal { count: fastest.min(self.blocks), deadline: i64::MAX }
    }

    /// Every transfer that is claimed must be done, so that the written blocks have no holes.
    #[inline]
    pub fn claim(&self, goal: Goal, now: i64) -> Option<Transfer> {
        let allowed = |number: u64| {
            (number < goal.count && (now < goal.deadline || number == 0)).then_some(number + 1)
        };
        let number = self.claimed.fetch_update(SeqCst, SeqCst, allowed).ok()?;
        let (pass, position) = (number / self.blocks, number % self.blocks);
        let op = match self.op {
            StreamOp::Read => Op::Read,
            StreamOp::Mixed if derive(self.seed, number) >> 32 < self.read_threshold => Op::Read,
            _ => Op::Write,
        };
        Some(Transfer {
            op,
            block: self
                .region
                .block(self.shuffles.iter().fold(position, |at, shuffle| shuffle.at(at))),
            version: self.first_version + pass,
            pass,
            wraps: position == 0 && pass > 0,
            due: self.spacing.map(|spacing| ((number + 1) as f64 * spacing).min(1e18) as i64),
        })
    }

    /// Whether `transfer` may start. The first of a pass waits for the last pass, and evicts it.
    #[inline]
    pub fn admits(&self, worker: &mut Worker, file: &File, transfer: &Transfer) -> bool {
        if self.drains && self.open_pass.load(SeqCst) < transfer.pass {
            if !transfer.wraps || self.completed.load(SeqCst) < transfer.pass * self.blocks {
                return false;
            }
            if self.op != StreamOp::Write {
                worker.evict(file, Some(self.span()));
            }
        } else if !transfer.wraps || self.open_pass.load(SeqCst) >= transfer.pass {
            return true;
        }
        if self.op != StreamOp::Write {
            worker.probe(file, self.span(), self.bytes());
        }
        self.open_pass.fetch_max(transfer.pass, SeqCst);
        true
    }

    #[inline]
    pub fn complete(&self) {
        if self.drains {
            self.completed.fetch_add(1, SeqCst);
        }
    }

    pub fn claimed(&self) -> u64 {
        self.claimed.load(SeqCst)
    }

    pub fn blocks_covered(&self) -> u64 {
        self.claimed().min(self.blocks)
    }

    pub fn is_covered(&self) -> bool {
        self.claimed() >= self.blocks
    }

    /// The part of the file that a pass reaches; for a cut-short shuffle, a part that is sure to exist.
    pub fn span(&self) -> Range<u64> {
        let last = match self.shuffles.get(1) {
            Some(written) => (0..self.blocks.min(1024)).map(|at| written.at(at)).max().unwrap_or(0),
            None => self.blocks - 1,
        };
        self.region.span().start..self.region.block(last).end
    }

    /// About how much a pass moves.
    pub fn bytes(&self) -> u64 {
        let first = self.region.block(0);
        self.blocks * (first.end - first.start)
    }
}
