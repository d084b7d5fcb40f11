//! How a segment is cut into blocks, of one size or of several.

use std::ops::Range;

use stallbench_common::op::Op;
use stallbench_common::plan::{Common, Stream, StreamOp};
use stallbench_common::units::Bytes;

/// With several block sizes, their sequence repeats after this many blocks.
const CYCLE: usize = 1000;

pub enum BlockLayout {
    Even(u64),
    /// Each block's direction and end, within one cycle.
    Mixed(Vec<(Op, u64)>),
}

impl BlockLayout {
    pub fn new(spec: &Stream, common: &Common, op: StreamOp) -> Self {
        let read_share = op.read_share(spec.read_fraction);
        let mut kinds = Vec::new();
        for (op, share) in [(Op::Read, read_share), (Op::Write, 1.0 - read_share)] {
            let sizes = spec.sizes(common, op == Op::Read);
            let total: f64 = sizes.iter().map(|(_, weight)| f64::from(*weight)).sum();
            let kind =
                |(size, weight): &(Bytes, u32)| (op, size.0, share * f64::from(*weight) / total);
            kinds.extend(sizes.iter().map(kind).filter(|kind| kind.2 > 0.0));
        }
        match kinds.iter().all(|kind| kind.1 == kinds[0].1) {
            true => BlockLayout::Even(kinds[0].1),
            false => BlockLayout::Mixed(interleave(&kinds)),
        }
    }

    /// How many blocks cover `bytes`. The last block may be short.
    pub fn blocks_in(&self, bytes: u64) -> u64 {
        match self {
            BlockLayout::Even(size) => bytes.div_ceil(*size),
            BlockLayout::Mixed(cycle) => {
                let length = cycle[CYCLE - 1].1;
                let (whole, last_byte) = ((bytes - 1) / length, (bytes - 1) % length);
                whole * CYCLE as u64
                    + cycle.partition_point(|(_, end)| *end <= last_byte) as u64
                    + 1
            }
        }
    }

    /// A block's range from the segment's start. If sizes vary, the layout also fixes its
    /// direction.
    #[inline]
    pub fn block(&self, number: u64) -> (Range<u64>, Option<Op>) {
        match self {
            BlockLayout::Even(size) => (number * size..(number + 1) * size, None),
            BlockLayout::Mixed(cycle) => {
                let base = number / CYCLE as u64 * cycle[CYCLE - 1].1;
                let index = (number % CYCLE as u64) as usize;
                let start = index.checked_sub(1).map_or(0, |before| cycle[before].1);
                (base + start..base + cycle[index].1, Some(cycle[index].0))
            }
        }
    }
}

/// Builds one cycle. Each block is of the kind that is furthest behind its share, so that short
/// files get the right mix too.
fn interleave(kinds: &[(Op, u64, f64)]) -> Vec<(Op, u64)> {
    let (mut credits, mut end) = (vec![0.0; kinds.len()], 0);
    let next = |_| {
        credits.iter_mut().zip(kinds).for_each(|(credit, kind)| *credit += kind.2);
        let due = (0..kinds.len()).max_by(|a, b| f64::total_cmp(&credits[*a], &credits[*b]));
        let due = due.expect("there are kinds");
        credits[due] -= 1.0;
        end += kinds[due].1;
        (kinds[due].0, end)
    };
    (0..CYCLE).map(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_follow_the_weights_and_leave_no_gap() {
        let read_sizes = vec![(Bytes(512), 3), (Bytes(4096), 1)];
        let spec = Stream { read_sizes, read_fraction: 0.8, ..Stream::default() };
        let block_layout = BlockLayout::new(&spec, &Common::default(), StreamOp::Mixed);
        let (mut end, mut counts) = (0, [0; 3]);
        for number in 0..2500 {
            let (block, op) = block_layout.block(number);
            assert_eq!(block.start, end);
            end = block.end;
            assert_eq!(
                [block.start + 1, end].map(|bytes| block_layout.blocks_in(bytes)),
                [number + 1; 2]
            );
            let kinds = [(512, Op::Read), (4096, Op::Read), (4 << 20, Op::Write)];
            let kind = (end - block.start, op.unwrap());
            counts[kinds.iter().position(|known| *known == kind).unwrap()] += 1;
        }
        assert_eq!(counts, [1500, 500, 500]);
    }
}
