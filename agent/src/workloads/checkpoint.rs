//! A checkpoint: every rank writes, fsyncs and closes its files; one node commits the folder,
//! by renaming it or, in a bucket, by adding a manifest.

use stallbench_common::layout::{MANIFEST, checkpoint_folder};
use stallbench_common::node_report::NodeReport;
use stallbench_common::op::Op;
use stallbench_common::plan::{Checkpoint, Layout, Shard};
use stallbench_common::plan::{CheckpointAction, CheckpointStep};

use super::Context;
use super::copy::Copier;
use super::piece::{self, Piece};
use crate::data::Content;
use crate::failure::{Failure, Outcome};
use crate::phase::Worker;
use crate::storage::PathBuffer;

pub fn perform(context: &Context, spec: &Checkpoint, step: &CheckpointStep) -> Outcome<NodeReport> {
    let index = step.index;
    let storage = context.storage()?;
    let crew = context.crew(&*storage);
    let (pending, committed) = (pending_folder(context, index), checkpoint_folder(index, true));
    let mut manifest = PathBuffer::default();
    manifest.set(&committed).push("/").push(MANIFEST);
    let ranks = context.ranks_per_node();
    let shared = spec.layout == Layout::SharedFile;
    let pieces =
        |folder: &str, thread, writers| pieces(context, spec, index, folder, thread, writers);
    // One thread a rank, but one a node where all ranks have the same file.
    let each_file = |act: fn(&mut Worker) -> Outcome| {
        crew.run(if shared { 1 } else { ranks }, |worker, rank| {
            let files = pieces(&committed, rank, 1);
            worker.path.set(&committed);
            worker.await_visible(0)?;
            worker.start()?;
            files.iter().try_for_each(|file| {
                worker.path.set(&file.path);
                act(worker)
            })
        })
    };
    match &step.action {
        CheckpointAction::Begin => crew.alone(|worker| {
            worker.path.set(&pending);
            worker.call(Op::Mkdir, |storage, path| storage.mkdir(path.as_c_str()))
        }),
        CheckpointAction::Write => crew.run(ranks * spec.writers, |worker, thread| {
            write(worker, &pending, &pieces(&pending, thread, spec.writers))
        }),
        CheckpointAction::Drain { from } => drain(&context.at(from)?, context, spec, index),
        CheckpointAction::Commit if context.is_in_bucket() => {
            let text = list_files(context, spec, index);
            crew.alone(|worker| {
                worker.path.clone_from(&manifest);
                worker.call(Op::Write, |storage, path| {
                    let file = storage.create(path.as_c_str(), text.len() as u64, false)?;
                    storage.write(&file, text.as_bytes(), 0).and_then(|_| storage.close(file))
                })
            })
        }
        CheckpointAction::Commit => crew.alone(|worker| commit(worker, &pending, &committed)),
        CheckpointAction::Evict => each_file(|worker| worker.evict_path()),
        CheckpointAction::Restore => crew.run(ranks * spec.writers, |worker, thread| {
            if thread == 0 && context.is_in_bucket() {
                worker.path.clone_from(&manifest);
                worker.await_visible(1)?;
            }
            piece::read(worker, &pieces(&committed, thread, spec.writers))
        }),
        CheckpointAction::RemoveFiles => {
            // Before the release, so that no manifest ever names an object that is gone.
            if context.is_in_bucket() && context.assignment.position == 0 {
                let failure =
                    |error| Failure::io(Op::Remove, storage.root().join(manifest.as_path()), error);
                storage.remove(manifest.as_c_str()).map_err(failure)?;
            }
            each_file(|worker| {
                worker.operate(Op::Remove, |storage, path| storage.remove(path.as_c_str()))
            })
        }
        CheckpointAction::RemoveFolder => {
            let Some(target) = &context.base else { return Ok(NodeReport::default()) };
            let pulse = &mut || context.phase.pulse(Op::Remove);
            context
                .workload_folder(&**target)?
                .remove_tree(&committed, pulse)
                .map(|()| NodeReport::default())
        }
    }
}

/// Copies this node's part of a committed checkpoint into its pending folder on another tier.
fn drain(from: &Context, to: &Context, spec: &Checkpoint, index: u64) -> Outcome<NodeReport> {
    let (source, destination) = (from.storage()?, to.storage()?);
    let copier = Copier::new(from.crew(&*source), to.crew(&*destination));
    let (committed, pending) = (checkpoint_folder(index, true), pending_folder(to, index));
    to.crew(&*destination).run(to.ranks_per_node() * spec.writers, |worker, thread| {
        let [originals, copies] = [&committed, &pending]
            .map(|folder| pieces(to, spec, index, folder, thread, spec.writers));
        piece::reserve(worker, &copies)?;
        copier.await_folders(worker, &committed, &pending)?;
        worker.start()?;
        originals.iter().zip(&copies).try_for_each(|(original, copy)| {
            copier.copy(
                worker,
                [&original.path, &copy.path].map(|path| path.as_bytes()),
                copy.range.clone(),
                copy.file_size,
                copy.content,
            )
        })
    })
}

fn pending_folder(context: &Context, index: u64) -> String {
    checkpoint_folder(index, context.is_in_bucket())
}

/// The manifest: the size of every rank's every file, by name.
fn list_files(context: &Context, spec: &Checkpoint, index: u64) -> String {
    let files =
        (0..context.total_ranks()).flat_map(|rank| files_of(spec, "", rank, context.content()));
    let sizes: serde_json::Map<_, _> =
        files.map(|file| (file.path[1..].into(), file.file_size.into())).collect();
    serde_json::json!({ "checkpoint": index, "files": sizes }).to_string()
}

/// What falls to one of this node's threads, where each rank has `writers` of them.
fn pieces(
    context: &Context,
    spec: &Checkpoint,
    index: u64,
    folder: &str,
    thread: u64,
    writers: u64,
) -> Vec<Piece> {
    let (rank, block_size) =
        (context.first_rank() + thread / writers, context.task.workload.common.block_size.0);
    let files = files_of(spec, folder, rank, context.content().of(index)).into_iter();
    files.filter_map(|file| file.part(block_size, thread % writers, writers)).collect()
}

fn files_of(spec: &Checkpoint, folder: &str, rank: u64, content: Content) -> Vec<Piece> {
    if spec.layout == Layout::SharedFile {
        let start = spec.bytes_below(rank);
        let range = start..start + spec.rank_bytes(rank);
        return vec![Piece {
            path: format!("{folder}/all-ranks"),
            file_size: range.end,
            range,
            content,
        }];
    }
    let piece = |(number, shard): (u64, Shard)| Piece {
        path: format!("{folder}/rank-{rank:05}{}", shard.suffix),
        range: 0..shard.bytes,
        file_size: shard.bytes,
        content: content.of(rank).of(number),
    };
    (0..).zip(spec.shards(rank)).map(piece).collect()
}

fn write(worker: &mut Worker, folder: &str, pieces: &[Piece]) -> Outcome {
    piece::reserve(worker, pieces)?;
    worker.path.set(folder);
    worker.await_visible(0)?;
    worker.start()?;
    for piece in pieces {
        worker.path.set(&piece.path);
        let file = worker.create(piece.file_size)?;
        worker.write_range(&file, piece.range.clone(), piece.content)?;
        worker.fsync(&file)?;
        worker.close(file)?;
    }
    Ok(())
}

fn commit(worker: &mut Worker, pending: &str, committed: &str) -> Outcome {
    let mut to = PathBuffer::default();
    to.set(committed);
    worker.path.set(pending);
    worker.call(Op::Rename, |storage, from| storage.rename(from.as_c_str(), to.as_c_str()))?;
    worker.path.set("");
    worker.call(Op::Fsync, |storage, _| storage.fsync_root())
}
