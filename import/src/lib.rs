//! Plans made from other tools' jobs, and from traces of real ones.

mod command_line;
pub mod dlio;
pub mod fio;
pub mod ior;
pub mod mdtest;
#[cfg(test)]
mod mutation_tests;
mod plan_builder;
mod ranks;
pub mod strace;
mod target;
#[cfg(test)]
mod testing;

pub use plan_builder::{ImportError, ImportedPlan, PlanBuilder};
pub use ranks::Ranks;
