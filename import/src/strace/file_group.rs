//! Files that are alike, and all that the job did with them.

use std::collections::BTreeMap;

use super::distinct_sample::DistinctSample;
use super::open_file::{IoStats, Period, ThreadIds};
use super::paths::{common_folder, depth};

/// Files whose sizes differ by more serve different purposes, unless they lie together.
const MAX_SIBLING_SIZE_RATIO: f64 = 16.0;
/// A file so much larger than those around it is no sample.
const MAX_NESTED_SIZE_RATIO: f64 = 256.0;
/// So many files of another kind inside a dataset's folder are part of it; fewer are its index.
const MIN_DATASET_FILES: u64 = 8;
/// How far above their files the folders of one dataset may branch.
const MAX_BRANCHING_LEVELS: usize = 3;
/// Related families are sought among so many of the largest.
const MAX_MERGE_CANDIDATES: usize = 256;

#[derive(Clone, Copy, Debug, Default)]
pub struct FileStats {
    /// The end of the furthest transfer.
    pub max_offset: u64,
    pub size: u64,
    pub was_read: bool,
}

/// One thread's time with a family.
#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadUsage {
    pub ids: ThreadIds,
    pub period: Period,
    pub bytes: u64,
}

/// The reading, or the writing.
#[derive(Debug, Default)]
pub struct GroupUsage {
    pub io: IoStats,
    pub accesses: u64,
    pub threads: BTreeMap<u32, ThreadUsage>,
    pub direct_bytes: u64,
    /// Without what a visit moved more than once.
    pub unique_bytes: u64,
    /// The lengths of all visits together, in lines of the trace.
    pub access_lines: u64,
}

/// One thread's writing of one file. Paths are fingerprints.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileWrite {
    pub path: u64,
    pub folder: u64,
    /// Of the path without its numbers.
    pub pattern: u64,
    /// The name says so, as in `model-2-of-4`.
    pub is_shard: bool,
    pub ids: ThreadIds,
    pub period: Period,
    pub first_offset: u64,
    pub bytes: u64,
    pub block: u64,
    pub direct: bool,
    /// Calls that synced the file, or the writes themselves under O_SYNC.
    pub syncs: u64,
}

#[derive(Debug, Default)]
pub struct FileGroup {
    /// The deepest folder that holds them all, with its last slash.
    pub root: String,
    /// The path of one.
    pub example: String,
    pub file_type: String,
    /// The most slashes in a path.
    pub depth: usize,
    pub files: DistinctSample<FileStats>,
    pub folders: DistinctSample<()>,
    pub reading: GroupUsage,
    pub writing: GroupUsage,
    pub file_writes: Vec<FileWrite>,
    /// Moved by threads that took turns to read and write one open file.
    pub mixed_bytes: u64,
    pub appended_bytes: u64,
    /// How often a thread went on to read a file with a later name, and one with an earlier.
    pub name_order_steps: u64,
    pub reverse_order_steps: u64,
}

/// Of the files that count.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub files: u64,
    pub mean: f64,
    pub stdev: f64,
    pub min: u64,
    pub median: u64,
    pub max: u64,
}

impl Sizes {
    pub fn total(&self) -> f64 {
        self.mean * self.files as f64
    }
}

impl GroupUsage {
    pub fn bytes(&self) -> u64 {
        self.io.bytes()
    }

    fn merge(&mut self, other: GroupUsage) {
        self.io.merge(&other.io);
        self.accesses += other.accesses;
        self.direct_bytes += other.direct_bytes;
        self.unique_bytes += other.unique_bytes;
        self.access_lines = self.access_lines.saturating_add(other.access_lines);
        other.threads.into_values().for_each(|usage| self.add_thread(usage));
    }

    pub fn add_thread(&mut self, new: ThreadUsage) {
        let empty = ThreadUsage { ids: new.ids, ..ThreadUsage::default() };
        let usage = self.threads.entry(new.ids.thread).or_insert(empty);
        usage.period.extend(new.period);
        usage.bytes += new.bytes;
    }

    /// Whether threads mostly finished with one file before they turned to the next.
    pub fn is_one_file_at_a_time(&self) -> bool {
        self.access_lines / 2 <= self.threads.values().map(|usage| usage.period.lines()).sum()
    }

    /// The most that were at work at one time, of threads or of whatever `id` tells apart.
    pub fn max_concurrent(&self, id: fn(&ThreadIds) -> u32) -> u64 {
        // A parent that only peeks at a file is not a reader.
        let min = self.threads.values().map(|usage| usage.bytes).max().unwrap_or(0) / 100;
        let mut periods = BTreeMap::<u32, Period>::new();
        for usage in self.threads.values().filter(|usage| usage.bytes >= min) {
            periods.entry(id(&usage.ids)).or_default().extend(usage.period);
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

impl FileGroup {
    pub fn is_written(&self) -> bool {
        self.writing.accesses > 0
    }

    /// `size` is None for a file that doesn't count.
    pub fn sizes(&self, size: impl Fn(&FileStats) -> Option<u64>) -> Sizes {
        let mut sizes: Vec<_> = self.files.kept().filter_map(size).collect();
        sizes.sort_unstable();
        let count = sizes.len().max(1) as f64;
        let mean = sizes.iter().map(|size| *size as f64).sum::<f64>() / count;
        let squares: f64 = sizes.iter().map(|size| (*size as f64 - mean).powi(2)).sum();
        let at = |index: usize| sizes.get(index).copied().unwrap_or(1);
        Sizes {
            files: count as u64 * self.files.sampling_interval(),
            mean: mean.max(1.0),
            stdev: (squares / count).sqrt(),
            min: at(0),
            median: at(sizes.len() / 2),
            max: at(sizes.len().saturating_sub(1)),
        }
    }

    /// Where they are, for people.
    pub fn location(&self) -> &str {
        match (self.files.count(), self.root.as_str()) {
            (1, _) => &self.example,
            (_, "") => "./",
            (_, root) => root,
        }
    }

    /// `growth` is the other's mean file size over ours.
    fn is_related(&self, other: &FileGroup, growth: f64) -> bool {
        let same_type = self.file_type == other.file_type;
        let (spread, others) = (growth.max(growth.recip()), other.files.count());
        let inside = other.root.starts_with(&self.root) && self.files.count() >= MIN_DATASET_FILES;
        let is_not_an_index = others >= MIN_DATASET_FILES || (others > 1 && spread < 2.0);
        let is_part = same_type || (is_not_an_index && !other.is_written());
        let shared_levels = depth(common_folder(&self.root, &other.root));
        let beside =
            self.depth == other.depth && shared_levels + MAX_BRANCHING_LEVELS >= self.depth;
        self.is_written() == other.is_written()
            && ((inside && is_part && growth < MAX_NESTED_SIZE_RATIO)
                || (beside && same_type && spread < MAX_SIBLING_SIZE_RATIO))
    }

    fn merge(&mut self, other: FileGroup) {
        self.root.truncate(common_folder(&self.root, &other.root).len());
        self.depth = self.depth.max(other.depth);
        self.files.merge(other.files);
        self.folders.merge(other.folders);
        self.reading.merge(other.reading);
        self.writing.merge(other.writing);
        self.file_writes.extend(other.file_writes);
        self.mixed_bytes += other.mixed_bytes;
        self.appended_bytes += other.appended_bytes;
        self.name_order_steps += other.name_order_steps;
        self.reverse_order_steps += other.reverse_order_steps;
    }
}

/// Joins the families that make up one thing, such as the class folders of a dataset.
pub fn merge_related(mut groups: Vec<FileGroup>) -> Vec<FileGroup> {
    groups.sort_by_key(|group| std::cmp::Reverse(group.files.count()));
    let mut sized: Vec<_> =
        groups.into_iter().map(|f| (f.sizes(|file| Some(file.max_offset)).mean, f)).collect();
    // A family that has grown may hold some that were apart at first.
    for _ in 0..2 {
        let mut merged: Vec<(f64, FileGroup)> = Vec::new();
        for (size, group) in sized {
            let mut largest = merged.iter_mut().take(MAX_MERGE_CANDIDATES);
            match largest.find(|(own, known)| known.is_related(&group, size / own)) {
                Some((own, known)) => {
                    let share = group.files.count() as f64;
                    *own += (size - *own) * share / (share + known.files.count() as f64).max(1.0);
                    known.merge(group);
                }
                None => merged.push((size, group)),
            }
        }
        merged.sort_by_key(|(_, group)| std::cmp::Reverse(group.files.count()));
        sized = merged;
    }
    sized.into_iter().map(|(_, group)| group).collect()
}
