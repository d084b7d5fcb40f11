//! What this node does for a job: it claims, inspects or vacates a place, or takes a workload's step.

use std::sync::Arc;

use stallbench_common::job::{Job, NodeAssignment, Task};
use stallbench_common::node_report::NodeReport;
use stallbench_common::op::Op;
use stallbench_common::place::Place;

use crate::directory::Directory;
use crate::failure::{Failure, Outcome, if_found, malformed};
use crate::folder::inspect;
use crate::phase::{Phase, SETTLE};
use crate::places::{Known, Places, run_folder_name};
use crate::workloads::{self, Context};

pub fn perform(
    phase: &Arc<Phase>,
    places: &Places,
    Job { run_id, place, task }: Job,
    assignment: NodeAssignment,
) -> Outcome<NodeReport> {
    let run_folder = run_folder_name(&run_id, &place, &assignment)?;
    let done = |()| NodeReport::default();
    let base = match places.open(&place, phase.stop_signal()) {
        // A target that could never be opened holds nothing of ours.
        Err(_) if matches!(task, Task::CleanUp { .. }) && !places.has_used(&place) => None,
        base => base?,
    };
    match (task, base) {
        (Task::Workload(mut task), base) => {
            task.workload.check_resolved().map_err(malformed)?;
            let uploading = workloads::fit_to_parts(&mut task, &place, &assignment);
            workloads::perform(&Context {
                phase,
                places,
                run_id: &run_id,
                place: &place,
                base,
                run_folder,
                task: &task,
                assignment: &assignment,
                known: places.known(&place),
                uploading,
            })
        }
        (_, None) => Ok(NodeReport::default()),
        (Task::Claim, Some(target)) => places.claim(&place, target, run_folder).map(done),
        (Task::CleanUp { keep }, Some(target)) => places
            .vacate(&place, &*target, &run_folder, keep, &mut || phase.pulse(Op::Remove))
            .map(done),
        (Task::Inspect { direct }, Some(base)) => {
            let (report, known) = match &place {
                Place::Dataset { path } => {
                    inspect::dataset(&places.open_folder(path)?, direct, &mut || {
                        phase.pulse(Op::List)
                    })?
                }
                _ => inspect_target(phase, &*base, &run_folder, assignment.node, direct)?,
            };
            places.remember(&place, known);
            Ok(report)
        }
    }
}

/// Proves that this node sees the run's folder, which another made, and can write in it.
fn inspect_target(
    phase: &Phase,
    target: &dyn Directory,
    run: &str,
    node: u32,
    direct: bool,
) -> Outcome<(NodeReport, Known)> {
    let find = || {
        phase.pulse(Op::Open)?;
        let is_marked = if_found(target.child(run).and_then(|folder| folder.is_marked(run)))?;
        Ok(is_marked.filter(|is_marked| *is_marked))
    };
    phase.settle(SETTLE / 6, find)?.ok_or_else(|| {
        Failure::unusable(
            target.path(),
            format!("{:?} is not shared: {}", target.path(), target.sharing_advice()),
        )
    })?;
    phase.pulse(Op::Write)?;
    let (facts, residency) = target.inspect(run, &format!(".trial-{node}"), direct)?;
    let report = NodeReport { target: Some(facts), ..NodeReport::default() };
    Ok((report, Known { residency, listing: None }))
}
