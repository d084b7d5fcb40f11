//! cuFile goes through host memory wherever it can't do better, and reports no error for that.

use stallbench_common::metric::{Requirement, format_proven};
use stallbench_common::plan::GpuPath;
use stallbench_common::text::abridge;

use crate::trust::finding::{Caveat, Effect, Finding};
use crate::trust::rule::{Rule, Subject};

/// Not all bytes of `gpu = "direct"` are shown to have taken that path.
pub struct GpuFallback;

impl Rule for GpuFallback {
    fn code(&self) -> &'static str {
        "gpu_fallback"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        subject.planned.common.gpu.filter(|path| *path == GpuPath::Direct)?;
        let share = subject.value("gpu_direct_fraction").unwrap_or(0.0);
        if share >= 1.0 {
            return None;
        }
        let nodes = subject.workload.nodes.iter();
        let doubted = nodes.filter(|node| node.metrics.get("gpu_direct_fraction") != Some(&1.0));
        let names = Vec::from_iter(doubted.map(|node| &node.name));
        let facts = subject.result.nodes.iter().filter(|node| names.contains(&&node.name));
        let cause = match facts
            .filter_map(|node| node.gpus.as_ref())
            .find(|gpus| !gpus.counts_fallbacks)
        {
            Some(gpus) => format!(
                "cuFile {} doesn't tell which path it took; use a version from 1.15 to 1.20",
                gpus.cufile.as_deref().unwrap_or("of that version")
            ),
            None => "cuFile went through host memory, routed transfers dynamically, or did not count them all; check the \
                     filesystem and the driver with `gdscheck -p`, or measure with `gpu = \"copy\"`"
                .into(),
        };
        let percent = format_proven(share);
        let reason =
            format!("only {percent} of the bytes are shown to have gone by GPUDirect Storage");
        let warning = format!("{reason}: on {}, {cause}", abridge(&names, 4));
        let finding = Finding::new(Effect::NoEvidence, reason).warn(warning);
        let finding = finding.only(|metric| metric.requires != Some(Requirement::GpuDirect));
        Some(finding.labelled(Caveat::GpuFallback))
    }
}
