//! A back end of known speed. It stores nothing: every file exists, and has any size.

use std::ffi::CStr;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stallbench_agent::storage::{
    Access, Backend, Directory, File, LeaseFile, OnProgress, PlaceInfo, Root, Storage, UploadRules,
};
use stallbench_agent::{AgentClock, Failure, Outcome, StopSignal};
use stallbench_common::clock::duration;
use stallbench_common::facts::{CacheProbe, TargetFacts};
use stallbench_common::op::Op;

pub const TARGET: &str = "/simulated";

/// One node's path to the storage. Operations other than reads and writes take no time.
#[derive(Clone, Copy)]
pub struct Speed {
    /// Transfers queue for this bandwidth, in the order in which they arrive.
    pub bytes_per_second: u64,
    /// Added to each transfer. The latencies of concurrent transfers overlap.
    pub latency: Duration,
}

#[derive(Clone)]
pub struct Device {
    speed: Speed,
    clock: Arc<dyn AgentClock>,
    busy_until: Arc<Mutex<i64>>,
}

impl Device {
    pub fn new(speed: Speed, clock: Arc<dyn AgentClock>) -> Self {
        Self { speed, clock, busy_until: Arc::default() }
    }

    fn transfer(&self, bytes: usize) -> io::Result<usize> {
        let (now, mut busy_until) = (self.clock.now(), self.busy_until.lock().unwrap());
        let service_time = bytes as u64 * 1_000_000_000 / self.speed.bytes_per_second;
        *busy_until = now.max(*busy_until) + service_time as i64;
        let wait = duration(*busy_until - now) + self.speed.latency;
        drop(busy_until);
        self.clock.sleep(wait);
        Ok(bytes)
    }
}

/// Implements methods that ignore their arguments.
macro_rules! constant {
    ($($name:ident($($type:ty),*) -> $output:ty = $value:expr;)*) => {
        $(fn $name(&self, $(_: $type),*) -> $output { $value })*
    };
}

impl Backend for Device {
    fn open(&self, _: &Path, _: StopSignal) -> Outcome<Root> {
        self.parent().map(Root::Directory)
    }
}

impl Storage for Device {
    fn read(&self, _: &File, buffer: &mut [u8], _: u64) -> io::Result<usize> {
        self.transfer(buffer.len())
    }

    fn write(&self, _: &File, buffer: &[u8], _: u64) -> io::Result<usize> {
        self.transfer(buffer.len())
    }

    constant! {
        root() -> &Path = Path::new(TARGET);
        open(&CStr, Access, bool) -> io::Result<File> = Ok(File::Handle(Box::new(())));
        fsync(&File) -> io::Result<()> = Ok(());
        close(File) -> io::Result<()> = Ok(());
        stat(&CStr) -> io::Result<u64> = Ok(u64::MAX);
        remove(&CStr) -> io::Result<()> = Ok(());
        mkdir(&CStr) -> io::Result<()> = Ok(());
        rename(&CStr, &CStr) -> io::Result<()> = Ok(());
        fsync_root() -> io::Result<()> = Ok(());
    }
}

/// The device is also every one of its folders.
impl Directory for Device {
    fn into_storage(self: Box<Self>, _: Option<UploadRules>) -> Arc<dyn Storage> {
        Arc::new(*self)
    }

    fn parent(&self) -> Outcome<Box<dyn Directory>> {
        Ok(Box::new(self.clone()))
    }

    fn child(&self, name: &str) -> Outcome<Box<dyn Directory>> {
        match name.starts_with(stallbench_common::layout::DATASET_PREFIX) {
            true => Err(Failure::io(Op::Open, name, io::ErrorKind::NotFound)),
            false => self.parent(),
        }
    }

    fn make_child(&self, name: &str) -> Outcome<Box<dyn Directory>> {
        self.child(name)
    }

    fn create_lease(self: Box<Self>) -> Outcome<Box<dyn LeaseFile>> {
        Ok(self)
    }

    fn inspect_target(
        &self,
        _: &str,
        _: &str,
        _: bool,
        _: &dyn AgentClock,
    ) -> Outcome<(TargetFacts, PlaceInfo)> {
        let facts = TargetFacts {
            path: TARGET.into(),
            filesystem: "simulated".into(),
            cache_probe: CacheProbe::Works,
            ..TargetFacts::default()
        };
        Ok((facts, PlaceInfo::default()))
    }

    constant! {
        path() -> &Path = Path::new(TARGET);
        names(&str) -> Outcome<Vec<String>> = Ok(Vec::new());
        remove_entries(&dyn Fn(&[u8]) -> bool, OnProgress) -> Outcome = Ok(());
        remove_tree(&str, OnProgress) -> Outcome = Ok(());
        read_text(&str) -> Outcome<String> = Ok(String::new());
        write_text(&str, &str) -> Outcome = Ok(());
        is_marked(&str) -> Outcome<bool> = Ok(true);
        is_unmarked_run_folder(&str) -> bool = false;
        sharing_advice() -> &'static str = "";
    }
}

impl LeaseFile for Device {
    fn renew(&self, _: u64) {}
    fn remove(self: Box<Self>) {}
}
