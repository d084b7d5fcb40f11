//! Converts an MPI job's size into a plan's `nodes` and `ranks_per_node`.

use super::PlanBuilder;
use super::plan_builder::Table;

/// What is known of a job's size. Each count is above zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ranks {
    pub total: Option<u64>,
    pub nodes: Option<u64>,
    pub per_node: Option<u64>,
}

/// A job's size with the same number of ranks on every node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Placement {
    /// None means every node of the run.
    pub nodes: Option<u64>,
    pub per_node: Option<u64>,
}

impl Ranks {
    /// Fills the counts that `self` lacks from `other`.
    pub(super) fn or(self, other: Self) -> Self {
        let (total, nodes) = (self.total.or(other.total), self.nodes.or(other.nodes));
        let implies_per_node = self.nodes.is_some() && total.is_some();
        Self {
            total,
            nodes,
            per_node: self.per_node.or(other.per_node.filter(|_| !implies_per_node)),
        }
    }

    /// Keeps only the first `count` ranks, assuming that ranks fill one node before the next.
    pub(super) fn limited_to(self, count: u64) -> Self {
        let spread = self.total.zip(self.nodes).map(|(total, nodes)| total.div_ceil(nodes));
        let total = Some(self.total.map_or(count, |total| total.min(count)));
        Self { total, per_node: self.per_node.or(spread), ..self }
    }

    /// Spreads the ranks evenly over the nodes. Ranks without a node count all go on one node.
    pub(super) fn place(self, builder: &mut PlanBuilder) -> Placement {
        let Some(total) = self.total else {
            return Placement { nodes: self.nodes, per_node: self.per_node };
        };
        let filled = self.per_node.map(|each| total.div_ceil(each));
        let nodes = filled.or(self.nodes).unwrap_or_else(|| {
            if total > 1 {
                builder.warn(format!(
                    "no node count was given, so the plan puts all {total} ranks on one node; \
                     `import --nodes N` spreads them"
                ));
            }
            1
        });
        let nodes = nodes.min(total);
        if !total.is_multiple_of(nodes) {
            let cause = format!(
                "can't be spread evenly over {nodes} nodes; choose other counts with --ranks and \
                 --nodes"
            );
            builder.untranslated(&format!("{total} ranks"), &cause);
        }
        Placement { nodes: Some(nodes), per_node: Some(total / nodes) }
    }
}

impl Placement {
    pub fn total(self) -> Option<u64> {
        Some(self.nodes?.saturating_mul(self.per_node.unwrap_or(1)))
    }

    pub fn write(self, table: &mut Table) {
        if let Some(nodes) = self.nodes {
            table.count("nodes", nodes);
        }
        table.count("ranks_per_node", self.per_node.unwrap_or(1));
        if self.per_node.is_none() {
            table.comment("not given; set it to the MPI ranks on each node");
        }
    }
}
