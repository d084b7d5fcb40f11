//! `stallbench report`

use std::path::PathBuf;

use stallbench_coordinator::report::{csv, html, junit, markdown, prometheus, text};
use stallbench_coordinator::result::load;

use crate::emit;
use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// A result.json, or the folder that holds it
    result: PathBuf,
    /// What to print
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The summary that the run printed
    Text,
    /// Tables for a ticket or a wiki
    Markdown,
    /// One page with charts, which works offline
    Html,
    /// A row for each metric, in base units
    Csv,
    /// A test for the run's validity and one for each limit
    Junit,
    /// Gauges for a textfile collector or a Pushgateway
    Prometheus,
}

/// Succeeds whatever the run's verdict was: judging is the job of `check`.
pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let result = load(&args.result)?;
    emit(&match args.format {
        Format::Text => text::render(&result),
        Format::Markdown => markdown::render(&result),
        Format::Html => html::render(&result),
        Format::Csv => csv::render(&result)?,
        Format::Junit => junit::render(&result)?,
        Format::Prometheus => prometheus::render(&result)?,
    })?;
    Ok(Exit::Success)
}
