//! How a plan's events fit its workloads.

use super::values::{Checked, Invalid, require};
use super::{Event, Plan};
use crate::text::suggest;
use crate::units::Span;

impl Event {
    /// `plan` must already have moved its `duration` into its workloads.
    pub(super) fn check(&self, plan: &Plan) -> Checked {
        if let Some(name) = self.workload.as_ref().filter(|name| plan.workload(name).is_none()) {
            let reason = format!("names no workload; {}", suggest(name, &plan.workload_names()));
            return Err(Invalid { key: "workload", reason });
        }
        let anchor = self.workload.as_ref().and_then(|name| plan.position(name)).unwrap_or(0);
        if let Some(end) = plan.time_after_start_of(anchor).filter(|end| self.at.0 >= *end) {
            let name = &plan.workloads[anchor].common.name;
            let reason = format!("is never reached: `{name}` runs for {}", Span(end));
            return Err(Invalid { key: "at", reason });
        }
        for (key, text) in [("command", &self.command), ("undo", &self.undo)] {
            let is_usable = |text: &String| !text.trim().is_empty() && !text.contains('\0');
            require(text.iter().all(is_usable), key, "must be a shell command")?;
        }
        require(self.undo.is_none() || self.command.is_some(), "undo", "needs a `command`")?;
        require(self.undo_after.is_none() || self.undo.is_some(), "undo_after", "needs `undo`")
    }
}

impl Plan {
    /// What running it would run on the coordinator.
    pub fn commands(&self) -> impl Iterator<Item = &String> {
        self.events.iter().flat_map(|event| event.command.iter().chain(&event.undo))
    }
}
