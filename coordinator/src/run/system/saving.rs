//! Builds a system's result at any moment of its run, and saves it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use stallbench_results::result::{FORMAT, Node, Problem, RunFacts, RunResult, Status};

use super::SystemRun;
use crate::cluster::{Cluster, Fault, fault};
use crate::merge::SharedAccumulator;
use crate::run::error::EarlyExit;
use crate::run::output_folder::StoreError;
use crate::run::request::Finished;
use crate::run::snapshot::RunSnapshot;

/// A save's CPU time grows with the nodes, so larger clusters are saved less often.
const NODES_A_PERIOD: usize = 1000;

impl SystemRun {
    /// A result that is marked as unfinished is what remains if the coordinator is killed.
    fn unfinished(&self, cluster: Option<&Cluster>) -> RunSnapshot {
        let unfinished = vec![Problem::not_ended("run")];
        let mut snapshot = self.snapshot(cluster, Status::Invalid, unfinished);
        snapshot.outline.leftovers =
            cluster.map(|cluster| self.places.folders(cluster)).unwrap_or_default();
        snapshot
    }

    /// Shows that the folder can be written to. Later saves move elsewhere if that changes.
    pub fn save_first(&mut self) -> Result<(), StoreError> {
        let result = self.unfinished(None).into_result();
        let out = &mut self.saver.get_mut().out;
        out.save(&result).map(|()| out.allow_moving())
    }

    pub async fn save_progress(&self, cluster: &Cluster) {
        let mut saver = self.saver.lock().await;
        let snapshot = self.unfinished(Some(cluster));
        if let Err(error) = saver.save(|| snapshot.into_result().into()).await {
            tracing::warn!("{error}");
        }
    }

    /// Saves once a `period`, and sooner after each workload if that takes little of the time.
    pub async fn keep_saving(&self, cluster: &Cluster, period: Duration) -> Infallible {
        let period = period * cluster.agents.len().div_ceil(NODES_A_PERIOD) as u32;
        let (mut began, mut rest) = (self.clock.now(), Duration::ZERO);
        loop {
            let wanted = async {
                tokio::time::sleep(rest).await;
                self.save_wanted.notified().await
            };
            let _ = tokio::time::timeout((began + period).since(self.clock.now()), wanted).await;
            began = self.clock.now();
            self.save_progress(cluster).await;
            rest = 10 * self.clock.now().since(began);
        }
    }

    pub fn discard(self) {
        self.saver.into_inner().out.discard();
    }

    pub async fn finish(self, cluster: Option<&Cluster>, exit: Option<&EarlyExit>) -> Finished {
        let (status, mut problems) = match exit {
            None => (Status::Passed, Fault::new()),
            Some(EarlyExit::Fault(problems)) => (Status::Invalid, problems.clone()),
            Some(EarlyExit::Interrupted(problems)) => {
                let signal = fault(None, "the run was interrupted by a signal");
                (Status::Interrupted, [signal, problems.clone()].concat())
            }
            Some(EarlyExit::Refused(refusal)) => {
                (Status::Invalid, fault(None, refusal.to_string()))
            }
        };
        let result = Arc::new(self.snapshot(cluster, status, problems.clone()).into_result());
        let shared = result.clone();
        let saved = self.saver.lock().await.save(|| shared).await;
        // Only a save that hangs still holds it.
        let mut result = Arc::unwrap_or_clone(result);
        if let Err(error) = &saved {
            // The verdict must agree with the exit code, and a result that is nowhere is no pass.
            problems.extend(fault(None, error.to_string()));
            let status = if status.is_valid() { Status::Invalid } else { status };
            result = self.snapshot(cluster, status, problems).into_result();
        }
        Finished { result, out: self.saver.into_inner().out, is_saved: saved.is_ok() }
    }

    pub(super) fn nodes(&self, cluster: &Cluster) -> Vec<Node> {
        let agents = cluster.agents.iter().enumerate();
        let nodes = agents.map(|(number, agent)| {
            let clock = *agent.clock.lock();
            let (name, address, host) =
                (agent.name.clone(), agent.address.to_string(), agent.host.clone());
            Node {
                name,
                address,
                clock_offset: clock.offset,
                clock_error: clock.error,
                host,
                gpus: self.places.gpus.get(&number).cloned(),
                targets: self.places.disclosure(&self.plan, number),
            }
        });
        nodes.collect()
    }

    fn snapshot(&self, cluster: Option<&Cluster>, status: Status, problems: Fault) -> RunSnapshot {
        let outline = RunResult {
            format: FORMAT,
            status,
            limits_checked: 0,
            limits: Vec::new(),
            problems,
            lost_nodes: cluster
                .filter(|c| c.tolerates_losses())
                .map(Cluster::lost_nodes)
                .unwrap_or_default(),
            warnings: self.warnings.clone(),
            leftovers: self.leftovers.clone(),
            run: RunFacts {
                duration: self.clock.now().since(self.began).as_secs_f64(),
                ..self.facts.clone()
            },
            plan: self.scope.whole_with(&self.plan),
            not_run: self.scope.not_run.clone(),
            limits_not_run: Vec::new(),
            earlier_parts: Vec::new(),
            nodes: cluster.map(|cluster| self.nodes(cluster)).unwrap_or_default(),
            fills: self.places.fills.lock().clone(),
            workloads: Vec::new(),
            io500: None,
        };
        let accumulators = self.accumulators.iter().map(SharedAccumulator::snapshot).collect();
        RunSnapshot { outline, accumulators, earlier: self.scope.earlier.clone() }
    }
}
