//! Some nodes were slower than the rest.

use stallbench_common::text::abridge;

use super::cpu::CpuLoad;
use super::lag::{CLEAR_FACTOR, Lag, MIN_FACTOR, Samples, describe};
use super::phase::{Phase, median, percent, seconds};
use super::{saturation, shared_traits, uneven};
use crate::result::{Bottleneck, Cause};
use crate::trust::rules::SlowPaths;

/// Where CPUs are short, the scheduler alone can make a node this much slower.
const SCHEDULING_FACTOR: f64 = 2.0;

/// The nodes that lag, without those whose lag the circumstances explain.
pub fn find(phase: &Phase, cpu: &CpuLoad) -> Vec<Lag> {
    if phase.subject.workload.simulated
        || has_uneven_caches(phase)
        || met_slow_paths_unevenly(phase)
    {
        return Vec::new();
    }
    let mut lags = uneven::lags(&phase.subject.planned.common, &phase.usage.nodes);
    let competed = !lags.is_empty()
        && !phase.took_turns()
        && Samples::new(&phase.usage.nodes).show_competition();
    let least = match (cpu.is_mostly_short(), competed) {
        (true, _) => SCHEDULING_FACTOR,
        (_, true) => CLEAR_FACTOR,
        _ => 0.0,
    };
    // Nodes share a saturated server unevenly. One that keeps up when alone is sound.
    let alone = saturation::alone(phase).filter(|alone| alone.shows_interference());
    let alone = alone.map(|alone| alone.slowness()).unwrap_or_default();
    let is_sound = |lag: &Lag| alone.get(&phase.name_of(lag.node)).is_some_and(|own| *own < 1.1);
    // A node that was often idle, or that finished early, was only given less work.
    let usual_seconds = median(phase.nodes().map(|(_, node)| node.seconds)).unwrap_or(0.0);
    let had_work = |lag: &Lag| {
        let node = &phase.usage.nodes[lag.node];
        node.busiest_worker >= 0.5 * node.seconds && node.seconds >= 0.9 * usual_seconds
    };
    lags.retain(|lag| lag.factor >= least && had_work(lag) && !is_sound(lag));
    lags
}

/// A node that reads from the storage is not slow for lagging those that read from their RAM.
fn has_uneven_caches(phase: &Phase) -> bool {
    let nodes = phase.subject.workload.nodes.iter();
    let shares = nodes.filter_map(|node| node.metrics.get("cached_fraction").copied());
    let spread = shares.clone().fold(0.0, f64::max) - shares.fold(1.0, f64::min);
    phase.read_bytes > 0.0 && spread > 0.1
}

/// A node whose ranks were dealt a slow path more often than the others' is not slow itself.
fn met_slow_paths_unevenly(phase: &Phase) -> bool {
    let (workload, common) = (phase.subject.workload, &phase.subject.planned.common);
    let mut counts = (0..workload.nodes.len() as u32).map(|at| common.rank_count_at(at));
    SlowPaths::find(workload, MIN_FACTOR).is_some()
        && counts.any(|count| !count.is_multiple_of(workload.paths.len() as u64))
}

pub fn check(phase: &Phase, lags: &[Lag]) -> Option<Bottleneck> {
    let steady = Vec::from_iter(lags.iter().copied().filter(|lag| lag.is_steady));
    if steady.is_empty() {
        return (!lags.is_empty()).then(|| {
            Bottleneck::unknown(
                &[Cause::SlowNodes, Cause::Storage],
                format!("{} That came from a few stalls, and was not steady.", describe(phase, lags)),
                "Run it again with `--repeat 3`: a slow node lags each time, and the storage's stalls move.",
            )
        });
    }
    let traits = shared_traits::describe(phase, &steady);
    let evidence =
        [describe(phase, &steady)].into_iter().chain(waits(phase, &steady)).chain(traits);
    let mut advice =
        "Check the link, the mount and the other load there, or leave such nodes out.".to_owned();
    let files = |lag: &Lag| phase.usage.files.iter().filter(|visit| visit.node == lag.node).count();
    if phase.subject.observed().phases.len() == 1 && files(&steady[0]) == 1 {
        advice += " Its one file may lie on a slow disk instead: `--repeat 3` gives it new ones.";
    }
    Some(Bottleneck {
        nodes: steady.iter().map(|lag| phase.name_of(lag.node)).collect(),
        ..Bottleneck::new(Cause::SlowNodes, Vec::from_iter(evidence).join(" "), advice)
    })
}

/// Whom the others waited for, in a phase with barriers.
fn waits(phase: &Phase, lags: &[Lag]) -> Option<String> {
    let waits = lags.iter().map(|lag| (lag.node, phase.usage.nodes[lag.node].waited_for));
    let waits = Vec::from_iter(waits.filter(|(_, wait)| *wait > 0.0));
    let each =
        |(node, wait): &(usize, f64)| format!("{} for {}", seconds(*wait), phase.name_of(*node));
    let share = waits.iter().map(|(_, wait)| wait).sum::<f64>() / phase.usage.seconds;
    (!waits.is_empty()).then(|| {
        let all = abridge(&Vec::from_iter(waits.iter().map(each)), 4);
        format!("Between steps the others waited {all}, which is {} of the time.", percent(share))
    })
}
