//! A histogram of transfer sizes, whose memory doesn't grow with the trace.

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
    use super::*;

    #[test]
    fn headers_and_tails_do_not_set_the_typical_size() {
        let mut transfers = SizeHistogram::default();
        for bytes in [8, 8, 8, 8, 65_536, 65_536, 40_000] {
            transfers.record(bytes);
        }
        assert_eq!(transfers.typical(), 65_536);
    }
}
