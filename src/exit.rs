//! Exit codes.

use stallbench_results::result::Status;

pub const HELP: &str = "\
Exit codes: 0 valid run, every limit met; 1 a limit missed or unproven; 2 bad command line
or file; 3 the numbers can't be trusted; 130 interrupted.

Try: stallbench run quick";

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
