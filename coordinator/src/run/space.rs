//! Whether a plan fits on its targets.

use std::collections::BTreeMap;

use stallbench_common::facts::TargetFacts;
use stallbench_common::place::Place;
use stallbench_common::plan::{Footprint, Kind, Plan};
use stallbench_common::text::{counted, grouped};
use stallbench_common::units::Bytes;

use super::preflight::{Sites, place_named, place_of};
use crate::cluster::{Cluster, Fault, fault};
use stallbench_results::result::{Warning, code};

/// Bytes and inodes.
type Amount = (u64, u64);
/// By place and, where that is node-local, by node.
type Usage = BTreeMap<(Place, Option<usize>), Amount>;

/// What one workload needs at one place.
struct Need {
    place: Place,
    amount: Amount,
    /// The last group during which it is there.
    until: usize,
}

/// Refuses a plan that can't fit, and warns of one that relies on its stonewall to fit.
pub fn check(
    cluster: &Cluster,
    sites: &Sites,
    plan: &Plan,
    footprints: &[Footprint],
    keep: bool,
) -> Result<Vec<Warning>, Fault> {
    let (mut warnings, groups) = (Vec::new(), plan.groups());
    // What earlier groups leave, by the last group during which it is there.
    let mut left: BTreeMap<usize, Usage> = BTreeMap::new();
    for (turn, group) in groups.iter().enumerate() {
        let mut in_use = Usage::new();
        for (key, amount) in left.range(turn..).flat_map(|(_, usage)| usage) {
            add(&mut in_use, key.clone(), *amount);
        }
        for &index in group {
            let (name, footprint) = (&plan.workloads[index].common.name, &footprints[index]);
            for Need { place, amount, until } in
                needs(plan, &groups, index, footprint).filter(|need| need.amount.1 > 0)
            {
                let (is_local, nodes) = (place.is_node_local(), footprint.nodes.len());
                let sharers =
                    if is_local && !footprint.copied_to_each_node { nodes as u64 } else { 1 };
                let own = (amount.0 / sharers, amount.1 / sharers);
                for node in &footprint.nodes[..if is_local { nodes } else { 1 }] {
                    let Some(facts) = sites.facts(&place, *node) else { continue };
                    let key = (place.clone(), is_local.then_some(*node));
                    match shortfall(facts, add(&mut in_use, key.clone(), own)) {
                        Some(shortfall) if footprint.space_is_a_cap => {
                            let message = format!(
                                "it may fill the target before its stonewall: at most it \
                                 {shortfall}"
                            );
                            warnings.push(Warning::new(code::MAY_FILL_TARGET, Some(name), message));
                            break;
                        }
                        Some(shortfall) => {
                            let message = format!(
                                "{name} {shortfall}; free some space, or make the plan smaller"
                            );
                            return Err(fault(Some(&cluster.members[*node].name), message));
                        }
                        None => {
                            _ = add(
                                left.entry(if keep { usize::MAX } else { until }).or_default(),
                                key,
                                own,
                            )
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
    *total = (total.0.saturating_add(more.0), total.1.saturating_add(more.1));
    *total
}

fn needs(
    plan: &Plan,
    groups: &[Vec<usize>],
    index: usize,
    footprint: &Footprint,
) -> impl Iterator<Item = Need> {
    let workload = &plan.workloads[index];
    let is_kept = matches!(&workload.kind, Kind::Epoch(epoch) if epoch.keep_dataset);
    let first = Need {
        place: place_of(plan, workload),
        amount: (footprint.space, footprint.inodes),
        until: if is_kept { usize::MAX } else { 0 },
    };
    let second = workload.second_target().map(|(_, name)| Need {
        place: place_named(plan, name),
        amount: footprint.on_second_target,
        until: plan.last_reader(workload, groups).unwrap_or(0),
    });
    [first].into_iter().chain(second)
}

fn shortfall(facts: &TargetFacts, (bytes, inodes): Amount) -> Option<String> {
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
