//! Prints the summaries of finished runs, and writes their HTML pages.

use std::io::IsTerminal;

use stallbench_coordinator::run::Finished;
use stallbench_coordinator::run::sweep::{FinishedSweep, PointReporter};
use stallbench_results::analysis::compare::compare;
use stallbench_results::report;
use stallbench_results::result::{OutputFolder, REPORT_FILE, RunResult, StoreError, to_json};

use crate::exit::Exit;
use crate::output::{emit, print_error};

pub const COMPARISON_FILE: &str = "comparison.json";
pub const COMPARISON_PAGE: &str = "comparison.html";
pub const SWEEP_PAGE: &str = "sweep.html";

pub fn present(Finished { result, out, unsaved }: &mut Finished) -> Exit {
    let saved = match unsaved.take() {
        Some(error) => Err(error),
        None => out.write(REPORT_FILE, report::html::render(result).as_bytes()),
    };
    let exit = print_summary(report::text::render(result), out, saved);
    // If the summary goes to a file, standard error must still say what went wrong.
    if !std::io::stdout().is_terminal() {
        report::text::problems(&result.problems)
            .iter()
            .for_each(|line| print_error(line.trim_start_matches("problem: ")));
    }
    exit.max(result.status.into())
}

pub fn present_comparison(mut out: OutputFolder, a: &RunResult, b: &RunResult) -> Exit {
    let comparison = compare(a, b);
    let page = report::html::comparison(&comparison, a, b);
    let saved = out
        .write(COMPARISON_FILE, to_json(&comparison).as_bytes())
        .and_then(|()| out.write(COMPARISON_PAGE, page.as_bytes()));
    print_summary(format!("\n{}", report::comparison_text::summary(&comparison)), &out, saved)
}

pub fn present_sweep(FinishedSweep { sweep, mut out, saved }: FinishedSweep) -> Exit {
    let saved = saved.and_then(|()| out.write(SWEEP_PAGE, report::html::sweep(&sweep).as_bytes()));
    let exit = print_summary(report::sweep::text(&sweep), &out, saved);
    // If the summary goes to a file, standard error must still say what went wrong.
    if !sweep.status.is_valid() && !std::io::stdout().is_terminal() {
        print_error(&report::sweep::remarks(&sweep).join("\n"));
    }
    exit.max(sweep.status.into())
}

/// Logs the verdict of each point of a sweep, and writes the point's page.
pub struct PointPages;

impl PointReporter for PointPages {
    fn setting(&self, result: &RunResult) -> String {
        report::text::setting(result)
    }

    fn report(&self, name: &str, point: &mut Finished) -> Result<(), StoreError> {
        tracing::info!("{name}: {}", report::text::verdict(&point.result));
        match point.unsaved {
            None => point.out.write(REPORT_FILE, report::html::render(&point.result).as_bytes()),
            Some(_) => Ok(()),
        }
    }
}

/// Prints a summary, and where it was saved or why it wasn't.
fn print_summary(mut summary: String, out: &OutputFolder, saved: Result<(), StoreError>) -> Exit {
    if saved.is_ok() {
        summary += &format!("saved in {}\n", out.path.display());
    }
    if let Err(error) = emit(&summary) {
        print_error(&format!("can't print the summary: {error}"));
    }
    saved
        .inspect_err(|error| print_error(&error.to_string()))
        .map_or(Exit::Invalid, |()| Exit::Success)
}
