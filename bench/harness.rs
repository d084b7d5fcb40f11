//! Running contenders in turn, and printing the medians of their figures and ratios.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use stallbench_common::units::three_digits;

const ROUNDS: usize = 11;

thread_local! {
    /// The stallbench that plans are run with.
    static BINARY: RefCell<String> = RefCell::new(env!("CARGO_BIN_EXE_stallbench").into());
}

pub type Row = (&'static str, fn(&Bench) -> Result<()>);
/// A name, and one measurement of each of the race's figures.
/// It is skipped if it is a peer that isn't on PATH.
pub type Contender<'a, const N: usize> = (&'static str, &'a dyn Fn() -> Result<[f64; N]>);

/// Fresh folders for one row.
pub struct Bench {
    disk: tempfile::TempDir,
    memory: tempfile::TempDir,
}

pub fn run_rows(rows: &[Row], chosen: &[String]) -> Result<()> {
    let names: Vec<_> = rows.iter().map(|row| row.0).collect();
    ensure!(
        chosen.iter().all(|name| names.contains(&name.as_str())),
        "the rows are {}",
        names.join(", ")
    );
    for (name, row) in
        rows.iter().filter(|row| chosen.is_empty() || chosen.iter().any(|name| name == row.0))
    {
        println!("\n{name}");
        row(&Bench {
            disk: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?,
            memory: tempfile::tempdir_in(
                std::env::var("BENCH_TMPFS").unwrap_or("/dev/shm".into()),
            )?,
        })?;
    }
    Ok(())
}

impl Bench {
    pub fn disk(&self) -> &Path {
        self.disk.path()
    }

    pub fn tmpfs(&self) -> &Path {
        self.memory.path()
    }

    /// How many of `all` can run on the tmpfs. The last is elbencho, which refuses folders in /dev.
    pub fn tmpfs_contenders(&self, all: usize) -> usize {
        all - usize::from(self.tmpfs().starts_with("/dev"))
    }

    /// The command line that runs a plan of one workload, given as its keys with `;` between them.
    pub fn command(&self, keys: &str, target: &Path, options: &str) -> Result<String> {
        let (plan, out) = (self.tmpfs().join("plan.toml"), self.out());
        std::fs::write(&plan, format!("[[workload]]\n{}", keys.replace(';', "\n")))?;
        let _ = std::fs::remove_dir_all(&out);
        let binary = BINARY.with_borrow(String::clone);
        Ok(format!("{binary:?} run {plan:?} --target {target:?} --out {out:?} {options}"))
    }

    fn out(&self) -> PathBuf {
        self.tmpfs().join("out")
    }

    pub fn result(&self) -> Result<Value> {
        Ok(serde_json::from_slice(&std::fs::read(self.out().join("result.json"))?)?)
    }

    /// Runs a plan behind `prefix`, such as `taskset`.
    pub fn stallbench(
        &self,
        prefix: &str,
        keys: &str,
        target: &Path,
        options: &str,
    ) -> Result<Value> {
        output(&format!("{prefix} {}", self.command(keys, target, options)?))?;
        self.result()
    }
}

/// A metric's value in the first workload that has it.
pub fn metric(result: &Value, name: &str) -> Result<f64> {
    let mut workloads = result["workloads"].as_array().into_iter().flatten();
    workloads
        .find_map(|workload| workload["metrics"][name]["value"].as_f64())
        .with_context(|| format!("no {name}"))
}

pub fn command(line: &str) -> Result<Command> {
    let words = shlex::split(line).context("unbalanced quotes")?;
    let mut command = Command::new(&words[0]);
    // Open MPI refuses root without these.
    command
        .args(&words[1..])
        .envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
    Ok(command)
}

pub fn output(line: &str) -> Result<String> {
    let output = command(line)?.output().with_context(|| line.to_owned())?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(output.status.success(), "{line}\n{text}{}", String::from_utf8_lossy(&output.stderr));
    Ok(text)
}

pub fn on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join(program).is_file())
}

/// Interleaves the contenders, so that changes in the machine's speed affect all alike. The first
/// contender is stallbench. One named `ours` runs the binary, and so can meet a baseline.
pub fn race<const N: usize>(figures: [&str; N], contenders: &[Contender<N>]) -> Result<()> {
    let baseline = std::env::var("BENCH_BASELINE").ok().filter(|_| contenders[0].0 == "ours");
    let with_baseline = baseline.map(|baseline| {
        move || {
            let ours = BINARY.replace(baseline.clone());
            let figures = contenders[0].1();
            BINARY.set(ours);
            figures
        }
    });
    let mut contenders = contenders.to_vec();
    contenders.extend(with_baseline.as_ref().map(|run| ("baseline", run as &dyn Fn() -> _)));
    let is_absent = |name: &str| crate::peers::PROGRAMS.contains(&name) && !on_path(name);
    let (absent, present): (Vec<_>, Vec<_>) =
        contenders.iter().partition::<Vec<&Contender<N>>, _>(|c| is_absent(c.0));
    let mut runs = vec![Vec::new(); present.len()];
    for round in 0..ROUNDS {
        for turn in (0..present.len()).map(|turn| (turn + round) % present.len()) {
            runs[turn].push(present[turn].1()?);
        }
    }
    for (index, figure) in figures.iter().enumerate() {
        let values = |runs: &[[f64; N]]| Vec::from_iter(runs.iter().map(|run| run[index]));
        let ours = values(&runs[0]);
        // Runs of one round saw the same conditions, so their ratios vary less than their figures.
        let beside = present.iter().zip(&runs).skip(1).map(|((name, _), runs)| {
            let ratios =
                ours.iter().zip(values(runs)).map(|(ours, theirs)| ours / theirs).collect();
            format!("; {name} {} (ours x{:.2})", three_digits(median(values(runs))), median(ratios))
        });
        println!(
            "  {figure}: {}{}",
            three_digits(median(ours.clone())),
            beside.collect::<String>()
        );
    }
    absent.iter().for_each(|(name, _)| println!("  {name} is not on PATH"));
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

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
