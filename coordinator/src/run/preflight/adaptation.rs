//! `adapt = true`: does without what a mount refuses, instead of refusing the plan.

use stallbench_common::capabilities::FileOperation;
use stallbench_common::facts::TargetFacts;
use stallbench_common::plan::{Footprint, GpuPath, Kind, Plan, Workload};
use stallbench_results::result::{Warning, code};

use super::fit::{misalignment, shortcoming};
use crate::run::places::{Places, places_of};

/// A workload that sizes itself takes at most one in so many of the free bytes or inodes.
pub const SHARE_OF_FREE: u64 = 4;

#[derive(Default)]
pub struct Adaptation {
    pub left_out: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl Places {
    /// A workload that can't run stays in the plan, to be refused, unless `may_leave_out` its name.
    pub fn adapt(
        &self,
        plan: &mut Plan,
        footprints: &[Footprint],
        may_leave_out: impl Fn(&str) -> bool,
    ) -> Adaptation {
        let (mut adaptation, given) = (Adaptation::default(), plan.clone());
        for (workload, footprint) in
            plan.workloads.iter_mut().zip(footprints).filter(|_| given.adapt)
        {
            let places = Vec::from_iter(places_of(&given, workload).map(|(_, place)| place));
            let of_place =
                |at| footprint.nodes.iter().filter_map(move |node| self.facts(at, *node));
            let views = Vec::from_iter(places.iter().flat_map(of_place));
            let name = workload.common.name.clone();
            let mut warn = |message| {
                adaptation.warnings.push(Warning::new(code::ADAPTED, Some(&name), message))
            };

            let may_buffer = workload.common.direct && workload.common.gpu != Some(GpuPath::Direct);
            if may_buffer && views.iter().any(|view| refuses_direct(workload, view)) {
                workload.common.direct = false;
                warn("the mount refuses its direct I/O, so it went through the page cache".into());
            }
            if let (Kind::Metadata(spec), Some(free)) =
                (&mut workload.kind, views.iter().filter_map(|view| view.free_inodes).min())
                && spec.stonewall.is_some()
                && !has_readers(&given, &name)
            {
                spec.files_per_rank =
                    spec.files_per_rank.min((free / SHARE_OF_FREE / footprint.ranks).max(1));
            }
            let cause = views.iter().find_map(|view| shortcoming(workload, footprint, view));
            if let Some(cause) =
                cause.filter(|_| may_leave_out(&name) && is_dispensable(&given, &name))
            {
                warn(format!("it was left out, since {cause}"));
                adaptation.left_out.push(name);
            }
        }
        if adaptation.left_out.len() == plan.workloads.len() {
            Adaptation::default()
        } else {
            adaptation
        }
    }
}

/// Preflight has tried a place again without direct I/O if that failed.
fn refuses_direct(workload: &Workload, view: &TargetFacts) -> bool {
    let Some(can) = &view.capabilities else { return false };
    !view.direct_requested
        || misalignment(workload, can).is_some()
        || (workload.files_of().is_empty() && needs_buffered_writes(view))
}

/// FUSE sends the pieces of a large direct write at once, and so in any order.
pub fn needs_buffered_writes(view: &TargetFacts) -> bool {
    view.refuses(FileOperation::UnorderedWrite)
}

fn has_readers(plan: &Plan, name: &String) -> bool {
    plan.workloads.iter().flat_map(Workload::writers).any(|writer| writer == name)
}

/// No other workload needs it.
fn is_dispensable(plan: &Plan, name: &String) -> bool {
    let is_alone = plan.workload(name).is_some_and(|workload| plan.group_of(workload).len() == 1);
    is_alone && !has_readers(plan, name)
}
