//! How an agent is configured, and why it can end early.

use std::path::PathBuf;
use std::time::Duration;

use stallbench_common::token::Token;

#[derive(Clone, Debug)]
pub struct AgentOptions {
    /// `HOST:PORT` of the coordinator; each is tried in turn.
    pub join: Vec<String>,
    pub name: String,
    pub token: Token,
    /// If any are given, the agent touches nothing outside them. They must be canonical paths.
    pub roots: Vec<PathBuf>,
    /// True if the agent waits for another run after each one.
    pub stay: bool,
    /// How long to keep trying to reach the coordinator.
    pub join_timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error(
        "can't reach the coordinator at {address}: {cause}; check that `stallbench run --listen` \
         runs there and that no firewall blocks the port"
    )]
    Unreachable { address: String, cause: String },
    #[error(
        "the coordinator at {address} has a different token; give both sides the same one in \
         STALLBENCH_TOKEN or --token-file"
    )]
    WrongToken { address: String },
    #[error("the coordinator refused this agent: {0}")]
    Refused(String),
    #[error(
        "lost the coordinator ({0}) and stopped all I/O; `stallbench clean TARGET` removes what \
         the run left"
    )]
    Lost(String),
    #[error("interrupted")]
    Interrupted,
}
