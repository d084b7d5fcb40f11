//! One module a command.

mod agent;
mod clean;
mod launch;
mod plan;
mod presets;
mod run;

use stallbench_common::token::Token;

use crate::emit;
use crate::exit::Exit;
use crate::progress::Display;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Runs a plan, prints a summary and saves the result
    Run(Box<run::Args>),
    /// Joins a coordinator and does its I/O on this node
    Agent(agent::Args),
    /// Prints a new secret for a coordinator and its agents
    Token,
    /// Checks and explains a plan without running it
    Plan(plan::Args),
    /// Lists the presets, or prints one as a plan to start from
    Presets(presets::Args),
    /// Removes what earlier runs left in a target
    Clean(clean::Args),
}

impl Command {
    /// An error means bad input, and that no I/O was done.
    pub fn execute(self, display: &Display) -> anyhow::Result<Exit> {
        match self {
            Command::Run(args) => run::execute(*args, display),
            Command::Agent(args) => agent::execute(args),
            Command::Token => {
                Ok(emit(&format!("{}\n", Token::generate().reveal())).map(|()| Exit::Success)?)
            }
            Command::Plan(args) => plan::execute(args),
            Command::Presets(args) => presets::execute(args),
            Command::Clean(args) => clean::execute(args),
        }
    }
}
