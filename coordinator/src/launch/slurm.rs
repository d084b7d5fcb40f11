//! Starts agents as one step of the current Slurm job, with one task on each node.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;

use stallbench_common::hostlist;
use tokio::process::Command;

use super::child::{self, StderrTail};
use super::remedy::{SEE_LOG, with_remedy};
use super::{Expected, Launcher, Processes, ReturnPath};

const OPTIONS: [&str; 10] = [
    "--job-name=stallbench",
    "--ntasks-per-node=1",
    // Let the agent use all of the job's CPUs on its node, even while another step holds them.
    "--cpu-bind=none",
    "--overlap",
    // If one agent or node fails, the others must stay alive to clean up, whatever the site's
    // defaults are.
    "--kill-on-bad-exit=0",
    "--wait=0",
    "--no-kill",
    "--mpi=none",
    "--export=ALL",
    "--label",
];

/// Prefixes of the environment variables that are hidden from srun. They would apply the job's own
/// task layout to the agents, or redirect the token and the agents' output.
const INHERITED: [&str; 18] = [
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_CPUS_PER_",
    "SRUN_CPUS_PER_",
    "SLURM_TRES_PER_TASK",
    "SLURM_GPUS_PER_TASK",
    "SLURM_THREADS_PER_CORE",
    "SLURM_HINT",
    "SLURM_CPU_BIND",
    "SLURM_DIST",
    "SLURM_HOSTFILE",
    "SLURM_EXACT",
    "SLURM_EXCLUSIVE",
    "SLURM_STD",
    "SRUN_INPUT",
    "SRUN_OUTPUT",
    "SRUN_ERROR",
    "SLURM_UNBUFFEREDIO",
];

/// The script of each task; its arguments are the agent's command. It adds the node's Slurm name,
/// which may differ from the host name. It prints the exit status itself, because srun's report of
/// an exit can come before the agent's last lines.
const TASK: &str = r#"trap : TERM; "$@" --name "$SLURMD_NODENAME" "--prefer=$SLURM_LAUNCH_NODE_IPADDR"
    status=$?; echo "stallbench-ended $SLURMD_NODENAME $status" >&2; exit $status"#;
const ENDED: &str = "stallbench-ended ";

pub struct Slurm {
    pub nodes: Vec<String>,
    /// The path of the stallbench binary on the nodes.
    pub binary: PathBuf,
    pub return_path: ReturnPath,
}

/// The nodes of the job that this process runs in, by its environment.
pub fn allocated_nodes(variable: impl Fn(&str) -> Option<String>) -> Result<Vec<String>, String> {
    let list = variable("SLURM_JOB_ID").and(variable("SLURM_JOB_NODELIST")).unwrap_or_default();
    let nodes = hostlist::expand(&list).map_err(|cause| format!("SLURM_JOB_NODELIST: {cause}"))?;
    let exceeds =
        |name, limit| variable(name).and_then(|text| text.parse::<u32>().ok()) > Some(limit);
    if nodes.is_empty() {
        Err("--slurm works only inside a Slurm allocation, and SLURM_JOB_ID or SLURM_JOB_NODELIST \
             isn't set; use `salloc -N 4 stallbench run PLAN --slurm`, or sbatch"
            .into())
    } else if exceeds("SLURM_PROCID", 0) {
        Err("--slurm calls srun itself; start stallbench once, without srun before it".into())
    } else if exceeds("SLURM_HET_SIZE", 1) {
        Err("--slurm can't span a heterogeneous job; use --listen and --agents with an srun of \
             your own"
            .into())
    } else {
        Ok(nodes)
    }
}

impl Launcher for Slurm {
    fn expected(&self) -> Expected {
        Expected::Named(self.nodes.clone())
    }

    fn listen_address(&self) -> SocketAddr {
        self.return_path.listen
    }

    fn descriptors_per_agent(&self) -> u64 {
        1
    }

    fn start(&self, address: SocketAddr, shared: &Processes) -> io::Result<()> {
        let (child, stdin) =
            child::start(self.command(address), Stdio::null()).map_err(|error| {
                io::Error::other(format!("can't run `srun`: {error}; put Slurm's commands on PATH"))
            })?;
        let processes = shared.clone();
        shared.supervise(async move {
            let mut tasks = Tasks::default();
            let on_line = |line: &str| {
                if let Some((node, message)) = tasks.parse_line(line) {
                    processes.note_exit(Some(node), message);
                }
            };
            let ended = processes.attached(stdin, child::follow("srun", child, on_line)).await;
            if !tasks.any_ended {
                let remedy = "check that `srun hostname` works in this allocation";
                processes.note_exit(None, format!("srun {ended}; {remedy}"));
            }
        });
        Ok(())
    }
}

impl Slurm {
    fn command(&self, address: SocketAddr) -> Command {
        let mut command = Command::new("srun");
        for (name, _) in std::env::vars_os() {
            if INHERITED.iter().any(|start| name.to_string_lossy().starts_with(start)) {
                command.env_remove(name);
            }
        }
        let count = self.nodes.len();
        command.args([format!("--nodes={count}"), format!("--ntasks={count}")]).args(OPTIONS);
        command.args(["/bin/sh", "-c", TASK, "sh"]).arg(&self.binary);
        command.args(self.return_path.agent_arguments(address));
        command
    }
}

/// srun keeps running when a task fails, so failures are detected in its labelled output.
#[derive(Default)]
struct Tasks {
    tails: HashMap<u32, StderrTail>,
    any_ended: bool,
}

impl Tasks {
    /// Returns the node and its error message, if the line reports that an agent has exited.
    fn parse_line<'a>(&mut self, line: &'a str) -> Option<(&'a str, String)> {
        let (label, text) = line.split_once(": ")?;
        let tail = self.tails.entry(label.trim().parse().ok()?).or_default();
        let Some((node, status)) = text.strip_prefix(ENDED).and_then(|rest| rest.split_once(' '))
        else {
            tail.add(text);
            return None;
        };
        self.any_ended = true;
        let message = format!("its agent ended (exit status: {status}){tail}");
        Some((node, with_remedy(message, SEE_LOG)))
    }
}
