//! The node's GPUs, for workloads with the key `gpu`.

mod cuda;
mod cufile;
mod library;
mod memory;

use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use stallbench_common::gpu::GpuFacts;
use stallbench_common::node_report::Totals;
use stallbench_common::plan::GpuPath;

pub use cufile::{CuFile, Handle, PathCounts};
pub use memory::GpuMemory;

use self::cuda::Cuda;
use self::library::Loaded;
use crate::failure::{Failure, Outcome, bad_job};

/// A driver that has to wake eight GPUs takes about half of this.
const LOAD_DEADLINE: Duration = Duration::from_secs(60);

// A process can start each library only once, however many runs its agent serves.
static CUDA: OnceLock<Cuda> = OnceLock::new();
static CUFILE: OnceLock<CuFile> = OnceLock::new();

/// Keeps cuFile from leaving `cufile.log` in the current folder, unless the user has named a file.
/// Call it before any thread starts.
pub fn discard_cufile_log() {
    const NAME: &str = "CUFILE_LOGFILE_PATH";
    if std::env::var_os(NAME).is_none() {
        // SAFETY: no other thread exists that could read the environment.
        unsafe { std::env::set_var(NAME, "/dev/null") };
    }
}

/// Loads CUDA, and cuFile if `direct`.
pub fn open(direct: bool) -> Outcome<GpuFacts> {
    let cuda = load_once(&CUDA, cuda::LIBRARY, Cuda::load)?;
    let cufile = direct.then(|| load_once(&CUFILE, cufile::LIBRARY, CuFile::load)).transpose()?;
    let dotted = |version: i32| format!("{}.{}", version / 1000, version % 1000 / 10);
    let driver = std::fs::read_to_string("/sys/module/nvidia/version").ok();
    Ok(GpuFacts {
        devices: cuda.devices.clone(),
        driver: driver.map(|text| text.trim().into()),
        cuda: dotted(cuda.version),
        cufile: cufile.map(|cufile| dotted(cufile.version)),
        counts_fallbacks: cufile.and_then(CuFile::path_counts).is_some(),
    })
}

/// A library that hangs keeps the thread that loads it, but not the agent.
fn load_once<T: Send + Sync>(
    slot: &'static OnceLock<T>,
    name: &str,
    load: fn() -> Loaded<T>,
) -> Outcome<&'static T> {
    if let Some(loaded) = slot.get() {
        return Ok(loaded);
    }
    let (sender, receiver) = mpsc::channel();
    let work = move || sender.send(load().map(|loaded| slot.get_or_init(|| loaded))).is_ok();
    std::thread::Builder::new().spawn(work).map_err(|error| {
        Failure::NodeResources(format!(
            "can't start a thread to load {name}: {error}; raise `ulimit -u`"
        ))
    })?;
    let hung =
        |_| Err(format!("{name} did not start within {LOAD_DEADLINE:?}; check `nvidia-smi`"));
    receiver.recv_timeout(LOAD_DEADLINE).unwrap_or_else(hung).map_err(Failure::NodeResources)
}

/// The libraries that one workload's transfers go through.
#[derive(Clone, Copy)]
pub struct Gpus {
    cuda: &'static Cuda,
    pub cufile: Option<&'static CuFile>,
}

impl Gpus {
    pub fn for_path(path: GpuPath) -> Outcome<Self> {
        let unopened = || bad_job("preflight did not open the GPUs");
        let cufile = (path == GpuPath::Direct).then(|| CUFILE.get().ok_or_else(unopened));
        Ok(Self { cuda: CUDA.get().ok_or_else(unopened)?, cufile: cufile.transpose()? })
    }

    /// A node's ranks have consecutive numbers, so they get its GPUs in turn.
    fn device_of(self, rank: u64) -> usize {
        (rank % self.cuda.devices.len() as u64) as usize
    }

    pub fn numa_node_of(self, rank: u64) -> Option<u32> {
        self.cuda.devices[self.device_of(rank)].numa_node
    }

    pub fn path_counts(self) -> Option<PathCounts> {
        self.cufile?.path_counts()
    }

    /// Counts a phase's bytes as direct only if the counts since `before` cover its `calls`, and none went
    /// through host memory. The counts don't tell the bytes of each path, nor the workloads apart.
    pub fn prove_path(self, before: Option<PathCounts>, calls: u64, totals: &mut Totals) {
        let is_direct = before.zip(self.path_counts()).is_some_and(|(before, after)| {
            after.through_host == before.through_host
                && after.direct.saturating_sub(before.direct) >= calls
        });
        totals.gpu_direct_bytes = if is_direct { totals.cufile_bytes } else { 0 };
    }
}
