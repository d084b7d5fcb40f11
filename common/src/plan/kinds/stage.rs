//! `kind = "stage"`: copies a working set from one tier to another.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dataset::DatasetShape;
use crate::metric::{Basis, Better, Definition as D, Unit};
use crate::place::Place;
use crate::plan::common_keys::Common;
use crate::plan::declaration::{Declaration, KindSpec, Phase, WorkloadKind, timed};
use crate::plan::footprint::{Environment, Footprint};
use crate::plan::target::MAIN_TARGET;
use crate::plan::values::{Checked, MAX_FILES, MAX_THREADS_PER_RANK, require, within};
use crate::units::Bytes;

/// Copies a working set from one target to another, such as from a shared filesystem to each node's
/// own disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stage {
    /// The name of the target on which the working set is generated, untimed.
    pub from: String,
    /// The name of the target that gets the copy. If that target is not `shared`, every node gets
    /// the whole working set.
    /// Required.
    pub to: String,
    /// The total size of the working set.
    /// Required.
    pub bytes: Bytes,
    /// The number of files, all of the same size, in the working set.
    pub files: u64,
    /// The number of copying threads for each rank. Each thread copies one file at a time.
    pub copiers: u64,
}

impl Default for Stage {
    fn default() -> Self {
        Self { from: MAIN_TARGET.into(), to: String::new(), bytes: Bytes(0), files: 1, copiers: 4 }
    }
}

/// Copies the working set to the job's place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StageStep {
    /// Where the workload's folder holds the original.
    pub from: Place,
}

const COPYING: Basis = Basis::READS.union(Basis::WRITES);
const COPY_TIME: D =
    D::WAIT.resting_on(COPYING).per_node().means("The time until the last node has its copy.");

impl WorkloadKind for Stage {
    const DECLARATION: Declaration = {
        use timed::*;
        Declaration {
            name: "stage",
            target_key: "from",
            phases: &[Self::STAGE],
            operations: &[OPEN, WRITE, READ, FIRST_BYTE, FSYNC, CLOSE],
            metrics: &[
                ("stage_mean", COPY_TIME),
                ("stage_max", COPY_TIME.maximum()),
                (
                    "break_even_epochs",
                    D::new(Unit::Count, Better::Lower).resting_on(COPYING).means(
                        "The number of epochs after which the copy has paid off: the copying \
                         time, divided by the time that the copy saves in each epoch, rounded up.",
                    ),
                ),
            ],
            headlines: &["stage_mean", "write_throughput"],
            ..Declaration::DEFAULT
        }
    };
    type Step = StageStep;

    fn writes_in(&self, _: &StageStep) -> bool {
        true
    }
}

impl Stage {
    pub const STAGE: Phase = Phase::new("stage").timed_by(&["stage_max"]);

    pub fn shape(&self, seed: u64) -> DatasetShape {
        DatasetShape {
            files: self.files,
            samples_per_file: 1,
            sample_size: self.bytes.0 / self.files,
            sample_stdev: 0,
            longer_files: self.bytes.0 % self.files,
            subfolders: DatasetShape::usual_subfolders(self.files),
            seed,
        }
    }
}

impl KindSpec for Stage {
    fn check(&self, _: &Common) -> Checked {
        require(!self.to.is_empty(), "to", "is missing; name the target that gets the copy")?;
        require(self.to != self.from, "to", "must be another target than `from`")?;
        require(self.bytes.0 > 0, "bytes", "is missing or zero")?;
        within("files", self.files, 1..=self.bytes.0.min(MAX_FILES))?;
        within("copiers", self.copiers, 1..=MAX_THREADS_PER_RANK)
    }

    fn footprint(&self, common: &Common, environment: &Environment) -> Footprint {
        let shape = self.shape(environment.seed);
        let (inodes, largest) = (shape.files + shape.subfolders, shape.largest_sample());
        let footprint = Footprint::new(common.ranks(environment.nodes), self.bytes.0, self.files);
        Footprint {
            inodes,
            on_second_target: (self.bytes.0, inodes),
            copied_to_each_node: true,
            shape: Some(shape),
            ..footprint.with_threads(common, self.copiers, largest)
        }
    }

    fn written_targets<'a>(&'a self, _: &'a Common) -> Vec<&'a str> {
        vec![&self.to]
    }

    fn second_target(&self) -> Option<(&'static str, &str)> {
        Some(("to", &self.to))
    }
}
