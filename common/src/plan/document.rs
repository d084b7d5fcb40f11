//! A whole plan.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::event::{Event, LossPolicy};
use super::limit_scale::LimitScale;
use super::target::Target;
use super::workload::Workload;
use crate::units::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// Names the result and its folder.
    /// Default: the name of the plan's file.
    #[serde(default)]
    pub name: String,
    /// Fixes the sizes of generated files and the order of reads. The content of the files is new
    /// in each run all the same.
    #[serde(default)]
    pub seed: u64,
    /// A total running time, which is divided evenly among the workloads that can loop and have no
    /// `duration` of their own. Workloads that run at the same time get one share together. A
    /// `stream` divides its share among its `ops`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
    /// What happens when a node is lost after preflight.
    #[serde(default)]
    pub on_lost_node: LossPolicy,
    /// Lets preflight change the plan where a mount refuses a part of it, with the warning
    /// `adapted`. Direct I/O becomes buffered I/O. A workload that still can't run is left out,
    /// unless a limit, another workload or `--versus` needs it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adapt: bool,
    /// The findings that you accept, each as `"CODE"` for all workloads or as `"WORKLOAD.CODE"` for
    /// one. An accepted finding no longer leaves a limit unproven, and every report says that it
    /// was accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accept: Vec<String>,
    /// The places where the workloads do their I/O, with one `[target.NAME]` table for each.
    /// Default: one target, `main`.
    #[serde(default, rename = "target")]
    pub targets: BTreeMap<String, Target>,
    /// The workloads, with one `[[workload]]` table for each. They run in this order, unless one is
    /// `alongside` another.
    /// Required.
    #[serde(default, rename = "workload")]
    pub workloads: Vec<Workload>,
    /// The events of a failure drill, with one `[[event]]` table for each.
    #[serde(default, rename = "event", skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    /// The limits that the run must meet, as in `"save.stall_max" = "<= 60s"`. A name is
    /// `WORKLOAD.METRIC`, or `WORKLOAD.worst_node.METRIC` for a limit that every single node must
    /// meet.
    #[serde(default)]
    pub limits: BTreeMap<String, String>,
    /// Records which limits were scaled to a number of GPUs. stallbench fills this in from
    /// `--limits` and `--gpus`, so don't write it yourself.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub scaled_limits: BTreeMap<String, LimitScale>,
}

impl Plan {
    pub fn target_of(&self, workload: &Workload) -> Target {
        self.target(&workload.common.target)
    }

    pub fn target(&self, name: &str) -> Target {
        self.targets.get(name).cloned().unwrap_or_default()
    }

    /// The folders and buckets in which its workloads do their I/O, each once.
    pub fn used_paths(&self) -> Vec<String> {
        let mut used = Vec::new();
        for planned in &self.workloads {
            let target = self.target_of(planned);
            for path in planned.dataset().map_or(target.all_paths(), std::slice::from_ref) {
                let path = path.display().to_string();
                used.extend((!used.contains(&path)).then_some(path));
            }
        }
        used
    }

    pub fn workload_names(&self) -> Vec<&String> {
        self.workloads.iter().map(|workload| &workload.common.name).collect()
    }

    pub fn workload(&self, name: &str) -> Option<&Workload> {
        self.workloads.iter().find(|workload| workload.common.name == name)
    }
}
