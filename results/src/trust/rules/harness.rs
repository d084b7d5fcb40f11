//! Figures on which the clients' CPUs or stallbench's own work weigh.

use stallbench_common::metric::Unit::{Ratio, Seconds};
use stallbench_common::text::abridge;

use super::streams::BehindSchedule;
use crate::result::{NodeFigures, Round};
use crate::trust::finding::{Bound, Finding};
use crate::trust::rule::{Rule, Subject};

/// False on `null:`, and for a workload that kept the pace that it was given.
pub(crate) fn may_be_held_back(subject: &Subject) -> bool {
    let stalls = subject.value("checkpoint_stall_total").zip(subject.value("stall_total"));
    let for_data = stalls.map_or(1.0, |(part, all)| 1.0 - part / all.max(f64::MIN_POSITIVE));
    let limit = subject.stream().and_then(|spec| spec.throughput_limit);
    let kept_pace = limit.is_some() && BehindSchedule.check(subject).is_none();
    !subject.workload.simulated
        && !kept_pace
        && subject.value("utilization").is_none_or(|used| (1.0 - used) * for_data >= 0.02)
}

/// Workers used up a node's CPUs, or queued for them.
pub struct ClientLimited;

impl ClientLimited {
    pub const SATURATED: f64 = 0.9;
    pub const WAIT_MATTERS: f64 = 0.3;

    pub(crate) fn nodes<'a>(subject: &Subject<'a>) -> Vec<&'a String> {
        let is_limited = |node: &&NodeFigures| {
            node.metrics.get("client_cpu_fraction") > Some(&Self::SATURATED)
                || node.metrics.get("client_cpu_wait_fraction") > Some(&Self::WAIT_MATTERS)
        };
        subject.workload.nodes.iter().filter(is_limited).map(|node| &node.name).collect()
    }
}

impl Rule for ClientLimited {
    fn code(&self) -> &'static str {
        "client_limited"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let names = Self::nodes(subject);
        // A coherence test polls, and puts no load on the storage.
        let is_load = subject.coherence().is_none();
        (!names.is_empty() && is_load && may_be_held_back(subject)).then(|| {
            Finding::lower_bound(Bound::ClientCpu).warn(format!(
                "the client's CPU was the limit on {}: workers used it up or queued for it, so \
                 storage may be faster; give the agents more CPUs, or use more nodes",
                abridge(&names, 4)
            ))
        })
    }
}

/// Workers left the storage waiting while they did work of their own.
pub struct HarnessTime;

impl Rule for HarnessTime {
    fn code(&self) -> &'static str {
        "harness_time"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        const MATTERS: f64 = 0.1;
        let share = subject.value("harness_fraction")?;
        (share > MATTERS && may_be_held_back(subject)).then(|| {
            Finding::lower_bound(Bound::ClientCpu).warn(format!(
                "generating, verifying and evicting data took {} of the workers' time; use more \
                 threads, so that the storage stays busy meanwhile",
                Ratio.format(share)
            ))
        })
    }
}

/// Ranks started far apart, for the length of a round.
pub struct StartSkew;

impl Rule for StartSkew {
    fn code(&self) -> &'static str {
        "start_skew"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        const MATTERS: f64 = 0.05;
        let workload = subject.workload;
        let share = |round: &Round| Some(round.metrics.get("start_skew")? / round.duration);
        let rounds = workload.rounds().filter(|round| !workload.is_housekeeping(round));
        let skewed =
            rounds.filter_map(|round| Some((share(round).filter(|s| *s > MATTERS)?, round)));
        let (share, round) = skewed.max_by(|a, b| a.0.total_cmp(&b.0))?;
        may_be_held_back(subject).then(|| {
            Finding::note(format!(
                "ranks started up to {} apart, {} of one {} round; make it longer, or run fewer \
                 ranks a CPU",
                Seconds.format(share * round.duration),
                Ratio.format(share),
                round.phase
            ))
        })
    }
}

/// A checkpoint started well after it was due.
pub struct LateCheckpoint;

impl Rule for LateCheckpoint {
    fn code(&self) -> &'static str {
        "late_checkpoint"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let late = subject.observed().late_checkpoint?;
        Some(Finding::note(format!(
            "checkpoint {} started {} late, because an earlier one was still being restored, \
             read back or removed, or its folder was slow to appear on the other nodes. That wait \
             is not counted as stall; a longer `interval` avoids it",
            late.number,
            Seconds.format(late.delay)
        )))
    }
}
