//! Limits that grow with the number of GPUs.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Limit;
use crate::metric::Unit;
use crate::text::counted;

pub const MAX_GPUS: u64 = 10_000_000;

/// What a limit was worked out from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct LimitScale {
    /// The name of the built-in limits file, or the path of your own.
    pub file: String,
    /// The number of GPUs that the limit was scaled to.
    pub gpus: u64,
    /// The number of GPUs in each node, as the limits file states it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpus_per_node: Option<u64>,
}

impl fmt::Display for LimitScale {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} for {}", self.file, counted(self.gpus, "GPU"))
    }
}

/// The text of the limit for `gpus`. `points` holds that limit for at least one count of GPUs.
pub(super) fn scaled_limit(points: &BTreeMap<u64, Limit>, gpus: u64) -> Result<String, String> {
    let first = points.values().next().ok_or("it needs at least one count of GPUs")?;
    let unit = first.definition.unit;
    if first.worst_node || !matches!(unit, Unit::BytesPerSecond | Unit::PerSecond) {
        return Err("only the cluster's throughputs and rates scale; put it under [limits]".into());
    }
    if points.values().any(|point| point.is_reversed() || point.comparison != first.comparison) {
        return Err("write `>=` for every count of GPUs".into());
    }
    let points = Vec::from_iter(points.iter().map(|(gpus, limit)| (*gpus as f64, limit.required)));
    if !points.is_sorted_by(|a, b| a.1 <= b.1) {
        return Err("it asks for less with more GPUs".into());
    }
    // Round up, so that the text never asks for less than the line.
    let amount = match (value_at(&points, gpus as f64).ceil(), unit) {
        (rate, Unit::PerSecond) => format!("{rate}/s"),
        (bytes, _) if bytes < 1e9 => format!("{}MB/s", bytes / 1e6),
        (bytes, _) => format!("{}GB/s", (bytes / 1e6).ceil() / 1e3),
    };
    Ok(format!("{} {amount}", first.comparison.symbol()))
}

/// The first point's value below it, a straight line between points, and in proportion above the last.
fn value_at(points: &[(f64, f64)], gpus: f64) -> f64 {
    let (below, above) = points.split_at(points.partition_point(|point| point.0 <= gpus));
    match (below.last(), above.first()) {
        (Some((x0, y0)), Some((x1, y1))) => y0 + (y1 - y0) * (gpus - x0) / (x1 - x0),
        (Some((x, y)), None) => y * gpus / x,
        (None, first) => first.map_or(0.0, |point| point.1),
    }
}
