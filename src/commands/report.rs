//! `stallbench report`

use std::path::PathBuf;

use anyhow::bail;
use stallbench_results::analysis::diagnose;
use stallbench_results::analysis::sweep::Sweep;
use stallbench_results::report::{
    csv, html, interval_log, junit, markdown, prometheus, sweep, text,
};

use crate::exit::Exit;
use crate::output::emit;
use crate::result_source::{load, load_sweep};

#[derive(clap::Args)]
pub struct Args {
    /// A result.json or sweep.json, or the folder that holds it
    result: PathBuf,
    /// The format to print
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The summary that the run printed
    Text,
    /// Tables for a ticket or a wiki
    Markdown,
    /// A self-contained page with charts
    Html,
    /// A row for each metric, in base units
    Csv,
    /// A row for each metric of each node, the worst node first
    #[value(alias = "nodes-csv", alias = "node-csv")]
    CsvNodes,
    /// A test for the run's validity and one for each limit
    Junit,
    /// Gauges for a textfile collector or a Pushgateway
    Prometheus,
    /// Latency over time, as an HdrHistogram interval log
    #[value(alias = "hdr", alias = "hdrhistogram", alias = "interval-log")]
    Hlog,
}

/// Succeeds whatever the run's verdict was: judging is the job of `check`.
pub fn execute(args: Args) -> anyhow::Result<Exit> {
    if let Some(swept) = load_sweep(&args.result) {
        emit(&of_sweep(&swept?, args.format)?)?;
        return Ok(Exit::Success);
    }
    let mut result = load(&args.result)?;
    diagnose(&mut result);
    emit(&match args.format {
        Format::Text => text::render(&result),
        Format::Markdown => markdown::render(&result),
        Format::Html => html::render(&result),
        Format::Csv => csv::render(&result)?,
        Format::CsvNodes => csv::by_node(&result)?,
        Format::Junit => junit::render(&result)?,
        Format::Prometheus => prometheus::render(&result)?,
        Format::Hlog => interval_log::render(&result)?,
    })?;
    Ok(Exit::Success)
}

fn of_sweep(swept: &Sweep, format: Format) -> anyhow::Result<String> {
    Ok(match format {
        Format::Text => sweep::text(swept),
        Format::Markdown => sweep::markdown(swept),
        Format::Html => html::sweep(swept),
        Format::Csv => sweep::csv(swept)?,
        Format::CsvNodes | Format::Junit | Format::Prometheus | Format::Hlog => bail!(
            "a sweep can be printed as text, markdown, html or csv; for this format, give the folder of \
             one of its points"
        ),
    })
}
