//! Nodes and targets that are not as a fair test needs them.

use std::collections::BTreeMap;

use stallbench_common::facts::TargetFacts;
use stallbench_common::metric::Unit::Ratio;
use stallbench_common::text::{abridge, counted};

use crate::result::{Node, RunResult, SLOW_NODE_FACTOR};
use crate::trust::finding::Finding;
use crate::trust::rule::{Rule, RunRule, Subject};

/// Several nodes were slow. A single one is named as the straggler instead.
pub struct SlowNodes;

impl Rule for SlowNodes {
    fn code(&self) -> &'static str {
        "slow_nodes"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let slow = &subject.observed().slow_nodes;
        (slow.len() > 1).then(|| {
            Finding::note(format!(
                "{} took over {SLOW_NODE_FACTOR} times as long as the other nodes; check their \
                 links and mounts",
                abridge(slow, 8)
            ))
        })
    }
}

/// An object store failed or throttled requests.
pub struct RetriedRequests;

impl Rule for RetriedRequests {
    fn code(&self) -> &'static str {
        "retried_requests"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let repeats = subject.workload.repeats.len() as f64;
        let [requests, retries, throttled] = ["requests", "retries", "requests_throttled"]
            .map(|metric| (subject.value(metric).unwrap_or(0.0) * repeats).round() as u64);
        let untimed = subject.observed().untimed_retries;
        (retries > 0 || untimed > 0).then(|| {
            Finding::note(format!(
                "the object store had to be asked again {retries} times in {requests} measured \
                 requests, {throttled} of which it throttled, and {untimed} times in preparing and \
                 committing; the figures include the waits"
            ))
        })
    }
}

/// A shared file on Lustre lies on one server.
pub struct SingleStripe;

impl Rule for SingleStripe {
    fn code(&self) -> &'static str {
        "single_stripe"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let mut layouts = subject.views.iter().filter_map(|view| view.stripes);
        (subject.planned.uses_shared_file() && layouts.any(|stripes| stripes.count == 1)).then(|| {
            Finding::note(
                "Lustre gives the shared file a single stripe, so one server does all the work; \
                 widen it with `lfs setstripe -c -1 TARGET`",
            )
        })
    }
}

/// A target is so full that it may have slowed down.
pub struct NearlyFull;

impl RunRule for NearlyFull {
    fn code(&self) -> &'static str {
        "nearly_full"
    }

    fn check(&self, result: &RunResult) -> Vec<String> {
        let warn = |(name, facts): (&String, &TargetFacts)| {
            let fill = Ratio.format(facts.fill().filter(|fill| *fill > Self::MAX_FILL)?);
            Some(format!("{name} is {fill} full, and filesystems slow down as they fill"))
        };
        targets(result).into_iter().filter_map(warn).collect()
    }
}

impl NearlyFull {
    pub const MAX_FILL: f64 = 0.7;
}

/// Some nodes' kernel or mount differs from the majority's.
pub struct OddNode;

impl RunRule for OddNode {
    fn code(&self) -> &'static str {
        "odd_node"
    }

    fn check(&self, result: &RunResult) -> Vec<String> {
        let mut found = outliers(&result.nodes, "kernel", |node| Some(node.host.kernel.clone()));
        for name in targets(result).into_keys() {
            let mount = |node: &Node| {
                node.targets
                    .get(name)
                    .map(|t| format!("{} {}", t.filesystem, t.comparable_options()))
            };
            found.extend(outliers(&result.nodes, &format!("mount of {name}"), mount));
        }
        found
    }
}

/// Each target, as the first node that uses it sees it.
fn targets(result: &RunResult) -> BTreeMap<&String, &TargetFacts> {
    result.nodes.iter().rev().flat_map(|node| &node.targets).collect()
}

fn outliers(nodes: &[Node], what: &str, describe: impl Fn(&Node) -> Option<String>) -> Vec<String> {
    let mut groups: BTreeMap<String, Vec<&String>> = BTreeMap::new();
    for (node, description) in nodes.iter().filter_map(|node| Some((node, describe(node)?))) {
        groups.entry(description).or_default().push(&node.name);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
    let Some(((usual, most), odd)) = groups.split_first() else { return Vec::new() };
    let warn = |(description, members): &(String, Vec<&String>)| {
        let (members, most) = (abridge(members, 4), counted(most.len() as u64, "node"));
        format!("the {what} differs on {members}: {description}, against {usual} on {most}")
    };
    odd.iter().take(4).map(warn).collect()
}
