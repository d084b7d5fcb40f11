//! Measures an event's effect on a workload: the dip in rate, the gap without I/O, and the recovery
//! time.

use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::plan::KindName;
use stallbench_results::result::{EventEffect, Values};

use super::intervals::IntervalSet;
use super::series::Timeline;

/// Rates are averaged over this time, or over `SMOOTHED_STEPS` training steps if that is longer, so
/// that one batch more or less doesn't look like a dip. A baseline needs at least as long.
const SMOOTHING: Duration = Duration::from_secs(1);
const SMOOTHED_STEPS: u32 = 12;
/// At this share of the baseline, a workload has recovered.
const RECOVERED: f64 = 0.9;

/// An event that took place.
#[derive(Clone, Debug)]
pub struct FiredEvent {
    pub name: String,
    pub at: ClusterTime,
    pub undone: Option<ClusterTime>,
}

/// A slot in which the workload wanted to do I/O.
#[derive(Clone, Copy, Debug)]
struct Slot {
    start: ClusterTime,
    /// Bytes or, for a workload that moves none, operations.
    amount: u64,
    is_empty: bool,
}

struct Activity {
    slots: Vec<Slot>,
    width: Duration,
    /// How many slots each smoothed rate averages.
    window: usize,
}

/// `fired_events` are in order. Time that the workload spent `idle` on purpose is left out.
pub fn effects(
    timeline: &Timeline,
    kind: KindName,
    step_time: Duration,
    idle: &IntervalSet,
    fired_events: &[FiredEvent],
) -> Vec<EventEffect> {
    let (series, width) = (timeline.to_series(), timeline.width());
    let slot = |index: usize| {
        let bytes = series.read_bytes[index] + series.write_bytes[index];
        let amount = if kind.declaration().moves_data { bytes } else { series.ops[index] };
        Slot {
            start: timeline.origin + width * index as u32,
            amount,
            is_empty: series.ops[index] == 0,
        }
    };
    let end = timeline.origin + width * series.ops.len() as u32;
    // Skip the first and last slots, since the workload ran for only a part of each.
    let whole = (1..series.ops.len().saturating_sub(1)).map(slot);
    let active = whole.filter(|slot| idle.cover(slot.start..slot.start + width).is_zero());
    let window = SMOOTHING.max(step_time * SMOOTHED_STEPS).div_duration_f64(width).ceil() as usize;
    let activity = Activity { slots: active.collect(), width, window };

    let seen =
        Vec::from_iter(fired_events.iter().filter(|i| (timeline.origin..end).contains(&i.at)));
    let healthy = fired_events.first().map_or(0, |first| activity.index_at(first.at));
    let baseline = (healthy >= window).then(|| activity.mean(0, healthy)).filter(|b| *b > 0.0);
    let effect = |(number, fired): (usize, &&FiredEvent)| {
        let from = activity.index_at(fired.at);
        let next =
            seen[number..].iter().map(|later| activity.index_at(later.at)).find(|at| *at > from);
        let until = next.unwrap_or(activity.slots.len());
        // An event that was undone before the workload next did I/O has tested nothing.
        let first_active = activity.slots[from..until].first();
        let hit_io =
            first_active.is_some_and(|slot| fired.undone.is_none_or(|end| slot.start < end));
        let (dip, recovered) =
            baseline.filter(|_| hit_io).and_then(|b| activity.dip(from, until, b)).unzip();
        let on_axis = |at: ClusterTime| at.since(timeline.origin).as_secs_f64();
        EventEffect {
            name: fired.name.clone(),
            at: on_axis(fired.at),
            undone_at: fired.undone.map(on_axis),
            baseline: baseline.map(|amount| amount / width.as_secs_f64()),
            dip,
            gap: hit_io.then(|| activity.longest_gap(from, until, activity.slots.len())),
            gap_before: activity.longest_gap(0, healthy, healthy),
            recovery: recovered.flatten().map(|at| at.since(fired.at).as_secs_f64()),
            resolution: width.as_secs_f64(),
        }
    };
    seen.iter().enumerate().map(effect).collect()
}

/// The worst value of each figure. If any event lacks a figure, it is left out, so that no limit on
/// it can pass.
pub fn worst<'a>(effects: impl Iterator<Item = &'a EventEffect> + Clone) -> Values {
    let largest = |name: &str, figure: fn(&EventEffect) -> Option<f64>| {
        let figures: Option<Vec<_>> = effects.clone().map(figure).collect();
        Some((name.to_owned(), figures?.into_iter().reduce(f64::max)?))
    };
    let all = [
        largest("dip_max", |effect| effect.dip),
        largest("gap_max", |effect| effect.gap),
        largest("recovery_max", |effect| effect.recovery),
    ];
    all.into_iter().flatten().collect()
}

impl Activity {
    /// The first slot that ends after `at`.
    fn index_at(&self, at: ClusterTime) -> usize {
        self.slots.partition_point(|slot| slot.start + self.width <= at)
    }

    fn mean(&self, from: usize, count: usize) -> f64 {
        self.slots[from..][..count].iter().map(|slot| slot.amount as f64).sum::<f64>()
            / count as f64
    }

    /// The longest gap in seconds among those that begin in `from..until`, each followed as far as
    /// `end`. One slot is added, since on average a gap reaches half a slot into each neighbour.
    fn longest_gap(&self, from: usize, until: usize, end: usize) -> f64 {
        let runs_on = until > from && self.slots[until - 1].is_empty;
        let beyond =
            self.slots[until..end].iter().take_while(|slot| runs_on && slot.is_empty).count();
        let gaps = self.slots[from..until + beyond].split(|slot| !slot.is_empty);
        match gaps.map(<[Slot]>::len).max() {
            Some(slots @ 1..) => (self.width * (slots as u32 + 1)).as_secs_f64(),
            _ => 0.0,
        }
    }

    /// The deepest dip before `until`, and when the rate recovered, if it did.
    fn dip(&self, from: usize, until: usize, baseline: f64) -> Option<(f64, Option<ClusterTime>)> {
        let (window, normal) = (self.window, RECOVERED * baseline);
        let starts = self.slots.len().checked_sub(window)? + 1;
        let rate = |at: usize| self.mean(at, window);
        // A burst of catching up hides a short gap in every window that starts at the gap. Windows
        // that start earlier show it, so use those too, unless they include the previous event's
        // dip.
        let before = from.checked_sub(window).filter(|at| rate(*at) >= normal);
        // A window that reached past `until` would include the next event's dip.
        let own = before.map_or(from, |at| at + 1)
            ..(until + 1).saturating_sub(window).max(from + 1).min(starts);
        let lowest = own.clone().map(rate).reduce(f64::min)?;
        let depth = (1.0 - lowest / baseline).max(0.0);
        if lowest >= normal {
            return Some((depth, Some(ClusterTime::default())));
        }
        // Look for the recovery after the last window that was at least half as deep, so that a
        // brief return between two dips doesn't count.
        let last_low = own.clone().rfind(|at| rate(*at) <= (lowest + baseline) / 2.0)?;
        // Catching up can lift the mean of a window that is mostly gap. So the recovery time is
        // that of the first normal slot, not the start of the window.
        let first_low = from
            + self.slots[from..].iter().take_while(|slot| slot.amount as f64 >= normal).count();
        let back = (last_low..starts).find(|at| rate(*at) >= normal).and_then(|at| {
            self.slots[at.max(first_low)..].iter().find(|slot| slot.amount as f64 >= normal)
        });
        Some((depth, back.map(|slot| slot.start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: f64) -> ClusterTime {
        ClusterTime((seconds * 1e9) as i64)
    }

    /// Each of `intervals` is a number of 100 ms slots, and the bytes in each.
    fn effect(intervals: &[(usize, u64)], idle: &[(f64, f64)], event: f64) -> EventEffect {
        effects_of(intervals, idle, &[event]).remove(0)
    }

    fn effects_of(
        intervals: &[(usize, u64)],
        idle: &[(f64, f64)],
        events: &[f64],
    ) -> Vec<EventEffect> {
        let mut timeline = Timeline::new(at(0.0), Duration::from_millis(100), 1000);
        let amounts = intervals.iter().flat_map(|(count, bytes)| vec![*bytes; *count]);
        for (index, read_bytes) in (0..).zip(amounts) {
            let (at, ops) = (ClusterTime(index * 100_000_000), read_bytes.min(1));
            timeline.add(&stallbench_common::progress::Slot {
                at,
                read_bytes,
                write_bytes: 0,
                ops,
            });
        }
        let idle = idle.iter().map(|(from, to)| at(*from)..at(*to)).collect();
        let fired = |time: &f64| FiredEvent {
            name: String::new(),
            at: at(*time),
            undone: Some(at(time + 2.0)),
        };
        effects(
            &timeline,
            KindName::Stream,
            Duration::ZERO,
            &idle,
            &Vec::from_iter(events.iter().map(fired)),
        )
    }

    #[test]
    fn an_outage_has_its_gap_its_depth_and_its_slow_return() {
        let found = effect(&[(30, 100), (50, 0), (20, 60), (30, 100)], &[], 3.0);
        assert_eq!((found.baseline, found.dip), (Some(1000.0), Some(1.0)));
        assert_eq!((found.gap, found.gap_before, found.recovery), (Some(5.1), 0.0, Some(7.0)));
    }

    #[test]
    fn neither_catching_up_nor_a_brief_return_brings_the_recovery_forward() {
        let catching_up = effect(&[(30, 100), (20, 0), (1, 2000), (30, 100)], &[], 3.0);
        assert_eq!(catching_up.recovery, Some(2.0));
        let relapse = effect(&[(30, 100), (20, 0), (20, 100), (20, 10), (30, 100)], &[], 3.0);
        assert_eq!(relapse.recovery, Some(6.0));
    }

    #[test]
    fn a_rate_that_stays_low_has_no_recovery_and_passes_no_limit() {
        let found = effect(&[(30, 100), (60, 50)], &[], 3.0);
        assert_eq!((found.dip, found.gap, found.recovery), (Some(0.5), Some(0.0), None));
        let healed = effect(&[(30, 100), (20, 0), (30, 100)], &[], 3.0);
        assert_eq!(
            Vec::from_iter(worst([found, healed].iter()).into_keys()),
            ["dip_max", "gap_max"]
        );
    }

    #[test]
    fn each_event_has_its_own_dip() {
        let found =
            effects_of(&[(30, 100), (20, 0), (30, 100), (40, 0), (30, 100)], &[], &[3.0, 8.0]);
        assert_eq!(
            Vec::from_iter(found.iter().map(|effect| effect.recovery)),
            [Some(2.0), Some(4.0)]
        );
    }

    #[test]
    fn the_time_between_checkpoints_is_no_gap() {
        let found = effect(&[(30, 100), (50, 0), (30, 100)], &[(3.0, 8.0)], 2.0);
        assert_eq!((found.dip, found.gap, found.recovery), (Some(0.0), Some(0.0), Some(0.0)));
        let unmet = effect(&[(30, 100), (50, 0), (30, 100)], &[(3.0, 8.0)], 4.0);
        assert_eq!((unmet.dip, unmet.gap, unmet.recovery), (None, None, None));
    }

    #[test]
    fn catching_up_does_not_hide_an_outage_of_under_a_second() {
        let effect = effect(&[(30, 100), (8, 0), (1, 900), (30, 100)], &[], 3.0);
        let [dip, recovery] = [effect.dip, effect.recovery].map(Option::unwrap);
        assert!((dip - 0.8).abs() < 1e-9 && (recovery - 0.8).abs() < 1e-9, "{effect:?}");
    }
}
