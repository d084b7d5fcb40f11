//! Workloads that run at the same time: their common start, and their bursts. A burst is an
//! interval in which a workload does timed I/O.

use std::ops::Range;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use tokio::sync::watch;

use crate::cluster::ClusterClock;
use crate::merge::IntervalSet;

/// The time from the last workload being prepared to the common start, for all to start their
/// workers.
const COMMON_LEAD: Duration = Duration::from_millis(500);
/// Stands for the end of a burst that is still going. Adding a clock offset to it can't overflow.
const FAR_FUTURE: ClusterTime = ClusterTime(i64::MAX / 2);

struct State {
    /// How many workloads are still preparing their files.
    unprepared: usize,
    start: ClusterTime,
    /// Each workload's bursts, in order of time.
    bursts: Vec<Vec<Range<ClusterTime>>>,
}

/// One workload's handle on the group of workloads that run at the same time.
#[derive(Clone)]
pub struct ConcurrentGroup {
    own: usize,
    /// An epoch's checkpoint workload, or the reverse. The two are one job, so they don't count as
    /// contending with each other.
    pub partner: Option<usize>,
    /// True if the plan runs another workload at the same time, apart from the partner.
    pub has_neighbours: bool,
    pub clock: ClusterClock,
    state: watch::Sender<State>,
    changes: watch::Receiver<State>,
}

impl ConcurrentGroup {
    pub fn of(workloads: usize, clock: &ClusterClock) -> Vec<Self> {
        let bursts = vec![Vec::new(); workloads];
        let (state, changes) =
            watch::channel(State { unprepared: workloads, start: clock.now(), bursts });
        (0..workloads)
            .map(|own| Self {
                own,
                partner: None,
                has_neighbours: false,
                clock: clock.clone(),
                state: state.clone(),
                changes: changes.clone(),
            })
            .collect()
    }

    pub fn is_alone(&self) -> bool {
        self.changes.borrow().bursts.len() == 1
    }

    /// Waits until every workload has prepared its files, and returns their common start.
    pub async fn wait_for_start(&mut self) -> ClusterTime {
        let start = self.clock.now() + if self.is_alone() { Duration::ZERO } else { COMMON_LEAD };
        self.state
            .send_modify(|state| (state.unprepared, state.start) = (state.unprepared - 1, start));
        self.changes
            .wait_for(|state| state.unprepared == 0)
            .await
            .map_or(start, |state| state.start)
    }

    pub async fn first_release(&mut self) -> ClusterTime {
        let own = self.own;
        let begun = self.changes.wait_for(|state| !state.bursts[own].is_empty()).await;
        begun.map_or(FAR_FUTURE, |state| state.bursts[own][0].start)
    }

    /// Starts a burst of this workload at `at`, unless one is still going.
    pub fn begin_burst(&self, at: ClusterTime) {
        self.state.send_if_modified(|state| {
            let own = &mut state.bursts[self.own];
            match own.last_mut() {
                Some(last) if last.end == FAR_FUTURE => return false,
                Some(last) if last.end >= at => last.end = FAR_FUTURE,
                _ => own.push(at..FAR_FUTURE),
            }
            true
        });
    }

    /// Ends this workload's burst. `at` must be far enough ahead for every agent to be told in
    /// time.
    pub fn end_burst(&self, at: ClusterTime) {
        self.state.send_modify(|state| {
            if let Some(last) = state.bursts[self.own].last_mut() {
                last.end = last.end.min(at);
            }
        });
    }

    /// The bursts of the other workloads, apart from the partner, that end after `since`.
    pub fn bursts_of_others(&self, since: ClusterTime) -> IntervalSet {
        let state = self.changes.borrow();
        let others = state
            .bursts
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != self.own && Some(*index) != self.partner);
        others
            .flat_map(|(_, all)| &all[all.partition_point(|burst| burst.end <= since)..])
            .cloned()
            .collect()
    }

    pub async fn changed(&mut self) {
        // This handle holds a sender too, so the channel never closes.
        let _ = self.changes.changed().await;
    }
}
