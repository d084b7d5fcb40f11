//! One time axis for the workloads that ran together, so that their charts line up.

use super::Side;
use super::axis::{Axis, largest};
use crate::result::{Repeat, WorkloadResult};
use stallbench_common::plan::Checkpoint;

impl<'a> Side<'a> {
    /// The repeat that charts show.
    fn shown(&self, workload: &'a WorkloadResult) -> Option<&'a Repeat> {
        workload.repeats.get(self.workload.repeats.len().checked_sub(1)?)
    }

    /// For the times of its last repeat, of which `span` must be seen.
    pub(super) fn time_axis(&self, span: f64) -> Axis {
        let plan = &self.result.plan;
        let group = self.planned.map(|planned| plan.group_of(planned)).unwrap_or_default();
        let members =
            group.iter().filter_map(|at| self.result.workload(&plan.workloads[*at].common.name));
        let repeats: Vec<_> = members.filter_map(|member| self.shown(member)).collect();
        let own = self.shown(self.workload).map_or(0.0, |repeat| repeat.origin);
        let start = repeats.iter().map(|repeat| repeat.origin).fold(own, f64::min);
        let ends = repeats.iter().map(|r| r.origin + r.series.ops.len() as f64 * r.series.interval);
        Axis::time(largest(ends.chain([own + span])) - start).with_origin(own - start)
    }

    /// When an epoch stood still for its checkpoints, in the times of its last repeat.
    pub(super) fn pauses(&self) -> Option<Vec<[f64; 2]>> {
        let called = self.shown(self.result.workload(self.planned?.called_checkpoint()?)?)?;
        let shift = called.origin - self.shown(self.workload)?.origin;
        let taken = called.rounds.iter().filter(|round| round.phase == Checkpoint::SAVE.name);
        Some(taken.map(|round| [0.0, round.duration].map(|at| shift + round.start + at)).collect())
    }
}
