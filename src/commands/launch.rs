//! The options of `run` that say where its agents come from.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use stallbench_common::hostlist::{self, MAX_NODES};
use stallbench_common::resolver::resolve;
use stallbench_coordinator::launch::hosts::{self, Host};
use stallbench_coordinator::launch::{
    Advertised, Agents, Expected, Launcher, Listen, Local, ReturnPath, Slurm, Ssh, allocated_nodes,
};

use crate::token_source;

pub const DEFAULT_AGENTS: usize = 4;
const DEFAULT_FANOUT: usize = 32;

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct HostArgs {
    /// The hosts to use, as in 'gpu[01-16],me@login2'. Their agents are started over ssh
    #[arg(long, value_name = "LIST")]
    hosts: Option<String>,
    /// Reads the hosts from a file, such as an MPI host file
    #[arg(long, value_name = "FILE")]
    hostfile: Option<PathBuf>,
}

impl HostArgs {
    pub fn read(&self) -> anyhow::Result<Option<Vec<Host>>> {
        match (&self.hosts, &self.hostfile) {
            (Some(list), _) => hosts::parse_list(list).map_err(|cause| anyhow!("--hosts: {cause}")),
            (_, Some(file)) => hosts::read_file(file)
                .map_err(anyhow::Error::msg)
                .with_context(|| format!("can't use the host file {file:?}")),
            (None, None) => return Ok(None),
        }
        .map(Some)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Agents")]
#[command(group = clap::ArgGroup::new("launcher").args(["local", "hosts", "hostfile", "slurm", "agents"]))]
pub struct LaunchArgs {
    /// Starts N agents on this machine [default: 4, or 1 for a fio, ior or mdtest command]
    #[arg(long, value_name = "N", value_parser = node_count, conflicts_with = "listen")]
    local: Option<usize>,
    #[command(flatten)]
    hosts: HostArgs,
    /// Starts an agent on each node of this Slurm allocation, with srun
    #[arg(long)]
    slurm: bool,
    /// The HOST:PORT at which the coordinator listens for agents. --agents needs it. With --hosts
    /// or --slurm, use it to choose a fixed port
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    listen: Option<SocketAddr>,
    /// Waits for N agents that you start yourself. If you list their names in place of N, an error
    /// can name the missing ones
    #[arg(long, value_name = "N|LIST", value_parser = expected, requires = "listen")]
    agents: Option<Expected>,
    /// Reads the token for --agents from a file instead of STALLBENCH_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The address at which the agents of --hosts or --slurm reach this machine [default: they try
    /// each of its addresses]
    #[arg(long, value_name = "HOST[:PORT]")]
    advertise: Option<Advertised>,
    /// The path of the stallbench binary on the nodes of --hosts or --slurm [default: this binary,
    /// which is copied over ssh if a host lacks it]
    #[arg(long, value_name = "PATH", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    remote_binary: Option<String>,
    /// The ssh command with any options, as in 'ssh -p 2222 -i key' [default: ssh]
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    ssh: Option<String>,
    /// How many ssh connections are set up at a time [default: 32]
    #[arg(long, value_name = "N", value_parser = node_count)]
    ssh_fanout: Option<usize>,
    /// A host file may be a pipe, which can be read only once.
    #[arg(skip)]
    hosts_read: Option<Vec<Host>>,
    #[arg(skip)]
    default_count: Option<usize>,
}

impl LaunchArgs {
    pub fn agents(self) -> anyhow::Result<Agents> {
        self.launcher().map(Agents::Launched)
    }

    /// How many agents the options ask for. None if they name no launcher.
    pub fn given_count(&mut self) -> anyhow::Result<Option<usize>> {
        if self.slurm {
            let nodes = allocated_nodes(|name| std::env::var(name).ok());
            return Ok(Some(nodes.map_err(anyhow::Error::msg)?.len()));
        }
        self.hosts_read = self.hosts.read()?;
        let expected = self.agents.as_ref().map(Expected::count);
        Ok(self.local.or(expected).or(self.hosts_read.as_ref().map(Vec::len)))
    }

    /// Replaces the default number of local agents.
    pub fn use_local(&mut self, count: u64) -> anyhow::Result<()> {
        self.default_count =
            Some(node_count(&count.to_string()).map_err(|cause| anyhow!("nodes: {cause}"))?);
        Ok(())
    }

    fn launcher(mut self) -> anyhow::Result<Box<dyn Launcher>> {
        let hosts =
            self.hosts_read.take().map_or_else(|| self.hosts.read(), |hosts| Ok(Some(hosts)))?;
        self.refuse_unused_options(hosts.is_some())?;
        let (own_binary, remote_binary) = (std::env::current_exe()?, self.remote_binary);
        let return_path = || ReturnPath::new(self.listen, self.advertise);
        Ok(if let Some(hosts) = hosts {
            let (program, options) = ssh_command(self.ssh.as_deref().unwrap_or("ssh"))?;
            Box::new(Ssh {
                hosts,
                program,
                options,
                fanout: self.ssh_fanout.unwrap_or(DEFAULT_FANOUT),
                own_binary,
                remote_binary,
                return_path: return_path(),
            })
        } else if self.slurm {
            Box::new(Slurm {
                nodes: allocated_nodes(|name| std::env::var(name).ok())
                    .map_err(anyhow::Error::msg)?,
                binary: remote_binary.map_or(own_binary, PathBuf::from),
                return_path: return_path(),
            })
        } else if let Some((address, expected)) = self.listen.zip(self.agents) {
            let token = token_source::read(self.token_file.as_deref())?;
            Box::new(Listen { address, expected, token })
        } else {
            if self.local.is_none() && std::env::var_os("SLURM_JOB_ID").is_some() {
                tracing::warn!(
                    "this is a Slurm job, but without --slurm all agents run on this host"
                );
            }
            Box::new(Local {
                count: self.local.or(self.default_count).unwrap_or(DEFAULT_AGENTS),
                program: own_binary,
            })
        })
    }

    /// Refuses options that would have no effect, so that a local run isn't mistaken for a
    /// cluster's.
    fn refuse_unused_options(&self, ssh: bool) -> anyhow::Result<()> {
        let waits = self.agents.is_some();
        let over_ssh = (ssh, "--hosts or --hostfile");
        let remote = (ssh || self.slurm, "--hosts, --hostfile or --slurm");
        let listening = (remote.0 || waits, "--agents N, or --hosts, --hostfile or --slurm");
        for (option, given, (applies, needed)) in [
            ("--listen", self.listen.is_some(), listening),
            ("--token-file", self.token_file.is_some(), (waits, "--listen and --agents")),
            ("--advertise", self.advertise.is_some(), remote),
            ("--remote-binary", self.remote_binary.is_some(), remote),
            ("--ssh", self.ssh.is_some(), over_ssh),
            ("--ssh-fanout", self.ssh_fanout.is_some(), over_ssh),
        ] {
            if given && !applies {
                bail!("{option} needs {needed}");
            }
        }
        Ok(())
    }
}

/// The program and its options.
fn ssh_command(text: &str) -> anyhow::Result<(String, Vec<String>)> {
    match shlex::split(text).context("--ssh: a quote is never closed")?.split_first() {
        Some((program, options)) if !program.starts_with('-') => {
            Ok((program.clone(), options.to_vec()))
        }
        _ => bail!("--ssh: begin with the program, as in --ssh 'ssh -p 2222'"),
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
    resolve(&whole)
        .ok()
        .and_then(|found| found.first().copied())
        .ok_or("write HOST:PORT, as in 0.0.0.0:7447".into())
}
