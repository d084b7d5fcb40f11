//! An open file, and what each thread does with it until it is closed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::summaries::Transfers;

/// A file that stays open while threads come and go hands in their visits in batches.
const MOST_VISITS: usize = 1024;

/// A point in the trace.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub line: u64,
    /// Since the start. Zero in a trace without times.
    pub seconds: f64,
    /// How many bytes of data the job has read so far.
    pub read: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Period {
    pub began: Moment,
    pub ended: Moment,
}

impl Period {
    pub fn extend(&mut self, other: Period) {
        // Lines count from 1, so this one is still empty.
        if self.began.line == 0 || (1..self.began.line).contains(&other.began.line) {
            self.began = other.began;
        }
        if other.ended.line >= self.ended.line {
            self.ended = other.ended;
        }
    }

    pub fn seconds(&self) -> f64 {
        (self.ended.seconds - self.began.seconds).max(0.0)
    }

    pub fn bytes_read(&self) -> u64 {
        self.ended.read.saturating_sub(self.began.read)
    }

    pub fn lines(&self) -> u64 {
        self.shared_lines(self)
    }

    pub fn shared_lines(&self, other: &Period) -> u64 {
        self.ended.line.min(other.ended.line).saturating_sub(self.began.line.max(other.began.line))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Worker {
    pub thread: u32,
    pub process: u32,
    /// For whom it works: a thread for its process, and a process for its parent.
    pub owner: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

/// Reads, or writes.
#[derive(Debug, Default)]
pub struct Flow {
    pub transfers: Transfers,
    pub period: Period,
    /// Stretches of calls of which each starts where the last ended.
    pub runs: u64,
    /// Runs that start before the last one's end.
    pub steps_back: u64,
}

impl Flow {
    pub fn bytes(&self) -> u64 {
        self.transfers.bytes
    }

    pub fn absorb(&mut self, other: &Flow) {
        self.transfers.absorb(&other.transfers);
        self.period.extend(other.period);
        self.runs += other.runs;
        self.steps_back += other.steps_back;
    }
}

/// One thread's use of one open file.
#[derive(Debug, Default)]
pub struct Visit {
    pub worker: Worker,
    pub read: Flow,
    pub written: Flow,
    pub first_offset: u64,
    /// The end of the furthest transfer.
    pub reach: u64,
    next_offset: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub path: Rc<str>,
    /// As far as stat, a seek or a write has shown.
    pub size: u64,
    pub direct: bool,
    pub appends: bool,
    pub syncs: u64,
    pub syncs_each_write: bool,
}

/// Where visits go when they are over.
pub type Finished = Rc<RefCell<Vec<(Facts, Visit)>>>;

/// Descriptors share one after `dup` and `fork`, as in the kernel.
pub struct OpenFile {
    pub facts: Facts,
    /// With links resolved, if the trace shows that.
    pub real_path: Rc<str>,
    pub is_data: bool,
    pub opener: u32,
    pub position: u64,
    visits: BTreeMap<u32, Box<Visit>>,
    finished: Finished,
}

impl OpenFile {
    pub fn new(path: Rc<str>, is_data: bool, opener: u32, finished: Finished) -> Self {
        let facts = Facts { path: path.clone(), ..Facts::default() };
        let visits = BTreeMap::new();
        Self { facts, real_path: path, is_data, opener, position: 0, visits, finished }
    }

    /// Without an `offset`, it happens at the file's position.
    pub fn transfer(
        &mut self,
        worker: Worker,
        direction: Direction,
        (offset, bytes): (Option<u64>, u64),
        period: Period,
    ) {
        let start = offset.unwrap_or(self.position);
        let end = start.saturating_add(bytes);
        if offset.is_none() {
            self.position = end;
        }
        if self.visits.len() > MOST_VISITS {
            self.hand_in();
        }
        let new = || Box::new(Visit { worker, first_offset: start, ..Visit::default() });
        let visit = self.visits.entry(worker.thread).or_insert_with(new);
        let flow = if direction == Direction::Read { &mut visit.read } else { &mut visit.written };
        flow.runs += u64::from(flow.runs == 0 || start != visit.next_offset);
        flow.steps_back += u64::from(start < visit.next_offset);
        flow.transfers.record(bytes);
        flow.period.extend(period);
        visit.next_offset = end;
        visit.reach = visit.reach.max(end);
    }

    /// Writing isn't over until the file is synced or closed.
    pub fn prolong_writing(&mut self, thread: u32, period: Period) {
        if let Some(visit) = self.visits.get_mut(&thread).filter(|v| v.written.bytes() > 0) {
            visit.written.period.extend(period);
        }
    }

    /// Roughly, in bytes of memory.
    pub fn weight(&self) -> usize {
        300 + self.facts.path.len() + self.real_path.len() + 400 * self.visits.len()
    }

    fn hand_in(&mut self) {
        let visits = std::mem::take(&mut self.visits).into_values();
        self.finished.borrow_mut().extend(visits.map(|visit| (self.facts.clone(), *visit)));
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.hand_in();
    }
}
