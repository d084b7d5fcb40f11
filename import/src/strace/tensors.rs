//! Finds the tensors of a checkpoint's file in the sizes of its transfers.

use stallbench_common::witness::Direction;

use super::period::Period;

/// A zip archive's header and trailer are smaller than this, and a whole archive is larger.
const MIN_WRITTEN_BYTES: u64 = 1400;
/// Sizes within this share of each other count as one.
const SIZE_TOLERANCE: f64 = 0.03;
const MAX_SIZES: usize = 24;
const MAX_TENSORS: u64 = 100_000;

/// One thread's transfers on one file.
#[derive(Clone, Debug, Default)]
pub struct Tensors {
    /// The total bytes and the number of the tensors of each size, in the order first seen.
    sizes: Vec<(u64, u64)>,
    count: u64,
    /// The time spent on tensors between transfers: before writing them, or after reading them.
    work_seconds: f64,
    /// The first read fills Python's buffer. Only a tensor's data is read in a larger call.
    buffer: u64,
    /// When the latest transfer ended, unless it was a read of a zip archive's directory.
    working_since: Option<f64>,
}

impl Tensors {
    pub fn record(&mut self, direction: Direction, bytes: u64, period: Period) {
        if let Some(since) = self.working_since {
            self.work_seconds += (period.began.seconds - since).max(0.0);
        }
        if self.buffer == 0 {
            self.buffer = bytes;
        }
        let is_write = direction == Direction::Write;
        let is_tensor = if is_write { bytes >= MIN_WRITTEN_BYTES } else { bytes > self.buffer };
        self.working_since = (is_write || is_tensor).then_some(period.ended.seconds);
        if is_tensor && self.count < MAX_TENSORS {
            self.add(bytes);
        }
    }

    fn add(&mut self, bytes: u64) {
        let distance =
            |(total, count): &(u64, u64)| ((total / count) as f64 / bytes as f64).ln().abs();
        let is_full = self.sizes.len() >= MAX_SIZES;
        let nearest = self.sizes.iter_mut().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        match nearest.filter(|size| is_full || distance(size) < SIZE_TOLERANCE) {
            Some(size) => *size = (size.0 + bytes, size.1 + 1),
            None => self.sizes.push((bytes, 1)),
        }
        self.count += 1;
    }

    pub fn bytes(&self) -> u64 {
        self.sizes.iter().map(|(total, _)| total).sum()
    }

    /// Each mean size, with its count.
    pub fn sizes(&self) -> impl Iterator<Item = (u64, u64)> {
        self.sizes.iter().map(|(total, count)| (total / count, *count))
    }

    /// Bytes for each second of work. None if the trace's times don't show any.
    pub fn rate(&self) -> Option<f64> {
        (self.work_seconds > 1e-3 && self.count > 1)
            .then(|| self.bytes() as f64 / self.work_seconds)
    }

    /// Keeps whichever has more bytes.
    pub fn keep_larger(&mut self, other: &Self) {
        if other.bytes() > self.bytes() {
            self.clone_from(other);
        }
    }
}
