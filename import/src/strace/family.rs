//! Files that are alike, and all that the job did with them.

use std::collections::BTreeMap;

use super::open_file::{Flow, Period, Worker};
use super::paths::{common_folder, depth};
use super::summaries::Distinct;

/// Files whose sizes differ by more serve different purposes, unless they lie together.
const ALIKE_SIZES: f64 = 16.0;
/// A file so much larger than those around it is no sample.
const OUTSIZED: f64 = 256.0;
/// So many files of another kind inside a dataset's folder are part of it; fewer are its index.
const MANY: u64 = 8;
/// How far above their files the folders of one dataset may branch.
const BRANCHING_LEVELS: usize = 3;
/// Related families are sought among so many of the largest.
const MOST_MERGED: usize = 256;

#[derive(Clone, Copy, Debug, Default)]
pub struct FileFacts {
    /// The end of the furthest transfer.
    pub reach: u64,
    pub size: u64,
    pub was_read: bool,
}

/// One thread's time with a family.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shift {
    pub worker: Worker,
    pub period: Period,
    pub bytes: u64,
}

/// The reading, or the writing.
#[derive(Debug, Default)]
pub struct Usage {
    pub flow: Flow,
    pub visits: u64,
    pub shifts: BTreeMap<u32, Shift>,
    pub direct_bytes: u64,
    /// Without what a visit moved more than once.
    pub fresh_bytes: u64,
    /// The lengths of all visits together, in lines of the trace.
    pub visit_lines: u64,
}

/// One thread's writing of one file. Paths are fingerprints.
#[derive(Clone, Copy, Debug, Default)]
pub struct Writing {
    pub path: u64,
    pub folder: u64,
    /// Of the path without its numbers.
    pub pattern: u64,
    /// The name says so, as in `model-2-of-4`.
    pub is_shard: bool,
    pub worker: Worker,
    pub period: Period,
    pub first_offset: u64,
    pub bytes: u64,
    pub block: u64,
    pub direct: bool,
    /// Calls that synced the file, or the writes themselves under O_SYNC.
    pub syncs: u64,
}

#[derive(Debug, Default)]
pub struct Family {
    /// The deepest folder that holds them all, with its last slash.
    pub root: String,
    /// The path of one.
    pub example: String,
    pub kind: String,
    /// The most slashes in a path.
    pub depth: usize,
    pub files: Distinct<FileFacts>,
    pub folders: Distinct<()>,
    pub reading: Usage,
    pub writing: Usage,
    pub writings: Vec<Writing>,
    /// Moved by threads that took turns to read and write one open file.
    pub mixed_bytes: u64,
    pub appended_bytes: u64,
    /// How often a thread went on to read a file with a later name, and one with an earlier.
    pub ascents: u64,
    pub descents: u64,
}

/// Of the files that count.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub files: u64,
    pub mean: f64,
    pub stdev: f64,
    pub least: u64,
    pub median: u64,
    pub most: u64,
}

impl Sizes {
    pub fn total(&self) -> f64 {
        self.mean * self.files as f64
    }
}

impl Usage {
    pub fn bytes(&self) -> u64 {
        self.flow.bytes()
    }

    fn absorb(&mut self, other: Usage) {
        self.flow.absorb(&other.flow);
        self.visits += other.visits;
        self.direct_bytes += other.direct_bytes;
        self.fresh_bytes += other.fresh_bytes;
        self.visit_lines = self.visit_lines.saturating_add(other.visit_lines);
        other.shifts.into_values().for_each(|shift| self.add_shift(shift));
    }

    pub fn add_shift(&mut self, new: Shift) {
        let empty = Shift { worker: new.worker, ..Shift::default() };
        let shift = self.shifts.entry(new.worker.thread).or_insert(empty);
        shift.period.extend(new.period);
        shift.bytes += new.bytes;
    }

    /// Whether threads mostly finished with one file before they turned to the next.
    pub fn is_file_by_file(&self) -> bool {
        self.visit_lines / 2 <= self.shifts.values().map(|shift| shift.period.lines()).sum()
    }

    /// The most that were at work at one time, of threads or of whatever `id` tells apart.
    pub fn at_once(&self, id: fn(&Worker) -> u32) -> u64 {
        // A parent that only peeks at a file is not a reader.
        let least = self.shifts.values().map(|shift| shift.bytes).max().unwrap_or(0) / 100;
        let mut periods = BTreeMap::<u32, Period>::new();
        for shift in self.shifts.values().filter(|shift| shift.bytes >= least) {
            periods.entry(id(&shift.worker)).or_default().extend(shift.period);
        }
        let edges = periods.values().flat_map(|p| [(p.began.line, 1), (p.ended.line + 1, -1)]);
        let mut edges: Vec<(u64, i64)> = edges.collect();
        edges.sort_unstable();
        let levels = edges.iter().scan(0, |level, (_, change)| {
            *level += change;
            Some(*level)
        });
        levels.fold(1, i64::max) as u64
    }
}

impl Family {
    pub fn is_written(&self) -> bool {
        self.writing.visits > 0
    }

    /// `size` is None for a file that doesn't count.
    pub fn sizes(&self, size: impl Fn(&FileFacts) -> Option<u64>) -> Sizes {
        let mut sizes: Vec<_> = self.files.kept().filter_map(size).collect();
        sizes.sort_unstable();
        let count = sizes.len().max(1) as f64;
        let mean = sizes.iter().map(|size| *size as f64).sum::<f64>() / count;
        let squares: f64 = sizes.iter().map(|size| (*size as f64 - mean).powi(2)).sum();
        let at = |index: usize| sizes.get(index).copied().unwrap_or(1);
        Sizes {
            files: count as u64 * self.files.weight(),
            mean: mean.max(1.0),
            stdev: (squares / count).sqrt(),
            least: at(0),
            median: at(sizes.len() / 2),
            most: at(sizes.len().saturating_sub(1)),
        }
    }

    /// Where they are, for people.
    pub fn place(&self) -> &str {
        match (self.files.count(), self.root.as_str()) {
            (1, _) => &self.example,
            (_, "") => "./",
            (_, root) => root,
        }
    }

    /// `growth` is the other's mean file size over ours.
    fn is_related(&self, other: &Family, growth: f64) -> bool {
        let same_kind = self.kind == other.kind;
        let (spread, others) = (growth.max(growth.recip()), other.files.count());
        let inside = other.root.starts_with(&self.root) && self.files.count() >= MANY;
        let is_no_index = others >= MANY || (others > 1 && spread < 2.0);
        let is_part = same_kind || (is_no_index && !other.is_written());
        let shared_levels = depth(common_folder(&self.root, &other.root));
        let beside = self.depth == other.depth && shared_levels + BRANCHING_LEVELS >= self.depth;
        self.is_written() == other.is_written()
            && ((inside && is_part && growth < OUTSIZED)
                || (beside && same_kind && spread < ALIKE_SIZES))
    }

    fn absorb(&mut self, other: Family) {
        self.root.truncate(common_folder(&self.root, &other.root).len());
        self.depth = self.depth.max(other.depth);
        self.files.absorb(other.files);
        self.folders.absorb(other.folders);
        self.reading.absorb(other.reading);
        self.writing.absorb(other.writing);
        self.writings.extend(other.writings);
        self.mixed_bytes += other.mixed_bytes;
        self.appended_bytes += other.appended_bytes;
        self.ascents += other.ascents;
        self.descents += other.descents;
    }
}

/// Joins the families that make up one thing, such as the class folders of a dataset.
pub fn merge(mut families: Vec<Family>) -> Vec<Family> {
    families.sort_by_key(|family| std::cmp::Reverse(family.files.count()));
    let mut sized: Vec<_> =
        families.into_iter().map(|f| (f.sizes(|file| Some(file.reach)).mean, f)).collect();
    // A family that has grown may hold some that were apart at first.
    for _ in 0..2 {
        let mut merged: Vec<(f64, Family)> = Vec::new();
        for (size, family) in sized {
            let mut largest = merged.iter_mut().take(MOST_MERGED);
            match largest.find(|(own, known)| known.is_related(&family, size / own)) {
                Some((own, known)) => {
                    let share = family.files.count() as f64;
                    *own += (size - *own) * share / (share + known.files.count() as f64).max(1.0);
                    known.absorb(family);
                }
                None => merged.push((size, family)),
            }
        }
        merged.sort_by_key(|(_, family)| std::cmp::Reverse(family.files.count()));
        sized = merged;
    }
    sized.into_iter().map(|(_, family)| family).collect()
}
