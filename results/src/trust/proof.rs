//! The share of a workload's bytes that is shown to have reached the storage.

use stallbench_common::facts::{TargetFacts, WitnessTrial};
use stallbench_common::metric::{Basis, DRAIN};
use stallbench_common::witness::Direction;

use super::finding::{Caveat, Finding};
use super::rule::Subject;
use crate::result::Values;

/// A figure that rests on reads or writes needs at least this share of their bytes to be proven.
pub const ENOUGH: f64 = 0.95;

/// True if the network counters missed even preflight's trial on a FUSE mount. Its daemon may keep a
/// cache, or it may run in a network namespace that the agent can't see.
pub fn is_daemon_unseen(view: &TargetFacts) -> bool {
    view.is_fuse() && view.witness_trial == WitnessTrial::NotFollowed
}

/// The evidence on one direction of a workload's I/O.
#[derive(Clone)]
pub struct Proof {
    basis: Basis,
    /// The metric that holds the witness's share.
    witness_metric: String,
    /// No more than this is proven, whatever the witness saw of this workload alone.
    cap: f64,
}

impl Proof {
    pub fn of_reads(subject: &Subject) -> Self {
        let cap = 1.0 - subject.observed().group_read_shortfall.unwrap_or(0.0);
        Self { basis: Basis::READS, witness_metric: Direction::Read.proven_metric().into(), cap }
    }

    pub fn of_writes(subject: &Subject) -> Self {
        let cap = 1.0 - subject.observed().group_write_shortfall.unwrap_or(0.0);
        // Such a checkpoint becomes safe within its writing phase, and not in a drain.
        let mut basis = Basis::WRITES;
        basis.set(Basis::DRAIN_WRITES, subject.planned.is_unsynced_checkpoint());
        Self { basis, witness_metric: Direction::Write.proven_metric().into(), cap }
    }

    pub fn of_drain(direction: Direction) -> Self {
        let basis =
            if direction == Direction::Read { Basis::DRAIN_READS } else { Basis::DRAIN_WRITES };
        Self { basis, witness_metric: format!("{DRAIN}{}", direction.proven_metric()), cap: 1.0 }
    }

    pub fn at_most(self, cap: f64) -> Self {
        Self { cap: self.cap.min(cap), ..self }
    }

    /// What the witness alone confirms. None where there was none.
    pub fn witnessed(&self, values: &Values) -> Option<f64> {
        values.get(&self.witness_metric).copied()
    }

    /// Whether these bytes passed through a daemon that the witness may not see.
    pub fn may_miss_daemon(&self, subject: &Subject) -> bool {
        // A workload with two targets writes to the second, and a drain reads from there.
        let uses_second = self.basis.intersects(Basis::WRITES | Basis::DRAIN_READS);
        match subject.planned.second_target() {
            Some((_, second)) if uses_second => subject.views_of(second).any(is_daemon_unseen),
            _ => subject.views.iter().copied().any(is_daemon_unseen),
        }
    }

    /// Other traffic can only add to a counter, so what the probe found cached counts against it too.
    pub fn share(&self, values: &Values) -> f64 {
        let cached = values.get("cached_fraction").filter(|_| self.basis == Basis::READS);
        let uncached = 1.0 - cached.copied().unwrap_or(0.0);
        self.witnessed(values).unwrap_or(1.0).min(uncached).min(self.cap).max(0.0)
    }

    /// The share in the worst repeat.
    pub fn worst(&self, subject: &Subject) -> f64 {
        subject.cluster_values().map(|values| self.share(values)).fold(1.0, f64::min)
    }

    /// The share on the worst node, and its name.
    pub fn worst_node<'a>(&self, subject: &Subject<'a>) -> Option<(f64, &'a str)> {
        let nodes =
            subject.workload.nodes.iter().map(|n| (self.share(&n.metrics), n.name.as_str()));
        nodes.min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// A finding that has a throughput judged on the proven bytes, and that affects the other
    /// figures where too few are proven.
    pub fn finding(
        self,
        subject: &Subject,
        reason: impl Into<String>,
        caveat: Option<Caveat>,
    ) -> Finding {
        let (basis, is_short) = (self.basis, self.worst(subject) < ENOUGH);
        let has_short_node = self.worst_node(subject).is_some_and(|(share, _)| share < ENOUGH);
        let mut finding = Finding::flattering(subject.effect_of_cache(), reason)
            .only_figures(move |figure| {
                figure.metric.rests_on.intersects(basis)
                    && (is_short || (figure.of_nodes && has_short_node))
            })
            .with_floor(basis, move |throughput, values| throughput * self.share(values));
        finding.caveat = caveat.filter(|_| is_short);
        finding
    }
}
