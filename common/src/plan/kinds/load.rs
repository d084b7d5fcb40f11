//! `kind = "load"`: every node reads the same model weights at once, as at inference start-up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::metric::Definition as D;
use crate::plan::common_keys::{Common, Fadvise};
use crate::plan::declaration::{Declaration, KindSpec, Looping, Phase, WorkloadKind, timed};
use crate::plan::footprint::{Environment, Footprint};
use crate::plan::values::{
    Auto, Checked, MAX_ROUNDS, MAX_THREADS_PER_RANK, above_zero, require, within,
};
use crate::plan::{Imitation, Model, WeightTensor};
use crate::units::{Bytes, Span};

const IMITATIONS: &[Imitation] = &[
    Imitation {
        name: "safetensors",
        keys: "engine = 'mmap'
               tensor_parallel = 'auto'
               readers = 1
               header_size = '8KiB'
               fadvise = 'sequential'",
    },
    Imitation {
        name: "streamer",
        keys: "readers = 16
               block_size = '2MiB'",
    },
];

/// The start of inference: every node reads the same model weights at the same time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Load {
    /// Makes the system calls of a loader: `safetensors` those of that library, and `streamer`
    /// those of the Run:ai Model Streamer.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = Vec::from_iter(IMITATIONS.iter().map(|known| known.name))))]
    pub imitate: Option<String>,
    /// The total size of the weights. They are written first, untimed.
    /// Required without `model`.
    pub bytes: Bytes,
    /// The model whose 16-bit weights are loaded, in place of `bytes`. Give a name, or a table with
    /// the model's shape. The model's own parallelism has no effect here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Model>,
    /// The number of files, all of the same size, that hold the weights.
    pub files: u64,
    /// The number of ranks that share one copy of the model. Each of them goes through every file
    /// and reads its slice of each tensor. The number must be a multiple of `ranks_per_node`, and
    /// `"auto"` equals `ranks_per_node`. Output projections are sliced by columns and the other
    /// matrices by rows, and norms are read whole. Without `model`, the tensors have Llama's
    /// proportions.
    /// Default: no slicing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tensor_parallel: Option<Auto<u64>>,
    /// The size of each file's header. Every reader of a file first opens the file once just to
    /// read the header.
    pub header_size: Bytes,
    /// The `posix_fadvise` advice that a reader gives.
    pub fadvise: Fadvise,
    /// The number of reading threads for each rank. Without `tensor_parallel`, a node's threads
    /// divide the files among them, so that the node reads each byte once.
    pub readers: u64,
    /// How many times the weights are loaded.
    pub count: u64,
    /// Keeps starting new loads for this long, in place of `count`. The last one runs to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            imitate: None,
            bytes: Bytes(0),
            model: None,
            files: 1,
            tensor_parallel: None,
            header_size: Bytes(0),
            fadvise: Fadvise::None,
            readers: 4,
            count: 1,
            duration: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum LoadStep {
    /// Writes the weights, untimed.
    Fill,
    Read,
    Evict,
}

impl Load {
    pub const LOAD: Phase = Phase::new("load").timed_by(&["load_max"]);

    pub fn total_bytes(&self) -> u64 {
        let of_model = self.model.as_ref().and_then(|model| model.shape().weight_tensors().pop());
        of_model.map_or(self.bytes.0, |last| last.end())
    }

    /// In the order in which they are stored. The last ones may reach beyond `total_bytes`.
    pub fn tensors(&self) -> Vec<WeightTensor> {
        match &self.model {
            Some(model) => model.shape().weight_tensors(),
            None => WeightTensor::filling(self.bytes.0),
        }
    }

    /// How many ranks share one copy of the weights, if they read it tensor by tensor.
    pub fn slices(&self, common: &Common) -> Option<u64> {
        Some(self.tensor_parallel?.fixed().unwrap_or(common.ranks_per_node()))
    }
}

const LOAD_TIME: D =
    D::WAIT.per_node().means("The time until the last node has read all the weights.");

impl WorkloadKind for Load {
    const DECLARATION: Declaration = {
        use timed::*;
        Declaration {
            name: "load",
            word_keys: &["fadvise"],
            imitations: IMITATIONS,
            phases: &[Self::LOAD],
            operations: &[OPEN, READ, FIRST_BYTE, CLOSE],
            metrics: &[("load_mean", LOAD_TIME), ("load_max", LOAD_TIME.maximum())],
            headlines: &["load_mean", "read_throughput"],
            supplies: &["read_throughput"],
            only_reads: true,
            can_map: true,
            can_use_gpus: true,
            ..Declaration::DEFAULT
        }
    };
    type Step = LoadStep;

    fn writes_in(&self, step: &LoadStep) -> bool {
        matches!(step, LoadStep::Fill)
    }
}

impl KindSpec for Load {
    fn check(&self, common: &Common) -> Checked {
        if let Some(model) = &self.model {
            require(self.bytes.0 == 0, "bytes", "can't be given with `model`, which settles them")?;
            model.shape().check()?;
        }
        require(self.total_bytes() > 0, "bytes", "is missing or zero; give it, or a `model`")?;
        within("files", self.files, 1..=self.total_bytes().min(100_000))?;
        if let Some(slices) = self.slices(common) {
            within("tensor_parallel", slices, 1..=4096)?;
            require(
                slices.is_multiple_of(common.ranks_per_node().max(1)),
                "tensor_parallel",
                "must be a multiple of `ranks_per_node`, or ranks of one node would find each \
                 other's slices in the page cache",
            )?;
        }
        let reason = "= \"willneed\" is for the column chunks of an `epoch`";
        require(self.fadvise != Fadvise::Willneed, "fadvise", reason)?;
        within("readers", self.readers, 1..=MAX_THREADS_PER_RANK)?;
        above_zero("duration", self.duration)?;
        within("count", self.count, 1..=MAX_ROUNDS)
    }

    fn check_for_bucket(&self) -> Checked {
        let reason = "would make a request for each row of a tensor in a bucket; leave it out";
        require(self.tensor_parallel.is_none(), "tensor_parallel", reason)
    }

    fn resolve(&mut self, common: &mut Common, environment: &Environment) -> Checked {
        self.tensor_parallel = self.slices(common).map(Auto::Fixed);
        let ranks = common.ranks(environment.nodes);
        require(
            self.slices(common).is_none_or(|slices| slices <= ranks),
            "tensor_parallel",
            format_args!("is more than the workload's ranks, which are {ranks}"),
        )
    }

    fn needs_even_ranks(&self) -> Option<&'static str> {
        self.tensor_parallel.map(|_| "`tensor_parallel` gives each node equally many slices")
    }

    fn footprint(&self, common: &Common, environment: &Environment) -> Footprint {
        let footprint =
            Footprint::new(common.ranks(environment.nodes), self.total_bytes(), self.files);
        let file_size = self.total_bytes().div_ceil(self.files);
        Footprint {
            copied_to_each_node: true,
            ..footprint.with_threads(common, self.readers, file_size)
        }
    }

    fn looping(&self) -> Option<Looping> {
        Some(Looping::as_a_whole(self.duration))
    }

    fn set_duration(&mut self, each_phase: Span) {
        self.duration = Some(each_phase);
    }

    fn largest_file(&self, _: u64) -> u64 {
        self.total_bytes().div_ceil(self.files)
    }
}
