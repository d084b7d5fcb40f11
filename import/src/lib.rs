//! Plans made from other tools' jobs, and from traces of real ones.

mod command_line;
pub mod dlio;
pub mod fio;
mod folder;
pub mod ior;
pub mod mdtest;
#[cfg(test)]
mod mutation_tests;
mod ranks;
mod sketch;
pub mod strace;
#[cfg(test)]
mod testing;

pub use ranks::Ranks;
pub use sketch::{ImportError, Imported, Sketch};
