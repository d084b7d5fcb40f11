//! Prints the summaries of finished runs, and writes their HTML pages.

use std::io::IsTerminal;

use stallbench_coordinator::run::sweep::{FinishedSweep, PointReporter};
use stallbench_coordinator::run::{Finished, OutputFolder, StoreError};
use stallbench_results::analysis::compare::compare;
use stallbench_results::report;
use stallbench_results::result::{REPORT_FILE, RunResult, to_json};

use crate::exit::Exit;
use crate::output::{emit, print_error};

pub const COMPARISON_FILE: &str = "comparison.json";
pub const COMPARISON_PAGE: &str = "comparison.html";
pub const SWEEP_PAGE: &str = "sweep.html";

pub fn present(Finished { result, out, is_saved }: &mut Finished) -> Exit {
    if *is_saved {
        write_derived(out, REPORT_FILE, &report::html::render(result));
    }
    print_summary(report::text::render(result), out, *is_saved);
    // If the summary goes to a file, standard error must still say what went wrong.
    if !std::io::stdout().is_terminal() {
        report::text::problems(&result.problems)
            .iter()
            .for_each(|line| print_error(line.trim_start_matches("problem: ")));
    }
    result.status.into()
}

pub fn present_comparison(mut out: OutputFolder, a: &RunResult, b: &RunResult) {
    let comparison = compare(a, b);
    let is_saved = write_derived(&mut out, COMPARISON_FILE, &to_json(&comparison))
        && write_derived(&mut out, COMPARISON_PAGE, &report::html::comparison(&comparison, a, b));
    print_summary(format!("\n{}", report::comparison_text::summary(&comparison)), &out, is_saved);
}

pub fn present_sweep(FinishedSweep { sweep, mut out, is_saved }: FinishedSweep) -> Exit {
    if is_saved {
        write_derived(&mut out, SWEEP_PAGE, &report::html::sweep(&sweep));
    }
    print_summary(report::sweep::text(&sweep), &out, is_saved);
    // If the summary goes to a file, standard error must still say what went wrong.
    if !sweep.status.is_valid() && !std::io::stdout().is_terminal() {
        print_error(&report::sweep::remarks(&sweep).join("\n"));
    }
    sweep.status.into()
}

/// Logs the verdict of each point of a sweep, and writes the point's page.
pub struct PointPages;

impl PointReporter for PointPages {
    fn setting(&self, result: &RunResult) -> String {
        report::text::setting(result)
    }

    fn report(&self, name: &str, point: &mut Finished) {
        tracing::info!("{name}: {}", report::text::verdict(&point.result));
        if let Some(notice) = point.out.move_notice() {
            tracing::warn!("{name}: {notice}");
        }
        if point.is_saved {
            write_derived(&mut point.out, REPORT_FILE, &report::html::render(&point.result));
        }
    }
}

/// Writes a file that can be made again from the saved results, so a failure changes no verdict.
fn write_derived(out: &mut OutputFolder, name: &str, text: &str) -> bool {
    let cause = match out.write(name, text.as_bytes()) {
        Ok(()) => return true,
        Err(StoreError::Write(_, error)) => error.to_string(),
        Err(_) => "another file has that name".into(),
    };
    let path = out.path.join(name);
    tracing::warn!("can't write {path:?}: {cause}; make it later with `report` or `compare`");
    false
}

/// Prints a summary, and where it was saved.
fn print_summary(mut summary: String, out: &OutputFolder, is_saved: bool) {
    if is_saved {
        summary.extend(out.move_notice().map(|notice| format!("warning: {notice}\n")));
        summary += &format!("saved in {}\n", out.path.display());
    }
    if let Err(error) = emit(&summary) {
        print_error(&format!("can't print the summary: {error}"));
    }
}
