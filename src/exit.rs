//! Exit codes.

use stallbench_results::result::Status;

pub const MEANINGS: [(Exit, &str); 5] = [
    (Exit::Success, "The command succeeded. A run was valid, and met every limit."),
    (Exit::Missed, "The run was valid, but a limit was missed or is unproven."),
    (Exit::BadInput, "The command line, the plan or another input file was bad. No I/O was done."),
    (Exit::Invalid, "The run was invalid, so its figures can't be trusted."),
    (Exit::Interrupted, "The command was interrupted by Ctrl-C or SIGTERM."),
];

/// The end of `--help`.
pub fn help() -> String {
    let lines = MEANINGS.map(|(exit, meaning)| format!("  {:<4} {meaning}\n", exit as u8));
    format!("Exit codes:\n{}\nTry: stallbench run quick", lines.concat())
}

/// Ordered by severity, so that `max` picks the worse of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    Missed = 1,
    BadInput = 2,
    Invalid = 3,
    Interrupted = 130,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Passed => Exit::Success,
            Status::Failed => Exit::Missed,
            Status::Invalid => Exit::Invalid,
            Status::Interrupted => Exit::Interrupted,
        }
    }
}
