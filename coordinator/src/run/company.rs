//! Workloads that run at the same time: their common start, and when each of them is at work.

use std::ops::Range;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use tokio::sync::watch;

use crate::cluster::ClusterClock;
use crate::merge::Stretches;

/// From the last one's preparation to the common start: time for all to get their workers ready.
const COMMON_LEAD: Duration = Duration::from_millis(500);
/// The end of a burst that is under way. Adding a clock's offset to it can't overflow.
const FAR_FUTURE: ClusterTime = ClusterTime(i64::MAX / 2);

struct State {
    /// How many are still preparing.
    unprepared: usize,
    start: ClusterTime,
    /// For each workload, in order.
    bursts: Vec<Vec<Range<ClusterTime>>>,
}

/// One workload's place among those that it runs with.
#[derive(Clone)]
pub struct Company {
    own: usize,
    /// The other half of the same job: an epoch's checkpoint, or the reverse. It is no neighbour.
    pub partner: Option<usize>,
    /// As the plan tells.
    pub has_neighbours: bool,
    pub clock: ClusterClock,
    state: watch::Sender<State>,
    changes: watch::Receiver<State>,
}

impl Company {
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
    pub async fn assemble(&mut self) -> ClusterTime {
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

    /// Notes that this workload is at work from `at` on, unless it is already.
    pub fn begin(&self, at: ClusterTime) {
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

    /// `at` must be far enough ahead for every agent to hear of it in time.
    pub fn rest(&self, at: ClusterTime) {
        self.state.send_modify(|state| {
            if let Some(last) = state.bursts[self.own].last_mut() {
                last.end = last.end.min(at);
            }
        });
    }

    /// When any of the others is at work, as far as it reaches past `since`.
    pub fn bursts_of_others(&self, since: ClusterTime) -> Stretches {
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
        // It holds a sender itself, so the channel never closes.
        let _ = self.changes.changed().await;
    }
}
