//! A plan that imitates a job, from what strace saw of it.
//!
//! Lines become calls (`lines`, `syntax`, `replay`), which act on threads and their open files
//! (`tasks`, `calls`, `open_file`). What was done with each file is booked to a family of like
//! files (`ledger`, `family`). At the end the families get their roles (`roles`, `bursts`), and
//! each role a workload (`workloads`, `dataset`). No stage's memory grows with the trace.

mod access_log;
mod activities;
mod approximations;
mod bursts;
mod calls;
mod caveats;
mod dataset;
mod distinct_sample;
mod file_group;
mod lines;
mod open_file;
mod paths;
mod replay;
mod syntax;
mod tasks;
#[cfg(test)]
mod tests;
mod workloads;

use std::io::BufRead;
use std::path::PathBuf;

pub use calls::TRACED_SYSCALLS;

use super::{ImportError, PlanBuilder};

/// Only files below the folders `under` count, unless there are none.
///
/// An error's text is to follow the trace's name.
pub fn translate(trace: impl BufRead, under: &[PathBuf]) -> Result<PlanBuilder, ImportError> {
    let is_filtered = !under.is_empty();
    let under: Vec<_> = under
        .iter()
        .map(|folder| folder.to_string_lossy())
        .filter_map(|f| paths::join("", &f))
        .collect();
    let mut summary = replay::summarize(trace, under)?;
    let activities = activities::classify(&mut summary);
    caveats::check_usable(&summary, &activities, is_filtered)?;
    let mut builder = PlanBuilder::new("profile");
    caveats::write(&mut builder, &summary, &activities);
    workloads::write(&mut builder, &activities, summary.quality.has_times);
    Ok(builder)
}
