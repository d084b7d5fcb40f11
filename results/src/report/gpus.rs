//! Which GPUs a workload used, and by which path.

use std::collections::BTreeSet;

use stallbench_common::gpu::GpuFacts;
use stallbench_common::metric::format_proven;
use stallbench_common::plan::GpuPath;
use stallbench_common::text::abridge;

use crate::result::{RunResult, WorkloadResult};

pub fn line(result: &RunResult, workload: &WorkloadResult) -> Option<String> {
    let path = match result.plan.workload(&workload.name)?.common.gpu? {
        GpuPath::Copy => "through pinned host memory".into(),
        GpuPath::Direct => match workload.value("gpu_direct_fraction").unwrap_or(0.0) {
            1.0 => "all bytes by GPUDirect Storage".into(),
            share => format!("only {} proven to use GPUDirect Storage", format_proven(share)),
        },
    };
    let models =
        BTreeSet::from_iter(result.nodes.iter().flat_map(|node| &node.gpus).map(GpuFacts::models));
    Some(format!("{path}; a node has {}", abridge(&Vec::from_iter(models), 2)))
}
