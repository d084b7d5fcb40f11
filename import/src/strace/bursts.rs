//! Finds checkpoints: bursts of writing that recur with much the same size.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::access_log::Renames;
use super::file_group::FileWrite;
use super::period::Period;

/// Smaller files are taken for configuration or metadata, even inside a checkpoint.
const MIN_CHECKPOINT_FILE_BYTES: u64 = 32 << 10;
/// The largest burst of a series is at most this many times the smallest.
const MAX_SIZE_RATIO: f64 = 1.5;

/// One checkpoint.
#[derive(Debug, Default)]
pub struct Burst {
    pub file_writes: Vec<FileWrite>,
    pub period: Period,
    pub bytes: u64,
}

impl Burst {
    /// Counts the distinct values of `id`, such as files or threads, among the burst's writes.
    pub fn count<T: Ord>(&self, id: impl Fn(&FileWrite) -> T) -> u64 {
        self.file_writes.iter().map(id).collect::<BTreeSet<_>>().len() as u64
    }

    /// Drops concurrent writes to folders that hold none of the burst's large files.
    fn without_unrelated_files(self) -> Self {
        let min_bytes = self.file_writes.iter().map(|write| write.bytes).max().unwrap_or(0) / 20;
        let folders: HashSet<_> =
            self.file_writes.iter().filter(|w| w.bytes >= min_bytes).map(|w| w.folder).collect();
        let mut own = Self::default();
        self.file_writes
            .into_iter()
            .filter(|w| folders.contains(&w.folder))
            .for_each(|w| own.add(w));
        own
    }

    fn add(&mut self, write: FileWrite) {
        self.period.extend(write.period);
        self.bytes += write.bytes;
        self.file_writes.push(write);
    }
}

/// The burst being collected, with indexes for recognizing repeated writes.
#[derive(Default)]
struct OpenBurst {
    burst: Burst,
    /// The path and first offset of each write.
    positions: HashSet<(u64, u64)>,
    /// The latest folder for each path pattern.
    patterns: HashMap<u64, u64>,
    /// The path pattern and thread of each write.
    writers: HashSet<(u64, u32)>,
}

impl OpenBurst {
    /// True if `next` starts a new checkpoint. The more `next` resembles a write already in this
    /// burst, the shorter the pause that is needed.
    fn ends_before(&self, next: &FileWrite, renames: &Renames, timed: bool) -> bool {
        let pause = Period { began: self.burst.period.ended, ended: next.period.began };
        if self.burst.file_writes.is_empty() || pause.ended.line <= pause.began.line {
            return false;
        }
        let (seconds, took) = (pause.seconds(), self.burst.period.seconds());
        let (paused, has_read) = (seconds > took.clamp(0.02, 5.0), pause.bytes_read() > 0);
        let Some(folder) = self.patterns.get(&next.pattern) else {
            return seconds > 60.0 || (has_read && seconds > took.max(2.0));
        };
        let moved_on = *folder != next.folder;
        if self.positions.contains(&(next.path, next.first_offset))
            || (moved_on && renames.contains_key(folder))
        {
            return true;
        }
        match self.writers.contains(&(next.pattern, next.ids.thread)) {
            true if next.is_shard => moved_on || seconds > 60.0,
            true => has_read || paused || (moved_on && !timed),
            false => (has_read && (paused || (moved_on && !timed))) || (paused && seconds > 1.0),
        }
    }

    fn add(&mut self, write: FileWrite) {
        self.positions.insert((write.path, write.first_offset));
        self.patterns.insert(write.pattern, write.folder);
        self.writers.insert((write.pattern, write.ids.thread));
        self.burst.add(write);
    }
}

/// Splits writes into bursts. `timed` is true if the trace has timestamps.
pub fn split(mut file_writes: Vec<FileWrite>, renames: &Renames, timed: bool) -> Vec<Burst> {
    file_writes.sort_by_key(|write| write.period.began.line);
    let (mut bursts, mut current) = (Vec::new(), OpenBurst::default());
    for mut write in file_writes {
        // A temporary name may be random, so the name after the rename is compared.
        write.pattern = renames.get(&write.path).copied().unwrap_or(write.pattern);
        if current.ends_before(&write, renames, timed) {
            bursts.push(std::mem::take(&mut current).burst);
        }
        current.add(write);
    }
    bursts.extend(Some(current.burst).filter(|burst| burst.bytes > 0));
    bursts
}

/// Checkpoints of about the same size, in time order.
pub struct Series {
    pub bursts: Vec<Burst>,
    /// The small files written to the same folders, over the whole series.
    pub small_files: u64,
}

impl Series {
    pub fn bytes(&self) -> u64 {
        self.bursts.iter().map(|burst| burst.bytes).sum()
    }

    pub fn period(&self) -> Period {
        let mut period = Period::default();
        self.bursts.iter().for_each(|burst| period.extend(burst.period));
        period
    }

    /// The burst of median size.
    pub fn typical(&self) -> &Burst {
        let mut bursts: Vec<_> = self.bursts.iter().collect();
        bursts.sort_by_key(|burst| burst.bytes);
        bursts[bursts.len() / 2]
    }

    /// True if most bursts are within 10% of the typical size.
    pub fn is_even(&self) -> bool {
        let typical = self.typical().bytes;
        let alike =
            self.bursts.iter().filter(|burst| burst.bytes.abs_diff(typical) <= typical / 10);
        2 * alike.count() > self.bursts.len()
    }

    /// The median seconds from the end of one burst to the start of the next.
    pub fn interval(&self) -> Option<f64> {
        let pause =
            |pair: &[Burst]| Period { began: pair[0].period.ended, ended: pair[1].period.began };
        let mut pauses: Vec<_> = self.bursts.windows(2).map(|pair| pause(pair).seconds()).collect();
        pauses.sort_by(f64::total_cmp);
        pauses.get(pauses.len() / 2).copied()
    }
}

/// Groups writes into bursts, and bursts into series. The series of the largest bursts comes first.
pub fn find_series(file_writes: Vec<FileWrite>, renames: &Renames, timed: bool) -> Vec<Series> {
    let mut largest = HashMap::<u64, u64>::new();
    for write in &file_writes {
        let bytes = largest.entry(write.folder).or_default();
        *bytes = write.bytes.max(*bytes);
    }
    let is_large =
        |w: &FileWrite| w.bytes >= MIN_CHECKPOINT_FILE_BYTES.max(largest[&w.folder] / 1000);
    let (large, small): (Vec<_>, Vec<_>) = file_writes.into_iter().partition(is_large);
    let mut bursts: Vec<_> =
        split(large, renames, timed).into_iter().map(Burst::without_unrelated_files).collect();
    bursts.sort_by_key(|burst| std::cmp::Reverse(burst.bytes));
    let mut all: Vec<Series> = Vec::new();
    for burst in bursts {
        match all.last_mut() {
            Some(series)
                if series.bursts[0].bytes as f64 <= MAX_SIZE_RATIO * burst.bytes as f64 =>
            {
                series.bursts.push(burst);
            }
            _ => all.push(Series { bursts: vec![burst], small_files: 0 }),
        }
    }
    for series in &mut all {
        series.bursts.sort_by_key(|burst| burst.period.began.line);
        let folders: HashSet<_> =
            series.bursts.iter().flat_map(|burst| &burst.file_writes).map(|w| w.folder).collect();
        series.small_files = small.iter().filter(|w| folders.contains(&w.folder)).count() as u64;
    }
    all
}
