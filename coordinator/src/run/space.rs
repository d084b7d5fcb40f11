//! Checks that a plan fits in the free space of its targets.

use std::collections::BTreeMap;

use stallbench_common::facts::TargetFacts;
use stallbench_common::place::Place;
use stallbench_common::plan::{Footprint, Plan};
use stallbench_common::text::{counted, grouped};
use stallbench_common::units::Bytes;
use stallbench_results::result::{Warning, code};

use super::places::{Places, place_named, place_of};
use super::workloads::kind_driver;
use crate::cluster::{Cluster, Fault, fault};

#[derive(Clone, Copy, Default)]
struct Amount {
    bytes: u64,
    inodes: u64,
}

/// Keyed by place, and also by node if the place is node-local.
type Usage = BTreeMap<(Place, Option<usize>), Amount>;

/// What one workload needs at one place.
struct Need {
    place: Place,
    amount: Amount,
    /// The index of the last group during which these files exist.
    until: usize,
}

/// Refuses a plan that can't fit, and warns of one that relies on its stonewall to fit.
pub fn check(
    cluster: &Cluster,
    places: &Places,
    plan: &Plan,
    footprints: &[Footprint],
    keep: bool,
) -> Result<Vec<Warning>, Fault> {
    let (mut warnings, groups) = (Vec::new(), plan.groups());
    // The files that earlier groups leave behind, keyed by the last group during which they exist.
    let mut remaining: BTreeMap<usize, Usage> = BTreeMap::new();
    for (group_index, group) in groups.iter().enumerate() {
        let mut in_use = Usage::new();
        for (key, amount) in remaining.range(group_index..).flat_map(|(_, usage)| usage) {
            add(&mut in_use, key.clone(), *amount);
        }
        for &index in group {
            let (name, footprint) = (&plan.workloads[index].common.name, &footprints[index]);
            for Need { place, amount, until } in
                needs(plan, &groups, index, footprint).filter(|need| need.amount.inodes > 0)
            {
                let (is_local, nodes) = (place.is_node_local(), footprint.nodes.len());
                let sharers =
                    if is_local && !footprint.copied_to_each_node { nodes as u64 } else { 1 };
                let own = Amount { bytes: amount.bytes / sharers, inodes: amount.inodes / sharers };
                for node in &footprint.nodes[..if is_local { nodes } else { 1 }] {
                    let Some(facts) = places.facts(&place, *node) else { continue };
                    let key = (place.clone(), is_local.then_some(*node));
                    match shortfall(facts, add(&mut in_use, key.clone(), own)) {
                        Some(shortfall) if footprint.space_is_a_cap => {
                            let message = format!(
                                "it may fill the target before its stonewall: in the worst case it \
                                 {shortfall}"
                            );
                            warnings.push(Warning::new(code::MAY_FILL_TARGET, Some(name), message));
                            break;
                        }
                        Some(shortfall) => {
                            let message = format!(
                                "{name} {shortfall}; free some space, or make the plan smaller"
                            );
                            return Err(fault(Some(&cluster.agents[*node].name), message));
                        }
                        None => {
                            let until = if keep { usize::MAX } else { until };
                            add(remaining.entry(until).or_default(), key, own);
                        }
                    }
                }
            }
        }
    }
    Ok(warnings)
}

/// Returns the new total.
fn add(usage: &mut Usage, key: (Place, Option<usize>), more: Amount) -> Amount {
    let total = usage.entry(key).or_default();
    total.bytes = total.bytes.saturating_add(more.bytes);
    total.inodes = total.inodes.saturating_add(more.inodes);
    *total
}

fn needs(
    plan: &Plan,
    groups: &[Vec<usize>],
    index: usize,
    footprint: &Footprint,
) -> impl Iterator<Item = Need> {
    let workload = &plan.workloads[index];
    let is_kept = kind_driver(&workload.kind).keeps_files();
    let first = Need {
        place: place_of(plan, workload),
        amount: Amount { bytes: footprint.space, inodes: footprint.inodes },
        until: if is_kept { usize::MAX } else { 0 },
    };
    let (bytes, inodes) = footprint.on_second_target;
    let second = workload.second_target().map(|(_, name)| Need {
        place: place_named(plan, name),
        amount: Amount { bytes, inodes },
        until: plan.last_reader(workload, groups).unwrap_or(0),
    });
    [first].into_iter().chain(second)
}

fn shortfall(facts: &TargetFacts, Amount { bytes, inodes }: Amount) -> Option<String> {
    let TargetFacts { path, free, .. } = facts;
    if facts.capacity > 0 && bytes > *free {
        return Some(format!(
            "needs {} ({bytes} bytes) in {path:?}, but {} ({free} bytes) are free",
            Bytes(bytes),
            Bytes(*free)
        ));
    }
    let free = facts.free_inodes.filter(|free| inodes > *free)?;
    Some(format!("needs {} in {path:?}, but {} are free", counted(inodes, "inode"), grouped(free)))
}
