//! Nodes that differ from the rest, and targets that are nearly full.

use std::collections::BTreeMap;

use stallbench_common::metric::Unit::Ratio;
use stallbench_common::text::{abridge, counted};

use super::Found;
use crate::result::{Node, code};

/// Filesystems slow down when they are fuller than this.
pub const MOST_FILL: f64 = 0.7;

pub fn of(nodes: &[Node]) -> Found {
    let mut found = Found::new();
    found.extend(odd_ones(nodes, "kernel", |node| Some(node.host.kernel.clone())));
    let targets: BTreeMap<_, _> = nodes.iter().rev().flat_map(|node| &node.targets).collect();
    for (name, facts) in targets {
        let mount = |node: &Node| {
            node.targets.get(name).map(|t| format!("{} {}", t.filesystem, t.comparable_options()))
        };
        found.extend(odd_ones(nodes, &format!("mount of {name}"), mount));
        if let Some(fill) = facts.fill().filter(|fill| *fill > MOST_FILL) {
            found.push((
                code::NEARLY_FULL,
                format!(
                    "{name} is {} full, and filesystems slow down as they fill",
                    Ratio.format(fill)
                ),
            ));
        }
    }
    found
}

fn odd_ones(nodes: &[Node], what: &str, describe: impl Fn(&Node) -> Option<String>) -> Found {
    let mut groups: BTreeMap<String, Vec<&String>> = BTreeMap::new();
    for (node, description) in nodes.iter().filter_map(|node| Some((node, describe(node)?))) {
        groups.entry(description).or_default().push(&node.name);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
    let Some(((usual, most), odd)) = groups.split_first() else { return Found::new() };
    let warn = |(description, members): &(String, Vec<&String>)| {
        let (members, most) = (abridge(members, 4), counted(most.len() as u64, "node"));
        (
            code::ODD_NODE,
            format!("the {what} differs on {members}: {description}, against {usual} on {most}"),
        )
    };
    odd.iter().take(4).map(warn).collect()
}
