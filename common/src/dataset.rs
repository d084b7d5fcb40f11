//! The shape of a generated dataset. Sizes and places are computed from the seed, not stored.

use serde::{Deserialize, Serialize};

use crate::layout::DATASET_PREFIX;
use crate::permutation::{derive, mix};

const FILES_PER_SUBFOLDER: u64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DatasetShape {
    pub files: u64,
    pub samples_per_file: u64,
    pub sample_size: u64,
    pub sample_stdev: u64,
    /// The first so many files are one byte longer, so that a staged working set has its exact size.
    #[serde(default)]
    pub longer_files: u64,
    pub subfolders: u64,
    pub seed: u64,
}

/// Written last: a dataset without one is incomplete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub shape: DatasetShape,
    /// What the content was generated from.
    pub nonce: u64,
}

/// A step in providing a generated dataset.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum DatasetStep {
    /// Looks for a kept dataset of the same shape.
    Find,
    /// Checks this node's share of a kept dataset's files, and evicts them.
    Check,
    MakeSubfolders,
    Generate,
    /// Writes the manifest and, if `keep`, moves the dataset out of the run's folder.
    Seal {
        keep: bool,
    },
}

impl Manifest {
    pub const FORMAT: u32 = 1;
}

impl DatasetShape {
    pub(crate) fn usual_subfolders(files: u64) -> u64 {
        files.div_ceil(FILES_PER_SUBFOLDER).max(16).min(files)
    }

    /// The size of every sample in `file`: close to normal, and within twice the mean.
    ///
    /// Neighbouring files deviate in opposite directions, so the total is exactly `bytes()`.
    /// The arithmetic is in integers, so every CPU agrees.
    #[inline]
    pub fn sample_size_in(&self, file: u64) -> u64 {
        if self.sample_stdev == 0 || file | 1 >= self.files {
            return self.sample_size + u64::from(file < self.longer_files);
        }
        // Twelve uniform numbers add up to a bell curve whose deviation is their range.
        let words = [0, 1, 2].map(|word| derive(self.seed, file / 2 * 3 + word));
        let sum: u64 = words.iter().flat_map(|w| [0, 16, 32, 48].map(|at| w >> at & 0xffff)).sum();
        let deviation = (i128::from(sum) - 6 * 0xffff) * i128::from(self.sample_stdev) / 0x10000;
        let reach = i128::from(self.sample_size) - 1;
        let signed = deviation.clamp(-reach, reach) * if file.is_multiple_of(2) { 1 } else { -1 };
        (i128::from(self.sample_size) + signed) as u64
    }

    pub fn file_size(&self, file: u64) -> u64 {
        self.sample_size_in(file) * self.samples_per_file
    }

    /// No sample is larger.
    pub fn largest_sample(&self) -> u64 {
        let spread = self.sample_size.min(self.sample_stdev.saturating_mul(6));
        self.sample_size + spread + self.longer_files.min(1)
    }

    pub fn bytes(&self) -> u64 {
        let samples = self.files.saturating_mul(self.samples_per_file);
        samples.saturating_mul(self.sample_size).saturating_add(self.longer_files)
    }

    #[inline]
    pub fn subfolder_of(&self, file: u64) -> u64 {
        file % self.subfolders
    }

    /// The folder under the target in which a dataset of this shape is kept.
    pub fn kept_folder(&self) -> String {
        let Self { files, samples_per_file, sample_size, sample_stdev, subfolders, seed, .. } =
            *self;
        let fields = [files, samples_per_file, sample_size, sample_stdev, subfolders];
        let fingerprint = fields.into_iter().fold(mix(seed), derive);
        format!("{DATASET_PREFIX}{fingerprint:016x}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn shape(files: u64, sample_size: u64, sample_stdev: u64) -> DatasetShape {
        DatasetShape {
            longer_files: 0,
            files,
            samples_per_file: 1,
            sample_size,
            sample_stdev,
            subfolders: 4,
            seed: 7,
        }
    }

    proptest! {
        #[test]
        fn sizes_add_up_exactly(files in 1..200u64, size in 1..1u64 << 32, stdev in 0..1u64 << 32) {
            let shape = shape(files, size, stdev);
            let sizes: Vec<_> = (0..files).map(|file| shape.file_size(file)).collect();
            prop_assert_eq!(sizes.iter().sum::<u64>(), shape.bytes());
            prop_assert!(sizes.iter().all(|size| (1..=shape.largest_sample()).contains(size)));
        }
    }

    #[test]
    fn the_deviation_is_the_one_asked_for() {
        let shape = shape(20_000, 1_000_000, 100_000);
        let squares: f64 = (0..20_000).map(|f| (shape.file_size(f) as f64 - 1e6).powi(2)).sum();
        assert!(((squares / 20_000.0).sqrt() / 100_000.0 - 1.0).abs() < 0.03);
    }

    #[test]
    fn datasets_kept_by_earlier_releases_keep_their_name_and_sizes() {
        let shape = shape(100, 1000, 100);
        assert_eq!(
            (shape.kept_folder(), shape.file_size(10)),
            ("stallbench-dataset-8268e856b49e7d8f".into(), 984)
        );
    }
}
