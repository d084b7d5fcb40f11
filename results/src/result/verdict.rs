//! How a limit was judged.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stallbench_common::metric::Unit;

use super::bottleneck::Bottleneck;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LimitVerdict {
    /// `WORKLOAD.METRIC` or `WORKLOAD.worst_node.METRIC`.
    pub name: String,
    /// `<=`, `<`, `>=` or `>`.
    pub comparison: String,
    pub required: f64,
    /// The worst repeat's value, or the worst node's. Null if it was not measured.
    pub measured: Option<f64>,
    pub unit: Unit,
    /// How far inside the limit, as a share of it; negative when outside.
    pub margin: Option<f64>,
    /// True only if the verdict is `met`.
    pub passed: bool,
    #[serde(default)]
    pub verdict: Verdict,
    /// The value that was judged, where less than `measured` is proven.
    #[serde(default)]
    pub proven: Option<f64>,
    /// The worst node, for a limit on it.
    pub node: Option<String>,
    /// Why it is unproven.
    pub reason: Option<String>,
    /// The code of the finding behind that reason, which `--accept` takes.
    #[serde(default)]
    pub code: Option<String>,
    /// The findings that would still leave it unproven if that one were accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_codes: Vec<String>,
    /// What to change so that it can be proven.
    #[serde(default)]
    pub remedy: Option<String>,
    /// Of a missed limit: what held back the phase that its metric comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bottleneck: Option<Bottleneck>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Met,
    /// The storage fell short.
    Missed,
    /// The run doesn't show whether the storage meets the limit.
    #[default]
    Unproven,
}
