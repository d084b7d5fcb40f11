//! Adds a workload for each activity of the job, and links those that ran together.

use std::time::Duration;

use stallbench_common::plan::KindName;
use stallbench_common::text::counted;
use stallbench_common::units::{format_bytes, format_seconds};

use super::activities::{
    Activity, ActivityKind, Checkpoints, is_mixed, loading_processes, writes_at_random,
};
use super::dataset::Dataset;
use super::file_group::{FileGroup, GroupUsage};
use crate::plan_builder::{PlanBuilder, Table};

pub const MAX_RANKS: u64 = 4096;
pub const MAX_REPETITIONS: u64 = 100_000;
const MAX_BLOCK_BYTES: u64 = 1 << 30;
const DIRECT_ALIGNMENT: u64 = 512;

/// Rounds to three significant digits, which is more precision than a traced time has.
pub fn rounded_duration(seconds: f64) -> Duration {
    let micros = (seconds.clamp(0.0, 1e7) * 1e6).round() as u64;
    let unit = 10u64.pow(micros.max(100).ilog10() - 2);
    Duration::from_micros((micros + unit / 2) / unit * unit)
}

fn set_block(table: &mut Table, block: u64, direct: bool, reason: &str) -> u64 {
    let block = block.clamp(1, MAX_BLOCK_BYTES);
    let block = if direct { block.next_multiple_of(DIRECT_ALIGNMENT) } else { block };
    table.size("block_size", block).comment(reason);
    if direct {
        table.set("direct", true);
    }
    block
}

/// Returns the block size.
pub fn set_transfers(table: &mut Table, usage: &GroupUsage, verb: &str) -> u64 {
    let transfers = &usage.io.transfers;
    let in_one_call = transfers.calls <= usage.accesses + usage.accesses / 10;
    let block = if in_one_call { transfers.largest() } else { transfers.typical() };
    let reason = format!(
        "{} of {} on average",
        counted(transfers.calls, verb),
        format_bytes(transfers.mean())
    );
    set_block(table, block, usage.direct_bytes > usage.bytes() / 2, &reason)
}

fn weights(table: &mut Table, group: &FileGroup) {
    table.note(&format!("From {}", group.location()));
    let bytes = group.reading.bytes() / loading_processes(group);
    table.size("bytes", bytes).comment(&match loading_processes(group) {
        1 => format_bytes(bytes as f64),
        each => format!("{each} processes each read them; a node's cache fetches them once"),
    });
    table.count("files", group.files.count().max(1));
    table.count("readers", group.reading.max_concurrent(|ids| ids.thread).min(1024));
    set_transfers(table, &group.reading, "read");
}

fn output(table: &mut Table, group: &FileGroup) {
    let usage = &group.writing;
    let ranks = usage.max_concurrent(|ids| ids.thread).min(MAX_RANKS);
    let files = group.files.count().max(1);
    let size = usage.bytes() / files;
    table.note(&format!("To {}: {}", group.location(), counted(files, "file")));
    table.set("ops", vec!["create"]).count("ranks_per_node", ranks);
    table.count("files_per_rank", ((files + ranks / 2) / ranks).max(1));
    table.size("file_size", size).comment(&format!("mean, {}", format_bytes(size as f64)));
    table.set("shared_dir", group.folders.count() < ranks);
    table.set("fsync", group.file_writes.iter().any(|write| write.syncs > 0));
    set_transfers(table, usage, "write");
}

fn stream(table: &mut Table, group: &FileGroup) {
    let (usage, mixed) = (&group.writing, is_mixed(group));
    let (read, written) = (group.reading.bytes(), usage.bytes());
    let ranks = usage.max_concurrent(|ids| ids.thread).min(MAX_RANKS);
    table.note(&format!("To {}: {}", group.location(), counted(group.files.count(), "file")));
    table.count("ranks_per_node", ranks);
    let block = set_transfers(table, usage, "write");
    let moved = if mixed { read + written } else { written } as f64;
    let extent = group.sizes(|file| Some(file.max_offset)).total();
    let passes =
        if group.appended_bytes > 0 { 1.0 } else { (moved / extent).round().clamp(1.0, 32.0) };
    let blocks = (moved / passes / (ranks * block) as f64).round().max(1.0) as u64;
    table.size("bytes_per_rank", blocks * block);
    let mut ops = vec![if mixed { "mixed" } else { "write" }; passes as usize];
    if mixed {
        let fraction = (100.0 * read as f64 / moved).round() / 100.0;
        table.set("read_fraction", fraction);
    } else {
        ops.extend(vec!["read"; (read as f64 * passes / moved).round().min(32.0) as usize]);
    }
    table.set("ops", ops);
    if writes_at_random(group) {
        table.set("pattern", "random");
    }
    if group.files.count() < ranks {
        table.set("layout", "shared-file");
    }
    let syncs: u64 = group.file_writes.iter().map(|write| write.syncs).sum();
    if syncs > 2 * group.file_writes.len() as u64 {
        let every = (written as f64 / block as f64 / syncs as f64).round().clamp(1.0, 1e9);
        table.count("fsync_every", every as u64).comment(&format!("the job made {syncs} syncs"));
    }
    table.set("fsync", group.file_writes.iter().any(|write| write.syncs > 0));
}

/// `is_triggered` is true if an epoch triggers the checkpoints, which then have no interval.
fn checkpoints(table: &mut Table, saves: &Checkpoints, is_triggered: bool, timed: bool) {
    let (series, burst) = (&saves.series, saves.series.typical());
    let (count, files) = (series.bursts.len() as u64, burst.count(|write| write.path));
    let threads = burst.count(|write| write.ids.thread);
    let shared = files == 1 && burst.count(|write| write.ids.process) > 1;
    let ranks = if shared { threads } else { files.min(threads) }.min(MAX_RANKS);
    table.note(&format!("To {}", saves.location));
    table.note(&format!(
        "{} of {} in {}{}.",
        counted(count, "checkpoint"),
        format_bytes(burst.bytes as f64),
        counted(files, "file"),
        match series.small_files / count {
            0 => String::new(),
            small => format!(", and {} left out", counted(small, "small file")),
        }
    ));
    table.count("ranks_per_node", ranks);
    if files > ranks {
        table.comment(&format!("the job had {}; here each has one file", counted(ranks, "writer")));
    }
    let direct = burst.file_writes.iter().all(|write| write.direct);
    let unit = if direct && shared { 4096 } else { 1 };
    table.size("bytes_per_rank", (burst.bytes / ranks).max(1).next_multiple_of(unit));
    if shared {
        table.set("layout", "shared-file");
    } else if threads >= 2 * ranks {
        table.count("writers", (threads / ranks).min(1024));
    }
    let largest = burst.file_writes.iter().max_by_key(|write| write.bytes);
    let reason = "half of the bytes went in writes up to this size";
    set_block(table, largest.map_or(1, |write| write.block), direct, reason);
    table.count("count", count.min(MAX_REPETITIONS));
    match series.interval() {
        Some(seconds) if timed && is_triggered => table.note(&format!(
            "They came {} apart. Here the epoch calls them.",
            format_seconds(seconds)
        )),
        Some(seconds) if timed => {
            table.duration("interval", rounded_duration(seconds)).comment("median, as traced")
        }
        Some(_) => table.note("The trace doesn't show the interval."),
        None => table,
    };
    if saves.restored {
        table.set("restore", true).comment("the job read them back");
    }
    if !burst.file_writes.iter().any(|write| write.syncs > 0) {
        table.note("The job didn't fsync them. Here they are, so the stall may be longer.");
    }
}

/// True if checkpoints were written during the training, and little was read meanwhile.
pub fn pauses_for(training: &Activity, saves: &Checkpoints) -> bool {
    let bursts = &saves.series.bursts;
    let within = training.period.began.line..training.period.ended.line;
    let meanwhile: u64 = bursts.iter().map(|burst| burst.period.bytes_read()).sum();
    bursts.iter().any(|burst| within.contains(&burst.period.began.line))
        && meanwhile < training.read / 4
}

/// The largest dataset and the checkpoints that its epoch triggers. `epoch` and `checkpoints` index
/// the activities, and `every` counts steps.
struct Training<'a> {
    epoch: usize,
    dataset: Dataset<'a>,
    checkpoints: usize,
    every: u64,
}

fn training(activities: &[Activity]) -> Option<Training<'_>> {
    let datasets =
        activities.iter().enumerate().filter_map(|(index, activity)| match &activity.kind {
            ActivityKind::Dataset(group) => Some((index, activity, group)),
            _ => None,
        });
    let (epoch, activity, group) = datasets.max_by_key(|(_, activity, _)| activity.read)?;
    let paused = activities.iter().enumerate().filter_map(|(index, other)| match &other.kind {
        ActivityKind::Checkpoints(saves) if pauses_for(activity, saves) => Some((index, saves)),
        _ => None,
    });
    let (checkpoints, saves) = paused.max_by_key(|(index, _)| activities[*index].written)?;
    let bursts = &saves.series.bursts;
    let within = bursts.iter().filter(|burst| burst.period.overlap_lines(&activity.period) > 0);
    let stalled: f64 = within.map(|burst| burst.period.seconds()).sum();
    let dataset = Dataset::new(group, activity.period.seconds() - stalled);
    let every = (dataset.steps() / bursts.len() as u64).min(u32::MAX.into());
    (dataset.compute > 0.0 && every > 0).then_some(Training { epoch, dataset, checkpoints, every })
}

pub fn write(builder: &mut PlanBuilder, activities: &[Activity], timed: bool) {
    let training = training(activities);
    let mut names: Vec<String> = Vec::new();
    let mut kinds = Vec::new();
    for activity in activities {
        let (name, kind) = match activity.kind {
            ActivityKind::Dataset(_) => ("train", KindName::Epoch),
            ActivityKind::Weights(_) => ("load", KindName::Load),
            ActivityKind::Checkpoints(_) => ("save", KindName::Checkpoint),
            ActivityKind::Output(_) => ("output", KindName::Metadata),
            ActivityKind::Stream(_) => ("stream", KindName::Stream),
        };
        kinds.push(kind);
        names.push(match kinds.iter().filter(|known| **known == kind).count() {
            1 => name.into(),
            number => format!("{name}-{number}"),
        });
    }
    let is_triggered = |index| training.as_ref().is_some_and(|t| t.checkpoints == index);
    for (index, activity) in activities.iter().enumerate() {
        let table = builder.workload(&names[index], kinds[index]).count("nodes", 1);
        match (&activity.kind, training.as_ref().filter(|training| training.epoch == index)) {
            (_, Some(Training { dataset, checkpoints, every, .. })) => {
                dataset.write(table);
                table.set("checkpoint", names[*checkpoints].as_str());
                table.count("checkpoint_every", *every).comment("gives as many as the job wrote");
            }
            (ActivityKind::Dataset(group), _) => {
                Dataset::new(group, activity.period.seconds()).write(table)
            }
            (ActivityKind::Weights(group), _) => weights(table, group),
            (ActivityKind::Checkpoints(saves), _) => {
                checkpoints(table, saves, is_triggered(index), timed)
            }
            (ActivityKind::Output(group), _) => output(table, group),
            (ActivityKind::Stream(group), _) => stream(table, group),
        }
        // An activity that mostly overlapped an earlier one runs alongside it.
        let half = activity.period.lines() / 2;
        let overlaps =
            |earlier: &usize| activities[*earlier].period.overlap_lines(&activity.period) > half;
        let partner = (0..index).filter(|earlier| !is_triggered(*earlier)).find(overlaps);
        if let Some(partner) = partner.filter(|_| !is_triggered(index)) {
            table.set("alongside", names[partner].as_str());
            let delay = rounded_duration(
                activity.period.began.seconds - activities[partner].period.began.seconds,
            );
            if delay >= Duration::from_millis(100) {
                table.duration("delay", delay);
            }
        }
    }
}
