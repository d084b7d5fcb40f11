//! The sequence of phases that makes a workload; one module a kind.

mod checkpoint;
mod epoch;
mod load;
mod metadata;
mod pauses;
mod repeats;
mod seating;
mod stage;
mod steps;
mod stream;
mod timed;

use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::job::{Job, NodeAssignment, Task, WorkloadTask};
use stallbench_common::place::Place;
use stallbench_common::plan::Step;
use stallbench_common::plan::{Footprint, Kind, Workload};
use stallbench_common::units::Span;

pub use pauses::Pauses;
use timed::Timing;

use super::company::Company;
use super::preflight::Sites;
use crate::cluster::{Cluster, Fault, Goal, Phase, fault, stall};
use crate::merge::Tally;

/// Drives one repeat of one workload.
pub struct Driver<'a> {
    pub cluster: &'a Cluster,
    pub sites: &'a Sites,
    /// Where its phases do their I/O just now, and its other tier if it has one.
    pub place: Place,
    pub other_place: Option<Place>,
    pub planned: &'a Workload,
    pub footprint: &'a Footprint,
    pub tally: &'a mut Tally,
    pub folder: String,
    /// Names it in progress lines.
    pub label: String,
    pub seed: u64,
    pub nonce: u64,
    /// Leaves its files in place.
    pub keep: bool,
    pub company: Company,
    pub pauses: Pauses,
    /// When its measurement began, or is about to.
    pub first_release: Option<ClusterTime>,
}

/// How often a workload goes through its rounds: for `duration` if given, or else `count` times.
#[derive(Clone, Copy)]
struct Rounds {
    count: u64,
    duration: Option<Span>,
}

impl Rounds {
    /// "2 of 5", or just "2".
    fn ordinal(self, index: u64) -> String {
        match self.duration {
            None => format!("{} of {}", index + 1, self.count),
            Some(_) => (index + 1).to_string(),
        }
    }
}

impl Driver<'_> {
    /// False if its files exist already.
    pub async fn needs_space(&mut self) -> Result<bool, Fault> {
        match &self.planned.kind {
            Kind::Epoch(spec) => Ok(epoch::find_kept(self, spec).await?.is_none()),
            _ => Ok(true),
        }
    }

    pub async fn measure(&mut self) -> Result<(), Fault> {
        let timeout = self.planned.common.timeout.map_or(Duration::MAX, |span| span.0);
        match tokio::time::timeout(timeout, self.go_through_phases()).await {
            Ok(outcome) => outcome?,
            Err(_) => return Err(self.timed_out(timeout)),
        }
        self.rest();
        self.tally.degraded |= self.losses() > 0;
        // This tells a checkpoint workload that the epoch will call no more.
        self.pauses = Pauses::None;
        if let Some(start) = self.first_release {
            self.tally.bursts = self.company.bursts_of_others(start);
        }
        Ok(())
    }

    async fn go_through_phases(&mut self) -> Result<(), Fault> {
        self.show("preparing", Goal::Unknown);
        self.make_folder().await?;
        if self.other_place.is_some() {
            self.change_tier();
            self.make_folder().await?;
            self.change_tier();
        }
        match &self.planned.kind {
            Kind::Checkpoint(spec) => checkpoint::run(self, spec).await,
            Kind::Epoch(spec) => epoch::run(self, spec).await,
            Kind::Stream(spec) => stream::run(self, spec).await,
            Kind::Metadata(spec) => metadata::run(self, spec).await,
            Kind::Load(spec) => load::run(self, spec).await,
            Kind::Stage(_) => stage::run(self).await,
        }
    }

    /// `spare_copy` leaves what it wrote on its other tier for [`Driver::remove_copy`].
    pub async fn remove_files(&mut self, spare_copy: bool) -> Result<(), Fault> {
        self.remove_folder().await?;
        if self.other_place.is_some() && !spare_copy {
            self.remove_copy().await?;
        }
        Ok(())
    }

    pub async fn remove_copy(&mut self) -> Result<(), Fault> {
        self.change_tier();
        self.remove_folder().await
    }

    async fn make_folder(&self) -> Result<(), Fault> {
        if self.owns_folder() {
            self.chore(&self.leaders(), Step::MakeFolder).await?;
        }
        Ok(())
    }

    async fn remove_folder(&self) -> Result<(), Fault> {
        if !self.keep && self.owns_folder() {
            self.show("removing its files", Goal::Unknown);
            self.errand(&self.assignments(0), Step::EmptyFolder).await?;
            self.chore(&self.leaders(), Step::RemoveFolder).await?;
        }
        Ok(())
    }

    /// Moves to its other tier, if it has one, and returns the place that it left.
    fn change_tier(&mut self) -> Place {
        let left = self.place.clone();
        if let Some(other) = &mut self.other_place {
            std::mem::swap(&mut self.place, other);
        }
        left
    }

    fn now(&self) -> ClusterTime {
        self.cluster.clock.now()
    }

    fn writes(&self) -> bool {
        matches!(self.place, Place::Target { .. })
    }

    fn owns_folder(&self) -> bool {
        self.writes() && self.planned.staged_by().is_none()
    }

    /// Whether round `index`, which would start at `due` or at once, is still wanted.
    fn goes_on(&self, rounds: Rounds, index: u64, due: ClusterTime) -> bool {
        match rounds.duration.zip(self.first_release) {
            Some((duration, start)) => due.max(self.now()) < start + duration.0,
            None => index < rounds.count,
        }
    }

    /// When an epoch is cut short. Other kinds finish the round that is under way.
    fn deadline(&self) -> Option<ClusterTime> {
        let Kind::Epoch(spec) = &self.planned.kind else { return None };
        Some(self.first_release? + spec.duration?.0)
    }

    fn timed_out(&self, timeout: Duration) -> Fault {
        let (name, timeout) = (&self.planned.common.name, humantime::format_duration(timeout));
        let stalled = self.cluster.live.snapshot().stalled;
        let stalled = stalled.into_iter().flat_map(|(node, stuck)| stall(&node, stuck));
        let message = format!(
            "{name} did not end within its timeout of {timeout}; raise `timeout`, or make the \
             workload smaller"
        );
        fault(None, message).into_iter().chain(stalled).collect()
    }

    fn show(&self, activity: &str, goal: Goal) {
        // The bytes of workloads that run together can't be told apart there.
        let (goal, scope) = match self.company.is_alone() {
            true => (goal, ""),
            false => (Goal::Unknown, "; with the others"),
        };
        self.cluster.live.begin(format!("{}: {activity}{scope}", self.label), goal);
    }

    fn phase<'s>(
        &self,
        assignments: &'s [NodeAssignment],
        step: Step,
        release_from: Option<ClusterTime>,
    ) -> Phase<'s> {
        let mut workload = self.planned.clone();
        // The agents don't need it, and it may name thousands of nodes.
        workload.common.nodes = None;
        let task = Task::Workload(Box::new(WorkloadTask {
            workload,
            folder: self.folder.clone(),
            seed: self.seed,
            nonce: self.nonce,
            keep: self.keep,
            deadline: self.deadline().map(|at| at.0),
            shape: self.footprint.shape.clone(),
            step,
        }));
        let job = Job { run_id: self.sites.run_id.clone(), place: self.place.clone(), task };
        Phase { job, assignments, release_from, stall_limit: self.sites.stall_limit }
    }

    /// Drops each node's pages of the files that it just used, if the plan wants cold reads.
    async fn evict(&self, assignments: &[NodeAssignment], step: Step) -> Result<(), Fault> {
        if self.planned.common.evicts() && self.writes() {
            self.errand(assignments, step).await?;
        }
        Ok(())
    }
}
