//! `result.json`: everything that a report needs. Values are in base units.
//!
//! Stored results must open in every later release, so a new field needs a default.

mod bottleneck;
mod fill;
pub mod glossary;
mod io500;
mod json;
mod labels;
mod latency_series;
mod migrate;
mod observations;
mod phase_usage;
mod problem;
mod run;
mod spread;
mod validate;
mod verdict;
mod verification;
mod warning;
mod workload;

pub use bottleneck::*;
pub use fill::*;
pub use io500::*;
pub use json::*;
pub use labels::Labels;
pub use latency_series::*;
pub use observations::*;
pub use phase_usage::*;
pub use problem::*;
pub use run::*;
pub use spread::*;
pub use verdict::*;
pub use verification::*;
pub use warning::*;
pub use workload::*;
