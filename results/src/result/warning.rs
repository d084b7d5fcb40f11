//! Warnings are output only: no verdict or report is ever decided by reading one back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::glossary;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    /// A stable name for scripts, such as `cached_reads`.
    pub code: String,
    pub workload: Option<String>,
    pub message: String,
}

impl Warning {
    pub fn new(code: &'static str, workload: Option<&str>, message: String) -> Self {
        debug_assert!(glossary::codes().any(|known| known == code), "the glossary lacks `{code}`");
        Self { code: code.into(), workload: workload.map(Into::into), message }
    }
}

/// The codes of warnings that are not about a figure. The others belong to the rules in `trust`.
/// Users' scripts match them, so a spelling never changes.
pub mod code {
    pub const REVERSED_LIMIT: &str = "reversed_limit";
    pub const NO_BREAK_EVEN: &str = "no_break_even";
    pub const MAY_FILL_TARGET: &str = "may_fill_target";
    pub const ADAPTED: &str = "adapted";
    pub const DRILL_CUT_SHORT: &str = "drill_cut_short";
    pub const CLEANUP_FAILED: &str = "cleanup_failed";
    pub const LEASE_NOT_RENEWED: &str = "lease_not_renewed";
    pub const SEVERAL_FILESYSTEMS: &str = "several_filesystems";
    pub const BRIEF_MEASUREMENT: &str = "brief_measurement";
    pub const WOULD_BE_NEARLY_FULL: &str = "would_be_nearly_full";

    pub const ALL: [&str; 10] = [
        ADAPTED,
        REVERSED_LIMIT,
        NO_BREAK_EVEN,
        MAY_FILL_TARGET,
        DRILL_CUT_SHORT,
        CLEANUP_FAILED,
        LEASE_NOT_RENEWED,
        SEVERAL_FILESYSTEMS,
        BRIEF_MEASUREMENT,
        WOULD_BE_NEARLY_FULL,
    ];
}
