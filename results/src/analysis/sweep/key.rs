//! The plan key that a sweep varies.

use serde_json::Value;
use stallbench_common::units::Span;

use crate::result::{RunResult, WorkloadResult};

/// The key of a sweep that varies the node count of every workload.
pub const NODES: &str = "nodes";
/// The key of a search for the most accelerators.
pub const ACCELERATORS: &str = "accelerators";
/// The keys that set the load: doubling one doubles the demand on the storage.
pub const LOAD_KEYS: [&str; 6] =
    [NODES, ACCELERATORS, "ranks_per_node", "readers", "writers", "queue_depth"];

/// The workload that a key names, if any, and the key as plans spell it.
pub fn split_key(key: &str) -> (Option<&str>, String) {
    let (owner, key) = key.rsplit_once('.').map_or((None, key), |(owner, key)| (Some(owner), key));
    (owner, key.to_lowercase().replace('-', "_"))
}

/// The swept value as a number. It is read from the resolved plan, so that `4MiB`, `50%` and `auto`
/// are all numbers.
pub fn position(
    key: &str,
    value: &str,
    result: &RunResult,
    workload: &WorkloadResult,
) -> Option<f64> {
    let planned = result.plan.workload(&workload.name)?;
    let written = match split_key(key) {
        (None, key) if key == ACCELERATORS => return value.parse().ok(),
        (Some(owner), _) if owner != "*" && owner != workload.name => return None,
        (_, key) if key == NODES => return Some(workload.nodes.len() as f64),
        (None, _) => return None,
        (_, key) => serde_json::to_value(planned).ok()?.get(key)?.clone(),
    };
    match written {
        Value::String(text) => text.parse().ok().map(|Span(span)| span.as_secs_f64()),
        other => other.as_f64(),
    }
}
