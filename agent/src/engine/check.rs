//! Checks that a read returned what was written: every byte with `verify`, and otherwise two cells.
//!
//! The cells are the block's first and one at a place that varies from block to block. Both are
//! cleared before the read, so that a read that leaves the buffer untouched shows as zeros.

use super::source::Transfer;
use crate::content::{CELL, Content};
use crate::failure::Outcome;
use crate::worker::{ReadCheck, Worker};

/// A wrong byte in a file.
#[derive(Debug, PartialEq)]
pub struct Damage {
    offset: u64,
    zeros: bool,
}

/// Call it before `bytes` are read into.
#[inline(always)]
pub fn prepare<Tag>(check: ReadCheck, transfer: &Transfer<Tag>, bytes: &mut [u8]) {
    match second_cell(transfer) {
        _ if check == ReadCheck::Nothing => {}
        Some(second) => [0, second].into_iter().for_each(|at| bytes[at..][..CELL].fill(0)),
        None => bytes.fill(0),
    }
}

/// Those of `bytes` that are `period` apart are the same memory.
#[inline(always)]
pub fn find_damage<Tag>(
    check: ReadCheck,
    transfer: &Transfer<Tag>,
    bytes: &[u8],
    period: usize,
) -> Option<Damage> {
    let (content, start) = (transfer.content, transfer.block.start);
    let second = match (check, second_cell(transfer)) {
        (ReadCheck::Nothing, _) => return None,
        // A few bytes can be zeros by chance.
        (ReadCheck::NotZeros, None) => {
            return damage_if_zeros(u128::from_le_bytes(*bytes.first_chunk()?), start);
        }
        (ReadCheck::EveryByte, _) | (_, None) => return compare_all(transfer, bytes),
        (_, Some(second)) => second,
    };
    let cell = |at: usize| u128::from_le_bytes(*bytes[at..].first_chunk().expect("the cell fits"));
    let (head, sample, sampled) = (cell(0), cell(second), start + second as u64);
    if check == ReadCheck::NotZeros {
        return damage_if_zeros(head, start).or_else(|| damage_if_zeros(sample, sampled));
    }
    let is_intact = match transfer.version {
        // A wrong head names a wrong version, so this checks both cells.
        Some(_) => sample == content.of_stored_version(head, start).cell_at(sampled),
        None => head == content.cell_at(start) && sample == content.cell_at(sampled),
    };
    match is_intact {
        true => None,
        false if bytes.len() <= period => compare_all(transfer, bytes),
        false => [0, second]
            .into_iter()
            .find_map(|at| compare_with_aliases(content, start, bytes, at, period)),
    }
}

/// Fails if there is `damage`. Only a comparison of every byte is worth a reading of the clock.
#[inline(always)]
pub fn conclude(worker: &mut Worker, damage: Option<Damage>) -> Outcome {
    if worker.rules.check == ReadCheck::EveryByte {
        worker.charge_harness();
    }
    damage.map_or(Ok(()), |Damage { offset, zeros }| Err(worker.corruption(offset, zeros)))
}

/// Where in the block the second cell starts. `None` if there is no room for two.
#[inline(always)]
fn second_cell<Tag>(transfer: &Transfer<Tag>) -> Option<usize> {
    let others = (transfer.len() / CELL as u64).checked_sub(1).filter(|others| *others > 0)?;
    let index = (u64::from(transfer.content.hash(transfer.block.start)) * others) >> 32;
    Some((1 + index as usize) * CELL)
}

#[inline(always)]
fn damage_if_zeros(cell: u128, offset: u64) -> Option<Damage> {
    (cell == 0).then_some(Damage { offset, zeros: true })
}

#[inline(never)]
fn compare_all<Tag>(transfer: &Transfer<Tag>, bytes: &[u8]) -> Option<Damage> {
    let start = transfer.block.start;
    let offset = match transfer.version {
        Some(_) => transfer.content.version_mismatch(bytes, start),
        None => transfer.content.mismatch(bytes, start),
    }?;
    // Zeros in place of the version make the bytes after it seem to be the first wrong ones.
    let zeros_at = |offset: u64| {
        let rest = &bytes[(offset - start) as usize..];
        let is_zeros = rest.iter().take(CELL).all(|byte| *byte == 0);
        is_zeros.then_some(Damage { offset, zeros: true })
    };
    let cleared = second_cell(transfer).map(|second| start + second as u64);
    let zeros = [start, offset].into_iter().chain(cleared).find_map(zeros_at);
    zeros.or(Some(Damage { offset, zeros: false }))
}

/// Checks the cell at `at` of a buffer whose pages repeat. A filesystem may fill the buffer in any
/// order, so each byte may be from any part of the read that shares its memory.
#[inline(never)]
fn compare_with_aliases(
    content: Content,
    start: u64,
    bytes: &[u8],
    at: usize,
    period: usize,
) -> Option<Damage> {
    let (found, mut is_right) = (&bytes[at..][..CELL], [false; CELL]);
    for alias in (at % period..bytes.len()).step_by(period) {
        let expected = content.cell_at(start + alias as u64).to_le_bytes();
        (0..CELL).for_each(|index| is_right[index] |= found[index] == expected[index]);
    }
    let damage = Damage { offset: start + at as u64, zeros: found == [0; CELL] };
    is_right.contains(&false).then_some(damage)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use stallbench_common::op::Op;

    use super::*;
    use crate::buffer::Buffer;

    fn read_of(key: u64, start: u64, len: usize, version: Option<u64>) -> Transfer<()> {
        let (block, content) = (start..start + len as u64, Content::new(key));
        Transfer { op: Op::Read, block, due: None, content, version, tag: () }
    }

    proptest! {
        #[test]
        fn written_bytes_pass_and_zeros_or_others_do_not(
            key: u64,
            start in 0..5000u64,
            len in prop_oneof![1..50usize, 1..9000usize],
            version in prop::option::of(0..3u64),
        ) {
            let (read, mut bytes) = (read_of(key, start, len, version), vec![0; len]);
            for check in [ReadCheck::NotZeros, ReadCheck::Sample, ReadCheck::EveryByte] {
                read.fill(&mut bytes);
                prop_assert_eq!(find_damage(check, &read, &bytes, len), None);
                if len >= CELL {
                    prepare(check, &read, &mut bytes);
                    let untouched = find_damage(check, &read, &bytes, len);
                    prop_assert_eq!(untouched, Some(Damage { offset: start, zeros: true }));
                    read_of(!key, start, len, version).fill(&mut bytes);
                    let zeros = find_damage(check, &read, &bytes, len).map(|damage| damage.zeros);
                    prop_assert_eq!(zeros, (check != ReadCheck::NotZeros).then_some(false));
                }
            }
        }
    }

    #[test]
    fn a_buffer_whose_pages_repeat_may_be_filled_in_any_order() {
        let mut buffer = Buffer::discarding(3_000_001).unwrap();
        let period = buffer.period();
        for (key, len) in (0..).zip([period, period + 1, period + 7, 2_000_003, 3_000_001]) {
            let (read, bytes) = (read_of(key, 5, len, None), &mut buffer[..len]);
            for backwards in [false, true] {
                let mut parts = Vec::from_iter((0..len).step_by(100_003));
                parts.sort_by_key(|at| if backwards { len - at } else { *at });
                prepare(ReadCheck::Sample, &read, bytes);
                assert!(find_damage(ReadCheck::Sample, &read, bytes, period).unwrap().zeros);
                for at in parts {
                    read.content.fill(&mut bytes[at..len.min(at + 100_003)], 5 + at as u64);
                }
                assert_eq!(find_damage(ReadCheck::Sample, &read, bytes, period), None);
            }
            Content::new(!key).fill(bytes, 5);
            assert!(find_damage(ReadCheck::Sample, &read, bytes, period).is_some());
        }
    }
}
