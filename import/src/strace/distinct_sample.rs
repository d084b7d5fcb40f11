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
}
