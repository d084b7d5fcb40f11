//! How long workloads go on, where the clock ends them.

use std::time::Duration;

use super::declaration::Looping;
use super::values::{Checked, require};
use super::{Plan, Workload};
use crate::units::Span;

impl Workload {
    /// How long all its phases loop, if a `duration` settles that.
    pub fn looping_time(&self) -> Option<Duration> {
        let Looping { duration, phases, ramp_up } = self.kind.spec().looping()?;
        Some((duration?.0 + ramp_up.0) * phases)
    }

    fn loop_for(&mut self, total: Duration) {
        if let Some(looping) = self.kind.spec().looping() {
            self.kind.spec_mut().set_duration(Span(total / looping.phases));
        }
    }
}

impl Plan {
    /// Moves the plan's `duration` into the workloads that can loop and have none of their own.
    /// Those that run one after another get equal shares.
    pub(super) fn share_duration(&mut self) -> Checked {
        let Some(Span(total)) = self.duration.take() else { return Ok(()) };
        let mut groups = self.groups();
        for group in &mut groups {
            group.retain(|index| {
                self.caller_of(&self.workloads[*index]).is_none()
                    && self.workloads[*index]
                        .kind
                        .spec()
                        .looping()
                        .is_some_and(|own| own.duration.is_none())
            });
        }
        groups.retain(|group| !group.is_empty());
        let reason = "applies to no workload: each can't loop or, as in a saved result, has its \
                      own; set WORKLOAD.duration";
        require(!groups.is_empty(), "duration", reason)?;
        for index in groups.iter().flatten() {
            let workload = &mut self.workloads[*index];
            let left = (total / groups.len() as u32).saturating_sub(workload.common.delay.0);
            let name = &workload.common.name;
            require(
                !left.is_zero(),
                "duration",
                format_args!("leaves no time for `{name}` after its `delay`"),
            )?;
            workload.loop_for(left);
        }
        Ok(())
    }

    /// How long the group of `anchor` goes on after that has started, if durations settle it.
    pub(super) fn time_after_start_of(&self, anchor: usize) -> Option<Duration> {
        let anchor = &self.workloads[anchor];
        let members = self.group_of(anchor).into_iter().map(|index| &self.workloads[index]);
        let mut longest = Duration::ZERO;
        for member in members.filter(|member| self.caller_of(member).is_none()) {
            longest = longest.max(member.common.delay.0 + member.looping_time()?);
        }
        Some(longest.saturating_sub(anchor.common.delay.0))
    }
}
