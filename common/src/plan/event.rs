//! `[[event]]`: what a failure drill does to the storage during a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Span;

pub(super) const MAX_EVENTS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Labels it on the timeline.
    #[serde(default)]
    pub name: String,
    /// From the start of the measurement.
    pub at: Span,
    /// The workload from whose start `at` counts. Unless given, the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// A shell command for the coordinator, which needs `--allow-commands`. Without one, the
    /// event only marks the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Reverses `command`: after `undo_after`, or when the workload ends for any reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo_after: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LossPolicy {
    /// The run ends, and is invalid.
    #[default]
    Stop,
    /// The others go on, and the result names who was lost.
    Continue,
}
