//! From nodes' measurements to cluster-wide figures.

mod figures;
mod outage;
mod round;
mod series;
mod straggler;
mod stretches;
mod tally;

pub use figures::{Figure, Figures};
pub use outage::Incident;
pub use round::{Measured, RoundLatencies, Window};
pub use stretches::Stretches;
pub use tally::Tally;
