//! Runs and workloads that did not do all that was asked, or not on storage.

use stallbench_common::metric::{Contention, Requirement, Unit};
use stallbench_common::text::abridge;
use stallbench_common::units::format_seconds;

use crate::result::{EarlierPart, RunResult, Status};
use crate::trust::finding::{Caveat, Effect, Finding};
use crate::trust::rule::{Rule, RunRule, Subject};

/// The run ended in a fault or a signal.
pub struct InvalidRun;

impl Rule for InvalidRun {
    fn code(&self) -> &'static str {
        "invalid_run"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        Self::reason(subject.result).map(|reason| Finding::new(Effect::NoEvidence, reason))
    }
}

impl InvalidRun {
    /// It holds for workloads that never started, too.
    pub fn reason(result: &RunResult) -> Option<&'static str> {
        match result.status {
            Status::Invalid => Some("the run is invalid"),
            Status::Interrupted => Some("the run was interrupted"),
            Status::Passed | Status::Failed => None,
        }
    }
}

/// The target is `null:`.
pub struct Simulated;

impl Rule for Simulated {
    fn code(&self) -> &'static str {
        "simulated"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        subject.workload.simulated.then(|| {
            Finding::new(Effect::NoEvidence, "it ran on null:, not on storage")
                .labelled(Caveat::Simulated)
                .warn("it ran on null:, so the figures describe stallbench and no storage")
        })
    }
}

/// A repeat did not run to its end.
pub struct Incomplete;

impl Rule for Incomplete {
    fn code(&self) -> &'static str {
        "incomplete"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let finding = Finding::new(Effect::NoEvidence, "the workload did not finish")
            .labelled(Caveat::Incomplete);
        match subject.workload.rounds().find(|round| round.cut_short) {
            _ if subject.workload.complete => None,
            None => Some(finding),
            Some(round) => Some(finding.warn(format!(
                "its last {} round was cut short after {}. The figures include that part, although \
                 no witness, cache probe or final fsync covers it",
                round.phase,
                Unit::Seconds.format(round.duration)
            ))),
        }
    }
}

/// The workload went on without a node. That can only lower its rates, but it shortens its waits.
pub struct Degraded;

impl Rule for Degraded {
    fn code(&self) -> &'static str {
        LostNode.code()
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        subject.workload.degraded.then(|| {
            Finding::new(Effect::NoEvidence, "a lost node lightened the load")
                .only(|metric| !metric.is_rate() && metric.requires != Some(Requirement::Events))
                .labelled(Caveat::Degraded)
        })
    }
}

/// The run lost a node, so no rate is that of the cluster that the result lists.
pub struct ShrunkCluster;

impl Rule for ShrunkCluster {
    fn code(&self) -> &'static str {
        LostNode.code()
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let has_losses = !subject.result.lost_nodes.is_empty();
        has_losses.then(|| Finding::new(Effect::NotCapacity, "a node was lost"))
    }
}

/// Names the nodes that the run went on without.
pub struct LostNode;

impl RunRule for LostNode {
    fn code(&self) -> &'static str {
        "lost_node"
    }

    fn check(&self, result: &RunResult) -> Vec<String> {
        let losses = result.lost_nodes.iter().take(4).map(|loss| {
            format!(
                "the run went on without {}: {}; its share of the work was left undone from then \
                 on, and the other nodes read their own files",
                loss.node.as_deref().unwrap_or_default(),
                loss.message
            )
        });
        losses.collect()
    }
}

/// The result holds the work of earlier runs too.
pub struct Resumed;

impl RunRule for Resumed {
    fn code(&self) -> &'static str {
        "resumed"
    }

    fn check(&self, result: &RunResult) -> Vec<String> {
        let describe = |part: &EarlierPart| {
            let finished = part.finished_repeats.iter().map(|(name, repeats)| {
                match *repeats == result.run.repeats {
                    true => name.clone(),
                    false => format!("{name} ({repeats} of {} repeats)", result.run.repeats),
                }
            });
            let finished = abridge(&Vec::from_iter(finished), 8);
            let finished = if finished.is_empty() { "nothing" } else { &finished };
            let cause = part.problems.first().map_or(String::new(), |problem| {
                if problem.is_not_ended() {
                    return " (its coordinator was killed)".into();
                }
                let node = problem.node.as_ref().map(|node| format!("{node}: "));
                format!(" ({}{})", node.unwrap_or_default(), problem.message)
            });
            let mut text = format!(
                "this continues the run of {}, which stopped after {}{cause}. It had finished \
                 {finished}",
                part.run.started_at,
                format_seconds(part.run.duration)
            );
            if !part.cut_short.is_empty() {
                let names = Vec::from_iter(part.cut_short.iter().map(|workload| &workload.name));
                text += &format!(
                    ". It cut {} short; those figures are under `earlier_parts`, and their maxima \
                     still count against limits",
                    abridge(&names, 8)
                );
            }
            text
        };
        result.earlier_parts.iter().map(describe).collect()
    }
}

/// An epoch that was to pause for checkpoints never did.
pub struct NoCheckpoint;

impl Rule for NoCheckpoint {
    fn code(&self) -> &'static str {
        "no_checkpoint"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        (subject.value("checkpoint_stall_total")? == 0.0).then(|| {
            Finding::new(Effect::NoEvidence, "it never got to a checkpoint").warn(
                "it ended before its first checkpoint; lower `checkpoint_every`, or run longer",
            )
        })
    }
}

/// A workload that was to run alongside others never met them.
pub struct NoOverlap;

impl Rule for NoOverlap {
    fn code(&self) -> &'static str {
        "no_overlap"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        subject.value("contended_fraction").filter(|share| *share == 0.0)?;
        let warning = "no workload alongside was at work while it ran; shorten a `delay`, or set the \
                       plan's `duration`";
        // Checkpoints that training pauses for are a part of that job, which may have met them.
        let job_met_them = subject.neighbours().any(|(keys, other)| {
            keys.called_checkpoint().is_some_and(|name| *name == subject.workload.name)
                && other.value("contended_fraction") > Some(0.0)
        });
        if job_met_them {
            return Some(Finding::note(warning));
        }
        // Only the `quiet_` figures claim no more than was measured.
        let finding =
            Finding::flattering(Effect::NoEvidence, "it never met the workloads alongside")
                .only(|m| m.depends_on_storage() && m.confined_to != Some(Contention::Quiet));
        Some(finding.warn(warning))
    }
}
