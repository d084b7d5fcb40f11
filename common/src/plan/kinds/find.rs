//! `kind = "find"`: a parallel search of the trees that `metadata` workloads made, as the IO500's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::metadata::{LIST_ENTRIES, LIST_ENTRY_RATE, Metadata};
use super::written::ByRank;
use crate::metric::{Basis, Definition as D};
use crate::op::Op;
use crate::plan::common_keys::Common;
use crate::plan::declaration::{Declaration, KindSpec, Phase, WorkloadKind};
use crate::plan::footprint::{Environment, Footprint};
use crate::plan::values::{Checked, require};
use crate::units::Bytes;

const MAX_TREES: usize = 16;

/// A parallel search of the trees that `metadata` workloads made, as in the IO500. Each folder is
/// listed by one rank.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Find {
    /// The names of the earlier `metadata` workloads whose trees are searched. They must be on a
    /// shared target.
    /// Required.
    pub files_of: Vec<String>,
    /// Only the files that have this text in their names get a `stat`. The files are called
    /// `file.RANK.NUMBER`.
    /// Default: any name.
    pub name_contains: String,
    /// A file whose name matches counts as found only if it has this size.
    /// Default: any size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Bytes>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindStep {
    pub searched: Vec<SearchedFiles>,
}

/// What one `metadata` workload has made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchedFiles {
    pub folder: String,
    pub spec: Metadata,
    pub counts: ByRank,
}

impl Find {
    pub const PHASE: Phase = Phase::new("find");
}

impl WorkloadKind for Find {
    const DECLARATION: Declaration = Declaration {
        name: "find",
        phases: &[Self::PHASE],
        operations: &[(Op::List, Basis::LOOKUPS), (Op::Stat, Basis::LOOKUPS)],
        metrics: &[
            LIST_ENTRIES,
            LIST_ENTRY_RATE,
            ("files_found", D::COUNT.means("The number of files whose names and sizes matched.")),
        ],
        headlines: &["list_entry_rate", "files_found"],
        moves_data: false,
        ..Declaration::DEFAULT
    };
    type Step = FindStep;

    fn writes_in(&self, _: &FindStep) -> bool {
        false
    }
}

impl KindSpec for Find {
    fn check(&self, common: &Common) -> Checked {
        let names = std::collections::BTreeSet::from_iter(&self.files_of);
        require(
            (1..=MAX_TREES).contains(&names.len()) && names.len() == self.files_of.len(),
            "files_of",
            format_args!("must list 1 to {MAX_TREES} `metadata` workloads, each once"),
        )?;
        require(!common.verify, "verify", "has no data to check in a search")
    }

    fn footprint(&self, common: &Common, environment: &Environment) -> Footprint {
        Footprint::new(common.ranks(environment.nodes), 0, 0).with_threads(common, 1, 0)
    }

    fn needs_shared_target(&self) -> Option<&'static str> {
        Some("files_of")
    }

    fn files_of(&self) -> &[String] {
        &self.files_of
    }
}
