//! One phase across nodes: prepare, ready, release at a common instant, rendezvous, finish.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::job::{Job, NodeAssignment, Task};
use stallbench_common::node_report::NodeReport;
use stallbench_common::progress::Progress;
use stallbench_proto::{BarrierResult, PhaseCommand, PhaseEvent, PhaseSettings, Prepare, ToAgent};
use stallbench_results::result::Problem;
use tokio::sync::mpsc;

use super::meetings::Meetings;
use super::{Cluster, Fault, Member, stall};

const MOST_LEAD_FACTOR: u64 = 16;

pub struct Phase<'a> {
    pub job: Job,
    pub assignments: &'a [NodeAssignment],
    /// For a timed phase, the earliest instant of its release. Untimed work starts at once.
    pub release_from: Option<ClusterTime>,
    /// One operation that takes longer ends the run.
    pub stall_limit: Duration,
}

/// Follows a phase while it runs.
pub trait Listener {
    fn released(&mut self, _at: ClusterTime) {}

    fn progressed(&mut self, _seat: &NodeAssignment, _progress: &Progress) {}

    /// The outcome of a rendezvous, or None to be asked again after `changed`. Rounds complete in
    /// the order in which nodes offer them.
    fn agree(&mut self, _round: u64, largest: i64) -> Option<i64> {
        Some(largest)
    }

    /// The latest stretches in which other workloads are at work.
    fn bursts(&self) -> Vec<Range<ClusterTime>> {
        Vec::new()
    }

    /// Returns when `agree` or `bursts` may answer differently.
    async fn changed(&mut self) {
        std::future::pending().await
    }
}

impl Listener for () {}

pub struct PhaseOutcome {
    pub release: ClusterTime,
    /// In the order of the assignments. None for a lost node, where the run goes on without it.
    pub reports: Vec<Option<NodeReport>>,
}

/// A phase under way. Dropping it before its end aborts it on every node.
struct Running<'a, L> {
    cluster: &'a Cluster,
    id: u64,
    phase: Phase<'a>,
    listener: &'a mut L,
    /// The nodes that the release still waits for.
    unready: BTreeSet<u32>,
    clock_error: Duration,
    release: ClusterTime,
    meetings: Meetings,
    bursts_told: Vec<Range<ClusterTime>>,
    reports: Vec<Option<NodeReport>>,
    /// The assignment of each node that has neither finished nor been given up.
    awaited: HashMap<u32, usize>,
    problems: Fault,
}

impl Cluster {
    pub async fn perform(
        &self,
        phase: Phase<'_>,
        listener: &mut impl Listener,
    ) -> Result<PhaseOutcome, Fault> {
        let id = self.next_phase.fetch_add(1, SeqCst);
        let (sender, mut events) = mpsc::unbounded_channel();
        self.roster.phases.write().insert(id, sender);
        // Preflight names every node that fails, and one node's trouble must not cut short the
        // others' cleanup. Otherwise the first failure stops the rest.
        let hears_everyone = !matches!(phase.job.task, Task::Workload(_));
        let mut running = Running {
            cluster: self,
            id,
            listener,
            unready: phase
                .assignments
                .iter()
                .filter(|_| phase.release_from.is_some())
                .map(|assignment| assignment.node)
                .collect(),
            clock_error: Duration::ZERO,
            release: self.clock.now(),
            meetings: Meetings::new(phase.assignments.len()),
            bursts_told: Vec::new(),
            reports: vec![None; phase.assignments.len()],
            awaited: phase.assignments.iter().map(|assignment| assignment.node).zip(0..).collect(),
            problems: Fault::new(),
            phase,
        };
        for (index, assignment) in running.phase.assignments.iter().enumerate() {
            if self.members[assignment.node as usize].loss().is_some() {
                running.lose(index);
            }
        }
        if running.goes_on(hears_everyone) {
            running.prepare();
            running.tell_bursts();
        }
        while running.goes_on(hears_everyone) {
            let event = tokio::select! {
                biased;
                event = events.recv() => event,
                () = running.listener.changed() => None,
            };
            let Some((node, event)) = event else {
                running.tell_bursts();
                running.answer_offers(Some(self.clock.now()));
                continue;
            };
            if let Some(index) = running.awaited.get(&node).copied()
                && let Err(problems) = running.handle(index, event)
            {
                running.give_up(node, problems);
            }
        }
        // When the servers hang, the first node to reach the limit is no more to blame than the rest.
        if !running.awaited.is_empty() {
            let stalled = self.live.snapshot().stalled;
            for index in running.awaited.values().collect::<BTreeSet<_>>() {
                let name = &self.members[running.phase.assignments[*index].node as usize].name;
                let stuck =
                    stalled.get(name).filter(|stuck| stuck.elapsed > running.phase.stall_limit / 2);
                running.problems.extend(stuck.into_iter().flat_map(|stuck| stall(name, *stuck)));
            }
        }
        let reports = std::mem::take(&mut running.reports);
        if reports.iter().flatten().any(|report| report.released_late) {
            self.lead_factor.store(MOST_LEAD_FACTOR.min(2 * self.lead_factor.load(SeqCst)), SeqCst);
        }
        match running.problems.is_empty() {
            true => Ok(PhaseOutcome { release: running.release, reports }),
            false => Err(std::mem::take(&mut running.problems)),
        }
    }
}

impl<L> Running<'_, L> {
    fn members(&self) -> impl Iterator<Item = &Member> {
        self.phase
            .assignments
            .iter()
            .map(|assignment| &*self.cluster.members[assignment.node as usize])
    }

    fn broadcast(&self, command: PhaseCommand) {
        let message = ToAgent::InPhase { phase: self.id, command };
        self.members().for_each(|member| member.send(message.clone()));
    }

    fn goes_on(&self, hears_everyone: bool) -> bool {
        !self.awaited.is_empty() && (self.problems.is_empty() || hears_everyone)
    }

    fn give_up(&mut self, node: u32, problems: Fault) {
        self.awaited.remove(&node);
        self.cluster.members[node as usize]
            .send(ToAgent::InPhase { phase: self.id, command: PhaseCommand::Abort });
        self.problems.extend(problems);
    }
}

impl<L: Listener> Running<'_, L> {
    fn prepare(&self) {
        let settings = PhaseSettings {
            phase: self.id,
            timed: self.phase.release_from.is_some(),
            slot_width: self.cluster.slot_width(),
            latency_period: self.cluster.latency_period(),
        };
        for (member, assignment) in self.members().zip(self.phase.assignments) {
            member.open_phases.fetch_add(1, SeqCst);
            let (job, assignment) = (self.phase.job.clone(), assignment.clone());
            member.send(ToAgent::Prepare(Box::new(Prepare { settings, job, assignment })));
        }
    }

    fn handle(&mut self, index: usize, event: Option<PhaseEvent>) -> Result<(), Fault> {
        let member = &self.cluster.members[self.phase.assignments[index].node as usize];
        match event {
            None => self.lose(index),
            Some(PhaseEvent::Ready { clock_error }) => {
                self.clock_error = self.clock_error.max(clock_error);
                self.stop_waiting_for(self.phase.assignments[index].node);
            }
            Some(PhaseEvent::BarrierArrival { round, value }) => {
                self.meetings.offer(index, round, value);
                self.answer_offers(None);
            }
            Some(PhaseEvent::Progress(progress)) => self.progress(index, member, &progress)?,
            Some(PhaseEvent::Finished { progress, outcome }) => {
                self.progress(index, member, &progress)?;
                self.awaited.remove(&self.phase.assignments[index].node);
                match outcome {
                    Ok(report) => self.finish(index, member, *report),
                    Err(failure) => self.problems.push(Problem::of_failure(&member.name, failure)),
                }
            }
        }
        Ok(())
    }

    fn lose(&mut self, index: usize) {
        let node = self.phase.assignments[index].node;
        if !self.cluster.outlives_losses() || !matches!(self.phase.job.task, Task::Workload(_)) {
            return self.give_up(node, Vec::from_iter(self.cluster.members[node as usize].loss()));
        }
        self.awaited.remove(&node);
        self.stop_waiting_for(node);
        self.meetings.leave(index);
        self.answer_offers(None);
    }

    /// The release comes once no node is left to wait for.
    fn stop_waiting_for(&mut self, node: u32) {
        if !self.unready.remove(&node) || !self.unready.is_empty() {
            return;
        }
        let lead = self.cluster.lead(self.phase.assignments.len(), self.clock_error);
        self.release =
            (self.cluster.clock.now() + lead).max(self.phase.release_from.unwrap_or_default());
        let (at, quiet_until) = (self.release, self.release + lead / 2);
        self.broadcast(PhaseCommand::Release { at, quiet_until });
        self.listener.released(self.release);
    }

    /// Agents take the time since `largest` for a barrier's cost, so an answer that was held back
    /// gives its `release` there instead.
    fn answer_offers(&mut self, release: Option<ClusterTime>) {
        while let Some((round, largest)) = self.meetings.complete()
            && let Some(value) = self.listener.agree(round, largest)
        {
            self.meetings.close();
            let largest = release.map_or(largest, |at| at.0);
            self.broadcast(PhaseCommand::BarrierResult(BarrierResult { round, value, largest }));
        }
    }

    fn tell_bursts(&mut self) {
        let bursts = self.listener.bursts();
        if bursts != self.bursts_told {
            self.broadcast(PhaseCommand::Bursts(bursts.clone()));
            self.bursts_told = bursts;
        }
    }

    fn progress(
        &mut self,
        index: usize,
        member: &Member,
        progress: &Progress,
    ) -> Result<(), Fault> {
        self.listener.progressed(&self.phase.assignments[index], progress);
        self.cluster.live.note(&member.name, &progress.slots, progress.stuck);
        match progress.stuck.filter(|stuck| stuck.elapsed > self.phase.stall_limit) {
            None => Ok(()),
            Some(stuck) => Err(stall(&member.name, stuck)),
        }
    }

    fn finish(&mut self, index: usize, member: &Member, report: NodeReport) {
        let mut clock = member.clock.lock();
        clock.0 = report.clock_offset as f64 / 1e9;
        if self.phase.release_from.is_some() || clock.1 == 0.0 {
            clock.1 = clock.1.max(report.clock_error.as_secs_f64());
        }
        self.reports[index] = Some(report);
    }
}

impl<L> Drop for Running<'_, L> {
    fn drop(&mut self) {
        self.cluster.roster.phases.write().remove(&self.id);
        if !self.awaited.is_empty() {
            self.broadcast(PhaseCommand::Abort);
        }
    }
}
