//! The result of a whole run.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stallbench_common::facts::{HostFacts, TargetFacts};
use stallbench_common::gpu::GpuFacts;
use stallbench_common::plan::{Plan, Workload, path_key};

use super::fill::Fill;
use super::io500::Io500;
use super::labels::Labels;
use super::problem::Problem;
use super::verdict::LimitVerdict;
use super::warning::Warning;
use super::workload::WorkloadResult;

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunResult {
    #[schemars(range(min = 1, max = FORMAT))]
    pub format: u32,
    pub status: Status,
    /// With none, `passed` means only that the run completed.
    pub limits_checked: usize,
    pub limits: Vec<LimitVerdict>,
    /// The limits on the workloads in `not_run`. They don't count in `status`. If they are all of
    /// the plan's limits, they stand in `limits` instead, as unproven.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits_not_run: Vec<String>,
    /// The workloads that `--only` or the plan's `adapt` left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_run: Vec<String>,
    /// Why the run is invalid or interrupted.
    pub problems: Vec<Problem>,
    /// The nodes that the run went on without, as `on_lost_node = "continue"` lets it.
    #[serde(default)]
    pub lost_nodes: Vec<Problem>,
    pub warnings: Vec<Warning>,
    /// Folders that the run wrote and that may still exist.
    pub leftovers: Vec<String>,
    pub run: RunFacts,
    /// With every `auto` and every target's path filled in.
    pub plan: Plan,
    pub nodes: Vec<Node>,
    /// By target name, for those with `fill`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fills: BTreeMap<String, Fill>,
    /// Those that measured anything, in the plan's order.
    pub workloads: Vec<WorkloadResult>,
    /// Of a plan whose workloads are named as the IO500's phases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub io500: Option<Io500>,
    /// The runs that this one resumed, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_parts: Vec<EarlierPart>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    Invalid,
    Interrupted,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunFacts {
    pub id: String,
    /// The release of stallbench.
    pub version: String,
    /// UTC, by the coordinator's wall clock.
    pub started_at: String,
    pub duration: f64,
    /// As typed, quoted for a shell.
    pub command: String,
    /// The written data comes from it. In hexadecimal.
    pub nonce: String,
    /// How many repeats were asked for.
    pub repeats: u32,
    /// From `--label`.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
}

/// A run that ended early, and that a later one continued with `--resume`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EarlierPart {
    pub run: RunFacts,
    pub status: Status,
    pub problems: Vec<Problem>,
    /// For each workload, how many repeats were finished by then. They were not run again.
    pub finished_repeats: BTreeMap<String, u32>,
    /// The workloads that it ended in, with their figures up to then.
    pub cut_short: Vec<WorkloadResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub name: String,
    pub address: String,
    /// Its monotonic clock minus the coordinator's.
    pub clock_offset: f64,
    /// The widest bound on that offset's error at any release.
    pub clock_error: f64,
    #[serde(flatten)]
    pub host: HostFacts,
    /// If a workload with the key `gpu` ran on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpus: Option<GpuFacts>,
    /// By target name; a user's dataset stands under `dataset:WORKLOAD`, and a target's further
    /// `paths` under `NAME#2` and so on.
    pub targets: BTreeMap<String, TargetFacts>,
}

impl Node {
    /// How it saw each path of the target or dataset `name`.
    pub fn views<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a TargetFacts> + use<'a> {
        let name = name.to_owned();
        (0..).map_while(move |number| self.targets.get(&path_key(&name, number)))
    }
}

/// The key in [`Node::targets`] of the place where `planned` does its I/O.
pub fn disclosure_key(planned: &Workload) -> String {
    match planned.dataset() {
        Some(_) => format!("dataset:{}", planned.common.name),
        None => planned.common.target.clone(),
    }
}

/// How many machines the nodes are on. Several agents can share one.
pub fn host_count<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> usize {
    BTreeSet::from_iter(nodes.into_iter().map(|node| &node.host.boot_id)).len()
}

impl Status {
    /// Whether the figures can be trusted, whatever the limits made of them.
    pub fn is_valid(self) -> bool {
        matches!(self, Status::Passed | Status::Failed)
    }
}

impl RunResult {
    /// How each node saw the place where `planned` does its I/O.
    pub fn views<'a>(
        &'a self,
        planned: &Workload,
    ) -> impl Iterator<Item = &'a TargetFacts> + use<'a> {
        let place = disclosure_key(planned);
        self.nodes.iter().flat_map(move |node| node.views(&place))
    }

    pub fn workload(&self, name: &str) -> Option<&WorkloadResult> {
        self.workloads.iter().find(|workload| workload.name == name)
    }
}
