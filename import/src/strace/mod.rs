//! A plan that imitates a job, from what strace saw of it.
//!
//! Lines become calls (`lines`, `syntax`, `replay`), which act on threads and their open files
//! (`tasks`, `calls`, `open_file`). What was done with each file is booked to a family of like
//! files (`ledger`, `family`). At the end the families get their roles (`roles`, `bursts`), and
//! each role a workload (`workloads`, `dataset`). No stage's memory grows with the trace.

mod bursts;
mod calls;
mod caveats;
mod dataset;
mod family;
mod ledger;
mod liberties;
mod lines;
mod open_file;
mod paths;
mod replay;
mod roles;
mod summaries;
mod syntax;
mod tasks;
#[cfg(test)]
mod tests;
mod workloads;

use std::io::BufRead;
use std::path::PathBuf;

pub use calls::CALLS;

use super::{ImportError, Sketch};

/// Only files below the folders `under` count, unless there are none.
///
/// An error's text is to follow the trace's name.
pub fn sketch(trace: impl BufRead, under: &[PathBuf]) -> Result<Sketch, ImportError> {
    let narrowed = !under.is_empty();
    let under: Vec<_> = under
        .iter()
        .map(|folder| folder.to_string_lossy())
        .filter_map(|f| paths::join("", &f))
        .collect();
    let mut observed = replay::observe(trace, under)?;
    let parts = roles::assign(&mut observed);
    caveats::require_enough(&observed, &parts, narrowed)?;
    let mut sketch = Sketch::new("profile");
    caveats::write(&mut sketch, &observed, &parts);
    workloads::write(&mut sketch, &parts, observed.quality.has_times);
    Ok(sketch)
}
