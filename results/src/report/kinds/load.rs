//! How reports present a `load` workload.

use stallbench_common::op::Op;
use stallbench_common::plan::Load;

use super::presentation::Presentation;
use super::rows;
use crate::result::WorkloadResult;

pub fn present(spec: &Load, workload: &WorkloadResult, defaults: Presentation) -> Presentation {
    let summary = [
        ("load", "{load_mean±} mean, {load_max} max, until the last node is ready"),
        ("read", &rows::operation(workload.kind, Op::Read)),
    ];
    Presentation {
        description: format!("{} of weights read by every node", spec.bytes),
        summary: rows::fill_all(workload, summary),
        contention_metrics: [workload.kind.headlines(), &["read_p99"]].concat(),
        latency_ops: vec![Op::Read, Op::Open],
        node_metrics: vec!["load_mean"],
        ..defaults
    }
}
