//! Makes the files that a check's trials start from, and removes them afterwards.

use stallbench_common::node_report::NodeReport;
use stallbench_common::op::Op;
use stallbench_common::permutation::share;
use stallbench_common::plan::UNTIMED_THREADS;

use super::changes::Change;
use super::trial::{
    DRAFT, FILE, FOLDERS, IN_FOLDERS, Trial, Trials, make_folder, open, remove_file, remove_folder,
    write_all,
};
use crate::failure::Outcome;
use crate::storage::Access;
use crate::worker::{Worker, WorkerPool};

impl Trials<'_> {
    pub fn prepare(&self, pool: WorkerPool) -> Outcome<NodeReport> {
        self.with_parent(pool, make_folder)?;
        self.for_each(pool, |worker, trial| {
            trial.name(worker, "");
            make_folder(worker)?;
            let change = Change::of(self.check, trial.number);
            for name in FOLDERS[..2].iter().filter(|_| change == Some(Change::ReplaceFolder)) {
                trial.name(worker, name);
                make_folder(worker)?;
            }
            // A trial of locks starts from a plain file, as an overwrite does.
            for (name, version) in change.unwrap_or(Change::Overwrite).files_before() {
                trial.name(worker, name);
                let file = open(worker, Access::CreateNew)?;
                write_all(worker, &file, &trial.bytes(*version), 0)?;
                worker.call(Op::Fsync, |storage, _| storage.fsync(&file))?;
                worker.close_as(Op::Close, file)?;
            }
            Ok(())
        })
    }

    /// Goes by name, since the mount's listings may be wrong.
    pub fn remove(&self, pool: WorkerPool) -> Outcome<NodeReport> {
        self.for_each(pool, |worker, trial| {
            for name in [FILE, DRAFT] {
                trial.name(worker, name);
                remove_file(worker)?;
            }
            let has_folders = Change::of(self.check, trial.number) == Some(Change::ReplaceFolder);
            for (folder, file) in FOLDERS.into_iter().zip(IN_FOLDERS).filter(|_| has_folders) {
                trial.name(worker, file);
                remove_file(worker)?;
                trial.name(worker, folder);
                remove_folder(worker)?;
            }
            trial.name(worker, "");
            remove_folder(worker)
        })?;
        self.with_parent(pool, remove_folder)
    }

    fn with_parent(
        &self,
        pool: WorkerPool,
        act: fn(&mut Worker) -> Outcome,
    ) -> Outcome<NodeReport> {
        pool.run_single(|worker| {
            worker.path.set(self.parent(self.context.assignment.position));
            act(worker)
        })
    }

    fn for_each(
        &self,
        pool: WorkerPool,
        act: impl Fn(&mut Worker, Trial) -> Outcome + Sync,
    ) -> Outcome<NodeReport> {
        let threads = self.spec.trials(self.check).min(UNTIMED_THREADS);
        pool.run(threads, |worker, thread| {
            share(self.spec.trials(self.check), thread, threads).try_for_each(|number| {
                act(worker, self.own(number)).map(|()| worker.count_progress())
            })
        })
    }
}
