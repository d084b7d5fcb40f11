//! An agent's connection to a coordinator: joining, heartbeats, and starting the phases of a run.

mod channels;
mod dial;
mod environment;
mod grpc;
mod job;
mod options;
mod run;
mod supervisor;

pub use channels::serve_channels;
pub use environment::Environment;
pub use grpc::serve;
pub use options::{AgentError, AgentOptions};
