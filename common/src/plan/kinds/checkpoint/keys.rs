//! The keys of a `checkpoint` workload.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::common_keys::Layout;
use crate::plan::imitation::Imitation;
use crate::plan::model::Model;
use crate::plan::values::Auto;
use crate::units::{ByteRate, Bytes, Span};

/// Every rank saves its state at the same instant: it opens, writes, fsyncs and closes its files.
/// One node then commits the checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Checkpoint {
    /// Makes the system calls of a framework: `torch-save` those of `torch.save` and `torch.load`
    /// on every rank, and `torch-dcp` those of `torch.distributed.checkpoint`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = Vec::from_iter(IMITATIONS.iter().map(|known| known.name))))]
    pub imitate: Option<String>,
    /// How much each rank writes in one checkpoint, including the headers that `zip` adds.
    /// Required without `model`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_per_rank: Option<Bytes>,
    /// The model whose weights and optimizer state are saved, in place of `bytes_per_rank`. Give a
    /// name, or a table with the model's shape. A model fixes the number of ranks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Model>,
    /// Lets the workload run with fewer ranks than its `model` has. Those ranks write only their
    /// own shares of the checkpoint.
    pub subset: bool,
    /// Multiplies the size of every file.
    pub scale: f64,
    /// The number of checkpoints.
    pub count: u64,
    /// Keeps starting new checkpoints for this long, in place of `count`. The last one runs to its
    /// end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
    /// The time from the end of one checkpoint to the start of the next. If a restore or the
    /// removal of an old checkpoint takes longer, the next checkpoint starts late.
    pub interval: Span,
    /// How the checkpoint is divided into files. In a shared file, each rank's bytes are in one
    /// piece.
    pub layout: Layout,
    /// The number of threads among which each of a rank's files is divided. Each thread opens,
    /// fsyncs and closes the file itself.
    pub writers: u64,
    /// Writes and reads each file as this many tensors of equal size, which the `writers` divide
    /// among them. `"auto"` takes the tensors of the `model` or, without a model, makes one tensor
    /// for each 16 MiB. It can't be used with `direct`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tensors_per_file: Option<Auto<u64>>,
    /// Tensor sizes with counts, in place of `tensors_per_file`, as in
    /// `[["3KiB", 38], ["9MiB", 12]]`. The tensors are scaled to fill each file, and those of one
    /// size are spread evenly over it. Sizes with equal counts keep their order, so list the
    /// tensors of one layer, each with the number of layers as its count.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tensor_sizes: Vec<(Bytes, u64)>,
    /// The zip archives around the tensors. A restore makes up to ten small reads at the ends of
    /// each archive.
    pub zip: Zip,
    /// Makes a thread pause before it writes each tensor, as if it serialized the tensor at this
    /// rate. The time that stallbench takes to generate the data counts towards the pause.
    /// Default: no pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serialize_rate: Option<ByteRate>,
    /// Makes a thread pause after it reads each tensor in a restore, as if it deserialized the
    /// tensor at this rate.
    /// Default: no pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deserialize_rate: Option<ByteRate>,
    /// Whether each rank fsyncs its files within the stall. With `false`, the stall ends at the
    /// last close, and the files are synced and committed while training goes on. It can't be
    /// `false` with `stage_on`.
    pub fsync: bool,
    /// How a checkpoint is marked as complete.
    /// Default: `"rename"`, or `"marker"` where the target can't rename a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// Reads each checkpoint back as soon as it is saved, on another host where there is one.
    pub restore: bool,
    /// The number of ranks that restore the checkpoint, in the whole cluster. They are spread
    /// evenly over the nodes. Each reads the whole files of every saving rank whose share overlaps
    /// its own. It needs `restore = true` and a shared target.
    /// Default: as many as saved it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore_ranks: Option<u64>,
    /// How many committed checkpoints are kept. The oldest is removed after the newest has been
    /// committed.
    pub retain: u64,
    /// The name of a target to which each checkpoint is written first, which makes checkpointing
    /// asynchronous. While training goes on, the checkpoint is drained (copied) from there to
    /// `target`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage_on: Option<String>,
}

/// How a checkpoint is marked as complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Commit {
    /// One node renames the checkpoint's folder, and fsyncs the parent folder.
    Rename,
    /// The checkpoint is written under its final name. One node then writes and fsyncs a
    /// `manifest.json` that lists the files.
    Marker,
    /// The checkpoint is written under its final name. One node then writes `.metadata.tmp`, with
    /// 220 bytes for each tensor, and renames it to `.metadata`. Every restoring rank reads that
    /// file.
    Metadata,
    /// The checkpoint is written under its final name, and nothing marks it.
    None,
}

/// The zip archives that hold the tensors. Their headers add small writes and reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Zip {
    /// There are no archives.
    None,
    /// Each file is one archive.
    PerFile,
    /// Each tensor is an archive, with 704 bytes before it and 873 after it. A restore takes the
    /// tensors in the order of Llama's tensor names, as PyTorch does, which is not their order in
    /// the file.
    PerTensor,
}

impl Default for Checkpoint {
    fn default() -> Self {
        Self {
            imitate: None,
            bytes_per_rank: None,
            model: None,
            subset: false,
            scale: 1.0,
            count: 3,
            interval: Span::default(),
            layout: Layout::FilePerRank,
            writers: 1,
            tensors_per_file: None,
            tensor_sizes: Vec::new(),
            zip: Zip::None,
            serialize_rate: None,
            deserialize_rate: None,
            fsync: true,
            commit: None,
            restore_ranks: None,
            restore: false,
            retain: 2,
            duration: None,
            stage_on: None,
        }
    }
}

/// The rates are those of PyTorch 2.13 on one core, without the time in system calls.
pub(super) const IMITATIONS: &[Imitation] = &[
    Imitation {
        name: "torch-save",
        keys: r#"
            tensors_per_file = "auto"
            zip = "per-file"
            block_size = "64MiB"
            python_open = true
            fsync = false
            commit = "none"
            serialize_rate = "3GB/s"
            deserialize_rate = "2GB/s"
        "#,
    },
    Imitation {
        name: "torch-dcp",
        keys: r#"
            tensors_per_file = "auto"
            zip = "per-tensor"
            block_size = "64MiB"
            python_open = true
            commit = "metadata"
            serialize_rate = "2.5GB/s"
            deserialize_rate = "5GB/s"
        "#,
    },
];
