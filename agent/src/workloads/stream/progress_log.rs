//! A worker's progress over time, to tell afterwards how far it was when the first rank finished.

use crate::worker::Worker;

/// Points are thinned to stay below this many.
const POINTS: usize = 1024;

type Bytes = (u64, u64);

pub struct ProgressLog {
    pub release: i64,
    /// When its last transfer completed. The final fsync and close come later.
    pub last_completion: i64,
    /// Instants on this node's clock, with the bytes read and written by then.
    points: Vec<(i64, Bytes)>,
    spacing: i64,
    next: i64,
}

impl ProgressLog {
    pub fn new(release: i64, measured_from: i64) -> Self {
        let mut points = Vec::with_capacity(POINTS + 1);
        points.push((measured_from, (0, 0)));
        Self { release, last_completion: release, points, spacing: 10_000, next: measured_from }
    }

    #[inline]
    pub fn sample(&mut self, worker: &Worker) {
        if worker.timestamp() > self.next {
            self.add(worker.timestamp(), worker.bytes());
        }
    }

    fn add(&mut self, at: i64, bytes: Bytes) {
        if self.points.len() == POINTS {
            let mut alternate = [true, false].into_iter().cycle();
            self.points.retain(|_| alternate.next() == Some(true));
            self.spacing = (at - self.points[0].0) / (POINTS / 2) as i64;
        }
        self.points.push((at, bytes));
        self.next = at + self.spacing;
    }

    pub fn end(&mut self, at: i64, bytes: Bytes) {
        self.points.push((at.max(self.points[0].0), bytes));
    }

    pub fn finish(&self) -> i64 {
        self.points.last().map_or(self.release, |point| point.0)
    }

    /// What had completed by `at`. A transfer still under way may not have moved a byte.
    pub fn bytes_at(&self, at: i64) -> Bytes {
        let after = self.points.partition_point(|point| point.0 <= at);
        self.points[..after].last().map_or((0, 0), |point| point.1)
    }
}
