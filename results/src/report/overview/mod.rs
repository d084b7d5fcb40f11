//! One table that sums up all the workloads of a known plan.

mod io500;
mod survey;

use super::table::Table;
use crate::result::RunResult;

pub struct Overview {
    pub title: &'static str,
    pub table: Table,
    pub notes: Vec<String>,
    /// The workloads that the terminal summary need not describe as well.
    pub covered: Vec<&'static str>,
}

pub fn of(result: &RunResult) -> Option<Overview> {
    io500::overview(result).or_else(|| survey::overview(result))
}
