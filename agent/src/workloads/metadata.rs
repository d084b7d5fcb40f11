//! Metadata workloads: each rank runs one kind of operation over all of its items.
//!
//! A tree's folders are numbered level by level, so folder `n`'s first child is `n * fanout + 1`.
//! Item `i` is in folder `i` modulo the number of folders. Names are computed, so memory doesn't
//! grow with the number of items.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use stallbench_common::job::round;
use stallbench_common::node_report::NodeReport;
use stallbench_common::op::Op;
use stallbench_common::permutation::share;
use stallbench_common::plan::{ItemSet, Metadata, MetadataOp, MetadataStep};

use super::Context;
use crate::content::Content;
use crate::engine::{read_range, write_range};
use crate::failure::Outcome;
use crate::storage::{Access, PathBuffer};
use crate::worker::Worker;

const PROBE_EVERY: u64 = 16;

/// One rank's files, or its folders.
pub struct Items<'a> {
    spec: &'a Metadata,
    rank: u64,
    set: ItemSet,
    /// The numbers of the tree's folders that hold items.
    pub parents: std::ops::Range<u64>,
    pub content: Content,
}

pub fn perform(context: &Context, spec: &Metadata, step: MetadataStep) -> Outcome<NodeReport> {
    let storage = context.storage()?;
    let (ranks, tree) = (context.local_ranks(), spec.tree_folders());
    let items = |local: u64, set: ItemSet| {
        let planned = if set.folders { spec.folders_per_rank } else { spec.files_per_rank };
        let count = context
            .assignment
            .extents
            .get(local as usize)
            .map_or(planned, |made| planned.min(*made));
        (Items::new(context, spec, context.rank(local), set), count)
    };
    // Each rank opens its tree's root once, which saves every operation a path look-up.
    let open_tree = |local: u64| {
        let root = items(local, ItemSet::default()).0.root();
        context.storage_at(|target| context.await_child(&*context.workload_folder(target)?, &root))
    };
    let existing = if matches!(step, MetadataStep::MakeTree) { 0 } else { ranks };
    let trees = (0..existing).map(open_tree).collect::<Outcome<Vec<_>>>()?;
    let pool = context.pool(&*storage);
    match step {
        MetadataStep::MakeTree => {
            pool.run(if spec.shared_dir { 1 } else { ranks }, |worker, local| {
                let (items, _) = items(local, ItemSet::default());
                worker.start()?;
                (0..tree).try_for_each(|folder| {
                    items.name_folder(worker.path.set(items.root()).push("/"), folder);
                    worker
                        .call_and_record(Op::Mkdir, |storage, path| storage.mkdir(path.as_c_str()))
                })
            })
        }
        MetadataStep::Renew(set) => pool.run(ranks, |worker, local| {
            let ((old, count), (new, _)) = (items(local, set), items(local, set.renewed()));
            worker.storage = &*trees[local as usize];
            worker.reserve(spec.file_size.0)?;
            old.visit_all(worker, MetadataOp::Remove, count)?;
            (0..count).try_for_each(|item| new.create(worker, item))?;
            new.sync_filesystem(worker)
        }),
        MetadataStep::Evict(set) => pool.run(ranks, |worker, local| {
            let (items, count) = items(local, set);
            worker.storage = &*trees[local as usize];
            worker.start()?;
            (0..count).try_for_each(|item| {
                items.name(&mut worker.path, item, false);
                worker.evict_path()
            })
        }),
        MetadataStep::Operate { op: MetadataOp::List, .. } => pool.run(ranks, |worker, local| {
            let (items, _) = items(local, ItemSet::default());
            worker.storage = &*trees[local as usize];
            let folders = match (spec.shared_dir, context.place.is_node_local()) {
                (false, _) => 0..tree,
                (true, true) => share(tree, local, ranks),
                (true, false) => share(tree, items.rank, context.total_ranks()),
            };
            worker.start()?;
            folders.into_iter().try_for_each(|folder| {
                items.name_folder(worker.path.set(""), folder);
                worker.path.push(".");
                worker.totals.entries += worker
                    .call_and_record(Op::List, |storage, path| storage.list(path.as_c_str()))?;
                Ok(())
            })
        }),
        MetadataStep::Operate { op, items: set } => {
            let made: Vec<_> = (0..ranks).map(|_| AtomicU64::new(0)).collect();
            // Ranks that wait for each other's counts can't share a thread, even on `null:`.
            let threads = if storage.is_noop() && spec.stonewall.is_none() { 1 } else { ranks };
            let (report, _) = pool.run_threads(threads, |worker, thread| {
                (thread..ranks).step_by(threads as usize).try_for_each(|local| {
                    let (items, count) = items(local, set);
                    worker.storage = &*trees[local as usize];
                    worker.reserve(spec.file_size.0)?;
                    match op {
                        MetadataOp::Create => items
                            .create_all(worker, count)
                            .map(|n| made[local as usize].store(n, Relaxed)),
                        _ => items.visit_all(worker, op, count),
                    }
                })
            })?;
            Ok(NodeReport {
                extents: made.into_iter().map(AtomicU64::into_inner).collect(),
                ..report
            })
        }
    }
}

impl<'a> Items<'a> {
    pub fn new(context: &Context, spec: &'a Metadata, rank: u64, set: ItemSet) -> Self {
        let tree = spec.tree_folders();
        let parents = if spec.leaf_only { tree - spec.leaves()..tree } else { 0..tree };
        Self { spec, rank, set, parents, content: context.content().of(set.generation).of(rank) }
    }

    pub fn root(&self) -> String {
        if self.spec.shared_dir { "tree".into() } else { format!("tree-{}", self.rank) }
    }

    /// Appends the path from the tree's root to `folder`, with a slash after each component.
    pub fn name_folder(&self, path: &mut PathBuffer, folder: u64) {
        if let Some(child) = folder.checked_sub(1) {
            self.name_folder(path, child / self.spec.fanout);
            path.push("d").number(child % self.spec.fanout).push("/");
        }
    }

    #[inline]
    pub fn name(&self, path: &mut PathBuffer, item: u64, renamed: bool) {
        self.name_folder(
            path.set(""),
            self.parents.start + item % (self.parents.end - self.parents.start),
        );
        path.push(self.set.prefix()).number(self.rank).push(".").number(item);
        if self.set.generation > 0 {
            path.push(".").number(self.set.generation);
        }
        if renamed {
            path.push(".renamed");
        }
    }

    /// Returns how many items it created. A stonewall can make that fewer than `count`.
    fn create_all(&self, worker: &mut Worker, count: u64) -> Outcome<u64> {
        self.name_folder(worker.path.set(""), self.parents.end - 1);
        worker.path.push(".");
        worker.await_visible(0)?;
        worker.start()?;
        let deadline = self.spec.stonewall.map_or(i64::MAX, |span| worker.release + span.nanos());
        let mut made = 0;
        while made < count && (made == 0 || worker.timestamp() < deadline) {
            self.create(worker, made)?;
            made += 1;
        }
        if self.spec.wear_out {
            worker.arrive(round::WEAR_OUT, made as i64);
            if made < count {
                let goal = count.min(worker.phase.await_barrier_result(round::WEAR_OUT)? as u64);
                worker.skip_idle();
                (made..goal).try_for_each(|item| self.create(worker, item))?;
                made = made.max(goal);
            }
        }
        self.sync_filesystem(worker).map(|()| made)
    }

    /// Does nothing unless the plan asks for it.
    fn sync_filesystem(&self, worker: &mut Worker) -> Outcome {
        if self.spec.sync_filesystem {
            worker.call(Op::Fsync, |storage, _| storage.sync_filesystem())?;
        }
        Ok(())
    }

    /// A file's `create` runs from its open to its close, as mdtest's does.
    #[inline(always)]
    fn create(&self, worker: &mut Worker, item: u64) -> Outcome {
        self.name(&mut worker.path, item, false);
        if self.set.folders {
            return worker
                .call_and_record(Op::Mkdir, |storage, path| storage.mkdir(path.as_c_str()));
        }
        let (began, direct) = (worker.timestamp(), worker.rules.direct);
        let file = worker.call(Op::Create, |storage, path| {
            storage.open(path.as_c_str(), Access::CreateNew, direct)
        })?;
        write_range(worker, &file, 0..self.spec.file_size.0, self.content.of(item))?;
        if self.spec.fsync {
            worker.fsync(&file)?;
        }
        worker.close_as(Op::Create, file)?;
        worker.record(Op::Create, worker.timestamp() - began, 0);
        Ok(())
    }

    fn visit_all(&self, worker: &mut Worker, op: MetadataOp, count: u64) -> Outcome {
        // Wait only for the item that was written last, since a stat of each would warm the caches.
        self.name(&mut worker.path, count.saturating_sub(1), self.set.renamed);
        worker.await_visible(if self.set.folders { 0 } else { self.spec.file_size.0 })?;
        let mut new_name = PathBuffer::default();
        let either = |of_file, of_folder| if self.set.folders { of_folder } else { of_file };
        worker.start()?;
        (0..self.spec.passes(op)).flat_map(|_| 0..count).try_for_each(|item| {
            self.name(&mut worker.path, item, self.set.renamed);
            match op {
                MetadataOp::Stat => worker
                    .call_and_record(either(Op::Stat, Op::DirStat), |storage, path| {
                        storage.stat(path.as_c_str())
                    })
                    .map(drop),
                MetadataOp::Rename => {
                    self.name(&mut new_name, item, true);
                    let op = either(Op::Rename, Op::DirRename);
                    worker.call_and_record(op, |storage, path| {
                        storage.rename(path.as_c_str(), new_name.as_c_str())
                    })
                }
                MetadataOp::Remove if self.set.folders => worker
                    .call_and_record(Op::Rmdir, |storage, path| storage.rmdir(path.as_c_str())),
                MetadataOp::Remove => worker
                    .call_and_record(Op::Remove, |storage, path| storage.remove(path.as_c_str())),
                _ => self.read(worker, item),
            }
        })
    }

    fn read(&self, worker: &mut Worker, item: u64) -> Outcome {
        let (file, size) = (worker.open(Access::Read)?, self.spec.file_size.0);
        if item.is_multiple_of(PROBE_EVERY) {
            worker.probe(&file, 0..size, size);
        }
        read_range(worker, &file, 0..size, self.content.of(item))?;
        worker.close(file)
    }
}
