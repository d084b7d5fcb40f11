//! Loading model weights: each node reads all of them, divided among its threads.

mod read;

use std::ops::Range;

use stallbench_common::capabilities::LARGEST_PAGE;
use stallbench_common::node_report::NodeReport;
use stallbench_common::permutation::share;
use stallbench_common::plan::{Load, LoadStep, UNTIMED_THREADS};

use super::Context;
use super::file_part::{self, FilePart};
use crate::engine::prepare_file;
use crate::failure::Outcome;

pub fn weights_file(context: &Context, spec: &Load, number: u64) -> FilePart {
    let bytes = share(spec.total_bytes(), number, spec.files);
    let (path, content) = (format!("weights-{number:05}"), context.content().of(number));
    let file_size = bytes.end - bytes.start;
    FilePart { path, range: 0..file_size, file_size, content }
}

pub fn perform(context: &Context, spec: &Load, step: LoadStep) -> Outcome<NodeReport> {
    let storage = context.storage()?;
    let pool = context.pool(&*storage);
    let block_size = pool.rules.block_size;
    let file = |number| weights_file(context, spec, number);
    // Pieces are numbered across all files, so that threads get equal shares even of few files.
    let largest = spec.total_bytes().div_ceil(spec.files);
    let parts = |run: Range<u64>, piece: u64| -> Vec<FilePart> {
        let per_file = largest.div_ceil(piece);
        let cut = |number: u64| {
            let whole = file(number);
            let offset =
                |index: u64| (index.saturating_sub(number * per_file) * piece).min(whole.range.end);
            let range = offset(run.start)..offset(run.end);
            (!range.is_empty()).then_some(FilePart { range, ..whole })
        };
        (run.start / per_file..run.end.div_ceil(per_file)).filter_map(cut).collect()
    };
    match step {
        LoadStep::Fill => {
            let piece = fill_piece(context, block_size, largest);
            let per_file = largest.div_ceil(piece);
            // Several nodes can write one file, but an object must be written by a single node.
            let unit = if context.is_in_bucket() { per_file } else { 1 };
            let mine = context.untimed_share(per_file * spec.files / unit, 0, 1);
            let (first, count) = (mine.start * unit, (mine.end - mine.start) * unit);
            let threads = count.clamp(1, UNTIMED_THREADS);
            pool.run(threads, |worker, thread| {
                let run = share(count, thread, threads);
                let parts = parts(first + run.start..first + run.end, piece);
                file_part::reserve(worker, &parts)?;
                worker.start()?;
                parts.into_iter().try_for_each(|part| {
                    worker.path.set(&part.path);
                    prepare_file(worker, part.range, part.file_size, part.content)
                })
            })
        }
        LoadStep::Read => {
            if let Some(slices) = spec.slices(&context.task.workload.common) {
                return read::in_slices(context, pool, spec, slices);
            }
            let threads = context.local_ranks() * spec.readers;
            let blocks = largest.div_ceil(block_size) * spec.files;
            pool.run(threads, |worker, thread| {
                read::in_parts(worker, spec, &parts(share(blocks, thread, threads), block_size))
            })
        }
        LoadStep::Evict => pool.run_single(|worker| {
            (0..spec.files).try_for_each(|number| {
                worker.path.set(file(number).path);
                worker.evict_path()
            })
        }),
    }
}

/// The least that one thread writes of a file.
fn fill_piece(context: &Context, block_size: u64, largest_file: u64) -> u64 {
    if context.is_in_bucket() {
        block_size
    } else if context.place_info.needs_single_writer {
        largest_file
    } else {
        // Whole blocks and whole pages: NFS clients that share a page lose each other's writes.
        block_size << LARGEST_PAGE.trailing_zeros().saturating_sub(block_size.trailing_zeros())
    }
}
