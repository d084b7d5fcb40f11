//! Loading model weights: each node reads all of them, divided among its threads.

use std::ops::Range;

use stallbench_common::node_report::NodeReport;
use stallbench_common::permutation::share;
use stallbench_common::plan::Load;
use stallbench_common::plan::LoadStep;

use super::piece::{self, Piece};
use super::{CHORE_THREADS, Context};
use crate::failure::Outcome;

pub fn perform(context: &Context, spec: &Load, step: LoadStep) -> Outcome<NodeReport> {
    let storage = context.storage()?;
    let crew = context.crew(&*storage);
    let block_size = crew.rules.block_size;
    let file = |number: u64| {
        let bytes = share(spec.bytes.0, number, spec.files);
        let (path, content) = (format!("weights-{number:05}"), context.content().of(number));
        let file_size = bytes.end - bytes.start;
        Piece { path, range: 0..file_size, file_size, content }
    };
    // The blocks of all files are numbered through, so that threads share evenly however few the files.
    let per_file = spec.bytes.0.div_ceil(spec.files).div_ceil(block_size);
    let blocks = per_file * spec.files;
    let pieces = |run: Range<u64>| -> Vec<Piece> {
        let cut = |number: u64| {
            let whole = file(number);
            let offset = |block: u64| {
                (block.saturating_sub(number * per_file) * block_size).min(whole.range.end)
            };
            let range = offset(run.start)..offset(run.end);
            (!range.is_empty()).then_some(Piece { range, ..whole })
        };
        (run.start / per_file..run.end.div_ceil(per_file)).filter_map(cut).collect()
    };
    match step {
        LoadStep::Fill => {
            // Nodes can share the writing of a file, but not of an object.
            let unit = if context.is_in_bucket() { per_file } else { 1 };
            let mine = context.chores(blocks / unit, 0, 1);
            let (first, count) = (mine.start * unit, (mine.end - mine.start) * unit);
            let threads = count.clamp(1, CHORE_THREADS);
            crew.run(threads, |worker, thread| {
                let run = share(count, thread, threads);
                let pieces = pieces(first + run.start..first + run.end);
                piece::reserve(worker, &pieces)?;
                worker.start()?;
                pieces.into_iter().try_for_each(|piece| {
                    worker.path.set(&piece.path);
                    worker.prepare_part(piece.range, piece.file_size, piece.content)
                })
            })
        }
        LoadStep::Read => {
            let threads = context.ranks_per_node() * spec.readers;
            crew.run(threads, |worker, thread| {
                piece::read(worker, &pieces(share(blocks, thread, threads)))
            })
        }
        LoadStep::Evict => crew.alone(|worker| {
            (0..spec.files).try_for_each(|number| {
                worker.path.set(file(number).path);
                worker.evict_path()
            })
        }),
    }
}
