//! Tells what each family of files was to the job.

use std::collections::HashSet;

use super::bursts::{self, Series};
use super::family::{self, Family};
use super::ledger::{Ledger, Renames};
use super::open_file::Period;
use super::paths::common_folder;
use super::replay::Observed;

/// So many files are a dataset, or a job's output, whatever their size.
pub const MANY_FILES: u64 = 16;
/// Less is left out, as is less than a hundredth of the reading or writing.
const LEAST_BYTES: u64 = 32 << 10;
const MOST_PARTS: usize = 8;

pub enum Role {
    Dataset(Family),
    /// A few files, read once.
    Weights(Family),
    Checkpoints(Checkpoints),
    /// Many files, each written once.
    Output(Family),
    /// Files written bit by bit, at random, or in turn with reads.
    Stream(Family),
}

pub struct Checkpoints {
    pub series: Series,
    pub place: String,
    pub restored: bool,
}

/// Something that the job did, and that becomes one workload.
pub struct Part {
    pub role: Role,
    pub period: Period,
    /// What the workload stands for.
    pub read: u64,
    pub written: u64,
}

impl Part {
    fn of(role: fn(Family) -> Role, family: Family) -> Self {
        let (read, written) = (family.reading.bytes(), family.writing.bytes());
        let (mut period, writing) = (family.reading.flow.period, family.writing.flow.period);
        let role = role(family);
        // A plan prepares its dataset untimed.
        if !matches!(role, Role::Dataset(_)) {
            period.extend(writing);
        }
        Self { role, period, read, written }
    }

    fn files(&self) -> u64 {
        match &self.role {
            Role::Dataset(family) | Role::Output(family) => family.files.count(),
            _ => 0,
        }
    }
}

fn passes(family: &Family) -> f64 {
    let sizes = family.sizes(|file| file.was_read.then_some(file.reach));
    family.reading.bytes() as f64 / sizes.total()
}

pub fn is_mixed(family: &Family) -> bool {
    let (read, written) = (family.reading.bytes(), family.writing.bytes());
    family.mixed_bytes > (read + written) / 2 && read.min(written) > (read + written) / 50
}

pub fn writes_at_random(family: &Family) -> bool {
    let flow = &family.writing.flow;
    flow.steps_back >= 8 && flow.runs as f64 >= 0.8 * flow.transfers.calls as f64
}

/// As a log is, or results that come out while the input goes in.
fn is_written_steadily(family: &Family, all_read: u64) -> bool {
    let spans_the_job =
        |period: Period| all_read > LEAST_BYTES && period.bytes_read() > all_read / 2;
    let is_steady = family.appended_bytes > family.writing.bytes() / 2
        || family.writings.iter().all(|writing| spans_the_job(writing.period));
    is_steady && family.files.count() < MANY_FILES
}

/// Whether the job made its dataset first, and read it afterwards.
fn is_prepared(family: &Family) -> bool {
    let (read, written) = (&family.reading.flow, &family.writing.flow);
    let is_large = family.files.count() >= MANY_FILES || passes(family) >= 1.5;
    is_large && is_read_back(family) && read.period.began.line > written.period.ended.line
}

fn is_read_back(family: &Family) -> bool {
    family.reading.bytes() > family.writing.bytes() / 2
}

/// Whether files were written one after another, rather than in checkpoints.
fn is_written_in_bulk(family: &Family, renames: &Renames, timed: bool) -> bool {
    let (writings, files) = (&family.writings, family.files.count());
    if family.writing.visits > writings.len() as u64 {
        return true;
    }
    if files < MANY_FILES || writings.iter().any(|w| w.is_shard || renames.contains_key(&w.folder))
    {
        return false;
    }
    let series = Series { bursts: bursts::split(writings.clone(), renames, timed), small_files: 0 };
    let (is_long, is_even) = (series.bursts.len() as u64 >= 4 * MANY_FILES, series.is_even());
    match series.interval() {
        None => files >= 2 * series.typical().count(|writing| writing.worker.thread),
        Some(seconds) if seconds < 1.0 => is_long || !is_even,
        Some(_) => is_long && !is_even,
    }
}

/// How many processes each read all of the files at the same time, as ranks do that load a model.
pub fn loaders(family: &Family) -> u64 {
    let processes = family.reading.at_once(|worker| worker.process);
    let each_opens_once = family.reading.visits <= processes * family.files.count();
    let each_reads_all = (passes(family) / processes as f64 - 1.0).abs() < 0.1;
    if each_opens_once && each_reads_all { processes } else { 1 }
}

fn is_read_once_through(family: &Family) -> bool {
    let flow = &family.reading.flow;
    let jumps_about = flow.steps_back >= 32 && flow.steps_back >= flow.runs / 4;
    family.files.count() < MANY_FILES
        && passes(family) < 1.5 * loaders(family) as f64
        && !jumps_about
}

/// `families` were written in bursts.
fn checkpoints(families: Vec<Family>, renames: &Renames, timed: bool) -> Vec<Part> {
    let writings = families.iter().flat_map(|family| family.writings.iter().copied()).collect();
    let mut all = bursts::find_series(writings, renames, timed);
    all.sort_by_key(|series| std::cmp::Reverse(series.bytes()));
    let part = |series: Series| {
        let paths: HashSet<_> =
            series.typical().writings.iter().map(|writing| writing.path).collect();
        let is_own = |family: &&Family| family.writings.iter().any(|w| paths.contains(&w.path));
        let own: Vec<_> = families.iter().filter(is_own).collect();
        let place = own.iter().map(|family| family.place()).reduce(common_folder);
        let place = place.filter(|place| !place.is_empty()).unwrap_or("./").into();
        let read: u64 = own.iter().map(|family| family.reading.bytes()).sum();
        let restored = read > own.iter().map(|family| family.writing.bytes()).sum::<u64>() / 2;
        let (period, written) = (series.period(), series.bytes());
        let role = Role::Checkpoints(Checkpoints { series, place, restored });
        Part { role, period, read: if restored { written } else { 0 }, written }
    };
    all.into_iter().take(MOST_PARTS).map(part).collect()
}

/// The parts that matter, in the order in which they began.
pub fn assign(observed: &mut Observed) -> Vec<Part> {
    let Ledger { families, renames, .. } = std::mem::take(&mut observed.ledger);
    let (sights, timed) = (&observed.sights, observed.quality.has_times);
    let (mut parts, mut in_bursts) = (Vec::new(), Vec::new());
    for family in family::merge(families) {
        let role = if !family.is_written() {
            if is_read_once_through(&family) { Role::Weights } else { Role::Dataset }
        } else if is_mixed(&family) || writes_at_random(&family) {
            Role::Stream
        } else if is_prepared(&family) {
            Role::Dataset
        } else if is_written_steadily(&family, sights.read) {
            Role::Stream
        } else if is_written_in_bulk(&family, &renames, timed) {
            if is_read_back(&family) { Role::Dataset } else { Role::Output }
        } else {
            in_bursts.push(family);
            continue;
        };
        parts.push(Part::of(role, family));
    }
    parts.extend(checkpoints(in_bursts, &renames, timed));

    let all_files: u64 = parts.iter().map(Part::files).sum();
    let share = |part: &Part| {
        let of =
            |own: u64, least, all: u64| if own < least { 0.0 } else { own as f64 / all as f64 };
        of(part.read, LEAST_BYTES, sights.read)
            .max(of(part.written, LEAST_BYTES, sights.written))
            .max(of(part.files(), MANY_FILES, all_files))
    };
    parts.retain(|part| share(part) >= 0.01);
    parts.sort_by(|a, b| share(b).total_cmp(&share(a)));
    parts.truncate(MOST_PARTS);
    parts.sort_by_key(|part| part.period.began.line);
    parts
}
