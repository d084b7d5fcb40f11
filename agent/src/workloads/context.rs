//! What every kind of workload needs to know: its folders, its storage, its ranks and its share.

use std::ops::Range;
use std::sync::Arc;

use stallbench_common::dataset::DatasetShape;
use stallbench_common::job::{NodeAssignment, WorkloadTask};
use stallbench_common::op::Op;
use stallbench_common::permutation::share;
use stallbench_common::place::Place;

use super::CHORE_THREADS;
use crate::data::Content;
use crate::directory::Directory;
use crate::failure::{Outcome, if_found, malformed};
use crate::phase::{Crew, IoRules, Phase, SETTLE};
use crate::places::{Known, Places, plain_name, run_folder_name};
use crate::storage::{Null, Storage, Uploading};

/// One step of a workload on this node.
pub struct Context<'a> {
    pub phase: &'a Arc<Phase>,
    pub places: &'a Places,
    pub run_id: &'a str,
    pub place: &'a Place,
    /// The target or the user's dataset; none on `null:`.
    pub base: Option<Box<dyn Directory>>,
    pub run_folder: String,
    pub task: &'a WorkloadTask,
    pub assignment: &'a NodeAssignment,
    pub known: Known,
    /// Only in a step that writes to a bucket.
    pub uploading: Option<Uploading>,
}

impl<'a> Context<'a> {
    /// The same step, seen from the workload's other tier.
    pub fn at(&self, place: &'a Place) -> Outcome<Self> {
        Ok(Self {
            place,
            base: self.places.open(place, self.phase.stop_signal())?,
            run_folder: run_folder_name(self.run_id, place, self.assignment)?,
            known: self.places.known(place),
            ..*self
        })
    }

    pub fn shape(&self) -> Outcome<&'a DatasetShape> {
        self.task.shape.as_ref().ok_or_else(|| malformed("it describes no dataset"))
    }

    /// A subfolder that another node may only just have made.
    pub fn await_child(&self, parent: &dyn Directory, name: &str) -> Outcome<Box<dyn Directory>> {
        let find = || self.phase.pulse(Op::Open).and_then(|()| if_found(parent.child(name)));
        self.phase.settle(SETTLE, find)?.map_or_else(|| parent.child(name), Ok)
    }

    pub fn workload_folder(&self, target: &dyn Directory) -> Outcome<Box<dyn Directory>> {
        self.await_child(&*target.child(&self.run_folder)?, plain_name(&self.task.folder)?)
    }

    /// Storage rooted at the folder that `find` picks, given the base.
    pub fn storage_at(
        &self,
        find: impl FnOnce(&dyn Directory) -> Outcome<Box<dyn Directory>>,
    ) -> Outcome<Box<dyn Storage>> {
        Ok(match &self.base {
            Some(base) => find(&**base)?.into_storage(self.uploading),
            None => Box::new(Null),
        })
    }

    /// Storage rooted at the workload's folder.
    pub fn storage(&self) -> Outcome<Box<dyn Storage>> {
        self.storage_at(|target| self.workload_folder(target))
    }

    pub fn crew<'s>(&'s self, storage: &'s dyn Storage) -> Crew<'s> {
        let rules = IoRules::new(&self.task.workload.common, self.known.residency);
        let rules = IoRules { in_bucket: self.is_in_bucket(), ..rules };
        let (pin, position) = (self.task.workload.common.pin, self.assignment.position.into());
        Crew { phase: self.phase, storage, rules, pin, position }
    }

    pub fn is_in_bucket(&self) -> bool {
        self.place.bucket_url().is_some()
    }

    pub fn content(&self) -> Content {
        let content = Content::new(self.task.nonce);
        self.uploading.map_or(content, |rules| content.in_blocks_of(rules.block_size))
    }

    pub fn ranks_per_node(&self) -> u64 {
        self.task.workload.common.ranks_per_node()
    }

    pub fn total_ranks(&self) -> u64 {
        u64::from(self.assignment.nodes) * self.ranks_per_node()
    }

    /// The first of the ranks whose files this node works on.
    pub fn first_rank(&self) -> u64 {
        u64::from(self.assignment.source) * self.ranks_per_node()
    }

    /// This node's position among the nodes that see the same files, and their number.
    pub fn sharers(&self) -> (u64, u64) {
        match self.place.is_node_local() {
            true => (0, 1),
            false => (self.assignment.position.into(), self.assignment.nodes.into()),
        }
    }

    /// The part of `total` untimed jobs that falls to one of this node's `threads`.
    pub fn chores(&self, total: u64, thread: u64, threads: u64) -> Range<u64> {
        let (position, nodes) = self.sharers();
        let mine = share(total, position, nodes);
        let part = share(mine.end - mine.start, thread, threads);
        mine.start + part.start..mine.start + part.end
    }

    /// As many threads as this node's share of `total` untimed jobs can use.
    pub fn chore_threads(&self, total: u64) -> u64 {
        total.div_ceil(self.sharers().1).clamp(1, CHORE_THREADS)
    }
}
