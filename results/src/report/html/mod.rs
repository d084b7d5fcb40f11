//! Pages that stand alone: no script, and nothing to fetch.

mod comparison;
mod sizing;
mod sweep;

use askama::Template;

use super::chart::{self, Chart};
use super::disclosure::{self, Part};
use super::figures::{self, Headline};
use super::table::Table;
use super::text;
use crate::result::{RunResult, Status, WorkloadResult};

pub use comparison::comparison;
pub use sizing::sizing;
pub use sweep::sweep;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    result: &'a RunResult,
    setting: String,
    verdict: String,
    tone: &'static str,
    problems: Vec<String>,
    limits: Table,
    sections: Vec<Section<'a>>,
    /// Workloads of the plan that measured nothing.
    missing: Vec<&'a str>,
    warnings: Table,
    disclosure: Vec<Part>,
}

struct Section<'a> {
    name: &'a str,
    description: String,
    flags: Vec<String>,
    headlines: Vec<Headline>,
    charts: Vec<Chart>,
    operations: Table,
    other_metrics: Vec<Headline>,
}

pub fn render(result: &RunResult) -> String {
    let planned = result.plan.workloads.iter().map(|workload| workload.common.name.as_str());
    let page = Page {
        result,
        setting: text::setting(result),
        verdict: text::verdict(result),
        tone: tone(result.status, !result.limits.is_empty()),
        problems: text::problems(&result.problems),
        limits: figures::limits(result),
        sections: result.workloads.iter().map(|workload| section(result, workload)).collect(),
        missing: planned.filter(|name| result.workload(name).is_none()).collect(),
        warnings: figures::warnings(result),
        disclosure: disclosure::parts(result),
    };
    page.to_string()
}

/// "2026-01-31 09:30:00 UTC".
fn started(result: &RunResult) -> String {
    readable_time(&result.run.started_at)
}

fn readable_time(time: &str) -> String {
    time.replacen('T', " ", 1).replace('Z', " UTC")
}

/// Green is only for limits that were met.
fn tone(status: Status, has_limits: bool) -> &'static str {
    match status {
        Status::Passed if !has_limits => "plain",
        Status::Passed => "passed",
        Status::Failed => "failed",
        Status::Invalid | Status::Interrupted => "invalid",
    }
}

fn section<'a>(result: &RunResult, workload: &'a WorkloadResult) -> Section<'a> {
    Section {
        name: &workload.name,
        description: text::description(result, workload),
        flags: figures::flags(result, workload),
        headlines: figures::headlines(workload),
        charts: chart::of_workload(result, workload),
        operations: figures::operations(workload),
        other_metrics: figures::other_metrics(workload),
    }
}
