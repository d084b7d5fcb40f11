//! The cluster once every agent has joined: its nodes, their loss, and its timing margins.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use stallbench_common::facts::HostFacts;
use stallbench_common::plan::{ClusterShape, LossPolicy};

use super::aborted::AbortedPhase;
use super::clock::ClusterClock;
use super::fault::Fault;
use super::live::Live;
use super::pauses::Pauses;
use super::registry::{AgentHandle, AgentRegistry};

/// How long agents get to stop their I/O after an abort.
const STOP_GRACE: Duration = Duration::from_secs(5);
const MAX_LEAD_FACTOR: u64 = 16;

pub struct Cluster {
    /// Indexed by node number.
    pub agents: Vec<Arc<AgentHandle>>,
    pub live: Arc<Live>,
    pub clock: ClusterClock,
    pub pauses: Pauses,
    pub(super) registry: Arc<AgentRegistry>,
    pub(super) aborted: Mutex<Vec<AbortedPhase>>,
    names: Vec<String>,
    hosts: Vec<HostFacts>,
    next_phase: AtomicU64,
    /// Scales the lead time of releases. It doubles whenever a release reaches a node too late.
    lead_factor: AtomicU64,
    tolerates_losses: AtomicBool,
}

impl Cluster {
    pub fn new(
        registry: Arc<AgentRegistry>,
        agents: Vec<Arc<AgentHandle>>,
        live: Arc<Live>,
        clock: ClusterClock,
    ) -> Self {
        let (names, hosts) =
            agents.iter().map(|agent| (agent.name.clone(), agent.host.clone())).unzip();
        Self {
            agents,
            live,
            pauses: Pauses::new(clock.clone()),
            clock,
            registry,
            aborted: Mutex::default(),
            names,
            hosts,
            next_phase: AtomicU64::new(0),
            lead_factor: AtomicU64::new(1),
            tolerates_losses: AtomicBool::new(false),
        }
    }

    /// The nodes in the form that a plan is resolved against.
    pub fn shape(&self) -> ClusterShape<'_> {
        ClusterShape::Joined { names: &self.names, hosts: &self.hosts }
    }

    pub(super) fn next_phase_id(&self) -> u64 {
        self.next_phase.fetch_add(1, SeqCst)
    }

    pub(super) fn note_late_release(&self) {
        self.lead_factor.store(MAX_LEAD_FACTOR.min(2 * self.lead_factor.load(SeqCst)), SeqCst);
    }

    pub fn set_loss_policy(&self, policy: LossPolicy) {
        self.tolerates_losses.store(policy == LossPolicy::Continue, SeqCst);
    }

    /// True if the plan continues after a lost node, and at least one node is left.
    pub fn tolerates_losses(&self) -> bool {
        self.tolerates_losses.load(SeqCst) && self.agents.iter().any(|agent| agent.loss().is_none())
    }

    pub fn lost_nodes(&self) -> Fault {
        self.agents.iter().filter_map(|agent| agent.loss()).collect()
    }

    /// The lost nodes, or none if the run tolerates their loss.
    pub fn fatal_losses(&self) -> Fault {
        if self.tolerates_losses() { Fault::new() } else { self.lost_nodes() }
    }

    /// Returns once the loss of a node ends the run, even if that node is in no phase.
    pub async fn any_lost(&self) -> Fault {
        self.registry.lost.cancelled().await;
        self.registry.until(|| !self.tolerates_losses()).await;
        self.fatal_losses()
    }

    /// The nodes that the workload was waiting for when its phase was aborted.
    pub fn awaited_nodes(&self, workload: &str) -> Vec<String> {
        let aborted = self.aborted.lock();
        let own = aborted.iter().filter(|phase| phase.workload == workload);
        let nodes = own.flat_map(|phase| &phase.awaited);
        nodes.map(|node| self.agents[*node as usize].name.clone()).collect()
    }

    /// Stops listening to the aborted phases, and returns them.
    pub fn take_aborted(&self) -> Vec<AbortedPhase> {
        let aborted = std::mem::take(&mut *self.aborted.lock());
        aborted.iter().for_each(|phase| drop(self.registry.phases.write().remove(&phase.id)));
        aborted
    }

    /// Waits a while for aborted phases to end, so that cleanup doesn't race with their writes.
    pub async fn wait_until_idle(&self) {
        let all_idle = || self.agents.iter().all(|agent| agent.is_gone() || !agent.is_busy());
        let _ = tokio::time::timeout(STOP_GRACE, self.registry.until(all_idle)).await;
    }

    /// The width of a slot in the time series. Finer ones cost too much on many nodes.
    pub fn slot_width(&self) -> Duration {
        Duration::from_millis(if self.agents.len() <= 128 { 100 } else { 1000 })
    }

    /// How often agents send latency histograms. The coordinator can merge about 200 a second.
    pub fn latency_period(&self) -> Duration {
        Duration::from_secs((self.agents.len() as u64).div_ceil(200).max(2))
    }

    /// How long a message may take to reach every node.
    pub fn broadcast_delay(&self) -> Duration {
        self.lead(self.agents.len(), Duration::ZERO)
    }

    /// The most time that stallbench itself can need between two timed phases. A longer gap is
    /// attributed to the storage.
    pub fn max_overhead(&self) -> Duration {
        Duration::from_secs(1) + 3 * self.broadcast_delay()
    }

    /// How far ahead to set a release, so that it reaches every node in time.
    pub(super) fn lead(&self, nodes: usize, clock_error: Duration) -> Duration {
        let needed = Duration::from_millis(10) + Duration::from_micros(150) * nodes as u32;
        (needed * self.lead_factor.load(SeqCst) as u32 + 4 * clock_error)
            .min(Duration::from_secs(30))
    }
}
