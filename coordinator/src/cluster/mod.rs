//! The agents of a run, and the phases that they go through together.

mod clock;
mod connection;
mod live;
mod meetings;
mod phase;
mod roster;
mod server;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use stallbench_common::plan::LossPolicy;
use stallbench_common::progress::Stuck;
use stallbench_proto::ToAgent;

pub use clock::ClusterClock;
pub use connection::ConnectionHandler;
pub(crate) use live::Goal;
pub use live::{Live, Snapshot};
pub use phase::{Listener, Phase};
pub use roster::{Member, Roster};
pub use server::Server;

use stallbench_results::result::Problem;

/// How long agents get to stop their I/O, and to hang up.
const STOP_GRACE: Duration = Duration::from_secs(5);
const GOODBYE_GRACE: Duration = Duration::from_secs(2);

/// Why a run can't go on.
pub type Fault = Vec<Problem>;

pub fn fault(node: Option<&str>, message: impl Into<String>) -> Fault {
    vec![Problem::new(node, message)]
}

/// `node` is alive, but has been in one operation for too long.
pub fn stall(node: &str, Stuck { op, elapsed }: Stuck) -> Fault {
    let message = format!(
        "stalled in {} for {} s: the agent is alive, but its filesystem doesn't answer; check its \
         mount and the storage servers",
        op.name(),
        elapsed.as_secs()
    );
    fault(Some(node), message)
}

pub struct Cluster {
    /// By node number.
    pub members: Vec<Arc<Member>>,
    pub live: Arc<Live>,
    pub clock: ClusterClock,
    roster: Arc<Roster>,
    next_phase: AtomicU64,
    /// Doubles whenever a release arrives too late.
    lead_factor: AtomicU64,
    outlives_losses: AtomicBool,
}

impl Cluster {
    pub fn new(
        roster: Arc<Roster>,
        members: Vec<Arc<Member>>,
        live: Arc<Live>,
        clock: ClusterClock,
    ) -> Self {
        Self {
            members,
            live,
            clock,
            roster,
            next_phase: AtomicU64::new(0),
            lead_factor: AtomicU64::new(1),
            outlives_losses: AtomicBool::new(false),
        }
    }

    pub fn set_loss_policy(&self, policy: LossPolicy) {
        self.outlives_losses.store(policy == LossPolicy::Continue, SeqCst);
    }

    /// Whether the run goes on without the nodes that it loses.
    pub fn outlives_losses(&self) -> bool {
        self.outlives_losses.load(SeqCst) && self.members.iter().any(|m| m.loss().is_none())
    }

    pub fn lost_nodes(&self) -> Fault {
        self.members.iter().filter_map(|member| member.loss()).collect()
    }

    /// The lost nodes, if they end the run.
    pub fn losses(&self) -> Fault {
        if self.outlives_losses() { Fault::new() } else { self.lost_nodes() }
    }

    /// Returns once the loss of a node ends the run, even if it has nothing to do just now.
    pub async fn any_lost(&self) -> Fault {
        self.roster.lost.cancelled().await;
        self.roster.until(|| !self.outlives_losses()).await;
        self.losses()
    }

    /// Waits a while for aborted phases to end, so that cleanup doesn't race with their writes.
    pub async fn come_to_rest(&self) {
        let at_rest = || self.members.iter().all(|member| member.is_gone() || !member.is_busy());
        let _ = tokio::time::timeout(STOP_GRACE, self.roster.until(at_rest)).await;
    }

    /// The width of a slot in the time series. Finer ones cost too much on many nodes.
    pub fn slot_width(&self) -> Duration {
        Duration::from_millis(if self.members.len() <= 128 { 100 } else { 1000 })
    }

    /// The coordinator merges some 200 nodes' histograms a second at most.
    fn latency_period(&self) -> Duration {
        Duration::from_millis(5 * self.members.len() as u64).max(Duration::from_secs(2))
    }

    /// How long a message may take to reach every node.
    pub fn notice(&self) -> Duration {
        self.lead(self.members.len(), Duration::ZERO)
    }

    /// The longest that the harness alone could take from one timed phase to the next.
    pub fn allowance(&self) -> Duration {
        Duration::from_secs(1) + 3 * self.notice()
    }

    /// How far ahead to set a release, so that it reaches every node in time.
    fn lead(&self, nodes: usize, clock_error: Duration) -> Duration {
        let needed = Duration::from_millis(10) + Duration::from_micros(150) * nodes as u32;
        (needed * self.lead_factor.load(SeqCst) as u32 + 4 * clock_error)
            .min(Duration::from_secs(30))
    }
}

/// Sends every agent away, and waits briefly until they have gone.
pub async fn dismiss(roster: &Roster) {
    let members = roster.dismiss();
    members.iter().for_each(|member| member.send(ToAgent::Goodbye));
    let _ = tokio::time::timeout(
        GOODBYE_GRACE,
        roster.until(|| members.iter().all(|member| member.is_gone())),
    )
    .await;
}
