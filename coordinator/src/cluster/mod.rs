//! The agents of a run, and the phases that they go through together.

mod aborted;
mod barriers;
mod clock;
mod connection;
mod fault;
mod live;
mod nodes;
mod pauses;
mod phase;
mod registry;
mod server;
mod synchronize;

pub use aborted::AbortedPhase;
pub use clock::ClusterClock;
pub use connection::ConnectionHandler;
pub use fault::{Fault, fault, stall};
pub use live::{
    Amounts, Latency, Live, NodeSnapshot, Running, Snapshot, WorkloadSnapshot, WorkloadTotals,
};
pub(crate) use live::{End, Goal};
pub use nodes::Cluster;
pub use phase::{PhaseObserver, PhaseRequest};
pub use registry::{AgentHandle, AgentRegistry};
pub use server::Server;
