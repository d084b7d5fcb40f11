//! Folders for a row of the benchmark, and running stallbench and other programs in them.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

thread_local! {
    /// The stallbench that plans are run with.
    static BINARY: RefCell<String> = RefCell::new(env!("CARGO_BIN_EXE_stallbench").into());
}

pub type Row = (&'static str, fn(&Bench) -> Result<()>);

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

/// Calls `work` with another build of stallbench in place of this one.
pub fn with_binary<T>(binary: &str, work: impl FnOnce() -> T) -> T {
    let ours = BINARY.replace(binary.into());
    let outcome = work();
    BINARY.set(ours);
    outcome
}
