//! What a metric is, and what it rests on. Each workload kind declares its own, in `plan::kinds`.

mod catalog;
mod definition;
mod unit;

pub use catalog::{
    CONTENDED, Catalog, DRAIN, OF_BUCKETS, OF_EVERY_KIND, OF_WITNESSES, QUIET, Statistic,
};
pub use definition::{Basis, Better, Contention, Definition, Requirement};
pub use unit::{Unit, format_proven};
