//! Runs one phase on its nodes: prepare, release at a common instant, serve barriers, and collect
//! the reports.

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

use super::aborted::AbortedPhase;
use super::barriers::Barriers;
use super::connection::heartbeat_period;
use super::live::Periods;
use super::registry::Event;
use super::{AgentHandle, Cluster, Fault, stall};

pub struct PhaseRequest<'a> {
    pub job: Job,
    pub assignments: &'a [NodeAssignment],
    /// For a timed phase, the earliest instant of its release. Untimed work starts at once.
    pub release_from: Option<ClusterTime>,
    /// One operation that takes longer ends the run.
    pub stall_limit: Duration,
}

/// Receives a phase's events while it runs, and decides the results of its barriers.
pub trait PhaseObserver {
    fn released(&mut self, _at: ClusterTime) {}

    fn progressed(&mut self, _assignment: &NodeAssignment, _progress: &Progress) {}

    /// The value to send to all nodes once they have arrived at barrier `round`. `None` holds the
    /// barrier, and it is asked again after `changed` returns. Barriers complete in order.
    fn barrier_result(&mut self, _round: u64, largest: i64) -> Option<i64> {
        Some(largest)
    }

    /// Follows each result: which node sent the largest value, and the mean of the others' values.
    fn barrier_closed(&mut self, _latest: &NodeAssignment, _others: i64) {}

    /// The most recent intervals in which concurrent workloads were doing I/O.
    fn bursts(&self) -> Vec<Range<ClusterTime>> {
        Vec::new()
    }

    /// Returns when `barrier_result` or `bursts` may answer differently.
    async fn changed(&mut self) {
        std::future::pending().await
    }
}

impl PhaseObserver for () {}

pub struct PhaseOutcome {
    pub release: ClusterTime,
    /// In the order of the assignments. `None` for a lost node that the run continues without.
    pub reports: Vec<Option<NodeReport>>,
}

/// A phase under way. Dropping it before its end aborts it on every node.
struct RunningPhase<'a, L> {
    cluster: &'a Cluster,
    id: u64,
    events: mpsc::UnboundedReceiver<Event>,
    request: PhaseRequest<'a>,
    observer: &'a mut L,
    /// The nodes that the release still waits for.
    unready: BTreeSet<u32>,
    clock_error: Duration,
    release: ClusterTime,
    barriers: Barriers,
    bursts_sent: Vec<Range<ClusterTime>>,
    reports: Vec<Option<NodeReport>>,
    /// Maps each node that has not yet finished, failed or been lost to the index of its
    /// assignment.
    pending: HashMap<u32, usize>,
    problems: Fault,
}

impl Cluster {
    pub async fn run_phase(
        &self,
        request: PhaseRequest<'_>,
        observer: &mut impl PhaseObserver,
    ) -> Result<PhaseOutcome, Fault> {
        let id = self.next_phase_id();
        let (sender, events) = mpsc::unbounded_channel();
        self.registry.phases.write().insert(id, sender);
        // The first failure aborts a workload's phase. Preflight and cleanup wait for all nodes, so
        // that every failing node is named and no node's cleanup is cut short.
        let waits_for_all = !matches!(request.job.task, Task::Workload(_) | Task::Survey { .. });
        let mut running = RunningPhase {
            cluster: self,
            id,
            events,
            observer,
            unready: request
                .assignments
                .iter()
                .filter(|_| request.release_from.is_some())
                .map(|assignment| assignment.node)
                .collect(),
            clock_error: Duration::ZERO,
            release: self.clock.now(),
            barriers: Barriers::new(request.assignments.len()),
            bursts_sent: Vec::new(),
            reports: vec![None; request.assignments.len()],
            pending: request
                .assignments
                .iter()
                .map(|assignment| assignment.node)
                .zip(0..)
                .collect(),
            problems: Fault::new(),
            request,
        };
        for (index, assignment) in running.request.assignments.iter().enumerate() {
            if self.agents[assignment.node as usize].loss().is_some() {
                running.handle_loss(index);
            }
        }
        if running.is_running(waits_for_all) {
            running.prepare();
            running.send_bursts();
        }
        while running.is_running(waits_for_all) {
            let event = tokio::select! {
                biased;
                event = running.events.recv() => event,
                () = running.observer.changed() => None,
            };
            let Some((node, event)) = event else {
                running.send_bursts();
                running.resolve_barriers(Some(self.clock.now()));
                continue;
            };
            if let Some(index) = running.pending.get(&node).copied()
                && let Err(problems) = running.handle(index, event)
            {
                running.abort_node(node, problems);
            }
        }
        // If the servers hang, all nodes stall. So also name those that are over half the limit.
        if !running.pending.is_empty() {
            let stalled = self.live.snapshot().stalled;
            for index in running.pending.values().collect::<BTreeSet<_>>() {
                let name = &self.agents[running.request.assignments[*index].node as usize].name;
                let stuck = stalled
                    .get(name)
                    .filter(|stuck| stuck.elapsed > running.request.stall_limit / 2);
                running.problems.extend(stuck.into_iter().flat_map(|stuck| stall(name, *stuck)));
            }
        }
        let reports = std::mem::take(&mut running.reports);
        if reports.iter().flatten().any(|report| report.released_late) {
            self.note_late_release();
        }
        match running.problems.is_empty() {
            true => Ok(PhaseOutcome { release: running.release, reports }),
            false => Err(running.problems.clone()),
        }
    }
}

impl<L> RunningPhase<'_, L> {
    fn agents(&self) -> impl Iterator<Item = &AgentHandle> {
        self.request
            .assignments
            .iter()
            .map(|assignment| &*self.cluster.agents[assignment.node as usize])
    }

    fn broadcast(&self, command: PhaseCommand) {
        let message = ToAgent::InPhase { phase: self.id, command };
        self.agents().for_each(|agent| agent.send(message.clone()));
    }

    fn is_running(&self, waits_for_all: bool) -> bool {
        !self.pending.is_empty() && (self.problems.is_empty() || waits_for_all)
    }

    /// The nodes that hold up the release or the next barrier, or else all that have not finished.
    fn awaited(&self) -> Vec<u32> {
        let late = self.pending.iter().filter(|(_, index)| self.barriers.is_awaited(**index));
        let late = late.map(|(node, _)| *node).collect();
        let candidates = [self.unready.clone(), late, self.pending.keys().copied().collect()];
        Vec::from_iter(candidates.into_iter().find(|nodes| !nodes.is_empty()).unwrap_or_default())
    }

    fn abort_node(&mut self, node: u32, problems: Fault) {
        self.pending.remove(&node);
        self.cluster.agents[node as usize]
            .send(ToAgent::InPhase { phase: self.id, command: PhaseCommand::Abort });
        self.problems.extend(problems);
    }
}

impl<L: PhaseObserver> RunningPhase<'_, L> {
    fn prepare(&self) {
        let settings = PhaseSettings {
            phase: self.id,
            timed: self.request.release_from.is_some(),
            slot_width: self.cluster.slot_width(),
            latency_period: self.cluster.latency_period(),
        };
        let periods = Periods {
            slot: settings.slot_width,
            heartbeat: heartbeat_period(self.cluster.agents.len()),
            latency: settings.latency_period,
        };
        let present = self.agents().filter(|agent| agent.loss().is_none());
        let names = present.map(|agent| agent.name.as_str());
        self.cluster.live.begin_phase(&self.request.job, names, periods);
        for (agent, assignment) in self.agents().zip(self.request.assignments) {
            agent.open_phases.fetch_add(1, SeqCst);
            let (job, assignment) = (self.request.job.clone(), assignment.clone());
            agent.send(ToAgent::Prepare(Box::new(Prepare { settings, job, assignment })));
        }
    }

    fn handle(&mut self, index: usize, event: Option<PhaseEvent>) -> Result<(), Fault> {
        let agent = &self.cluster.agents[self.request.assignments[index].node as usize];
        match event {
            None => self.handle_loss(index),
            Some(PhaseEvent::Ready { clock_error }) => {
                self.clock_error = self.clock_error.max(clock_error);
                self.stop_waiting_for(self.request.assignments[index].node);
            }
            Some(PhaseEvent::BarrierArrival { round, value }) => {
                self.barriers.arrive(index, round, value);
                self.resolve_barriers(None);
            }
            Some(PhaseEvent::Progress(progress)) => self.progress(index, agent, &progress)?,
            Some(PhaseEvent::Finished { progress, outcome }) => {
                self.progress(index, agent, &progress)?;
                self.cluster.live.finish_node(&self.request.job, &agent.name);
                self.pending.remove(&self.request.assignments[index].node);
                match outcome {
                    Ok(report) => self.finish(index, agent, *report),
                    Err(failure) => self.problems.push(Problem::of_failure(&agent.name, failure)),
                }
            }
        }
        Ok(())
    }

    fn handle_loss(&mut self, index: usize) {
        let node = self.request.assignments[index].node;
        if !self.cluster.tolerates_losses() || !matches!(self.request.job.task, Task::Workload(_)) {
            return self
                .abort_node(node, Vec::from_iter(self.cluster.agents[node as usize].loss()));
        }
        self.cluster.live.finish_node(&self.request.job, &self.cluster.agents[node as usize].name);
        self.pending.remove(&node);
        self.stop_waiting_for(node);
        self.barriers.leave(index);
        self.resolve_barriers(None);
    }

    /// Marks `node` as ready or lost, and sends the release if it was the last one.
    fn stop_waiting_for(&mut self, node: u32) {
        if !self.unready.remove(&node) || !self.unready.is_empty() {
            return;
        }
        let lead = self.cluster.lead(self.request.assignments.len(), self.clock_error);
        self.release =
            (self.cluster.clock.now() + lead).max(self.request.release_from.unwrap_or_default());
        let (at, quiet_until) = (self.release, self.release + lead / 2);
        self.broadcast(PhaseCommand::Release { at, quiet_until });
        self.observer.released(self.release);
    }

    /// Sends the result of every barrier that is complete. Agents measure a barrier's cost from
    /// `largest`, so for a barrier that the observer held, the time of its `release` is sent
    /// instead.
    fn resolve_barriers(&mut self, release: Option<ClusterTime>) {
        while let Some((round, largest)) = self.barriers.completed()
            && let Some(value) = self.observer.barrier_result(round, largest)
        {
            if let Some((latest, others)) = self.barriers.latest() {
                self.observer.barrier_closed(&self.request.assignments[latest], others);
            }
            self.barriers.close();
            let largest = release.map_or(largest, |at| at.0);
            self.broadcast(PhaseCommand::BarrierResult(BarrierResult { round, value, largest }));
        }
    }

    fn send_bursts(&mut self) {
        let bursts = self.observer.bursts();
        if bursts != self.bursts_sent {
            self.broadcast(PhaseCommand::Bursts(bursts.clone()));
            self.bursts_sent = bursts;
        }
    }

    fn progress(
        &mut self,
        index: usize,
        agent: &AgentHandle,
        progress: &Progress,
    ) -> Result<(), Fault> {
        self.observer.progressed(&self.request.assignments[index], progress);
        self.cluster.live.note(&self.request.job, &agent.name, progress);
        match progress.stuck.filter(|stuck| stuck.elapsed > self.request.stall_limit) {
            None => Ok(()),
            Some(stuck) => Err(stall(&agent.name, stuck)),
        }
    }

    fn finish(&mut self, index: usize, agent: &AgentHandle, report: NodeReport) {
        let mut clock = agent.clock.lock();
        clock.offset = report.clock_offset as f64 / 1e9;
        if self.request.release_from.is_some() || clock.error == 0.0 {
            clock.error = clock.error.max(report.clock_error.as_secs_f64());
        }
        self.reports[index] = Some(report);
    }
}

impl<L> Drop for RunningPhase<'_, L> {
    fn drop(&mut self) {
        if !self.pending.is_empty() {
            self.broadcast(PhaseCommand::Abort);
        }
        let PhaseRequest { job, assignments, release_from, .. } = &self.request;
        match &job.task {
            Task::Workload(task) if !self.pending.is_empty() || !self.problems.is_empty() => {
                let timed = assignments.iter().filter(|_| release_from.is_some());
                self.cluster.aborted.lock().push(AbortedPhase {
                    id: self.id,
                    run_id: job.run_id.clone(),
                    workload: task.workload.common.name.clone(),
                    at: self.cluster.clock.now(),
                    awaited: self.awaited(),
                    positions: timed.map(|each| (each.node, each.position)).collect(),
                    events: std::mem::replace(&mut self.events, mpsc::unbounded_channel().1),
                });
            }
            _ => drop(self.cluster.registry.phases.write().remove(&self.id)),
        }
    }
}
