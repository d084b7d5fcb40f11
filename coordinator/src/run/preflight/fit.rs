//! Fits a plan to what its mounts can do, or says why it doesn't fit.

use std::collections::BTreeSet;

use stallbench_common::capabilities::Capabilities;
use stallbench_common::capabilities::FileOperation::FolderRename;
use stallbench_common::facts::TargetFacts;
use stallbench_common::place::Place;
use stallbench_common::plan::{Commit, Footprint, Kind, Plan, Workload};
use stallbench_common::text::grouped;

use crate::cluster::{AgentHandle, Cluster, Fault, fault};
use crate::run::places::{Places, own_places, places_of};

/// One node, and how it sees a place.
type View<'a> = (&'a AgentHandle, &'a TargetFacts);

/// Commits by marker where a folder can't be renamed and the plan leaves the choice open. Refuses
/// whatever else a mount can't do.
pub fn adapt(
    cluster: &Cluster,
    places: &Places,
    plan: &mut Plan,
    footprints: &[Footprint],
) -> Result<(), Fault> {
    for (index, footprint) in footprints.iter().enumerate() {
        let (workload, mut renames) = (&plan.workloads[index], true);
        check_paths_alike(cluster, places, &own_places(plan, workload), footprint)?;
        for (_, place) in places_of(plan, workload) {
            let view = |node: &usize| Some((&*cluster.agents[*node], places.facts(&place, *node)?));
            let views = Vec::from_iter(footprint.nodes.iter().filter_map(view));
            for (agent, facts) in &views {
                if let Some(cause) = shortcoming(workload, footprint, facts) {
                    return Err(fault(
                        Some(&agent.name),
                        format!("{}: {cause}", workload.common.name),
                    ));
                }
                renames &= !facts.refuses(FolderRename);
            }
            check_alike(workload, &views)?;
            check_pages(workload, &views)?;
        }
        if let (Kind::Checkpoint(spec), false) = (&mut plan.workloads[index].kind, renames) {
            spec.commit.get_or_insert(Commit::Marker);
        }
    }
    Ok(())
}

pub fn shortcoming(
    workload: &Workload,
    footprint: &Footprint,
    facts: &TargetFacts,
) -> Option<String> {
    let (can, path) = (facts.capabilities.as_ref()?, &facts.path);
    let demands = workload.demands(footprint.ranks);
    let unmet = Vec::from_iter(demands.iter().filter_map(|d| Some((d, can.refusal(d.operation)?))));
    if let Some((first, error)) = unmet.first() {
        let mut remedies = Vec::from_iter(unmet.iter().map(|(demand, _)| demand.remedy));
        remedies.dedup();
        return Some(format!(
            "the mount of {path:?} can't {}: {error}; {}",
            first.operation.words(),
            remedies.join(", and ")
        ));
    }
    let remedies = workload.single_writer_remedies(footprint.ranks);
    if facts.needs_single_writer() && !remedies.is_empty() {
        return Some(format!(
            "the mount of {path:?} uploads each file as one object, and can lose parts of a file \
             that has several writers; {}",
            remedies.join(", and ")
        ));
    }
    misalignment(workload, can).map(|cause| format!("direct I/O in {path:?} {cause}"))
}

pub fn misalignment(workload: &Workload, can: &Capabilities) -> Option<String> {
    let values = Some(workload.aligned_values()).filter(|_| workload.common.direct)?;
    let first_unfit = |alignment| values.iter().find(|(_, value)| !value.is_multiple_of(alignment));
    let needed = can.alignment(workload.uses_io_uring());
    let (what, value) = first_unfit(needed)?;
    let (through, other_way) = match first_unfit(can.alignment(false)) {
        None => (" through io_uring", "`queue_depth = 1`"),
        Some(_) => ("", "`direct = false`"),
    };
    Some(format!(
        "needs multiples of {} bytes{through}, not {}; make {what} such a multiple, as {} is, or \
         set {other_way}",
        grouped(needed),
        grouped(*value),
        value.next_multiple_of(needed),
    ))
}

/// Filesystems of different types may have different witnesses, of which one also counts the other's
/// bytes. One path's traffic would then pass for proof of another's cached reads.
fn check_paths_alike(
    cluster: &Cluster,
    places: &Places,
    paths: &[Place],
    footprint: &Footprint,
) -> Result<(), Fault> {
    for node in &footprint.nodes {
        let mut views = paths.iter().filter_map(|place| places.facts(place, *node));
        let Some(first) = views.next() else { continue };
        let is_alike = |other: &TargetFacts| {
            other.filesystem == first.filesystem
                || (other.is_on_block_device() && first.is_on_block_device())
        };
        if let Some(odd) = views.find(|other| !is_alike(other)) {
            let message = format!(
                "{:?} is on {}, but {:?} is on {}; a target's `paths` must be local disks or \
                 filesystems of one type, so mount what is missing, or make them two targets",
                first.path, first.filesystem, odd.path, odd.filesystem
            );
            return Err(fault(Some(&cluster.agents[*node].name), message));
        }
    }
    Ok(())
}

/// Each agent decides by its own mount how it shares the writing of a dataset or of weights, and
/// where it keeps a dataset.
fn check_alike(workload: &Workload, views: &[View]) -> Result<(), Fault> {
    let (ability, lacks): (_, fn(&TargetFacts) -> bool) = match workload.kind {
        Kind::Epoch(_) => (FolderRename.words(), |facts| facts.refuses(FolderRename)),
        Kind::Load(_) => ("let several threads write one file", TargetFacts::needs_single_writer),
        _ => return Ok(()),
    };
    let find = |lacking| views.iter().find(|(_, facts)| lacks(facts) == lacking);
    let Some(((odd, facts), (other, _))) = find(true).zip(find(false)) else { return Ok(()) };
    let message = format!(
        "the mount of {:?} can't {ability}, although that of {} can; mount it in the same way on \
         every node",
        facts.path, other.name
    );
    Err(fault(Some(&odd.name), message))
}

/// Linux's NFS client widens a buffered write to whole pages, unless the mount has `noalignwrite`.
fn check_pages(workload: &Workload, views: &[View]) -> Result<(), Fault> {
    let clients =
        BTreeSet::from_iter(views.iter().map(|(agent, facts)| (&agent.host.boot_id, facts.device)));
    let widening =
        views.iter().filter(|(_, facts)| facts.is_nfs() && !facts.has_option("noalignwrite"));
    let page = widening.map(|(agent, _)| agent.host.page_size).max();
    let Some(page) = page.filter(|page| *page > 0 && clients.len() > 1) else { return Ok(()) };
    let Some(keys) = workload.shared_page(views.len() as u64, page) else { return Ok(()) };
    let name = &workload.common.name;
    let settings =
        Vec::from_iter(keys.iter().map(|(key, value)| format!("--set {name}.{key}={value}")));
    let message = format!(
        "{name}: different nodes would write to the same {}-byte pages of the shared file, and NFS \
         clients then lose each other's writes, with any program and any server; add `{}`, or \
         mount with `noalignwrite` where the kernel has that option",
        grouped(page),
        settings.join(" ")
    );
    Err(fault(None, message))
}
