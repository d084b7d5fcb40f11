//! One metric's figure at one point of a sweep.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::result::Spread;
use crate::trust::Bound;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    /// The point's.
    pub value: String,
    /// That value as a number in base units. Null for a word, or for another workload's key.
    pub position: Option<f64>,
    pub measured: f64,
    pub spread: Option<Spread>,
    /// What it would be had it grown in proportion from the first reading that counts.
    pub linear: Option<f64>,
    /// `measured` over `linear`.
    pub efficiency: Option<f64>,
    /// Why it counts for neither efficiency nor knee.
    pub excluded: Option<String>,
    /// Why the storage may be able to do more.
    pub bound: Option<Bound>,
}
