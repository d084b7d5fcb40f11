//! Starts agents: on this machine, over ssh, through Slurm, or by waiting for them to connect.

mod child;
pub mod hosts;
mod launcher;
mod listen;
mod local;
mod processes;
mod remedy;
mod return_path;
mod slurm;
mod ssh;

pub use launcher::{AgentChannel, Agents, Expected, Launcher};
pub use listen::Listen;
pub use local::Local;
pub use processes::Processes;
pub use return_path::{Advertised, ReturnPath};
pub use slurm::{Slurm, allocated_nodes};
pub use ssh::Ssh;
