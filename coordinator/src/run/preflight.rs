//! The places that a run uses: claiming them, proving them fit, and leaving them again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use stallbench_common::facts::TargetFacts;
use stallbench_common::job::{Job, NodeAssignment, Task};
use stallbench_common::layout::run_folder;
use stallbench_common::node_report::{DatasetScan, NodeReport};
use stallbench_common::place::Place;
use stallbench_common::plan::{Footprint, Kind, Plan, Workload};
use stallbench_common::text::counted;

use crate::cluster::{Cluster, Fault, Phase, fault};
use stallbench_results::result::disclosure_key;

/// A target that takes longer than this for one small operation is not fit to measure.
const PREFLIGHT_PATIENCE: Duration = Duration::from_secs(60);

pub fn place_of(plan: &Plan, workload: &Workload) -> Place {
    match workload.dataset() {
        Some(path) => Place::Dataset { path: path.clone() },
        None => place_named(plan, &workload.common.target),
    }
}

pub fn place_named(plan: &Plan, target: &str) -> Place {
    match plan.target(target) {
        target if target.is_null() => Place::Null,
        target => Place::Target { path: target.path.unwrap_or_default(), shared: target.shared },
    }
}

/// Every place that a workload uses, under the name that discloses it.
fn places_of(plan: &Plan, workload: &Workload) -> impl Iterator<Item = (String, Place)> {
    let second = workload.second_target().map(|(_, name)| (name.into(), place_named(plan, name)));
    [(disclosure_key(workload), place_of(plan, workload))].into_iter().chain(second)
}

#[derive(Default)]
struct Site {
    nodes: BTreeSet<usize>,
    direct: bool,
    /// The run may have a folder here.
    claimed: bool,
    facts: BTreeMap<usize, TargetFacts>,
    scan: Option<DatasetScan>,
}

pub struct Sites {
    pub run_id: String,
    pub stall_limit: Duration,
    sites: BTreeMap<Place, Site>,
}

impl Sites {
    pub fn new(run_id: String, stall_limit: Duration) -> Self {
        Self { run_id, stall_limit, sites: BTreeMap::new() }
    }

    pub fn facts(&self, place: &Place, node: usize) -> Option<&TargetFacts> {
        self.sites.get(place)?.facts.get(&node)
    }

    pub fn scan(&self, place: &Place) -> Option<DatasetScan> {
        self.sites.get(place)?.scan
    }

    pub fn disclosure(&self, plan: &Plan, node: usize) -> BTreeMap<String, TargetFacts> {
        let places = plan.workloads.iter().flat_map(|workload| places_of(plan, workload));
        places.filter_map(|(name, place)| Some((name, self.facts(&place, node)?.clone()))).collect()
    }

    async fn ask(
        &self,
        cluster: &Cluster,
        place: &Place,
        task: Task,
        nodes: &[usize],
        stall_limit: Duration,
    ) -> Result<Vec<NodeReport>, Fault> {
        let assignments: Vec<_> = nodes
            .iter()
            .map(|node| NodeAssignment { node: *node as u32, ..NodeAssignment::default() })
            .collect();
        let job = Job { run_id: self.run_id.clone(), place: place.clone(), task };
        Ok(cluster
            .perform(
                Phase { job, assignments: &assignments, release_from: None, stall_limit },
                &mut (),
            )
            .await?
            .reports
            .into_iter()
            .flatten()
            .collect())
    }

    pub async fn inspect(
        &mut self,
        cluster: &Cluster,
        plan: &Plan,
        footprints: &[Footprint],
    ) -> Result<(), Fault> {
        for (workload, footprint) in plan.workloads.iter().zip(footprints) {
            for (_, place) in places_of(plan, workload) {
                let site = self.sites.entry(place).or_default();
                site.nodes.extend(&footprint.nodes);
                site.direct |= workload.common.direct;
            }
        }
        let places: Vec<_> =
            self.sites.keys().filter(|place| **place != Place::Null).cloned().collect();
        for place in places {
            let site = self.sites.entry(place.clone()).or_default();
            let (nodes, direct) = (Vec::from_iter(site.nodes.iter().copied()), site.direct);
            site.claimed = matches!(place, Place::Target { .. });
            let mut patience = self.stall_limit;
            if site.claimed {
                patience = patience.min(PREFLIGHT_PATIENCE);
                let claimants = if place.is_node_local() { &nodes[..] } else { &nodes[..1] };
                self.ask(cluster, &place, Task::Claim, claimants, patience).await?;
            }
            let reports =
                self.ask(cluster, &place, Task::Inspect { direct }, &nodes, patience).await?;
            let site = self.sites.entry(place).or_default();
            site.facts = nodes
                .iter()
                .zip(&reports)
                .filter_map(|(node, report)| Some((*node, report.target.clone()?)))
                .collect();
            site.scan = reports[0].scan;
            same_files_everywhere(cluster, &nodes, &reports)?;
        }
        plan.workloads
            .iter()
            .zip(footprints)
            .try_for_each(|(workload, footprint)| self.check_dataset(plan, workload, footprint))
    }

    fn check_dataset(
        &self,
        plan: &Plan,
        workload: &Workload,
        footprint: &Footprint,
    ) -> Result<(), Fault> {
        let (Kind::Epoch(epoch), Some(scan)) =
            (&workload.kind, self.scan(&place_of(plan, workload)))
        else {
            return Ok(());
        };
        let links = if scan.skipped > 0 { " (links are not followed)" } else { "" };
        let name = &workload.common.name;
        if let Some(shortage) = epoch.shortage(scan.files, footprint.ranks) {
            let message =
                format!("{name}: the dataset has too few regular files{links}: {shortage}");
            return Err(fault(None, message));
        }
        let missed = epoch.missed_checkpoint(epoch.steps(scan.files, footprint.ranks));
        missed.map_or(Ok(()), |reason| {
            Err(fault(None, format!("{name}: `checkpoint_every` {reason}")))
        })
    }

    /// Every folder that the run may have made.
    pub fn folders(&self, cluster: &Cluster) -> Vec<String> {
        let claimed = self.sites.iter().filter(|(_, site)| site.claimed);
        claimed
            .flat_map(|(place, site)| self.folders_at(cluster, place, site.nodes.iter().copied()))
            .collect()
    }

    fn folders_at(
        &self,
        cluster: &Cluster,
        place: &Place,
        nodes: impl Iterator<Item = usize>,
    ) -> Vec<String> {
        let Place::Target { path, shared } = place else { return Vec::new() };
        let folder =
            |node: Option<u32>| path.join(run_folder(&self.run_id, node)).display().to_string();
        match shared {
            true => vec![folder(None)],
            false => nodes
                .map(|node| {
                    format!("{} on {}", folder(Some(node as u32)), cluster.members[node].name)
                })
                .collect(),
        }
    }

    /// Returns the folders that may be left, and why.
    pub async fn vacate(
        &self,
        cluster: &Cluster,
        task: Task,
        patience: Duration,
    ) -> (Vec<String>, Fault) {
        let (mut leftovers, mut problems) = (Vec::new(), Fault::new());
        for (place, site) in self.sites.iter().filter(|(_, site)| site.claimed) {
            let alive = |node: &usize| !cluster.members[*node].is_gone();
            let mut able: Vec<_> = site.nodes.iter().copied().filter(alive).collect();
            if place.is_node_local() {
                let failures = self
                    .ask(cluster, place, task.clone(), &able, patience)
                    .await
                    .err()
                    .unwrap_or_default();
                let failed = |node: &usize| {
                    !alive(node)
                        || cluster.members[*node].is_busy()
                        || failures.iter().any(|problem| {
                            problem.node.as_ref() == Some(&cluster.members[*node].name)
                        })
                };
                leftovers.extend(self.folders_at(
                    cluster,
                    place,
                    site.nodes.iter().copied().filter(failed),
                ));
                problems.extend(failures);
                continue;
            }
            // The node that made the folder goes first, unless it is stuck. If it fails, one other
            // tries, but only if preflight proved that it sees the same folder.
            able.retain(|node| site.nodes.first() == Some(node) || !site.facts.is_empty());
            able.sort_by_key(|node| cluster.members[*node].is_busy());
            let mut outcome = Err(Fault::new());
            for node in able.into_iter().take(2) {
                if outcome.is_err() {
                    outcome = self.ask(cluster, place, task.clone(), &[node], patience).await;
                }
            }
            // A claim that is still under way can make the folder after we found none.
            let claim_is_open = site.facts.is_empty()
                && site.nodes.first().is_some_and(|node| cluster.members[*node].is_busy());
            if outcome.is_err() || claim_is_open {
                leftovers.extend(self.folders_at(cluster, place, std::iter::empty()));
                problems.extend(outcome.err().unwrap_or_default());
            }
        }
        (leftovers, problems)
    }
}

fn same_files_everywhere(
    cluster: &Cluster,
    nodes: &[usize],
    reports: &[NodeReport],
) -> Result<(), Fault> {
    let files = |report: &NodeReport| counted(report.scan.map_or(0, |scan| scan.files), "file");
    let odd = nodes.iter().zip(reports).filter(|(_, report)| report.scan != reports[0].scan);
    let problems: Fault = odd
        .flat_map(|(node, report)| {
            let message = format!(
                "the dataset differs from what {} sees ({} here, {} there); it must be the same \
                 on every node, and not change",
                cluster.members[nodes[0]].name,
                files(report),
                files(&reports[0])
            );
            fault(Some(&cluster.members[*node].name), message)
        })
        .collect();
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}
