//! Agents as processes on this machine.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use tokio::process::Command;

use super::{Expected, Launcher, Processes};

pub struct Local {
    pub count: usize,
    /// The `stallbench` binary.
    pub program: PathBuf,
}

impl Launcher for Local {
    fn expected(&self) -> Expected {
        Expected::Named((0..self.count).map(|number| format!("local-{number}")).collect())
    }

    fn listen_address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, 0).into()
    }

    fn descriptors_per_agent(&self) -> u64 {
        Processes::DESCRIPTORS + 1
    }

    fn start(&self, address: SocketAddr, processes: &Processes) -> io::Result<()> {
        self.expected().names().iter().try_for_each(|name| {
            let mut command = Command::new(&self.program);
            command.args(["agent", "--join", &address.to_string(), "--name", name, "--attached"]);
            processes.spawn(name, command)
        })
    }
}
