//! The memory, threads and CPU time of a running process.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::harness::command;

/// A running process, as `/proc` shows it.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub peak_mib: f64,
    pub threads: f64,
    pub cpu: Duration,
}

pub fn usage(pid: u32) -> Option<Usage> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let field = |name| {
        status.lines().find_map(|line| {
            line.strip_prefix(name)?.split_whitespace().next()?.parse::<f64>().ok()
        })
    };
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let ticks: u64 = stat
        .rsplit_once(") ")?
        .1
        .split(' ')
        .skip(11)
        .take(2)
        .filter_map(|ticks| ticks.parse::<u64>().ok())
        .sum();
    let cpu = Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32;
    Some(Usage { peak_mib: field("VmHWM:")? / 1024.0, threads: field("Threads:")?, cpu })
}

/// Runs a command to its end, sampling what `pick` chooses given its process id.
pub fn watch(
    mut command: Command,
    pick: impl Fn(u32) -> Option<u32>,
) -> Result<Vec<(Duration, Usage)>> {
    let began = std::time::Instant::now();
    let mut child = command.stdout(std::process::Stdio::null()).env("RUST_LOG", "error").spawn()?;
    let mut samples = Vec::new();
    while child.try_wait()?.is_none() {
        samples.extend(pick(child.id()).and_then(usage).map(|usage| (began.elapsed(), usage)));
        std::thread::sleep(Duration::from_millis(50));
    }
    ensure!(child.wait()?.success() && !samples.is_empty(), "{command:?} failed");
    Ok(samples)
}

/// The peak MiB and threads of the one local agent of a run.
pub fn agent_peaks(line: &str) -> Result<[f64; 2]> {
    let agent = |pid| {
        std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))
            .ok()?
            .trim()
            .parse()
            .ok()
    };
    let samples = watch(command(line)?, agent)?;
    Ok(samples.iter().fold([0.0, 0.0], |most, (_, usage)| {
        [usage.peak_mib.max(most[0]), usage.threads.max(most[1])]
    }))
}
