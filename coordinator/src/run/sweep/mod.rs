//! Many runs, one after another, on agents that are started once.

mod max;
mod runner;
mod strategy;
mod values;

pub use max::FindMax;
pub use runner::{FinishedSweep, PointReporter, Request, run};
pub use strategy::SweepStrategy;
pub use values::Values;
