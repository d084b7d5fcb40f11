//! The saved result, and all that is computed from it.
//!
//! Data flows one way: `result`, then `trust`, then `analysis`, then `report`. All of it is pure
//! functions, except that `result` also reads and writes its files.

pub mod analysis;
#[cfg(test)]
mod fixture;
pub mod report;
pub mod result;
pub mod schema;
pub mod trust;
