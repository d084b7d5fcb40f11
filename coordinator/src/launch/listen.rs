//! Agents that something else starts: Kubernetes, mpirun, systemd or a person.

use std::io;
use std::net::SocketAddr;

use stallbench_common::token::Token;

use super::{Expected, Launcher, Processes};

pub struct Listen {
    pub address: SocketAddr,
    pub expected: Expected,
    pub token: Token,
}

impl Launcher for Listen {
    fn expected(&self) -> Expected {
        self.expected.clone()
    }

    fn listen_address(&self) -> SocketAddr {
        self.address
    }

    fn token(&self) -> Token {
        self.token.clone()
    }

    fn descriptors_per_agent(&self) -> u64 {
        1
    }

    fn start(&self, address: SocketAddr, _: &Processes) -> io::Result<()> {
        tracing::info!(
            "listening on {address}; start each agent with `stallbench agent --join HOST:{}`",
            address.port()
        );
        Ok(())
    }
}
