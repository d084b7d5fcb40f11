//! Running other benchmarks and reading their figures.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::harness::output;

pub const PROGRAMS: [&str; 5] = ["fio", "ior", "mdtest", "elbencho", "s5cmd"];
pub const ONE_CORE: &str = "taskset -c 0";
pub const MIB: f64 = 1_048_576.0;

/// The job's report.
pub fn fio(options: &str) -> Result<Value> {
    let report: Value = serde_json::from_str(&output(&format!(
        "{ONE_CORE} fio --name=f --output-format=json {options}"
    ))?)?;
    Ok(report["jobs"][0].clone())
}

pub fn number(value: &Value) -> Result<f64> {
    value.as_f64().context("fio's report lacks a figure")
}

/// The number in `column` after `label`, on the `occurrence`th line that has both.
/// -1 is the last column.
pub fn figure(text: &str, label: &str, occurrence: usize, column: isize) -> Result<f64> {
    let numbers = |line: &str| {
        let numbers: Vec<f64> = line
            .split_once(label)?
            .1
            .split_whitespace()
            .filter_map(|word| word.parse().ok())
            .collect();
        numbers.get(column.rem_euclid(numbers.len().max(1) as isize) as usize).copied()
    };
    text.lines()
        .filter_map(numbers)
        .nth(occurrence)
        .with_context(|| format!("no {label:?} in:\n{text}"))
}

/// Calls `work`, and returns the CPU seconds of the child processes that it waited for.
pub fn children_cpu<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let so_far = || {
        let stat = std::fs::read_to_string("/proc/self/stat")?;
        let fields = stat.rsplit_once(") ").context("odd /proc/self/stat")?.1.split(' ');
        let ticks: f64 =
            fields.skip(13).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum();
        anyhow::Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
    };
    let (before, outcome) = (so_far()?, work()?);
    Ok((so_far()? - before, outcome))
}
