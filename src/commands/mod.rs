//! The subcommands, with one module for each.

mod agent;
mod check;
mod clean;
mod compare;
mod format;
mod generate;
mod import;
mod launch;
mod plan;
mod presets;
mod profile;
mod quantities;
mod report;
mod run;
mod schema;
mod size;
mod trend;
mod verify;

use stallbench_common::plan::{presets::all as all_presets, shipped_limits};
use stallbench_common::token::Token;

use crate::exit::Exit;
use crate::output::emit;
use crate::progress::Display;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Runs a plan, or a fio, ior or mdtest command line; prints a summary and saves the result
    Run(Box<run::Args>),
    /// Joins a coordinator and does its I/O on this node
    Agent(agent::Args),
    /// Prints a new secret for a coordinator and its agents
    Token,
    /// Checks and explains a plan without running it
    Plan(plan::Args),
    /// Lists the presets, or prints one as a plan to start from
    Presets(presets::Args),
    /// Lists the files of limits that --limits takes by name, or prints one
    Limits(presets::Args),
    /// Prints a saved result in another format
    Report(report::Args),
    /// Judges a saved result against its own limits, or against those of --limits instead
    Check(check::Args),
    /// Compares saved results with the first of them
    Compare(compare::Args),
    /// Shows one plan's results over time, and the run at which a figure changed
    Trend(trend::Args),
    /// Reads back what a run kept, and lists what is damaged or missing
    Verify(Box<verify::Args>),
    /// Compares what a planned cluster needs with what was measured
    Size(Box<size::Args>),
    /// Translates a fio, ior, mdtest or MLPerf Storage job, or a trace, into a plan
    Import(import::Args),
    /// Watches a real job, and prints a plan that imitates its I/O
    Profile(profile::Args),
    /// Prints the JSON Schema of plans, or of what a command saves or prints
    Schema(schema::Args),
    /// Prints shell completions or the man page
    Generate(generate::Args),
    /// Removes what earlier runs left in a target
    Clean(clean::Args),
}

impl Command {
    /// `program` builds the definition of the whole command line, for `generate`. An error means
    /// that the input was bad and that no I/O was done.
    pub fn execute(
        self,
        display: &Display,
        program: fn() -> clap::Command,
    ) -> anyhow::Result<Exit> {
        match self {
            Command::Run(args) => run::execute(*args, display),
            Command::Agent(args) => agent::execute(args),
            Command::Token => {
                Ok(emit(&format!("{}\n", Token::generate().reveal())).map(|()| Exit::Success)?)
            }
            Command::Plan(args) => plan::execute(args),
            Command::Presets(args) => presets::execute(args, &all_presets(), "preset"),
            Command::Limits(args) => {
                presets::execute(args, &shipped_limits::all(), "file of limits")
            }
            Command::Report(args) => report::execute(args),
            Command::Check(args) => check::execute(args),
            Command::Compare(args) => compare::execute(args),
            Command::Trend(args) => trend::execute(args),
            Command::Verify(args) => verify::execute(*args, display),
            Command::Size(args) => size::execute(*args),
            Command::Import(args) => import::execute(args),
            Command::Profile(args) => profile::execute(args),
            Command::Schema(args) => schema::execute(args),
            Command::Generate(args) => generate::execute(args, program()),
            Command::Clean(args) => clean::execute(args),
        }
    }
}
