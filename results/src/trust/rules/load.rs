//! Workloads that did not push the storage to its limit, or did not have it to themselves.

use stallbench_common::metric::Statistic;
use stallbench_common::op::Op;
use stallbench_common::plan::StreamOp;

use crate::trust::finding::{Bound, Effect, Finding};
use crate::trust::rule::{Rule, Subject};

/// The workload got nearly all that it asked for, so its own pace held it back.
pub struct KeptUp;

impl Rule for KeptUp {
    fn code(&self) -> &'static str {
        "kept_up"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        const NEARLY_ALL: f64 = 0.9;
        let finding = Finding::lower_bound(Bound::Demand);
        if subject.epoch().is_some_and(|spec| !spec.compute.is_zero()) {
            // An epoch of a single step has no utilization, and yet it waited for its compute.
            return (subject.value("utilization").unwrap_or(1.0) >= NEARLY_ALL).then_some(finding);
        }
        let enough = subject.stream()?.throughput_limit?.0 as f64 * NEARLY_ALL;
        let kept_up = |op: &Op| subject.value(&Statistic::Throughput.name(*op)) >= Some(enough);
        let ops = Vec::from_iter([Op::Read, Op::Write].into_iter().filter(kept_up));
        (!ops.is_empty()).then(|| finding.only(move |m| m.op.is_some_and(|op| ops.contains(&op))))
    }
}

/// Other I/O went on in the same window.
pub struct OtherIo;

impl Rule for OtherIo {
    fn code(&self) -> &'static str {
        "other_io"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        // Unlike in contention, an epoch's own checkpoints count: its readers run on during them.
        let is_concurrent = subject.result.plan.group_of(subject.planned).len() > 1;
        let is_mixed = subject.stream().is_some_and(|spec| spec.ops.contains(&StreamOp::Mixed));
        (is_concurrent || is_mixed).then(|| Finding::lower_bound(Bound::OtherIo))
    }
}

/// The plan has events.
pub struct Drill;

impl Rule for Drill {
    fn code(&self) -> &'static str {
        "drill"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        (!subject.result.plan.events.is_empty()).then(|| Finding::lower_bound(Bound::Drill))
    }
}

/// Each node was measured alone, so no rate is the cluster's.
pub struct OneAtATime;

impl Rule for OneAtATime {
    fn code(&self) -> &'static str {
        "one_at_a_time"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let took_turns = subject.stream()?.one_at_a_time;
        took_turns.then(|| Finding::new(Effect::NotCapacity, "the nodes took turns"))
    }
}
