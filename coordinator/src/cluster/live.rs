//! A run's current activity and totals, for the progress display.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use stallbench_common::clock::ClusterTime;
use stallbench_common::progress::{Slot, Stuck};

use super::clock::ClusterClock;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Such as "save: checkpoint 2 of 5".
    pub activity: String,
    /// How much of the activity is done, where that is known.
    pub fraction: Option<f64>,
    /// This and the next two are totals since the run began.
    pub read_bytes: u64,
    pub write_bytes: u64,
    pub ops: u64,
    /// Nodes with an operation that has not returned, and for how long.
    pub stalled: BTreeMap<String, Stuck>,
}

/// The amount of work in an activity, from which its progress is computed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Goal {
    #[default]
    Unknown,
    Bytes(u64),
    Time(Duration),
}

#[derive(Default)]
struct State {
    snapshot: Snapshot,
    goal: Goal,
    bytes_before: u64,
    began: ClusterTime,
}

pub struct Live {
    state: Mutex<State>,
    clock: ClusterClock,
}

impl Live {
    pub(crate) fn new(clock: ClusterClock) -> Self {
        Self { state: Mutex::default(), clock }
    }

    pub fn snapshot(&self) -> Snapshot {
        let State { snapshot, goal, bytes_before, began } = &*self.state.lock();
        let fraction = match *goal {
            Goal::Unknown => None,
            Goal::Bytes(total) => Some(
                (snapshot.read_bytes + snapshot.write_bytes - bytes_before) as f64
                    / total.max(1) as f64,
            ),
            Goal::Time(total) => Some(self.clock.now().since(*began).div_duration_f64(total)),
        };
        Snapshot { fraction: fraction.map(|fraction| fraction.min(1.0)), ..snapshot.clone() }
    }

    pub(crate) fn begin(&self, activity: String, goal: Goal) {
        let state = &mut *self.state.lock();
        (state.snapshot.activity, state.goal, state.began) = (activity, goal, self.clock.now());
        state.bytes_before = state.snapshot.read_bytes + state.snapshot.write_bytes;
    }

    pub(crate) fn note(&self, node: &str, slots: &[Slot], stuck: Option<Stuck>) {
        let snapshot = &mut self.state.lock().snapshot;
        for slot in slots {
            snapshot.read_bytes += slot.read_bytes;
            snapshot.write_bytes += slot.write_bytes;
            snapshot.ops += slot.ops;
        }
        match stuck {
            Some(stuck) => snapshot.stalled.insert(node.into(), stuck),
            None => snapshot.stalled.remove(node),
        };
    }
}
