//! Which node does which part of a workload, and who stands in for one that is lost.

use std::collections::BTreeSet;

use stallbench_common::job::NodeAssignment;
use stallbench_common::node_report::NodeReport;
use stallbench_common::plan::Step;

use super::Driver;
use crate::cluster::Fault;
use crate::run::placement::Placement;

impl Driver<'_> {
    pub(super) fn is_lost(&self, assignment: &NodeAssignment) -> bool {
        self.cluster.members[assignment.node as usize].is_gone()
    }

    pub(super) fn losses(&self) -> usize {
        self.footprint.nodes.iter().filter(|node| self.cluster.members[**node].is_gone()).count()
    }

    /// An assignment for every node. At turn 0 each works on its own files; see [`Placement::source`].
    pub(super) fn assignments(&self, turn: usize) -> Vec<NodeAssignment> {
        let hosts: Vec<_> =
            self.footprint.nodes.iter().map(|node| &self.cluster.members[*node].host).collect();
        // A lost node's files may never have been written.
        let stays_home = self.place.is_node_local() || self.losses() > 0;
        let (placement, turn) = (Placement::new(&hosts), if stays_home { 0 } else { turn });
        let assignment = |(position, node): (u32, &usize)| NodeAssignment {
            node: *node as u32,
            position,
            nodes: hosts.len() as u32,
            source: placement.source(position, turn),
            extents: Vec::new(),
        };
        (0..).zip(&self.footprint.nodes).map(assignment).collect()
    }

    /// As `assignments`, confined to what each source wrote. `extents` are by position, or empty.
    pub(super) fn assignments_within(
        &self,
        turn: usize,
        extents: &[Vec<u64>],
    ) -> Vec<NodeAssignment> {
        let confine = |assignment: NodeAssignment| NodeAssignment {
            extents: extents.get(assignment.source as usize).cloned().unwrap_or_default(),
            ..assignment
        };
        self.assignments(turn).into_iter().map(confine).collect()
    }

    /// The nodes that do what must happen once on each filesystem.
    pub(super) fn leaders(&self) -> Vec<NodeAssignment> {
        let mut assignments = self.assignments(0);
        if self.losses() < assignments.len() {
            assignments.retain(|assignment| !self.is_lost(assignment));
        }
        assignments.truncate(if self.place.is_node_local() { usize::MAX } else { 1 });
        assignments
    }

    /// Equal for nodes that see this workload's files through the same page cache.
    pub(super) fn cache_of(&self, position: u32) -> (&str, Option<u64>, Option<u32>) {
        let node = self.footprint.nodes[position as usize];
        let device = self.sites.facts(&self.place, node).map(|facts| facts.device);
        let shares_none = self.place.is_node_local() || self.place.bucket_url().is_some();
        (&self.cluster.members[node].host.boot_id, device, shares_none.then_some(position))
    }

    pub(super) fn page_caches(&self) -> usize {
        (0..self.footprint.nodes.len() as u32)
            .map(|position| self.cache_of(position))
            .collect::<BTreeSet<_>>()
            .len()
    }

    /// Untimed work. On a shared target, another node does the part of one that is lost.
    pub(super) async fn chore(
        &self,
        assignments: &[NodeAssignment],
        step: Step,
    ) -> Result<Vec<NodeReport>, Fault> {
        let mut reports = self.errand(assignments, step.clone()).await?;
        for (assignment, report) in assignments.iter().zip(&mut reports) {
            while report.is_none() && !self.place.is_node_local() {
                let stand_in =
                    NodeAssignment { node: self.leaders()[0].node, ..assignment.clone() };
                *report = self.errand(&[stand_in], step.clone()).await?.remove(0);
            }
        }
        Ok(reports.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// Untimed work that matters only to the node that does it.
    pub(super) async fn errand(
        &self,
        assignments: &[NodeAssignment],
        step: Step,
    ) -> Result<Vec<Option<NodeReport>>, Fault> {
        let reports =
            self.cluster.perform(self.phase(assignments, step, None), &mut ()).await?.reports;
        self.check_survivors()?;
        reports.iter().flatten().for_each(|report| self.tally.add_untimed(&report.totals));
        Ok(reports)
    }

    pub(super) fn check_survivors(&self) -> Result<(), Fault> {
        if self.losses() < self.footprint.nodes.len() {
            Ok(())
        } else {
            Err(self.cluster.lost_nodes())
        }
    }
}
