//! `[[event]]`: what a failure drill does to the storage during a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Span;

pub(super) const MAX_EVENTS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Labels the event on the timeline.
    /// Default: `"event 1"`, `"event 2"` and so on.
    #[serde(default)]
    pub name: String,
    /// When the event happens, counted from the start of the first timed phase of `workload`. It
    /// happens in every repeat.
    pub at: Span,
    /// The workload from whose start `at` counts.
    /// Default: the plan's first workload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// A command that `sh -c` runs on the coordinator, never on an agent. The run then needs
    /// `--allow-commands`. Without a command, the event only marks a time, such as the moment at
    /// which you pull a cable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// A command that reverses `command`. It runs after `undo_after` or, at the latest, when the
    /// workload ends, fails or is interrupted. It always runs before any files are removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
    /// How long after the event `undo` runs.
    /// Default: when the workload ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo_after: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LossPolicy {
    /// The run ends, and is invalid.
    #[default]
    Stop,
    /// The other nodes go on, and the result names the lost node.
    Continue,
}
