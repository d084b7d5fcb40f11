//! The trials of one check: their files, and the barriers that keep all nodes in the same trial.
//!
//! Each trial has a folder that no other node has looked at before. So a node's first look fills
//! its caches, and nothing that happens in another trial refreshes them.

use std::io::{self, ErrorKind};

use stallbench_common::op::Op;
use stallbench_common::plan::{Coherence, CoherenceCheck};

use crate::content::Content;
use crate::failure::{Outcome, ignore_error};
use crate::storage::{Access, File};
use crate::worker::Worker;
use crate::workloads::Context;

/// The names in a trial's folder.
pub const FILE: &str = "file";
pub const DRAFT: &str = "draft";
/// A folder, the one that replaces it, and the name that it then gets. Each holds a `FILE`.
pub const FOLDERS: [&str; 3] = ["folder", "next", "last"];
pub const IN_FOLDERS: [&str; 3] = ["folder/file", "next/file", "last/file"];
/// No trial has more barriers.
const BARRIERS: u64 = 4;

#[derive(Clone, Copy)]
pub struct Trials<'a> {
    pub context: &'a Context<'a>,
    pub spec: &'a Coherence,
    pub check: CoherenceCheck,
}

/// One node's files in one trial.
pub struct Trial {
    pub number: u64,
    folder: String,
    content: Content,
}

impl Trials<'_> {
    pub fn own(&self, number: u64) -> Trial {
        self.of(self.context.assignment.position, number)
    }

    pub fn of_source(&self, number: u64) -> Trial {
        self.of(self.context.assignment.source, number)
    }

    fn of(&self, position: u32, number: u64) -> Trial {
        let content = self.context.content().of(self.check as u64).of(position.into()).of(number);
        Trial { number, folder: format!("{}/{number}", self.parent(position)), content }
    }

    pub fn parent(&self, position: u32) -> String {
        format!("{}-{position}", self.check.phase().name)
    }

    /// Ends a trial, and tells whether another follows. None does once any node has given up
    /// waiting, because each further one could take as long.
    pub fn end(&self, worker: &mut Worker, trial: &Trial, gave_up: bool) -> Outcome<bool> {
        worker.count_progress();
        let is_late = worker.timestamp() - worker.release >= self.spec.stonewall.nanos();
        let round = trial.barrier(BARRIERS - 1);
        worker.phase.arrive(round, (gave_up || is_late).into());
        self.await_end(worker, trial)
    }

    /// For a second thread of the node: what `end` returns.
    pub fn await_end(&self, worker: &mut Worker, trial: &Trial) -> Outcome<bool> {
        let stops = trial.await_barrier(worker, BARRIERS - 1)? > 0;
        let done = trial.number + 1;
        Ok(done < self.check.variants() || (!stops && done < self.spec.trials(self.check)))
    }
}

impl Trial {
    /// Makes the worker's path this name in the trial's folder, or the folder if it is empty.
    pub fn name(&self, worker: &mut Worker, name: &str) {
        worker.path.set(&self.folder).push(if name.is_empty() { "" } else { "/" }).push(name);
    }

    pub fn bytes(&self, version: u64) -> Vec<u8> {
        let mut bytes = vec![0; Coherence::FILE_SIZE as usize];
        self.content.of(version).fill(&mut bytes, 0);
        bytes
    }

    /// The round of its `index`th barrier.
    pub fn barrier(&self, index: u64) -> u64 {
        self.number * BARRIERS + index
    }

    pub fn await_barrier(&self, worker: &mut Worker, index: u64) -> Outcome<i64> {
        let largest = worker.phase.await_barrier_result(self.barrier(index));
        worker.skip_idle();
        largest
    }

    /// Waits until every node has got this far.
    pub fn meet(&self, worker: &mut Worker, index: u64) -> Outcome {
        worker.phase.arrive(self.barrier(index), 0);
        self.await_barrier(worker, index).map(drop)
    }
}

/// Sleeps between two looks, of which the first was at `since`.
pub fn pause(worker: &mut Worker, since: i64) -> Outcome {
    let waited = stallbench_common::clock::duration(worker.timestamp() - since);
    let pause = Coherence::pause_after(waited).as_nanos() as i64;
    worker.phase.sleep_until(worker.timestamp() + pause).map(|()| worker.skip_idle())
}

// These work on the worker's path, and record no latency.

pub fn open(worker: &mut Worker, access: Access) -> Outcome<File> {
    worker.call(Op::Open, |storage, path| storage.open(path.as_c_str(), access, false))
}

pub fn write_all(worker: &mut Worker, file: &File, bytes: &[u8], offset: u64) -> Outcome {
    let mut done = 0;
    while done < bytes.len() {
        done += worker.call(Op::Write, |storage, _| {
            match storage.write(file, &bytes[done..], offset + done as u64)? {
                0 => Err(io::Error::from(ErrorKind::WriteZero)),
                written => Ok(written),
            }
        })?;
    }
    Ok(())
}

pub fn make_folder(worker: &mut Worker) -> Outcome {
    let made = worker.call(Op::Mkdir, |storage, path| storage.mkdir(path.as_c_str()));
    ignore_error(ErrorKind::AlreadyExists, made)
}

pub fn remove_file(worker: &mut Worker) -> Outcome {
    let removed = worker.call(Op::Remove, |storage, path| storage.remove(path.as_c_str()));
    ignore_error(ErrorKind::NotFound, removed)
}

/// A folder that still holds something is left to the removal of the workload's folder.
pub fn remove_folder(worker: &mut Worker) -> Outcome {
    let removed = worker.call(Op::Rmdir, |storage, path| storage.rmdir(path.as_c_str()));
    ignore_error(ErrorKind::DirectoryNotEmpty, ignore_error(ErrorKind::NotFound, removed))
}
