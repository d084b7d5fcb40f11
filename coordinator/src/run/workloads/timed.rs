//! A phase that every node starts at the same instant, and what is recorded of it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::job::NodeAssignment;
use stallbench_common::node_report::Totals;
use stallbench_common::plan::Phase;
use stallbench_common::plan::Step;
use stallbench_common::progress::Progress;

use super::Driver;
use crate::cluster::{Fault, Goal, Listener};
use crate::merge::{Measured, RoundLatencies, Tally, Window};
use crate::run::company::Company;

/// Agents prepare this long before a phase is due, so that their clocks are freshly probed.
const PREPARATION: Duration = Duration::from_secs(1);
/// Agents are told of this many bursts. An operation that reaches further back overlaps these too.
const BURSTS_TOLD: usize = 8;

/// The parts of a timed phase that differ between kinds.
pub trait Timing {
    fn release_from(&self) -> ClusterTime {
        ClusterTime::default()
    }

    /// None to be asked again after `changed`.
    fn agree(&mut self, _round: u64, largest: i64) -> Option<i64> {
        Some(largest)
    }

    async fn changed(&mut self) {
        std::future::pending().await
    }

    /// From the release: when the window opens, and the earliest that it closes.
    fn bounds(&self, _release: ClusterTime) -> Range<Duration> {
        Range::default()
    }
}

impl Timing for () {}

struct Recorder<'a, T> {
    tally: &'a mut Tally,
    timing: &'a mut T,
    company: &'a mut Company,
    is_housekeeping: bool,
    began: ClusterTime,
    latencies: RoundLatencies,
    /// By position. All that is known of a node that is lost before it reports.
    streamed: BTreeMap<u32, Totals>,
    slot_width: Duration,
}

impl<T: Timing> Listener for Recorder<'_, T> {
    fn released(&mut self, at: ClusterTime) {
        self.tally.released(at, self.slot_width);
        if !self.is_housekeeping {
            self.company.begin(at);
        }
    }

    fn progressed(&mut self, assignment: &NodeAssignment, progress: &Progress) {
        for slot in &progress.slots {
            self.tally.add_slot(assignment.position, slot);
            let totals = self.streamed.entry(assignment.position).or_default();
            totals.read_bytes += slot.read_bytes;
            totals.write_bytes += slot.write_bytes;
        }
        progress.latencies.iter().for_each(|some| self.latencies.add(assignment.position, some));
    }

    fn agree(&mut self, round: u64, largest: i64) -> Option<i64> {
        self.timing.agree(round, largest)
    }

    fn bursts(&self) -> Vec<Range<ClusterTime>> {
        let all = self.company.bursts_of_others(self.began);
        all.as_slice().rchunks(BURSTS_TOLD).next().unwrap_or_default().into()
    }

    async fn changed(&mut self) {
        tokio::select! {
            biased;
            () = self.timing.changed() => {}
            () = self.company.changed() => {}
        }
    }
}

impl Driver<'_> {
    /// Before the first timed phase: waits for the workloads that run alongside, and for its delay.
    pub(super) async fn start(&mut self) -> ClusterTime {
        if let Some(start) = self.first_release {
            return start;
        }
        let start = self.company.assemble().await + self.planned.common.delay.0;
        self.first_release = Some(start);
        if !self.company.is_alone() {
            tokio::time::sleep(start.since(self.now() + PREPARATION)).await;
        }
        start
    }

    /// Sleeps until it is time to prepare for a phase at `due`.
    pub(super) async fn idle_until(&self, due: ClusterTime, activity: &str) {
        if let Some(idle) = due.since(self.now()).checked_sub(PREPARATION) {
            self.show(activity, Goal::Time(idle + PREPARATION));
            tokio::time::sleep(idle).await;
        }
    }

    /// Tells the workloads alongside that this one has stopped, until its next timed phase.
    pub(super) fn rest(&self) {
        self.company.rest(self.now() + self.cluster.notice());
    }

    pub(super) async fn timed<T: Timing>(
        &mut self,
        declared: Phase,
        assignments: &[NodeAssignment],
        step: Step,
        timing: &mut T,
    ) -> Result<Measured, Fault> {
        let release_from = self.start().await.max(timing.release_from());
        let phase = self.phase(assignments, step, Some(release_from));
        let mut recorder = Recorder {
            tally: self.tally,
            timing,
            company: &mut self.company,
            is_housekeeping: declared.is_housekeeping,
            began: self.cluster.clock.now(),
            latencies: RoundLatencies::default(),
            streamed: BTreeMap::new(),
            slot_width: self.cluster.slot_width(),
        };
        let outcome = self.cluster.perform(phase, &mut recorder).await?;
        let Recorder { latencies, streamed, .. } = recorder;
        self.check_survivors()?;
        let (release, bounds) = (outcome.release, timing.bounds(outcome.release));
        let last_finish = outcome.reports.iter().flatten().map(|report| report.finish).max();
        self.tally.add_idle(release..release + bounds.start);
        self.tally.add_idle(release + last_finish.unwrap_or_default()..release + bounds.end);

        let (mut reports, mut unreported) = (Vec::new(), Totals::default());
        for (assignment, report) in assignments.iter().zip(outcome.reports) {
            let cpus = self.cluster.members[assignment.node as usize].host.cpus;
            match report {
                Some(report) => reports.push((assignment.position, cpus, report)),
                None => {
                    unreported += streamed.get(&assignment.position).copied().unwrap_or_default()
                }
            }
        }
        let prefix = declared.metric_prefix;
        let is_split =
            !declared.is_housekeeping && prefix.is_empty() && self.company.has_neighbours;
        let bursts = is_split.then(|| self.company.bursts_of_others(release));
        let window = Window { release, bounds, prefix, bursts, unreported };
        Ok(Measured::new(window, reports, latencies))
    }
}
