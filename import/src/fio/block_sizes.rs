//! Parses `bs`, `bsrange` and `bssplit` into block sizes with weights.

use super::job::{Diagnostics, Job, Value};
use crate::error::ImportResult;

pub const DEFAULT_BLOCK: u64 = 4096;
const BLOCK_SIZE_RANGE: std::ops::RangeInclusive<u64> = 1..=1 << 30;
const MAX_SIZES: u64 = 64;
pub const SECTOR: u64 = 512;

/// Pairs of a block size and its weight.
pub type WeightedSizes = Vec<(u64, u64)>;

/// The sizes of one `direction`, which is `read` or `write`.
pub fn parse(
    job: &Job,
    direction: &str,
    direct: bool,
    random: bool,
    diagnostics: &mut Diagnostics,
) -> ImportResult<WeightedSizes> {
    let get = |key: &str| job.get(&format!("{key}.{direction}"));
    let (source, sizes) = match (get("bssplit"), get("bsrange"), get("bs")) {
        (Some(split), ..) => (Some(split), parse_bssplit(split)?),
        (None, Some(range), _) => (Some(range), sizes_in_range(range.bounds(BLOCK_SIZE_RANGE)?)),
        (None, None, Some(size)) => (Some(size), vec![(size.amount(BLOCK_SIZE_RANGE)?, 1)]),
        (None, None, None) => (None, vec![(DEFAULT_BLOCK, 1)]),
    };
    let is_unaligned = sizes.iter().any(|(size, _)| !size.is_multiple_of(SECTOR));
    if let Some(source) = source.filter(|_| direct && is_unaligned) {
        return Err(source.line.error(
            "must be a multiple of 512 bytes for direct I/O; to fio, 4k is 4096 and 4KiB is 4000",
        ));
    }
    if let Some(align) = get("blockalign").filter(|_| random)
        && align.amount(BLOCK_SIZE_RANGE)? != sizes[0].0
    {
        diagnostics.refuse(
            align,
            "differs from the block size, but stallbench aligns offsets to the block size",
        );
    }
    Ok(sizes)
}

/// The multiples of `low` up to `high`. If there are too many, an evenly spaced subset with the
/// same mean.
fn sizes_in_range((low, high): (u64, u64)) -> WeightedSizes {
    let multiples = high / low;
    let count = multiples.min(MAX_SIZES);
    (0..count).map(|index| ((1 + (2 * index + 1) * multiples / (2 * count)) * low, 1)).collect()
}

/// Parses `SIZE/PERCENT:SIZE/PERCENT...`. Sizes without a percentage share the remainder.
fn parse_bssplit(value: &Value) -> ImportResult<WeightedSizes> {
    let mut sizes = WeightedSizes::new();
    for entry in value.text.split(':').take_while(|entry| !entry.is_empty()) {
        let (size, percent) = entry.split_once('/').unwrap_or((entry, ""));
        let percent = if percent.is_empty() { 0 } else { value.amount_in(percent, 0..=100)? };
        sizes.push((value.amount_in(size, BLOCK_SIZE_RANGE)?, percent));
    }
    let given: u64 = sizes.iter().map(|(_, percent)| percent).sum();
    let blanks = sizes.iter().filter(|(_, percent)| *percent == 0).count() as u64;
    if given > 100 || !(1..=MAX_SIZES).contains(&(sizes.len() as u64)) {
        return Err(value.line.error("needs 1 to 64 sizes, whose percentages add up to 100"));
    }
    sizes.sort_unstable();
    for (_, percent) in sizes.iter_mut().filter(|(_, percent)| *percent == 0) {
        *percent = (100 - given) / blanks;
    }
    // fio adds any remaining percentage to the largest size.
    let left = 100 - sizes.iter().map(|(_, percent)| percent).sum::<u64>();
    sizes.retain(|(_, percent)| *percent > 0);
    sizes.last_mut().into_iter().for_each(|(_, percent)| *percent += left);
    Ok(sizes)
}
