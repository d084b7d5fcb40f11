//! The units of metrics.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::grouped;
use crate::units::{format_byte_rate, format_bytes, format_seconds, three_digits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Unit {
    #[serde(rename = "s")]
    Seconds,
    #[serde(rename = "B")]
    Bytes,
    #[serde(rename = "B/s")]
    BytesPerSecond,
    #[serde(rename = "1/s")]
    PerSecond,
    #[serde(rename = "count")]
    Count,
    #[serde(rename = "ratio")]
    Ratio,
}

impl Unit {
    /// For people: three digits and a fitting prefix.
    pub fn format(self, value: f64) -> String {
        match self {
            Unit::Seconds => format_seconds(value),
            Unit::Bytes => format_bytes(value),
            Unit::BytesPerSecond => format_byte_rate(value),
            Unit::PerSecond if value < 100.0 => format!("{}/s", three_digits(value)),
            Unit::PerSecond => format!("{}/s", grouped(value.round() as u64)),
            Unit::Count => grouped(value.round() as u64),
            Unit::Ratio => format!("{:.1}%", value * 100.0),
        }
    }
}

/// A proven share as a percentage. It is rounded down, so that a shortfall never reads as 100%.
pub fn format_proven(share: f64) -> String {
    Unit::Ratio.format((share * 1e3).floor() / 1e3)
}
