//! The command line: parse, call, print, exit.

mod accept;
mod commands;
mod exit;
mod limit_source;
mod metrics;
mod output;
mod plan_source;
mod progress;
mod reference;
mod result_source;
mod signals;
mod slips;
mod stderr;
mod token_source;
mod tool;
mod watchdog;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use commands::Command;
use exit::Exit;

/// A distributed storage benchmark for AI clusters: how long will the GPUs wait?
#[derive(Parser)]
#[command(name = "stallbench", version, after_help = exit::help())]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    stallbench_common::resolver::avoid_shared_modules();
    let Cli { command } = Cli::try_parse().unwrap_or_else(|error| {
        let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into());
        slips::explain_usage(error, &Vec::from_iter(words)).exit()
    });
    // A profiled job would inherit the raised limit, and must run as it does without stallbench.
    if !matches!(command, Command::Profile(_)) {
        raise_open_file_limit();
    }
    if matches!(command, Command::Agent(_)) {
        stallbench_agent::discard_cufile_log();
    }
    // Without its thread, messages are written at once, as for the other commands.
    if matches!(command, Command::Run(_) | Command::Agent(_)) {
        let _ = stderr::start_queue();
    }
    let display = progress::Display::install();
    let exit = command.execute(&display, Cli::command).unwrap_or_else(|error| {
        output::print_error(&format!("{:#}", slips::explain_failure(error)));
        Exit::BadInput
    });
    display.close();
    ExitCode::from(exit as u8)
}

/// The coordinator needs file descriptors for each agent, and an agent needs some for each rank.
fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
