//! Where a workload does something else than the part of the job that it stands for.

use std::collections::HashMap;

use stallbench_common::units::{Bytes, format_seconds};

use super::family::Family;
use super::roles::{Checkpoints, Part, Role};
use super::workloads::stops_for;

/// `seconds` is the length of the whole trace.
pub fn of(parts: &[Part], seconds: f64) -> Vec<String> {
    let of_part = |part: &Part| match &part.role {
        Role::Dataset(family) => [prepared(family), read_in_part(family)],
        Role::Weights(family) => [paced(family, part.period.seconds(), seconds), None],
        Role::Checkpoints(found) => [uneven(found), in_background(found, parts)],
        Role::Output(_) | Role::Stream(_) => [None, None],
    };
    parts.iter().flat_map(of_part).flatten().collect()
}

fn prepared(family: &Family) -> Option<String> {
    family.is_written().then(|| {
        let (bytes, place) = (Bytes(family.writing.bytes()), family.place());
        format!(
            "the {bytes} that the job wrote to {place} are untimed here; a `stage` times a copy"
        )
    })
}

fn read_in_part(family: &Family) -> Option<String> {
    let whole = family.sizes(|file| file.was_read.then_some(file.size.max(file.reach))).total();
    let share = family.reading.bytes() as f64 / whole;
    (share < 0.7).then(|| {
        let (percent, place) = (100.0 * share, family.place());
        format!(
            "the job read {percent:.0}% of its files in {place}, and an epoch reads all of them"
        )
    })
}

fn paced(family: &Family, took: f64, whole_trace: f64) -> Option<String> {
    (took > 1.0 && took > whole_trace / 2.0).then(|| {
        format!(
            "the job took {} to read {}, and a `load` reads flat out; if it trained meanwhile, \
             make this an `epoch` with `compute`",
            format_seconds(took),
            family.place()
        )
    })
}

fn uneven(found: &Checkpoints) -> Option<String> {
    let (burst, mut by_thread) = (found.series.typical(), HashMap::<u32, u64>::new());
    for writing in &burst.writings {
        *by_thread.entry(writing.worker.thread).or_default() += writing.bytes;
    }
    let (most, mean) = (*by_thread.values().max()?, burst.bytes / by_thread.len() as u64);
    (most > mean + mean / 2).then(|| {
        format!(
            "one writer had {} of each checkpoint; here all have {}, so the stall may be shorter",
            Bytes(most),
            Bytes(mean)
        )
    })
}

/// A loader that only fills its queue reads at its full pace too, if the pause is short.
fn in_background(found: &Checkpoints, parts: &[Part]) -> Option<String> {
    let datasets = parts.iter().filter(|part| matches!(part.role, Role::Dataset(_)));
    let training = datasets.max_by_key(|part| part.read)?;
    let periods = || found.series.bursts.iter().map(|burst| burst.period);
    let read: u64 = periods().map(|period| period.bytes_read()).sum();
    let pace = read as f64 / periods().map(|period| period.seconds()).sum::<f64>();
    let is_paused_for = stops_for(training, found);
    (is_paused_for && pace > 0.5 * training.read as f64 / training.period.seconds()).then(|| {
        "reading went on during the checkpoints, and here training pauses for them; if the job \
         saves in the background, replace `checkpoint` with `alongside`"
            .into()
    })
}
