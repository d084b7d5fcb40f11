//! One row for each metric of each workload, in base units.

use stallbench_common::text::printable;

use super::format::{status_name, unit_symbol};
use super::waivers;
use crate::result::RunResult;
use crate::trust::{Findings, Waivers};

const HEAD: [&str; 13] = [
    "plan", "run", "status", "workload", "kind", "metric", "value", "unit", "min", "max", "low",
    "high", "caveats",
];

pub fn render(result: &RunResult) -> Result<String, csv::Error> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(HEAD)?;
    let waived = Waivers::of(result);
    for workload in &result.workloads {
        let caveats = Findings::of(result, workload).caveats().into_iter().map(|c| c.code().into());
        let codes = Vec::from_iter(caveats.chain(waivers::codes(&waived, &workload.name)));
        for (name, metric) in &workload.metrics {
            let spread =
                metric.spread.map(|s| [s.min, s.max, s.low, s.high].map(|v| v.to_string()));
            let start = [
                escape_formula(&result.plan.name),
                escape_formula(&result.run.id),
                status_name(result.status),
                escape_formula(&workload.name),
                workload.kind.as_str().into(),
                escape_formula(name),
                metric.value.to_string(),
                unit_symbol(metric.unit),
            ];
            let record = start.into_iter().chain(spread.unwrap_or_default());
            writer.write_record(record.chain([printable(&codes.join(" "))]))?;
        }
    }
    finish(writer)
}

pub(super) fn finish(writer: csv::Writer<Vec<u8>>) -> Result<String, csv::Error> {
    let bytes = writer.into_inner().map_err(|error| error.into_error())?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// A spreadsheet runs a cell that starts with one of these signs as a formula, even if it is
/// quoted.
pub(super) fn escape_formula(name: &str) -> String {
    let name = printable(name);
    if name.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name }
}
