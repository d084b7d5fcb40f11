//! One metric's figure at one point of a sweep.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::result::Spread;
use crate::trust::Bound;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    /// The swept value, as typed.
    pub value: String,
    /// That value as a number in base units. Null for a word, or for another workload's key.
    pub position: Option<f64>,
    pub measured: f64,
    pub spread: Option<Spread>,
    /// What `measured` would be, had it grown linearly from the first usable reading.
    pub linear: Option<f64>,
    /// `measured` divided by `linear`.
    pub efficiency: Option<f64>,
    /// Why this reading is left out of the efficiency and the knee.
    pub excluded: Option<String>,
    /// Why the storage may be able to do more.
    pub bound: Option<Bound>,
}
