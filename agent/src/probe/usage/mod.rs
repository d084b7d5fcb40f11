//! How busy the node's CPUs and links were in a timed phase. All is read without root, and what
//! can't be read counts as zero.

mod cpu;
mod network;

use std::time::Instant;

use stallbench_common::facts::TargetFacts;
use stallbench_common::usage::Usage;

use self::cpu::CpuCounters;
use self::network::{Link, NetworkCounters};
use super::{stripes, text};

/// Each layout costs a system call, and perhaps a request, before the node can report.
const TRACED_FILES: usize = 64;

/// What to watch for one target. Preflight finds it out once.
#[derive(Debug)]
pub struct Monitor {
    /// The processes that serve its mount.
    daemons: Vec<u32>,
    links: Vec<Link>,
    nfs_mount: Option<String>,
    /// The name of its filesystem, if that is Lustre.
    lustre: Option<String>,
}

/// The counters at one moment.
pub struct Counters {
    at: Instant,
    cpu: CpuCounters,
    network: NetworkCounters,
}

impl Monitor {
    pub fn new(facts: &TargetFacts) -> Self {
        let lustre = facts.source.split_once(":/").filter(|_| facts.filesystem == "lustre");
        Self {
            daemons: if facts.is_fuse() { cpu::daemons_of(facts.device) } else { Vec::new() },
            links: network::links(),
            nfs_mount: facts.is_nfs().then(|| facts.mount_point.clone()),
            lustre: lustre.and_then(|(_, path)| path.split('/').next()).map(Into::into),
        }
    }

    pub fn read(&self) -> Counters {
        Counters {
            at: Instant::now(),
            cpu: CpuCounters::read(&self.daemons),
            network: NetworkCounters::read(&self.links, self.nfs_mount.as_deref()),
        }
    }

    /// Adds what the counters have risen by, and where the listed files lie.
    pub fn add_since(&self, before: &Counters, usage: &mut Usage) {
        let now = self.read();
        usage.cpu = now.cpu.since(&before.cpu, (now.at - before.at).as_secs_f64());
        (usage.network, usage.links) = now.network.since(&before.network);
        let Some(filesystem) = &self.lustre else { return };
        for file in usage.files.iter_mut().take(TRACED_FILES) {
            let name = |index| format!("{filesystem}-OST{index:04x}");
            file.servers = stripes::osts(&file.path).into_iter().map(name).collect();
        }
    }
}

fn numbers(line: &str) -> Vec<u64> {
    line.split_whitespace().map(|word| word.parse().unwrap_or(0)).collect()
}
