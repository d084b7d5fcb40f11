//! Runs a plan on a cluster: once with [`run`], or many times on the same agents with [`sweep`].

mod agreed;
mod cleanup;
mod command_output;
mod concurrent;
mod drill;
mod environment;
mod error;
mod handover;
mod kept;
mod lifecycle;
mod output_folder;
mod placement;
mod places;
mod preflight;
mod repeat;
mod request;
mod saver;
mod schedule;
mod scope;
mod session;
mod snapshot;
mod space;
pub mod sweep;
mod system;
mod workloads;

pub use environment::{Environment, Periods};
pub use error::Refusal;
pub use kept::verify_kept;
pub use lifecycle::run;
pub use output_folder::{OutputFolder, StoreError};
pub use request::{Finished, Request, Settings, System};
pub use system::compact_time;

pub use crate::cluster::{
    Amounts, Latency, Live, NodeSnapshot, Running, Snapshot, WorkloadSnapshot, WorkloadTotals,
};
