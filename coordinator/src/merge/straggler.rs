//! Finding nodes that are clearly slower than the rest.

use std::collections::BTreeMap;

use stallbench_results::result::SLOW_NODE_FACTOR;

use super::round::MeasuredNode;

/// A slow node also takes this many seconds a round longer than the median: less is scheduling noise.
const LEAST_GAP: f64 = 0.1;
/// The straggler also stands out from the second slowest.
const ALONE: f64 = 1.2;

#[derive(Clone, Copy, Default)]
struct Pace {
    seconds: f64,
    work: f64,
    rounds: f64,
}

/// Nodes are compared by time for their work, since their shares of it may differ.
#[derive(Default)]
pub struct Paces {
    /// For each phase, in order of appearance: by position.
    phases: Vec<(String, BTreeMap<u32, Pace>)>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Slow {
    /// Positions, slowest first.
    pub nodes: Vec<u32>,
    pub straggler: Option<u32>,
}

impl Paces {
    pub fn add(&mut self, phase: &str, nodes: &[MeasuredNode]) {
        if !self.phases.iter().any(|(name, _)| name == phase) {
            self.phases.push((phase.into(), BTreeMap::new()));
        }
        let paces =
            self.phases.iter_mut().filter(|(name, _)| name == phase).map(|(_, paces)| paces).next();
        let Some(paces) = paces else { return };
        for node in nodes {
            let totals = node.report.totals;
            let work = match totals.read_bytes + totals.write_bytes + totals.entries {
                0 => node.figures.latencies.values().map(|latencies| latencies.count()).sum(),
                amount => amount,
            };
            if work > 0 {
                let pace = paces.entry(node.position).or_default();
                pace.seconds += node.effort.as_secs_f64();
                pace.work += work as f64;
                pace.rounds += 1.0;
            }
        }
    }

    /// By the first phase in which any node is slow.
    pub fn slow(&self) -> Slow {
        self.phases
            .iter()
            .map(|(_, paces)| slow(paces))
            .find(|slow| !slow.nodes.is_empty())
            .unwrap_or_default()
    }
}

fn slow(paces: &BTreeMap<u32, Pace>) -> Slow {
    let usual_work =
        paces.values().map(|pace| pace.work / pace.rounds).sum::<f64>() / paces.len() as f64;
    let mut times: Vec<_> =
        paces.iter().map(|(node, pace)| (pace.seconds / pace.work * usual_work, *node)).collect();
    times.sort_by(|a, b| b.0.total_cmp(&a.0));
    let [(slowest, node), (second, _), ..] = times[..] else { return Slow::default() };
    let median = times[1..][(times.len() - 2) / 2].0;
    let nodes: Vec<_> = times
        .iter()
        .filter(|(time, _)| *time >= (SLOW_NODE_FACTOR * median).max(median + LEAST_GAP))
        .map(|t| t.1)
        .collect();
    Slow { straggler: (!nodes.is_empty() && slowest >= ALONE * second).then_some(node), nodes }
}
