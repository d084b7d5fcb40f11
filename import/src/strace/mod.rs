//! Derives a plan that imitates a job from the job's strace output.
//!
//! 1. `lines` and `syntax` parse the trace, and `replay` joins calls that span two lines.
//! 2. `calls` applies each call to a model of threads (`tasks`) and their files (`open_file`).
//! 3. `access_log` adds each finished file access to a group of similar files (`file_group`).
//! 4. `activities` classifies each group, and `bursts` finds the checkpoints among the writes.
//! 5. `workloads` writes a workload for each activity, and `caveats` adds notes and warnings.
//!
//! Every stage has a memory bound that doesn't depend on the trace's length.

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
mod period;
mod plan_values;
mod replay;
mod size_histogram;
mod syntax;
mod tables;
mod tasks;
#[cfg(test)]
mod tests;
mod workloads;

use std::io::BufRead;
use std::path::PathBuf;

pub use calls::TRACED_SYSCALLS;

use super::{ImportError, PlanBuilder};

/// If `under` isn't empty, only files below those folders count.
///
/// An error's text is a predicate, such as "is empty": the caller puts the trace's name before it.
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
