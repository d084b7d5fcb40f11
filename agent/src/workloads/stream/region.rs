//! Where a rank's blocks lie.

use std::ops::Range;

use stallbench_common::plan::{Layout, Stream};

use crate::data::Content;
use crate::storage::PathBuffer;
use crate::workloads::Context;

/// In a shared file of N ranks, segment i of rank r starts at (i * N + r) segment lengths, as in ior.
pub struct Region {
    pub rank: u64,
    pub content: Content,
    shared: bool,
    start: u64,
    /// From one segment's start to the next's.
    stride: u64,
    segments: u64,
    segment_bytes: u64,
    block_size: u64,
    blocks_per_segment: u64,
}

impl Region {
    pub fn new(context: &Context, spec: &Stream, rank: u64) -> Self {
        let (shared, segment_bytes) = (spec.layout == Layout::SharedFile, spec.segment_bytes());
        let block_size = context.task.workload.common.block_size.0;
        Self {
            rank,
            content: context.content().of(rank),
            shared,
            start: if shared { rank * segment_bytes } else { 0 },
            stride: if shared { context.total_ranks() * segment_bytes } else { segment_bytes },
            segments: spec.segments,
            segment_bytes,
            block_size,
            blocks_per_segment: segment_bytes.div_ceil(block_size),
        }
    }

    pub fn name(&self, path: &mut PathBuffer) {
        match self.shared {
            true => path.set("all-ranks"),
            false => path.set("rank-").number(self.rank),
        };
    }

    pub fn blocks(&self) -> u64 {
        self.segments * self.blocks_per_segment
    }

    /// A segment's last block may be short.
    #[inline]
    pub fn block(&self, number: u64) -> Range<u64> {
        let (segment, within) = match self.segments {
            1 => (0, number),
            _ => (number / self.blocks_per_segment, number % self.blocks_per_segment),
        };
        let segment = self.segment(segment);
        let start = segment.start + within * self.block_size;
        start..segment.end.min(start + self.block_size)
    }

    #[inline]
    fn segment(&self, number: u64) -> Range<u64> {
        let start = self.start + number * self.stride;
        start..start + self.segment_bytes
    }

    pub fn segments(&self) -> impl Iterator<Item = Range<u64>> {
        (0..self.segments).map(|number| self.segment(number))
    }

    /// From the first byte to the last, with other ranks' segments in between.
    pub fn span(&self) -> Range<u64> {
        self.start..self.segment(self.segments - 1).end
    }
}
