//! Where a run's agents come from.

use std::io;
use std::net::SocketAddr;

use stallbench_common::token::Token;
use stallbench_proto::{ToAgent, ToCoordinator};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::processes::Processes;

pub enum Agents {
    /// Separate processes, which connect to the coordinator's port over TLS.
    Launched(Box<dyn Launcher>),
    /// Tasks in this process, for tests. No port is opened. Nodes are numbered by name.
    InProcess(Vec<AgentChannel>),
}

impl Agents {
    pub(crate) fn expected(&self) -> Expected {
        match self {
            Agents::Launched(launcher) => launcher.expected(),
            Agents::InProcess(channels) => Expected::Count(channels.len()),
        }
    }
}

/// The coordinator's ends of the channels to an in-process agent, which sends `Hello` first.
pub struct AgentChannel {
    pub from_agent: UnboundedReceiver<ToCoordinator>,
    pub to_agent: UnboundedSender<ToAgent>,
}

/// The agents that a run waits for.
#[derive(Clone, Debug, PartialEq)]
pub enum Expected {
    Count(usize),
    /// Nodes are numbered in this order.
    Named(Vec<String>),
}

impl Expected {
    pub fn count(&self) -> usize {
        match self {
            Expected::Count(count) => *count,
            Expected::Named(names) => names.len(),
        }
    }

    /// Empty if only the count is known.
    pub fn names(&self) -> &[String] {
        match self {
            Expected::Count(_) => &[],
            Expected::Named(names) => names,
        }
    }
}

pub trait Launcher: Send + Sync {
    fn expected(&self) -> Expected;

    /// Where the coordinator listens. Port 0 lets the kernel choose.
    fn listen_address(&self) -> SocketAddr;

    /// The secret that agents must present. This is called once.
    fn token(&self) -> Token {
        Token::generate()
    }

    /// How many file descriptors the coordinator needs for each agent.
    fn descriptors_per_agent(&self) -> u64;

    /// Starts the agents of a coordinator that is now listening on `address`.
    fn start(&self, address: SocketAddr, processes: &Processes) -> io::Result<()>;
}
