//! From nodes' measurements to cluster-wide figures.

mod coarse;
mod figures;
mod round;
mod series;
mod straggler;
mod tally;

pub use figures::Figure;
pub use round::{Measured, RoundLatencies};
pub use tally::Tally;
