//! Compares nodes that have different numbers of ranks.
//!
//! Where a node's link or CPUs set its pace, it does as much as the others with fewer ranks. Where
//! latency does, each of its ranks does as much as theirs. So a node is slow only if it lags by both
//! measures: as a node, and rank for rank.

use stallbench_common::plan::Common;

use super::lag::{self, Lag};
use crate::result::NodeUsage;

/// The nodes as if each had the most ranks that any has. None if they all do.
fn rank_for_rank(common: &Common, nodes: &[NodeUsage]) -> Option<Vec<NodeUsage>> {
    let most = common.ranks_per_node() as f64;
    let scale = |(position, node): (u32, &NodeUsage)| {
        let work = node.work as f64 * most / common.rank_count_at(position).max(1) as f64;
        NodeUsage { work: work as u64, ..node.clone() }
    };
    common.has_uneven_ranks().then(|| (0..).zip(nodes).map(scale).collect())
}

/// Finds the slow nodes as [`lag::find`] does, allowing for their different numbers of ranks.
pub fn lags(common: &Common, nodes: &[NodeUsage]) -> Vec<Lag> {
    let Some(scaled) = rank_for_rank(common, nodes) else { return lag::find(nodes) };
    let (found, least) = ([lag::find(nodes), lag::find(&scaled)].concat(), slowness(common, nodes));
    // One of the measures spreads the healthy nodes widely, and so may miss a clear lag.
    let by_both = |own: &Lag| {
        let is_found_twice = found.iter().filter(|other| other.node == own.node).count() > 1;
        let factor =
            least[own.node].filter(|factor| is_found_twice || *factor >= lag::CLEAR_FACTOR)?;
        Some(Lag { factor: factor.min(own.factor), ..*own })
    };
    let mut lags = Vec::from_iter(found.iter().filter_map(by_both));
    lags.sort_by_key(|lag| lag.node);
    lags.dedup_by_key(|lag| lag.node);
    lags.sort_by(|a, b| b.factor.total_cmp(&a.factor));
    lags
}

/// Each node's [`lag::slowness`], allowing for their different numbers of ranks.
pub fn slowness(common: &Common, nodes: &[NodeUsage]) -> Vec<Option<f64>> {
    let as_nodes = lag::slowness(nodes);
    let Some(scaled) = rank_for_rank(common, nodes) else { return as_nodes };
    let both = as_nodes.into_iter().zip(lag::slowness(&scaled));
    both.map(|(own, by_rank)| Some(own?.min(by_rank?))).collect()
}

#[cfg(test)]
mod tests {
    use stallbench_common::plan::RanksPerNode;

    use super::*;

    /// The slow nodes among six with 8, 8, 8, 8, 2 and 16 ranks, which did this work in 10 s.
    fn slow(work: [u64; 6]) -> Vec<usize> {
        let ranks_per_node = RanksPerNode::ByNode(vec![8, 8, 8, 8, 2, 16]);
        let nodes = work.map(|work| NodeUsage { work, work_time: 10.0, ..NodeUsage::default() });
        let common = Common { ranks_per_node, ..Common::default() };
        lags(&common, &nodes).iter().map(|lag| lag.node).collect()
    }

    #[test]
    fn only_a_node_that_lags_both_as_a_node_and_rank_for_rank_is_slow() {
        assert_eq!(slow([800, 801, 802, 803, 200, 803]), [0; 0]);
        assert_eq!(slow([800, 801, 802, 803, 800, 801]), [0; 0]);
        assert_eq!(slow([800, 801, 802, 803, 60, 1600]), [4]);
        assert_eq!(slow([800, 200, 802, 803, 800, 801]), [1]);
        assert_eq!(slow([800, 200, 802, 803, 200, 1600]), [1]);
    }
}
