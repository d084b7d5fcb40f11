//! Why a run is invalid, or went on without a node.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stallbench_common::failure::{FailureKind, NodeFailure};
use stallbench_common::readback::FlawKind;

const NOT_ENDED: &str = "not_ended";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// Null where no single node is the cause.
    pub node: Option<String>,
    pub message: String,
    /// Of a failure that an agent reported, such as `io` or `corrupt_data`. It is `not_ended` in a
    /// file that was saved while its run went on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The operation that failed, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// The file, folder or object concerned, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Of data that is corrupt, missing or unreadable: what was found instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaw: Option<FlawKind>,
}

impl Problem {
    pub fn new(node: Option<&str>, message: impl Into<String>) -> Self {
        let (node, message) = (node.map(Into::into), message.into());
        Self { node, message, kind: None, operation: None, path: None, flaw: None }
    }

    /// Marks a file that is saved while `what`, a run or a sweep, goes on.
    pub fn not_ended(what: &str) -> Self {
        let message =
            format!("the {what} has not ended: it is still going, or its coordinator was killed");
        Self { kind: Some(NOT_ENDED.into()), ..Self::new(None, message) }
    }

    pub fn is_not_ended(&self) -> bool {
        self.kind.as_deref() == Some(NOT_ENDED)
    }

    /// True if a target or a dataset is missing, or is not as the plan needs it.
    pub fn is_unusable_target(&self) -> bool {
        self.kind.as_deref() == Some(FailureKind::UnusableTarget.name())
    }

    pub fn of_failure(node: &str, failure: NodeFailure) -> Self {
        let NodeFailure { kind, op, path, flaw, message } = failure;
        Self {
            flaw,
            kind: Some(kind.name().into()),
            operation: op.map(|op| op.name().into()),
            path: path.map(|path| path.display().to_string()),
            ..Self::new(Some(node), message)
        }
    }
}
