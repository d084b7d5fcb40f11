//! The places (targets and datasets) that a run uses, and what preflight found out about each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use parking_lot::Mutex;
use stallbench_common::facts::TargetFacts;
use stallbench_common::gpu::GpuFacts;
use stallbench_common::job::{Job, NodeAssignment, Task};
use stallbench_common::node_report::{DatasetScan, NodeReport};
use stallbench_common::place::Place;
use stallbench_common::plan::{Plan, Workload, path_key};
use stallbench_results::result::{Fill, disclosure_key};

use super::handover::Handover;
use crate::cluster::{Cluster, Fault, PhaseRequest};

/// Where a workload does its I/O: one place for each path of its target.
pub fn own_places(plan: &Plan, workload: &Workload) -> Vec<Place> {
    match workload.dataset() {
        Some(path) => vec![Place::Dataset { path: path.clone() }],
        None => plan.target_of(workload).places(),
    }
}

/// The first of its `own_places`.
pub fn place_of(plan: &Plan, workload: &Workload) -> Place {
    own_places(plan, workload).swap_remove(0)
}

/// For a second tier, which has a single path.
pub fn place_named(plan: &Plan, target: &str) -> Place {
    plan.target(target).places().swap_remove(0)
}

/// Every place that a workload uses, with its key in the result's `targets`.
pub fn places_of(plan: &Plan, workload: &Workload) -> impl Iterator<Item = (String, Place)> {
    let second = workload.second_target().map(|(_, name)| (name.into(), place_named(plan, name)));
    let (key, own) = (disclosure_key(workload), own_places(plan, workload).into_iter());
    own.map(move |place| (path_key(&key, place.number()), place)).chain(second)
}

#[derive(Default)]
pub struct PlaceState {
    /// The nodes that use this place.
    pub nodes: BTreeSet<usize>,
    /// True if any workload uses direct I/O here.
    pub direct: bool,
    /// True once the run may have created a folder here.
    pub claimed: bool,
    /// By node. Empty until preflight has passed here.
    pub facts: BTreeMap<usize, TargetFacts>,
    pub scan: Option<DatasetScan>,
    /// Why `clean` may not see that the run reads this dataset.
    pub lease_lapse: Option<String>,
}

pub struct Places {
    pub run_id: String,
    pub stall_limit: Duration,
    pub(super) states: BTreeMap<Place, PlaceState>,
    /// By node, of those that use any.
    pub(super) gpus: BTreeMap<usize, GpuFacts>,
    /// The kept datasets that the run has found or made, by target and folder name.
    pub(super) kept_datasets: Mutex<BTreeSet<(Place, String)>>,
    /// By target name, from the moment that its filling begins.
    pub(super) fills: Mutex<BTreeMap<String, Fill>>,
    /// By the name of the workload that wrote the files, as of its latest repeat.
    pub(super) handovers: Mutex<BTreeMap<String, Handover>>,
}

impl Places {
    pub fn new(run_id: String, stall_limit: Duration) -> Self {
        Self {
            run_id,
            stall_limit,
            states: BTreeMap::new(),
            gpus: BTreeMap::new(),
            kept_datasets: Mutex::default(),
            fills: Mutex::default(),
            handovers: Mutex::default(),
        }
    }

    pub fn facts(&self, place: &Place, node: usize) -> Option<&TargetFacts> {
        self.states.get(place)?.facts.get(&node)
    }

    /// The node that holds the lease of a shared place.
    pub fn first_node(&self, place: &Place) -> Option<usize> {
        self.states.get(place)?.nodes.first().copied()
    }

    /// The number of targets on which this node may hold a folder.
    pub fn claimed_by(&self, node: usize) -> u64 {
        self.states.values().filter(|state| state.claimed && state.nodes.contains(&node)).count()
            as u64
    }

    pub fn scan(&self, place: &Place) -> Option<DatasetScan> {
        self.states.get(place)?.scan
    }

    pub fn disclosure(&self, plan: &Plan, node: usize) -> BTreeMap<String, TargetFacts> {
        let places = plan.workloads.iter().flat_map(|workload| places_of(plan, workload));
        places.filter_map(|(name, place)| Some((name, self.facts(&place, node)?.clone()))).collect()
    }

    /// Runs an untimed task at `place` on `nodes`.
    pub(super) async fn run_task(
        &self,
        cluster: &Cluster,
        place: &Place,
        task: Task,
        nodes: &[usize],
        stall_limit: Duration,
    ) -> Result<Vec<NodeReport>, Fault> {
        let reports = self.reports_of(cluster, place, task, nodes, stall_limit).await?;
        Ok(reports.into_iter().flatten().collect())
    }

    /// Like `run_task`, with `None` for a lost node that the run goes on without.
    pub(super) async fn reports_of(
        &self,
        cluster: &Cluster,
        place: &Place,
        task: Task,
        nodes: &[usize],
        stall_limit: Duration,
    ) -> Result<Vec<Option<NodeReport>>, Fault> {
        let assignments: Vec<_> = nodes
            .iter()
            .zip(0..)
            .map(|(node, position)| NodeAssignment {
                node: *node as u32,
                position,
                ..NodeAssignment::default()
            })
            .collect();
        let job = Job { run_id: self.run_id.clone(), place: place.clone(), task };
        let request =
            PhaseRequest { job, assignments: &assignments, release_from: None, stall_limit };
        Ok(cluster.run_phase(request, &mut ()).await?.reports)
    }
}
