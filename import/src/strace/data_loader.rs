//! Finds a job's steps in the messages between PyTorch's DataLoader and its worker processes.
//!
//! Each time the training process takes a batch, it asks a worker for another, and the worker
//! answers once. Python's queues write each message to a pipe from a thread of their own, and read
//! its length first, in four bytes. A request lists the batch's indexes, so it shows the batch's size.

use std::collections::{BTreeMap, BTreeSet};

use stallbench_common::witness::Direction;

use super::open_file::ThreadIds;
use super::period::Period;

const LENGTH_BYTES: u64 = 4;
/// A pickled request without its indexes. After the first 256 requests, it grows.
const EMPTY_REQUEST_BYTES: u64 = LENGTH_BYTES + 20;
const MEASURED_REQUESTS: u64 = 256;
const MAX_PROCESSES: usize = 65_536;
/// For one process, and for all together.
const MAX_INTERVALS: (usize, usize) = (1024, 1 << 20);
/// Fewer messages than this may be anything.
const MIN_BATCHES: u64 = 8;

#[derive(Default)]
struct Process {
    /// Zero until it has received a message.
    parent: u32,
    sent: u64,
    /// From the first message that it sent to the last.
    sending: Period,
    /// The seconds between those messages.
    intervals: Vec<f64>,
    /// The bytes of the indexes in its first messages, and how many messages had any.
    indexes: (u64, u64),
}

#[derive(Default)]
pub struct PipeMessages {
    processes: BTreeMap<u32, Process>,
    intervals: usize,
}

/// The DataLoaders that read one dataset, on all ranks together.
#[derive(Clone, Copy, Debug)]
pub struct DataLoader {
    pub ranks: u64,
    /// The most that one rank had at once.
    pub workers: u64,
    /// The workers' answers. One that streams files also sends one when it has no more.
    pub answers: u64,
    /// All workers ever started: each epoch may have new ones.
    pub workers_started: u64,
    /// The most common time between two steps, or zero if the trace has no times.
    pub step_seconds: f64,
    pub period: Period,
    /// The mean bytes of a request's indexes. None if the dataset makes its batches itself.
    index_bytes: Option<f64>,
}

impl DataLoader {
    /// For a dataset that is streamed. Each index is `None`, which takes one byte.
    pub fn streamed_batch(&self) -> Option<f64> {
        self.index_bytes
    }

    /// For a dataset of this many samples. An index takes 2, 3 or 5 bytes, as its value needs.
    pub fn indexed_batch(&self, samples: u64) -> Option<f64> {
        let share_above = |limit: u64| samples.saturating_sub(limit) as f64 / samples as f64;
        Some(self.index_bytes? / (2.0 + share_above(1 << 8) + 2.0 * share_above(1 << 16)))
    }
}

impl PipeMessages {
    pub fn record(&mut self, ids: ThreadIds, direction: Direction, bytes: u64, period: Period) {
        let is_main_thread = ids.thread == ids.process;
        let is_message = match direction {
            Direction::Read => is_main_thread && bytes == LENGTH_BYTES,
            Direction::Write => !is_main_thread && bytes > LENGTH_BYTES,
        };
        let is_full = self.processes.len() >= MAX_PROCESSES;
        if !is_message || (is_full && !self.processes.contains_key(&ids.process)) {
            return;
        }
        let process = self.processes.entry(ids.process).or_default();
        if direction == Direction::Read {
            process.parent = ids.owner;
            return;
        }
        let has_room =
            process.intervals.len() < MAX_INTERVALS.0 && self.intervals < MAX_INTERVALS.1;
        if process.sent > 0 && has_room {
            process.intervals.push(period.began.seconds - process.sending.ended.seconds);
            self.intervals += 1;
        }
        if process.sent < MEASURED_REQUESTS && bytes > EMPTY_REQUEST_BYTES {
            process.indexes.0 += bytes - EMPTY_REQUEST_BYTES;
            process.indexes.1 += 1;
        }
        process.sent += 1;
        process.sending.extend(Period { ended: period.began, ..period });
    }

    /// The processes that take messages from one of `parents`, and those parents.
    pub fn with_workers(&self, parents: BTreeSet<u32>) -> BTreeSet<u32> {
        let workers = self.processes.iter().filter(|(_, worker)| parents.contains(&worker.parent));
        workers.map(|(id, _)| *id).chain(parents.iter().copied()).collect()
    }

    /// None unless some of `readers`, which are processes, are workers of a DataLoader.
    pub fn data_loader(&self, readers: impl Iterator<Item = u32>) -> Option<DataLoader> {
        let sender = |id: u32| self.processes.get(&id).filter(|process| process.sent > 0);
        let readers: BTreeSet<_> = readers.collect();
        // A rank may read a header itself, and then it is a reader that has workers.
        let parents: BTreeSet<_> =
            readers.iter().filter_map(|id| Some(sender(*id)?.parent)).collect();
        let workers: Vec<_> = (readers.difference(&parents).filter_map(|id| sender(*id)))
            .filter(|worker| sender(worker.parent).is_some())
            .collect();
        let ranks: BTreeSet<_> = workers.iter().map(|worker| worker.parent).collect();
        let answers: u64 = workers.iter().map(|worker| worker.sent).sum();
        let first = sender(*ranks.first()?).filter(|_| answers >= MIN_BATCHES)?;
        let periods = workers.iter().map(|worker| worker.sending);
        let at_once = Period::most_at_once(periods.clone());
        Some(DataLoader {
            ranks: ranks.len() as u64,
            workers: at_once.div_ceil(ranks.len() as u64),
            answers,
            workers_started: workers.len() as u64,
            step_seconds: most_common(first.intervals.clone()),
            index_bytes: (first.indexes.1 > 0)
                .then(|| first.indexes.0 as f64 / first.indexes.1 as f64),
            period: periods.fold(Period::default(), Period::joined),
        })
    }
}

/// The middle of the quarter of `intervals` that differ least. A step that didn't wait for its
/// batch takes just its compute time, and those that waited are spread out above it.
fn most_common(mut intervals: Vec<f64>) -> f64 {
    intervals.retain(|seconds| *seconds > 0.0);
    intervals.sort_by(f64::total_cmp);
    let spread = |quarter: &[f64]| quarter[quarter.len() - 1] / quarter[0];
    let quarters = intervals.windows(intervals.len() / 4 + 1);
    let closest = quarters.min_by(|a, b| spread(a).total_cmp(&spread(b)));
    closest.map_or(0.0, |quarter| quarter[quarter.len() / 2])
}
