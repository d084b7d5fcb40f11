//! Writes a workload for each part of the job, and says which run together.

use std::time::Duration;

use stallbench_common::plan::KindName;
use stallbench_common::text::counted;
use stallbench_common::units::{format_bytes, format_seconds};

use super::dataset::Dataset;
use super::family::{Family, Usage};
use super::roles::{Checkpoints, Part, Role, is_mixed, loaders, writes_at_random};
use crate::sketch::{Sketch, Table};

pub const MOST_RANKS: u64 = 4096;
pub const MOST_ROUNDS: u64 = 100_000;
const LARGEST_BLOCK: u64 = 1 << 30;
const DIRECT_ALIGNMENT: u64 = 512;

/// To three digits, which is more than tracing leaves true.
pub fn span(seconds: f64) -> Duration {
    let micros = (seconds.clamp(0.0, 1e7) * 1e6).round() as u64;
    let unit = 10u64.pow(micros.max(100).ilog10() - 2);
    Duration::from_micros((micros + unit / 2) / unit * unit)
}

fn set_block(table: &mut Table, block: u64, direct: bool, reason: &str) -> u64 {
    let block = block.clamp(1, LARGEST_BLOCK);
    let block = if direct { block.next_multiple_of(DIRECT_ALIGNMENT) } else { block };
    table.size("block_size", block).because(reason);
    if direct {
        table.set("direct", true);
    }
    block
}

/// Returns the block size.
pub fn set_transfers(table: &mut Table, usage: &Usage, verb: &str) -> u64 {
    let transfers = &usage.flow.transfers;
    let in_one_call = transfers.calls <= usage.visits + usage.visits / 10;
    let block = if in_one_call { transfers.largest() } else { transfers.typical() };
    let reason = format!(
        "{} of {} on average",
        counted(transfers.calls, verb),
        format_bytes(transfers.mean())
    );
    set_block(table, block, usage.direct_bytes > usage.bytes() / 2, &reason)
}

fn weights(table: &mut Table, family: &Family) {
    table.note(&format!("From {}", family.place()));
    let bytes = family.reading.bytes() / loaders(family);
    table.size("bytes", bytes).because(&match loaders(family) {
        1 => format_bytes(bytes as f64),
        each => format!("{each} processes each read them; a node's cache fetches them once"),
    });
    table.count("files", family.files.count().max(1));
    table.count("readers", family.reading.at_once(|worker| worker.thread).min(1024));
    set_transfers(table, &family.reading, "read");
}

fn output(table: &mut Table, family: &Family) {
    let usage = &family.writing;
    let ranks = usage.at_once(|worker| worker.thread).min(MOST_RANKS);
    let files = family.files.count().max(1);
    let size = usage.bytes() / files;
    table.note(&format!("To {}: {}", family.place(), counted(files, "file")));
    table.set("ops", vec!["create"]).count("ranks_per_node", ranks);
    table.count("files_per_rank", ((files + ranks / 2) / ranks).max(1));
    table.size("file_size", size).because(&format!("mean, {}", format_bytes(size as f64)));
    table.set("shared_dir", family.folders.count() < ranks);
    table.set("fsync", family.writings.iter().any(|writing| writing.syncs > 0));
    set_transfers(table, usage, "write");
}

fn stream(table: &mut Table, family: &Family) {
    let (usage, mixed) = (&family.writing, is_mixed(family));
    let (read, written) = (family.reading.bytes(), usage.bytes());
    let ranks = usage.at_once(|worker| worker.thread).min(MOST_RANKS);
    table.note(&format!("To {}: {}", family.place(), counted(family.files.count(), "file")));
    table.count("ranks_per_node", ranks);
    let block = set_transfers(table, usage, "write");
    let moved = if mixed { read + written } else { written } as f64;
    let extent = family.sizes(|file| Some(file.reach)).total();
    let passes =
        if family.appended_bytes > 0 { 1.0 } else { (moved / extent).round().clamp(1.0, 32.0) };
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
    if writes_at_random(family) {
        table.set("pattern", "random");
    }
    if family.files.count() < ranks {
        table.set("layout", "shared-file");
    }
    let syncs: u64 = family.writings.iter().map(|writing| writing.syncs).sum();
    if syncs > 2 * family.writings.len() as u64 {
        let every = (written as f64 / block as f64 / syncs as f64).round().clamp(1.0, 1e9);
        table.count("fsync_every", every as u64).because(&format!("the job made {syncs} syncs"));
    }
    table.set("fsync", family.writings.iter().any(|writing| writing.syncs > 0));
}

/// `called` if an epoch pauses for them, and so sets their times.
fn checkpoints(table: &mut Table, found: &Checkpoints, called: bool, timed: bool) {
    let (series, burst) = (&found.series, found.series.typical());
    let (count, files) = (series.bursts.len() as u64, burst.count(|writing| writing.path));
    let threads = burst.count(|writing| writing.worker.thread);
    let shared = files == 1 && burst.count(|writing| writing.worker.process) > 1;
    let ranks = if shared { threads } else { files.min(threads) }.min(MOST_RANKS);
    table.note(&format!("To {}", found.place));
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
        table.because(&format!("the job had {}; here each has one file", counted(ranks, "writer")));
    }
    let direct = burst.writings.iter().all(|writing| writing.direct);
    let unit = if direct && shared { 4096 } else { 1 };
    table.size("bytes_per_rank", (burst.bytes / ranks).max(1).next_multiple_of(unit));
    if shared {
        table.set("layout", "shared-file");
    } else if threads >= 2 * ranks {
        table.count("writers", (threads / ranks).min(1024));
    }
    let largest = burst.writings.iter().max_by_key(|writing| writing.bytes);
    let reason = "half of the bytes went in writes up to this size";
    set_block(table, largest.map_or(1, |writing| writing.block), direct, reason);
    table.count("count", count.min(MOST_ROUNDS));
    match series.interval() {
        Some(seconds) if timed && called => table.note(&format!(
            "They came {} apart. Here the epoch calls them.",
            format_seconds(seconds)
        )),
        Some(seconds) if timed => {
            table.span("interval", span(seconds)).because("median, as traced")
        }
        Some(_) => table.note("The trace doesn't show the interval."),
        None => table,
    };
    if found.restored {
        table.set("restore", true).because("the job read them back");
    }
    if !burst.writings.iter().any(|writing| writing.syncs > 0) {
        table.note("The job didn't fsync them. Here they are, so the stall may be longer.");
    }
}

/// Whether the checkpoints fall within the training, and little is read meanwhile.
pub fn stops_for(training: &Part, found: &Checkpoints) -> bool {
    let bursts = &found.series.bursts;
    let within = training.period.began.line..training.period.ended.line;
    let meanwhile: u64 = bursts.iter().map(|burst| burst.period.bytes_read()).sum();
    bursts.iter().any(|burst| within.contains(&burst.period.began.line))
        && meanwhile < training.read / 4
}

/// The epoch that the largest dataset becomes, the checkpoints that it pauses for, and how often.
struct Training<'a> {
    epoch: usize,
    dataset: Dataset<'a>,
    checkpoints: usize,
    every: u64,
}

fn training(parts: &[Part]) -> Option<Training<'_>> {
    let datasets = parts.iter().enumerate().filter_map(|(index, part)| match &part.role {
        Role::Dataset(family) => Some((index, part, family)),
        _ => None,
    });
    let (epoch, part, family) = datasets.max_by_key(|(_, part, _)| part.read)?;
    let paused = parts.iter().enumerate().filter_map(|(index, other)| match &other.role {
        Role::Checkpoints(found) if stops_for(part, found) => Some((index, found)),
        _ => None,
    });
    let (checkpoints, found) = paused.max_by_key(|(index, _)| parts[*index].written)?;
    let bursts = &found.series.bursts;
    let within = bursts.iter().filter(|burst| burst.period.shared_lines(&part.period) > 0);
    let stalled: f64 = within.map(|burst| burst.period.seconds()).sum();
    let dataset = Dataset::new(family, part.period.seconds() - stalled);
    let every = (dataset.steps() / bursts.len() as u64).min(u32::MAX.into());
    (dataset.compute > 0.0 && every > 0).then_some(Training { epoch, dataset, checkpoints, every })
}

pub fn write(sketch: &mut Sketch, parts: &[Part], timed: bool) {
    let training = training(parts);
    let mut names: Vec<String> = Vec::new();
    let mut kinds = Vec::new();
    for part in parts {
        let (name, kind) = match part.role {
            Role::Dataset(_) => ("train", KindName::Epoch),
            Role::Weights(_) => ("load", KindName::Load),
            Role::Checkpoints(_) => ("save", KindName::Checkpoint),
            Role::Output(_) => ("output", KindName::Metadata),
            Role::Stream(_) => ("stream", KindName::Stream),
        };
        kinds.push(kind);
        names.push(match kinds.iter().filter(|known| **known == kind).count() {
            1 => name.into(),
            number => format!("{name}-{number}"),
        });
    }
    let is_called = |index| training.as_ref().is_some_and(|t| t.checkpoints == index);
    for (index, part) in parts.iter().enumerate() {
        let table = sketch.workload(&names[index], kinds[index]).count("nodes", 1);
        match (&part.role, training.as_ref().filter(|training| training.epoch == index)) {
            (_, Some(Training { dataset, checkpoints, every, .. })) => {
                dataset.write(table);
                table.set("checkpoint", names[*checkpoints].as_str());
                table.count("checkpoint_every", *every).because("gives as many as the job wrote");
            }
            (Role::Dataset(family), _) => Dataset::new(family, part.period.seconds()).write(table),
            (Role::Weights(family), _) => weights(table, family),
            (Role::Checkpoints(found), _) => checkpoints(table, found, is_called(index), timed),
            (Role::Output(family), _) => output(table, family),
            (Role::Stream(family), _) => stream(table, family),
        }
        // One that spent most of its time within an earlier one ran beside it.
        let half = part.period.lines() / 2;
        let overlaps = |earlier: &usize| parts[*earlier].period.shared_lines(&part.period) > half;
        let partner = (0..index).filter(|earlier| !is_called(*earlier)).find(overlaps);
        if let Some(partner) = partner.filter(|_| !is_called(index)) {
            table.set("alongside", names[partner].as_str());
            let delay = span(part.period.began.seconds - parts[partner].period.began.seconds);
            if delay >= Duration::from_millis(100) {
                table.span("delay", delay);
            }
        }
    }
}
