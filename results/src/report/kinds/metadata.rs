//! How reports present a `metadata` workload.

use stallbench_common::op::Op::{self, *};

use super::presentation::{BarChart, Presentation};
use super::rows;
use crate::result::WorkloadResult;

pub fn present(workload: &WorkloadResult, defaults: Presentation) -> Presentation {
    let mut ops = Vec::from_iter(workload.kind.declaration().operations.iter().map(|(op, _)| *op));
    // These happen within the phases of other operations, so their rates would only repeat those.
    ops.retain(|op| !matches!(op, Read | Write | Fsync | Close));
    let row = |op: &Op| {
        let label = if *op == Open { "open, read" } else { op.name() };
        (label, rows::operation(workload.kind, *op))
    };
    Presentation {
        summary: rows::fill_all(workload, ops.iter().map(row)),
        latency_ops: vec![Create, Stat, Remove, Open, List, Rename, Mkdir, Rmdir],
        bar_chart: Some(BarChart::of_rates(ops)),
        ..defaults
    }
}
