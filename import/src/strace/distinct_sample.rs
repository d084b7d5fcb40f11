//! Counts and samples distinct items in bounded memory.

use std::collections::btree_map::{BTreeMap, Values};

/// A map keyed by fingerprint that holds every item or, after [`Self::halve`], a uniform sample.
///
/// Only an item's fingerprint decides whether it is kept, so seeing it again changes nothing. With
/// n items kept, the count's relative error is about 1/√n.
#[derive(Debug, Default)]
pub struct DistinctSample<T> {
    kept: BTreeMap<u64, T>,
    halvings: u32,
}

impl<T: Default> DistinctSample<T> {
    fn admits(&self, fingerprint: u64) -> bool {
        fingerprint.leading_zeros() >= self.halvings
    }

    pub fn entry(&mut self, fingerprint: u64) -> Option<&mut T> {
        self.admits(fingerprint).then(|| self.kept.entry(fingerprint).or_default())
    }

    pub fn may_contain(&self, fingerprint: u64) -> bool {
        !self.admits(fingerprint) || self.kept.contains_key(&fingerprint)
    }

    pub fn halve(&mut self) {
        self.downsample_to(self.halvings + 1);
    }

    fn downsample_to(&mut self, halvings: u32) {
        self.halvings = halvings;
        if halvings > 0 {
            self.kept.split_off(&(1 << (64 - halvings)));
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        let halvings = self.halvings.max(other.halvings);
        self.downsample_to(halvings);
        other.downsample_to(halvings);
        self.kept.extend(other.kept);
    }

    pub fn kept(&self) -> Values<'_, u64, T> {
        self.kept.values()
    }

    /// One item in this many is kept.
    pub fn sampling_interval(&self) -> u64 {
        1 << self.halvings
    }

    pub fn count(&self) -> u64 {
        self.kept.len() as u64 * self.sampling_interval()
    }
}

/// Transfer sizes, in buckets by powers of two.
#[derive(Debug, Default)]
pub struct SizeHistogram {
    pub calls: u64,
    pub bytes: u64,
    /// In ascending order.
    buckets: Vec<Bucket>,
}

#[derive(Clone, Copy, Debug)]
struct Bucket {
    bytes: u64,
    largest: u64,
}

impl SizeHistogram {
    pub fn record(&mut self, bytes: u64) {
        self.calls += 1;
        self.add(Bucket { bytes, largest: bytes });
    }

    fn add(&mut self, new: Bucket) {
        self.bytes += new.bytes;
        let limit = |bucket: &Bucket| bucket.largest.next_power_of_two();
        match self.buckets.binary_search_by_key(&limit(&new), limit) {
            Ok(index) => {
                let bucket = &mut self.buckets[index];
                bucket.bytes += new.bytes;
                bucket.largest = bucket.largest.max(new.largest);
            }
            Err(index) => self.buckets.insert(index, new),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        other.buckets.iter().for_each(|bucket| self.add(*bucket));
    }

    pub fn mean(&self) -> f64 {
        self.bytes as f64 / self.calls.max(1) as f64
    }

    pub fn largest(&self) -> u64 {
        self.buckets.last().map_or(0, |bucket| bucket.largest)
    }

    /// The median size by bytes: half of the bytes were transferred in calls of up to this size.
    pub fn typical(&self) -> u64 {
        let mut sum = 0;
        let middle = self.buckets.iter().find(|bucket| {
            sum += bucket.bytes;
            sum >= self.bytes.div_ceil(2)
        });
        middle.map_or(0, |bucket| bucket.largest)
    }
}

#[cfg(test)]
mod tests {
    use super::super::paths::fingerprint;
    use super::*;

    #[test]
    fn a_sampled_count_is_close_and_ignores_repeats() {
        let mut distinct = DistinctSample::<()>::default();
        for number in (0..100_000).chain(0..50_000) {
            distinct.entry(fingerprint(number));
            if distinct.kept().len() > 10_000 {
                distinct.halve();
            }
        }
        assert_eq!(distinct.sampling_interval(), 16);
        assert!(distinct.count().abs_diff(100_000) < 4000, "{}", distinct.count());
    }

    #[test]
    fn headers_and_tails_do_not_set_the_typical_size() {
        let mut transfers = SizeHistogram::default();
        for bytes in [8, 8, 8, 8, 65_536, 65_536, 40_000] {
            transfers.record(bytes);
        }
        assert_eq!(transfers.typical(), 65_536);
    }
}
