//! The workload kinds. Each declares its keys, phases, metrics and headlines in its own file.

mod checkpoint;
mod coherence;
mod epoch;
mod find;
mod kv_cache;
mod load;
mod metadata;
mod stage;
mod startup;
mod stream;
mod written;

use std::sync::LazyLock;

use schemars::{JsonSchema, Schema, schema_for};
use serde::{Deserialize, Deserializer, Serialize};

pub use checkpoint::{Checkpoint, CheckpointAction, CheckpointStep, Commit, Zip};
pub use coherence::{Coherence, CoherenceCheck, CoherenceStep, LockKind};
pub use epoch::{Epoch, EpochStep};
pub use find::{Find, FindStep, SearchedFiles};
pub use kv_cache::{KvCache, KvCacheStep, Request, Requests};
pub use load::{Load, LoadStep};
pub use metadata::{ItemSet, Metadata, MetadataOp, MetadataStep};
pub use stage::{Stage, StageStep};
pub use startup::{Startup, StartupStep};
pub use stream::{Preparation, Stream, StreamOp, StreamStep};
pub use written::{ByRank, Files, Scope, VerifyStep, Written};

use super::declaration::{Declaration, KindSpec, WorkloadKind};
use crate::dataset::DatasetStep;
use crate::metric::{Catalog, Definition};

macro_rules! kinds {
    ($($kind:ident($step:ident)),+ $(,)?) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "kind", rename_all = "kebab-case")]
        pub enum Kind {
            $($kind($kind)),+
        }

        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        pub enum KindName {
            $($kind),+
        }

        /// What the agents do for a workload in one phase, timed or not.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Step {
            MakeFolder,
            /// Removes this node's share of the entries in the workload's folder.
            EmptyFolder,
            RemoveFolder,
            Dataset(DatasetStep),
            Verify(Box<VerifyStep>),
            $($kind($step)),+
        }

        impl Kind {
            pub fn name(&self) -> KindName {
                match self {
                    $(Self::$kind(_) => KindName::$kind),+
                }
            }

            /// True if the step writes files.
            pub fn writes_in(&self, step: &Step) -> bool {
                match (self, step) {
                    $((Self::$kind(spec), Step::$kind(step)) => spec.writes_in(step),)+
                    (_, step) => matches!(step, Step::Dataset(DatasetStep::Generate)),
                }
            }

            pub(super) fn spec(&self) -> &dyn KindSpec {
                match self {
                    $(Self::$kind(spec) => spec),+
                }
            }

            pub(super) fn spec_mut(&mut self) -> &mut dyn KindSpec {
                match self {
                    $(Self::$kind(spec) => spec),+
                }
            }
        }

        impl KindName {
            pub const ALL: [Self; [$(Self::$kind),+].len()] = [$(Self::$kind),+];

            pub fn declaration(self) -> &'static Declaration {
                match self {
                    $(Self::$kind => &$kind::DECLARATION),+
                }
            }

            /// The schema of the kind's own keys.
            pub(super) fn schema(self) -> Schema {
                match self {
                    $(Self::$kind => schema_for!($kind)),+
                }
            }

            /// Reads the kind's own keys.
            pub(super) fn read<'a, D: Deserializer<'a>>(self, keys: D) -> Result<Kind, D::Error> {
                match self {
                    $(Self::$kind => $kind::deserialize(keys).map(Kind::$kind)),+
                }
            }
        }
    };
}

kinds! {
    Checkpoint(CheckpointStep),
    Epoch(EpochStep),
    Stream(StreamStep),
    Metadata(MetadataStep),
    Load(LoadStep),
    Stage(StageStep),
    KvCache(KvCacheStep),
    Startup(StartupStep),
    Coherence(CoherenceStep),
    Find(FindStep),
}

impl Step {
    /// True if it works on each rank's own files, and so has nothing to do on a path that holds
    /// none of the node's ranks. Only the kinds that take several `paths` are asked.
    pub fn is_by_rank(&self) -> bool {
        use CheckpointAction::{Evict, RemoveFiles, Restore, Write};
        match self {
            Self::Checkpoint(step) => matches!(step.action, Write | Evict | Restore | RemoveFiles),
            step => matches!(step, Self::Stream(_) | Self::Metadata(_)),
        }
    }
}

impl KindName {
    pub fn as_str(self) -> &'static str {
        self.declaration().name
    }

    pub fn headlines(self) -> &'static [&'static str] {
        self.declaration().headlines
    }

    /// Every metric that a workload of this kind can yield.
    pub fn metrics(self) -> &'static Catalog {
        static CATALOGS: LazyLock<[Catalog; KindName::ALL.len()]> =
            LazyLock::new(|| KindName::ALL.map(|kind| kind.declaration().catalog()));
        &CATALOGS[self as usize]
    }

    pub fn metric(self, name: &str) -> Option<Definition> {
        self.metrics().get(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declaration_names_only_its_own_metrics_and_matches_its_name_in_plans() {
        for kind in KindName::ALL {
            let Declaration { name, headlines, supplies, split_metrics, .. } = kind.declaration();
            assert_eq!(serde_json::json!(kind), *name);
            for metric in [*headlines, *supplies, *split_metrics].concat() {
                assert!(kind.metric(metric).is_some(), "{name} has no {metric}");
            }
        }
    }
}
