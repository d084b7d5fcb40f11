//! How the control plane holds up with many agents on one machine.

use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use stallbench_common::token::{TOKEN_VARIABLE, Token};

use crate::harness::{Bench, Row, command, metric, on_path, output};
use crate::process::{agent_peaks, watch};
use crate::race::{race, race_with_baseline};

pub const ROWS: &[Row] = &[
    ("launch", launch),
    ("skew", skew),
    ("real-files", real_files),
    ("swarm", swarm),
    ("barrier", barrier),
    ("idle", idle),
];

const TINY_WRITE: &str = "kind='stream'; ops=['write']; bytes_per_rank='12KiB'; fsync=false";
const AGENTS_A_PROCESS: usize = 500;

fn launch(bench: &Bench) -> Result<()> {
    let seconds = |agents: usize| {
        let began = Instant::now();
        bench.stallbench("", TINY_WRITE, bench.tmpfs(), &format!("--local {agents}"))?;
        anyhow::Ok(began.elapsed().as_secs_f64())
    };
    let both = || {
        let (few, many) = (seconds(256)?, seconds(1024)?);
        Ok([few, many, many / few])
    };
    race_with_baseline(
        ["256 agents, launch to result, s", "1,024 agents", "1,024 over 256"],
        &[("ours", &both)],
    )
}

/// Measures start skew from a kernel trace of when each 12 KiB write began. That needs perf and
/// root.
fn skew(bench: &Bench) -> Result<()> {
    if !on_path("perf") || !rustix::process::geteuid().is_root() {
        println!("  not measured: it needs perf on PATH, and root");
        return Ok(());
    }
    let (folder, trace) = (bench.tmpfs(), bench.tmpfs().join("trace"));
    let events = ["write", "pwrite64"]
        .map(|call| format!("-e syscalls:sys_enter_{call} --filter 'count == 12288'"))
        .join(" ");
    for agents in [8, 64, 256] {
        let witness = |line: String| {
            output(&format!("perf record -q --no-buildid -a {events} -o {trace:?} -- {line}"))?;
            let times = output(&format!("perf script --ns -F time -i {trace:?}"))?;
            let times: Vec<f64> =
                times.split(':').filter_map(|time| time.trim().parse().ok()).collect();
            // Preflight tries the same write on each node first.
            let timed = times.rchunks_exact(agents).next().context("the trace lacks writes")?;
            ensure!(
                times.len().is_multiple_of(agents),
                "saw {} writes of {agents} agents",
                times.len()
            );
            Ok([(timed[agents - 1] - timed[0]) * 1e3])
        };
        let ours = || witness(bench.command(TINY_WRITE, folder, &format!("--local {agents}"))?);
        let ior = || {
            witness(format!(
                "mpirun --oversubscribe -n {agents} ior -w -F -t 12k -b 12k -o {folder:?}/ior"
            ))
        };
        // With this many ranks on a few cores, MPI's busy polling brings it to a standstill.
        race_with_baseline(
            [&format!("{agents} agents, ms")],
            &[("ours", &ours as &dyn Fn() -> _), ("ior", &ior)][..if agents > 64 { 1 } else { 2 }],
        )?;
    }
    Ok(())
}

fn real_files(bench: &Bench) -> Result<()> {
    let keys = "kind='checkpoint'; bytes_per_rank=100_001; count=2; restore=true; verify=true; \
                [[workload]]; kind='epoch'; files=8192; sample_size=10_001; sample_stdev=2000; \
                batch=2; readers=2; compute='200ms'; epochs=2; verify=true";
    let result = bench.stallbench("", keys, bench.disk(), "--local 1024 --keep")?;
    let on_disk = |name: &str| -> Result<f64> {
        let sizes =
            output(&format!("find {:?} -name '{name}-*' -type f -printf '%s\\n'", bench.disk()))?;
        Ok(sizes.lines().filter_map(|size| size.parse::<f64>().ok()).sum())
    };
    ensure!(
        metric(&result, "write_bytes")? == on_disk("rank")?
            && metric(&result, "read_bytes")? == on_disk("rank")?
    );
    ensure!(result["workloads"][1]["metrics"]["read_bytes"]["value"] == 2.0 * on_disk("sample")?);
    println!(
        "  1,024 agent processes: bytes exact, {:.1} s",
        result["run"]["duration"].as_f64().unwrap_or(0.0)
    );
    Ok(())
}

struct Swarm(Vec<Child>);

impl Drop for Swarm {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| drop(child.kill().and_then(|()| child.wait())));
    }
}

/// A checkpoint, then 30 one-second steps. The steady state is ten seconds in the middle of those.
fn swarm(bench: &Bench) -> Result<()> {
    for agents in [1000, 5000, 10_000] {
        let keys = format!(
            "kind='checkpoint'; ranks_per_node=8; bytes_per_rank='64KiB'; count=2; [[workload]]; \
             kind='epoch'; ranks_per_node=8; files={}; sample_size='4KiB'; batch=4; compute='1s'",
            agents * 8 * 4 * 30
        );
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let token = Token::generate().reveal();
        let start = |first: usize| {
            let mut swarm = command(&format!(
                "{:?} swarm {address} {first} {AGENTS_A_PROCESS}",
                std::env::current_exe()?
            ))?;
            Ok(swarm.env(TOKEN_VARIABLE, &token).spawn()?)
        };
        let _swarm =
            Swarm((0..agents).step_by(AGENTS_A_PROCESS).map(start).collect::<Result<_>>()?);
        let mut run = command(&bench.command(
            &keys,
            Path::new("null:"),
            &format!("--listen {address} --agents {agents}"),
        )?)?;
        run.env(TOKEN_VARIABLE, &token);
        let samples = watch(run, Some)?;

        let (end, last) = *samples.last().context("no samples")?;
        let cpu_at = |before_end| {
            samples
                .iter()
                .find(|(at, _)| *at + Duration::from_secs(before_end) >= end)
                .map(|(_, usage)| usage.cpu)
        };
        let steady = cpu_at(12)
            .zip(cpu_at(22))
            .map_or(0.0, |(later, earlier)| (later - earlier).as_secs_f64() / 10.0);
        println!(
            "  {agents} agents of 8 ranks: coordinator {:.0} MiB, {steady:.2} cores steady, {:.1} \
             CPU s in {:.0} s; utilization {:.1}%",
            last.peak_mib,
            last.cpu.as_secs_f64(),
            end.as_secs_f64(),
            metric(&bench.result()?, "utilization")? * 100.0
        );
    }
    Ok(())
}

fn barrier(bench: &Bench) -> Result<()> {
    let keys = "kind='epoch'; ranks_per_node=8; files=40_960; sample_size='4KiB'; compute='200ms'";
    let utilization = || {
        Ok([metric(
            &bench.stallbench("", keys, Path::new("null:"), "--local 256")?,
            "utilization",
        )? * 100.0])
    };
    race(["256 agents, 200 ms steps, utilization, %"], &[("ours", &utilization)])
}

fn idle(bench: &Bench) -> Result<()> {
    let keys = "kind='checkpoint'; bytes_per_rank=1; count=2; interval='2s'";
    println!(
        "  agent's peak MiB: {:.1}",
        agent_peaks(&bench.command(keys, Path::new("null:"), "--local 1")?)?[0]
    );
    Ok(())
}
