//! The keys that workloads of every kind have, and the values that several kinds share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ranks::RanksPerNode;
use super::target::MAIN_TARGET;
use super::values::NodeChoice;
use crate::units::{Bytes, Span};

/// The keys of every kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Common {
    /// Names the workload in limits, in `--set` and in reports. It may have letters, digits, `-`
    /// and `_`.
    /// Default: the workload's `kind`.
    pub name: String,
    /// The name of the target on which the workload does its I/O.
    pub target: String,
    /// The nodes that run the workload: a count, a percentage such as `"50%"`, or a host list such
    /// as `"n[01-08]"`. A count or a percentage takes the run's first nodes.
    /// Default: all nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<NodeChoice>,
    /// The number of ranks on each node. A rank stands for one process of the job, which usually
    /// drives one GPU. A list gives one count for each of the workload's nodes, in the run's order.
    /// `"auto"` is for a `checkpoint` with a `model`: it spreads the model's ranks evenly over the
    /// nodes, and puts at most eight on each with `subset`.
    pub ranks_per_node: RanksPerNode,
    /// The size of one read or write.
    pub block_size: Bytes,
    /// Opens files with `O_DIRECT`, which bypasses the page cache. `block_size` must then be a
    /// multiple of 512 and of the alignment that the mount needs, but files may have any size.
    /// Preflight fails on a filesystem that rejects direct I/O.
    pub direct: bool,
    /// How bytes move between a file and memory.
    pub engine: IoEngine,
    /// Moves the data to and from the memory of an NVIDIA GPU. It works in a `checkpoint`, `epoch`,
    /// `kv-cache`, `load` or `stream`.
    /// Default: host memory only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<GpuPath>,
    /// Follows each timed open with the `fstat`, `ioctl` and `lseek` calls that Python's `open()`
    /// makes. They count in the open's latency.
    pub python_open: bool,
    /// How the workload treats the clients' page cache.
    pub cache: CachePolicy,
    /// Compares every byte that is read with what was written, and afterwards reads back, untimed,
    /// all that the workload wrote. Without `verify`, each read checks only a small sample of its
    /// bytes.
    pub verify: bool,
    /// Pins the worker threads to CPUs or to NUMA nodes. With `gpu` and no pinning, a rank's
    /// threads run on the NUMA node of their GPU.
    pub pin: Pinning,
    /// Raises the workload's size to what the target writes in about this time, at the speed that
    /// preflight measures. The size is the `bytes_per_rank` of a `stream` or a `checkpoint`, or the
    /// `files` of an `epoch`. It can't be used with a bucket or with `paths`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_time: Option<Span>,
    /// The longest time that one repeat of the workload may take, including its preparation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    /// The name of another workload, with which this one runs at the same time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alongside: Option<String>,
    /// How long this workload waits before it starts, after the workloads that it runs `alongside`
    /// have started.
    pub delay: Span,
}

impl Default for Common {
    fn default() -> Self {
        Self {
            name: String::new(),
            target: MAIN_TARGET.into(),
            nodes: None,
            ranks_per_node: RanksPerNode::Each(1),
            block_size: Bytes(4 << 20),
            direct: false,
            engine: IoEngine::Syscall,
            gpu: None,
            python_open: false,
            cache: CachePolicy::Evict,
            verify: false,
            pin: Pinning::None,
            write_time: None,
            timeout: None,
            alongside: None,
            delay: Span::default(),
        }
    }
}

impl Common {
    /// What offsets and lengths are rounded to: a sector or a page for direct I/O.
    pub fn alignment(&self) -> u64 {
        match (self.direct, self.block_size.0 % 4096) {
            (false, _) => 1,
            (true, 0) => 4096,
            (true, _) => 512,
        }
    }

    /// Whether files' pages must be dropped after use. Direct I/O leaves none.
    pub fn evicts(&self) -> bool {
        self.cache == CachePolicy::Evict && !self.direct
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CachePolicy {
    /// Drops the files' pages from the cache before they are read.
    Evict,
    /// Leaves the pages in the cache because you mean to measure it, so cached reads can meet
    /// limits.
    Keep,
    /// Leaves the pages in the cache, but a figure still meets a limit only if its bytes came from
    /// the storage.
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Pinning {
    /// The kernel places the threads.
    None,
    /// Each thread gets the next of the CPUs that the agent may use.
    Cpu,
    /// Each thread gets the next of the NUMA nodes that the agent may use.
    Numa,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    /// Each rank has files of its own.
    FilePerRank,
    /// All ranks use the same file.
    SharedFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Pattern {
    /// In order, from first to last.
    Sequential,
    /// In a shuffled order, with each one once in a pass.
    Random,
}

/// How bytes move between a file and a worker's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum IoEngine {
    /// Read and write calls, which are blocking or queued.
    Syscall,
    /// Copies from and to a memory map, so that page faults do the I/O. It works in an `epoch`,
    /// `load` or `stream`, and not with `direct`.
    Mmap,
}

/// How bytes move between a file and a GPU's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GpuPath {
    /// Each transfer goes through pinned host memory, and includes a copy to or from the GPU.
    Copy,
    /// Each transfer uses GPUDirect Storage. This also sets `direct = true`.
    Direct,
}

/// The `posix_fadvise` calls that a reader makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fadvise {
    /// No advice is given.
    None,
    /// Given once for each file, which doubles the file's read-ahead.
    Sequential,
    /// Only in an `epoch`. Given for the wanted chunks of a row group before they are read. With
    /// `pattern = "random"` and `keep_open`, it is given for every group before the epoch.
    Willneed,
}
