//! Times in which stallbench itself was not running.

use stallbench_common::metric::{Definition, Unit::Count, Unit::Seconds};
use stallbench_common::plan::KindName;
use stallbench_common::text::abridge;

use crate::trust::finding::{Effect, Finding};
use crate::trust::rule::{Rule, Subject};

/// A pause is charged to the storage, so it can cause a miss. One that also gives the storage a rest
/// from other work can cause a pass, unless it is shorter than this share of the time.
const NEGLIGIBLE: f64 = 0.01;

fn finding(subject: &Subject, seconds: f64, lightens_load: bool, reason: String) -> Finding {
    let repeats = subject.workload.repeats.iter();
    let time: f64 = repeats.map(|each| each.series.interval * each.series.ops.len() as f64).sum();
    let finding = Finding::new(Effect::NoEvidence, reason).only(Definition::depends_on_storage);
    if lightens_load && seconds > NEGLIGIBLE * time { finding } else { finding.only_worsening() }
}

/// The coordinator was suspended while nodes depended on it.
pub struct CoordinatorPaused;

impl Rule for CoordinatorPaused {
    fn code(&self) -> &'static str {
        "coordinator_paused"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let seconds = subject.observed().coordinator_pause;
        let has_neighbours = subject.result.plan.has_neighbours(subject.planned);
        // The other workloads run each phase without hearing from the coordinator.
        let depends_on_it = has_neighbours
            || subject.workload.kind == KindName::Checkpoint
            || subject.epoch().is_some_and(|spec| !spec.compute.is_zero())
            || subject.workload.repeats.iter().any(|repeat| !repeat.events.is_empty());
        (seconds > 0.0 && depends_on_it).then(|| {
            let length = Seconds.format(seconds);
            let reason = format!("the coordinator was paused for {length}");
            finding(subject, seconds, has_neighbours, reason).warn(format!(
                "the coordinator was suspended or had no CPU for {length}. The nodes' wait for it \
                 is in the figures, but is not the storage's fault; run it on a host that is less \
                 busy"
            ))
        })
    }
}

/// An agent was suspended in a timed window.
pub struct AgentPaused;

impl Rule for AgentPaused {
    fn code(&self) -> &'static str {
        "agent_paused"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let pauses = &subject.observed().agent_pauses;
        let longest = Seconds.format(pauses.values().copied().reduce(f64::max)?);
        let names = abridge(&Vec::from_iter(pauses.keys()), 4);
        // The storage was spared only these nodes' share of the load.
        let nodes = subject.workload.nodes.len();
        let seconds = pauses.values().sum::<f64>() / nodes.max(1) as f64;
        let lightens_load = nodes > 1 || subject.result.plan.has_neighbours(subject.planned);
        let reason = format!("an agent was paused for {longest}");
        // No pause explains a broken lock or a missing name.
        let counts_faults = subject.coherence().is_some();
        let finding = finding(subject, seconds, lightens_load, reason)
            .only(move |m| m.depends_on_storage() && !(counts_faults && m.unit == Count));
        Some(finding.warn(format!(
            "the agent on {names} was suspended or had no CPU for up to {longest}. That time is in \
             the figures, but is not the storage's fault; run it again on nodes that are less busy"
        )))
    }
}
