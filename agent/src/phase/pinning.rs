//! Tying workers to CPUs or NUMA nodes. A worker touches its buffer first, so its memory follows.

use std::collections::BTreeMap;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use stallbench_common::plan::Pinning;

use crate::failure::{Failure, Outcome};

fn refused(errno: rustix::io::Errno) -> Failure {
    Failure::NodeResources(format!("can't pin a worker: {errno}; remove `pin` from the plan"))
}

/// The sets of CPUs that workers take in turn, out of those that the agent may use.
pub fn homes(pin: Pinning) -> Outcome<Vec<CpuSet>> {
    if pin == Pinning::None {
        return Ok(Vec::new());
    }
    let allowed = sched_getaffinity(None).map_err(refused)?;
    let mut homes: BTreeMap<usize, CpuSet> = BTreeMap::new();
    for cpu in (0..CpuSet::MAX_CPU).filter(|cpu| allowed.is_set(*cpu)) {
        homes.entry(if pin == Pinning::Numa { numa_node(cpu) } else { cpu }).or_default().set(cpu);
    }
    Ok(homes.into_values().collect())
}

/// A kernel without NUMA support lists none, and then all CPUs are one node.
fn numa_node(cpu: usize) -> usize {
    let mut entries = std::fs::read_dir(format!("/sys/devices/system/cpu/cpu{cpu}"))
        .into_iter()
        .flatten()
        .flatten();
    entries
        .find_map(|entry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok())
        .unwrap_or(0)
}

/// Pins the calling thread, if there are `homes`.
pub fn settle(homes: &[CpuSet], turn: u64) -> Outcome {
    match (turn as usize).checked_rem(homes.len()) {
        Some(home) => sched_setaffinity(None, &homes[home]).map_err(refused),
        None => Ok(()),
    }
}
