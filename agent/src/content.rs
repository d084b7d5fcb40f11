//! File content that neither compresses nor deduplicates, and that any node can regenerate.
//!
//! Each 16-byte cell is three AES rounds over the file's key and the cell's offset. That is a
//! bijection, so nothing ever repeats, and it gives the same bytes on every CPU. Kept datasets
//! depend on these bytes: they must never change.

use stallbench_common::permutation::derive;

pub const CELL: usize = 16;
const ROUND_KEYS: [u128; 3] = [
    0x243f_6a88_85a3_08d3_1319_8a2e_0370_7344,
    0xa409_3822_299f_31d0_082e_fa98_ec4e_6c89,
    0x4528_21e6_38d0_1377_be54_66cf_34e9_0c6c,
];
/// A rewritten block stores its version in this many leading bytes.
const VERSION_BYTES: usize = 8;

/// The bytes of one file.
#[derive(Clone, Copy, Debug)]
pub struct Content {
    key: u64,
    /// A write longer than this is read back in blocks of this size.
    block_size: usize,
}

impl Content {
    pub fn new(nonce: u64) -> Self {
        Self { key: nonce, block_size: usize::MAX }
    }

    /// Makes `fill_version` treat a longer write as several blocks.
    pub fn in_blocks_of(self, block_size: u64) -> Self {
        Self { block_size: block_size as usize, ..self }
    }

    /// Derives the content of a part, such as a checkpoint, a rank or a file.
    #[inline]
    pub fn of(self, part: u64) -> Self {
        Self { key: derive(self.key, part), ..self }
    }

    pub fn fill(self, buffer: &mut [u8], offset: u64) {
        let skip = offset as usize % CELL;
        let (head, rest) = buffer.split_at_mut(((CELL - skip) % CELL).min(buffer.len()));
        let (cells, tail) = rest.as_chunks_mut();
        let first = offset.div_ceil(CELL as u64);
        fill_cells(self.key, first, cells);
        for (part, index, skip) in
            [(head, offset / CELL as u64, skip), (tail, first + cells.len() as u64, 0)]
        {
            if !part.is_empty() {
                let mut cell = [[0; CELL]];
                fill_cells(self.key, index, &mut cell);
                part.copy_from_slice(&cell[0][skip..skip + part.len()]);
            }
        }
    }

    /// The 16 bytes from `offset` on, in little-endian order. It is faster than `fill`.
    #[inline(always)]
    pub fn cell_at(self, offset: u64) -> u128 {
        let cell = |index| one_cell(self.key, index);
        let index = offset / CELL as u64;
        match 8 * (offset % CELL as u64) {
            0 => cell(index),
            bits => cell(index) >> bits | cell(index + 1) << (128 - bits),
        }
    }

    /// The content of a block from `fill_version` that starts with `head`, after its version.
    #[inline(always)]
    pub fn of_stored_version(self, head: u128, offset: u64) -> Self {
        match (head ^ self.cell_at(offset)) as u64 {
            0 => self,
            version => self.of(version),
        }
    }

    /// A number that differs from file to file and from block to block.
    #[inline]
    pub fn hash(self, offset: u64) -> u32 {
        ((self.key ^ offset).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
    }

    /// The file offset of the first wrong byte, if any.
    pub fn mismatch(self, buffer: &[u8], offset: u64) -> Option<u64> {
        let mut expected = [0; 4096];
        buffer.chunks(4096).zip((offset..).step_by(4096)).find_map(|(found, offset)| {
            let expected = &mut expected[..found.len()];
            self.fill(expected, offset);
            (found != expected).then(|| {
                offset + found.iter().zip(expected).take_while(|(a, b)| a == b).count() as u64
            })
        })
    }

    /// Fills a block that may be rewritten many times. Each version has different bytes.
    pub fn fill_version(self, block: &mut [u8], offset: u64, version: u64) {
        if block.len() > self.block_size {
            let blocks = block.chunks_mut(self.block_size).zip((offset..).step_by(self.block_size));
            return blocks.for_each(|(block, offset)| self.fill_version(block, offset, version));
        }
        if version == 0 || block.len() <= VERSION_BYTES {
            return self.fill(block, offset);
        }
        self.of(version).fill(block, offset);
        block[..VERSION_BYTES]
            .copy_from_slice(&(self.version_mask(offset) ^ version).to_le_bytes());
    }

    /// Checks a block from `fill_version` against the version stored in it.
    pub fn version_mismatch(self, block: &[u8], offset: u64) -> Option<u64> {
        let Some((head, rest)) = block.split_first_chunk().filter(|(_, rest)| !rest.is_empty())
        else {
            return self.mismatch(block, offset);
        };
        match u64::from_le_bytes(*head) ^ self.version_mask(offset) {
            0 => self.mismatch(block, offset),
            version => self.of(version).mismatch(rest, offset + VERSION_BYTES as u64),
        }
    }

    fn version_mask(self, offset: u64) -> u64 {
        let mut mask = [0; VERSION_BYTES];
        self.fill(&mut mask, offset);
        u64::from_le_bytes(mask)
    }
}

#[inline(always)]
fn one_cell(key: u64, index: u64) -> u128 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("aes") {
        // SAFETY: the CPU has the feature that the function needs.
        return unsafe { x86::one_cell(key, index) };
    }
    one_cell_portably(key, index)
}

fn one_cell_portably(key: u64, index: u64) -> u128 {
    let mut cell = aes::Block::from((u128::from(key) << 64 | u128::from(index)).to_le_bytes());
    for key in ROUND_KEYS {
        aes::hazmat::cipher_round(&mut cell, &key.to_le_bytes().into());
    }
    u128::from_le_bytes(cell.into())
}

fn fill_cells(key: u64, first: u64, cells: &mut [[u8; CELL]]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("aes") {
        let wide = is_x86_feature_detected!("vaes") && is_x86_feature_detected!("avx2");
        // SAFETY: the CPU has the features that the chosen function needs.
        return unsafe {
            if wide { x86::fill_wide(key, first, cells) } else { x86::fill(key, first, cells) }
        };
    }
    fill_portably(key, first, cells);
}

/// The `aes` crate uses Arm's AES instructions where they exist, and software elsewhere.
fn fill_portably(key: u64, first: u64, cells: &mut [[u8; CELL]]) {
    let keys = ROUND_KEYS.map(|key| aes::Block8::from([aes::Block::from(key.to_le_bytes()); 8]));
    for (eight, first) in cells.chunks_mut(8).zip((first..).step_by(8)) {
        let input =
            |index| (u128::from(key) << 64 | u128::from(first + index as u64)).to_le_bytes().into();
        let mut blocks = aes::Block8::from(std::array::from_fn::<aes::Block, 8, _>(input));
        keys.iter().for_each(|keys| aes::hazmat::cipher_round_par(&mut blocks, keys));
        eight.iter_mut().zip(blocks).for_each(|(cell, block)| *cell = block.into());
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{CELL, ROUND_KEYS};

    #[target_feature(enable = "sse2")]
    fn round_keys() -> [__m128i; 3] {
        ROUND_KEYS.map(|key| _mm_set_epi64x((key >> 64) as i64, key as i64))
    }

    #[target_feature(enable = "aes")]
    pub fn one_cell(key: u64, index: u64) -> u128 {
        let ([a, b, c], input) = (round_keys(), _mm_set_epi64x(key as i64, index as i64));
        let output = _mm_aesenc_si128(_mm_aesenc_si128(_mm_aesenc_si128(input, a), b), c);
        let [low, high] =
            [_mm_cvtsi128_si64(output), _mm_cvtsi128_si64(_mm_srli_si128::<8>(output))];
        u128::from(high as u64) << 64 | u128::from(low as u64)
    }

    #[target_feature(enable = "aes")]
    pub fn fill(key: u64, first: u64, cells: &mut [[u8; CELL]]) {
        let [a, b, c] = round_keys();
        let mut input = _mm_set_epi64x(key as i64, first as i64);
        for cell in cells {
            let output = _mm_aesenc_si128(_mm_aesenc_si128(_mm_aesenc_si128(input, a), b), c);
            // SAFETY: a cell is 16 bytes, and the store needs no alignment.
            unsafe { _mm_storeu_si128(cell.as_mut_ptr().cast(), output) };
            input = _mm_add_epi64(input, _mm_set_epi64x(0, 1));
        }
    }

    #[target_feature(enable = "aes,vaes,avx2")]
    pub fn fill_wide(key: u64, first: u64, cells: &mut [[u8; CELL]]) {
        let [a, b, c] = round_keys().map(|key| _mm256_broadcastsi128_si256(key));
        let mut input = _mm256_set_epi64x(key as i64, first as i64 + 1, key as i64, first as i64);
        let (pairs, odd) = cells.as_chunks_mut::<2>();
        fill(key, first + 2 * pairs.len() as u64, odd);
        for pair in pairs {
            let output =
                _mm256_aesenc_epi128(_mm256_aesenc_epi128(_mm256_aesenc_epi128(input, a), b), c);
            // SAFETY: a pair is 32 bytes, and the store needs no alignment.
            unsafe { _mm256_storeu_si256(pair.as_mut_ptr().cast(), output) };
            input = _mm256_add_epi64(input, _mm256_set_epi64x(0, 2, 0, 2));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn every_cpu_gives_the_same_bytes(key: u64, first in 0..1u64 << 56, count in 0..40usize) {
            let (mut portable, mut native) = (vec![[0; CELL]; count], vec![[0; CELL]; count]);
            fill_portably(key, first, &mut portable);
            fill_cells(key, first, &mut native);
            prop_assert_eq!(portable, native);
            prop_assert_eq!(one_cell_portably(key, first), one_cell(key, first));
        }

        #[test]
        fn any_slice_is_regenerated_alone(key: u64, start in 0..100usize, len in 0..100usize) {
            let (mut whole, mut slice) = ([0; 200], vec![0; len]);
            Content::new(key).fill(&mut whole, 0);
            Content::new(key).fill(&mut slice, start as u64);
            prop_assert_eq!(&whole[start..start + len], slice);
            prop_assert_eq!(&whole[start..start + CELL], Content::new(key).cell_at(start as u64).to_le_bytes());
        }

        #[test]
        fn a_flipped_bit_is_found(key: u64, version in 0..3u64, at in 0..9000usize, offset in 0..99u64) {
            let mut block = vec![0; 9000];
            Content::new(key).fill_version(&mut block, offset, version);
            prop_assert_eq!(Content::new(key).version_mismatch(&block, offset), None);
            block[at] ^= 4;
            let found = Content::new(key).version_mismatch(&block, offset);
            prop_assert!(found == Some(offset + at as u64) || (at < VERSION_BYTES && found.is_some()));
        }
    }

    #[test]
    fn datasets_kept_by_earlier_releases_still_verify() {
        let mut bytes = [0; 8];
        Content::new(1).of(2).fill(&mut bytes, 4096);
        assert_eq!(u64::from_le_bytes(bytes), 11_840_915_130_747_853_946);
    }
}
