//! A workload as charts see it: its figures, its presentation and its time axis.

use stallbench_common::plan::{Checkpoint, Workload};

use super::axis::{Axis, largest};
use crate::report::kinds::{Presentation, presentation};
use crate::result::{Repeat, RunResult, WorkloadResult};

pub struct PlottedWorkload<'a> {
    /// `a` or `b` in a comparison.
    pub letter: Option<char>,
    pub result: &'a RunResult,
    pub workload: &'a WorkloadResult,
    pub planned: Option<&'a Workload>,
    pub presentation: Presentation,
}

impl<'a> PlottedWorkload<'a> {
    pub fn new(letter: Option<char>, result: &'a RunResult, workload: &'a WorkloadResult) -> Self {
        let planned = result.plan.workload(&workload.name);
        Self { letter, result, workload, planned, presentation: presentation(result, workload) }
    }

    /// The CSS class and the label of the `index`th line. For one run, each line has its own
    /// colour. In a comparison, each run has a colour and each line a dash pattern.
    pub fn style(&self, index: usize, name: &str) -> (String, String) {
        match self.letter {
            None => (name.into(), name.into()),
            Some(letter) => (
                format!("side-{letter} dash-{index}"),
                format!("{} {name}", letter.to_ascii_uppercase()),
            ),
        }
    }

    /// Charts show this workload's last repeat. Returns the same repeat of `workload`.
    fn charted_repeat(&self, workload: &'a WorkloadResult) -> Option<&'a Repeat> {
        workload.repeats.get(self.workload.repeats.len().checked_sub(1)?)
    }

    /// The time axis of the last repeat, at least `span` seconds long. Workloads that ran together
    /// share it, so that their charts line up.
    pub fn time_axis(&self, span: f64) -> Axis {
        let plan = &self.result.plan;
        let group = self.planned.map(|planned| plan.group_of(planned)).unwrap_or_default();
        let members =
            group.iter().filter_map(|at| self.result.workload(&plan.workloads[*at].common.name));
        let repeats: Vec<_> = members.filter_map(|member| self.charted_repeat(member)).collect();
        let own = self.charted_repeat(self.workload).map_or(0.0, |repeat| repeat.origin);
        let start = repeats.iter().map(|repeat| repeat.origin).fold(own, f64::min);
        let ends = repeats.iter().map(|r| r.origin + r.series.ops.len() as f64 * r.series.interval);
        Axis::time(largest(ends.chain([own + span])) - start).with_origin(own - start)
    }

    /// The start and end of each pause for a checkpoint, on the last repeat's time axis.
    pub fn pauses(&self) -> Option<Vec<[f64; 2]>> {
        let checkpoints =
            self.charted_repeat(self.result.workload(self.planned?.called_checkpoint()?)?)?;
        let shift = checkpoints.origin - self.charted_repeat(self.workload)?.origin;
        let taken = checkpoints.rounds.iter().filter(|round| round.phase == Checkpoint::SAVE.name);
        Some(taken.map(|round| [0.0, round.duration].map(|at| shift + round.start + at)).collect())
    }
}

/// Says which repeat a chart shows, if there is a choice.
pub fn last_repeat_note(workload: &WorkloadResult) -> &'static str {
    if workload.repeats.len() > 1 { " The last repeat is shown." } else { "" }
}
