//! The keys of an epoch, and the sets of them that imitate frameworks.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::Imitation;
use crate::plan::common_keys::{Fadvise, Pattern};
use crate::plan::values::Auto;
use crate::units::{Bytes, Span};

pub(super) const IMITATIONS: &[Imitation] = &[
    // Pillow looks at 16 bytes, and then decodes from the start in pieces of 64 KiB.
    Imitation {
        name: "imagefolder",
        keys: "python_open = true
               first_reads = [16, 65520]
               block_size = '64KiB'
               whole_batches = true",
    },
    // Python's tarfile looks at one header, and then reads records of 20 blocks. The time is what it
    // needs for a sample of two members, outside system calls.
    Imitation {
        name: "webdataset",
        keys: "python_open = true
               first_reads = [512]
               block_size = '10KiB'
               whole_batches = true
               decode_time = '150us'",
    },
    Imitation {
        name: "megatron",
        keys: "engine = 'mmap'
               python_open = true
               pattern = 'random'
               keep_open = true
               read_ahead = true
               whole_batches = true",
    },
    Imitation {
        name: "arrow",
        keys: "engine = 'mmap'
               pattern = 'random'
               keep_open = true
               read_ahead = true
               rows_per_group = 1000
               row_offsets = true
               whole_batches = true",
    },
    // pyarrow's default row group, and the most that it joins into one read.
    Imitation {
        name: "parquet",
        keys: "footer_size = '64KiB'
               fadvise = 'willneed'
               rows_per_group = 1048576
               block_size = '32MiB'
               whole_batches = true",
    },
];

/// Synchronous training. Readers fetch batches while the accelerators compute, and a step starts
/// when the slowest rank in the cluster has its batch. Each epoch is a new shuffle across all
/// ranks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Epoch {
    /// Makes the system calls of this framework's data loader.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = Vec::from_iter(IMITATIONS.iter().map(|known| known.name))))]
    pub imitate: Option<String>,
    /// The number of files to generate. `"auto"` makes enough for 500 steps, or for five times the
    /// hosts' RAM or `server_cache` if that is more.
    /// Required without `dataset` or `staged_by`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Auto<u64>>,
    /// The number of samples in each file. A file with more than one sample is called a packed
    /// file.
    pub samples_per_file: u64,
    /// The mean size of a sample. The dataset's total size is exactly the number of samples times
    /// this size.
    /// Required without `dataset` or `staged_by`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample_size: Option<Bytes>,
    /// The standard deviation of the sample size. Sizes vary from file to file, in a nearly normal
    /// distribution between 1 byte and twice the mean.
    pub sample_stdev: Bytes,
    /// The number of folders over which the generated files are spread.
    /// Default: one for each 1,000 files, and at least 16.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subfolders: Option<u64>,
    /// The order in which the samples of packed files are read. Sequential reading streams each
    /// file in reads of `block_size`. In random reading, each sample takes an open and a read of
    /// its own.
    pub pattern: Pattern,
    /// Opens the packed files before each epoch, and lets a node's readers share them. At most
    /// 16,000 files stay open, and at most a quarter of the agent's `ulimit -n`. The other files
    /// are opened for each sample.
    pub keep_open: bool,
    /// Leaves the kernel's read-ahead on for random samples of packed files. With
    /// `cache = "evict"`, the pages that the kernel fetched around a sample are dropped again, as
    /// if the dataset were far larger than RAM.
    pub read_ahead: bool,
    /// The sizes of the first reads in each file that is read whole or streamed. The reader then
    /// goes on in reads of `block_size`. With `python_open`, the reads pass through a buffer like
    /// that of Python 3.12, whose size is the filesystem's `st_blksize`, and the file is read until
    /// a read returns nothing.
    pub first_reads: Vec<Bytes>,
    /// The `posix_fadvise` advice that a reader gives.
    pub fadvise: Fadvise,
    /// The size of the footer that is read at the end of each file before the file is streamed, as
    /// a Parquet reader does. One `stat` and two `fstat` calls come first. If the column chunks
    /// need a larger footer, at 104 bytes each, a second read fetches the rest.
    pub footer_size: Bytes,
    /// Makes the files columnar: each sample is a row, and this many rows are stored together,
    /// column by column. A streamed file is read group by group, and chunks that are up to 8 KiB
    /// apart are fetched in one read. A random row takes one read for each column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_per_group: Option<u64>,
    /// The number of columns in a row, all of the same width. More than one needs `rows_per_group`.
    pub columns: u64,
    /// The number of columns that are read. They are spread evenly over the row.
    /// Default: all columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns_read: Option<u64>,
    /// Starts each column of a row group with the offsets of its rows, as Arrow does for text and
    /// lists. A node reads those offsets once in each epoch, for its first random row of the group.
    pub row_offsets: bool,
    /// Leaves the generated dataset under the target. A later run reads it, and generates none, if
    /// its `files`, `samples_per_file`, `sample_size`, `sample_stdev`, `subfolders` and `seed` are
    /// the same.
    pub keep_dataset: bool,
    /// A folder of your own to read, in place of generated files. Nothing is written to it. Each
    /// regular file below it is cut into `samples_per_file` samples of equal size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dataset: Option<PathBuf>,
    /// The name of an earlier `stage` workload. The epoch reads that workload's copy, in place of
    /// generated files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub staged_by: Option<String>,
    /// The number of samples that each rank takes in one step.
    pub batch: u64,
    /// The time for which the accelerators compute in each step. With zero, the readers read as
    /// fast as they can, without a barrier between steps, and no utilization is reported.
    pub compute: Span,
    /// The number of reading threads for each rank.
    pub readers: u64,
    /// Makes the readers take turns to fetch a whole batch each, as the workers of PyTorch's
    /// DataLoader do. Otherwise all of a rank's readers work on every batch.
    pub whole_batches: bool,
    /// A reader's pause after each sample, as if it decoded the sample. The pause is not part of
    /// the sample's latency.
    pub decode_time: Span,
    /// The number of batches that may be read ahead of the one in use. A reader that has no work in
    /// any of these batches is idle.
    /// Default: 2, or 2 for each reader with `whole_batches`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefetch: Option<u64>,
    /// The number of epochs.
    pub epochs: u64,
    /// Ends each epoch after at most this many steps. The unread samples count as dropped.
    /// Default: as many as the samples fill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<u64>,
    /// Trains for this long, in place of `epochs`. The last epoch is cut short, and its unread
    /// samples count as dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
    /// The number of steps from one barrier across the nodes to the next. Raise it if the warning
    /// `slow_barrier` says so. Above 1, `utilization` is an upper bound, and a limit on it is
    /// judged on the lower bound `utilization_floor`.
    pub sync_every: u64,
    /// The name of a `checkpoint` workload for which training pauses. It needs `checkpoint_every`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// The number of steps from one pause for `checkpoint` to the next, counted across epochs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint_every: Option<u64>,
}

impl Default for Epoch {
    fn default() -> Self {
        Self {
            imitate: None,
            files: None,
            samples_per_file: 1,
            sample_size: None,
            sample_stdev: Bytes(0),
            subfolders: None,
            pattern: Pattern::Sequential,
            keep_open: false,
            read_ahead: false,
            first_reads: Vec::new(),
            fadvise: Fadvise::None,
            footer_size: Bytes(0),
            rows_per_group: None,
            columns: 1,
            columns_read: None,
            row_offsets: false,
            keep_dataset: false,
            dataset: None,
            batch: 1,
            compute: Span::default(),
            readers: 4,
            whole_batches: false,
            decode_time: Span::default(),
            prefetch: None,
            epochs: 1,
            steps: None,
            sync_every: 1,
            staged_by: None,
            duration: None,
            checkpoint: None,
            checkpoint_every: None,
        }
    }
}
