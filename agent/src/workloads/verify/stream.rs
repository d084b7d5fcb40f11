//! The last version of every block that a stream wrote.

use std::collections::BTreeSet;

use stallbench_common::permutation::share;
use stallbench_common::plan::{ByRank, Layout, Pattern, Stream, StreamOp, UNTIMED_THREADS};

use super::checker::Verifier;
use super::data::Expectation;
use super::names::NameDigest;
use crate::content::Content;
use crate::failure::Outcome;
use crate::storage::PathBuffer;
use crate::workloads::context::Context;
use crate::workloads::stream::{BlockLayout, History, Region, phase_of_version};

/// Misplaced data is traced to its file among at most this many. From any other, it counts as stale.
const FILES_SEARCHED: usize = 1 << 20;

/// `ended` has the number of transfers of each phase that has ended.
pub fn verify(verifier: &Verifier, spec: &Stream, ended: &[ByRank]) -> Outcome {
    let (context, ranks, files) = (verifier.context, verifier.ranks(), spec.files_per_rank);
    let layout = &layout(context, spec);
    let region = |rank| Region::new(context, spec, layout, rank);
    // Otherwise a write that was cut short may not have created every file.
    if let Some(owners) = verifier.ranks_in_folder().filter(|_| spec.fills() || files == 1) {
        verifier.once(|checker| {
            let mut names = NameDigest::default();
            let owners = owners.iter().copied().take(if is_shared(spec) { 1 } else { usize::MAX });
            for region in owners.map(region) {
                (0..files).for_each(|file| names.add(path_of(&region, file)));
            }
            checker.worker.path.set(".");
            checker.expect_names(&["rank-", "all-ranks"], &names)
        })?;
    }

    if !verifier.reads_data() {
        return Ok(());
    }

    let with_history = |region| (History::new(context, spec, &region, ended), region);
    let regions = Vec::from_iter(ranks.iter().copied().map(region).map(with_history));
    let all_files = regions.len() as u64 * files;
    let slices = UNTIMED_THREADS.div_ceil(all_files.max(1));
    verifier.each(0..all_files * slices, |checker, number| {
        let (history, region) = &regions[(number / slices / files) as usize];
        let file = number / slices % files;
        let mut blocks = region.blocks_in(file..file + 1);
        if !spec.fills() && spec.pattern == Pattern::Sequential {
            // A region that a time limit is meant to cut short can be huge.
            blocks = blocks.min(ended.first().map_or(0, |first| first.of(region.rank)));
        }
        let content = region.content(file);
        let piece = |number| {
            let (version, block) = (history.version(file, number)?, region.block(file, number).0);
            let range = block.clone();
            let fill = move |bytes: &mut [u8], offset| {
                content.fill_part_of_version(bytes, offset, &block, version)
            };
            Some((range, fill))
        };
        let is_newer = |found| {
            let phase = phase_of_version(content.part_for(found));
            phase.is_some_and(|phase| (ended.len()..spec.ops.len()).contains(&phase))
        };
        let file_with = |found| file_with(context, spec, found);
        let expectation = Expectation { size: None, file_with: &file_with, is_newer: &is_newer };
        region.name(&mut checker.worker.path, file);
        checker.expect_data(&expectation, share(blocks, number % slices, slices).filter_map(piece))
    })
}

fn layout(context: &Context, spec: &Stream) -> BlockLayout {
    let writing = spec.ops.iter().find(|op| **op != StreamOp::Read);
    BlockLayout::new(spec, &context.task.workload.common, *writing.unwrap_or(&StreamOp::Read))
}

fn is_shared(spec: &Stream) -> bool {
    spec.layout == Layout::SharedFile
}

fn path_of(region: &Region, file: u64) -> String {
    let mut path = PathBuffer::default();
    region.name(&mut path, file);
    path.as_path().to_string_lossy().into()
}

pub fn file_with(context: &Context, spec: &Stream, found: Content) -> Option<String> {
    let layout = &BlockLayout::Even(1);
    // Stale data is the likeliest, so the search starts at the source's own ranks.
    let own = BTreeSet::from_iter(context.ranks);
    let others = (0..context.total_ranks()).filter(|rank| !own.contains(rank));
    let ranks = context.ranks.iter().copied().chain(others);
    let files = ranks.flat_map(|rank| (0..spec.files_per_rank).map(move |file| (rank, file)));
    files.take(FILES_SEARCHED).find_map(|(rank, file)| {
        let region = Region::new(context, spec, layout, rank);
        let content = region.content(file);
        let phase = phase_of_version(content.part_for(found));
        let is_its = content == found || phase.is_some_and(|phase| phase < spec.ops.len());
        is_its.then(|| path_of(&region, file))
    })
}
