//! The options of `run` that say where its agents come from.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use stallbench_common::hostlist::{self, MAX_NODES};
use stallbench_coordinator::launch::{Expected, Launcher, Listen, Local};

use crate::token_source;

pub const DEFAULT_AGENTS: usize = 4;

#[derive(clap::Args)]
#[command(next_help_heading = "Agents")]
pub struct LaunchArgs {
    /// Starts N agents on this machine [default: 4]
    #[arg(long, value_name = "N", value_parser = node_count, conflicts_with = "listen")]
    local: Option<usize>,
    /// Waits at this address for agents that something else starts
    #[arg(long, value_name = "ADDR", value_parser = listen_address, requires = "agents")]
    listen: Option<SocketAddr>,
    /// How many agents to wait for, or their names, so that missing ones can be named
    #[arg(long, value_name = "N|LIST", value_parser = expected, requires = "listen")]
    agents: Option<Expected>,
    /// Reads the token for --listen from a file instead of STALLBENCH_TOKEN
    #[arg(long, value_name = "FILE", requires = "listen")]
    token_file: Option<PathBuf>,
}

impl LaunchArgs {
    pub fn launcher(self) -> anyhow::Result<Box<dyn Launcher>> {
        Ok(match self.listen.zip(self.agents) {
            Some((address, expected)) => Box::new(Listen {
                address,
                expected,
                token: token_source::read(self.token_file.as_deref())?,
            }),
            None => Box::new(Local {
                count: self.local.unwrap_or(DEFAULT_AGENTS),
                program: std::env::current_exe()?,
            }),
        })
    }
}

pub fn node_count(text: &str) -> Result<usize, String> {
    text.parse()
        .ok()
        .filter(|count| (1..=MAX_NODES).contains(count))
        .ok_or(format!("give a number from 1 to {MAX_NODES}"))
}

fn expected(text: &str) -> Result<Expected, String> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return node_count(text).map(Expected::Count);
    }
    let (names, mut seen) = (hostlist::expand(text)?, std::collections::HashSet::new());
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(twice) => Err(format!("{twice} is named twice")),
        None if names.is_empty() => Err("it names no agent".into()),
        None => Ok(Expected::Named(names)),
    }
}

fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let whole = if text.starts_with(':') { format!("0.0.0.0{text}") } else { text.into() };
    whole
        .to_socket_addrs()
        .ok()
        .and_then(|mut found| found.next())
        .ok_or("write HOST:PORT, as in 0.0.0.0:7447".into())
}
