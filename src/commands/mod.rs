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
    /// Runs a plan, prints a summary and saves the result. It also runs a fio, ior or mdtest
    /// command line
    #[command(
        after_help = "With --sweep or --versus, the exit code is the worst of all the runs. \
                      With --find-max, it is 0 if the search finds an answer, 1 if not even \
                      one accelerator meets the limit, and 3 if there is no answer."
    )]
    Run(Box<run::Args>),
    /// Joins a coordinator and does the run's I/O on this node
    #[command(after_help = "Exits with 3 if the agent fails, as when it loses its coordinator.")]
    Agent(agent::Args),
    /// Prints a new token, the secret that a coordinator and its agents share
    Token,
    /// Checks and explains a plan without running it
    Plan(plan::Args),
    /// Lists the presets, or prints one as a plan to start from
    Presets(presets::Args),
    /// Lists the built-in limits files, which --limits takes by name, or prints one
    Limits(presets::Args),
    /// Prints a saved result in another format
    Report(report::Args),
    /// Judges a saved result against the limits of its run, or against those of --limits
    #[command(after_help = "Exits as a run would, except that the result of an interrupted run \
                            gives 3.")]
    Check(check::Args),
    /// Compares saved results with the first of them
    #[command(
        after_help = "Exits with 3 if a result is invalid or interrupted, and with 2 if the \
                      runs did different work. With --fail-on-regression, it exits with 0 \
                      if B passes, 1 if B has regressed, and 3 if the runs can't tell."
    )]
    Compare(compare::Args),
    /// Shows one plan's results over time, and the run at which a figure changed
    #[command(after_help = "Exits with 0 whatever changes it finds.")]
    Trend(trend::Args),
    /// Reads back the files that a run kept, and lists those that are damaged or missing
    #[command(after_help = "Exits with 0 if something was checked and all of it is intact. Exits \
                            with 3 if there is a flaw, if the check could not be finished, or if \
                            nothing could be checked.")]
    Verify(Box<verify::Args>),
    /// Compares what a planned cluster needs with what was measured
    #[command(after_help = "Exits with 0 whether or not the storage covers the needs, and with 3 \
                            if the result is invalid or interrupted.")]
    Size(Box<size::Args>),
    /// Translates a fio, ior, mdtest or MLPerf Storage job, or a trace, into a plan
    Import(import::Args),
    /// Watches a real job, and prints a plan that imitates its I/O
    #[command(after_help = "Exits with 3 if the job fails, and with 2 if the job can't be \
                            started, does too little I/O, or strace is missing.")]
    Profile(profile::Args),
    /// Prints the JSON Schema of a plan, or of the JSON that a command saves or prints
    Schema(schema::Args),
    /// Prints shell completions, the man page or a page of the reference
    Generate(generate::Args),
    /// Removes what earlier runs left in a target
    #[command(after_help = "Exits with 3 if it fails to examine or remove a folder, or spares a \
                            folder whose run may have ended.")]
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
