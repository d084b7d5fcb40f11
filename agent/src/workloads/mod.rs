//! The steps of workloads; one module a kind.

mod checkpoint;
mod context;
mod copy;
mod dataset;
mod epoch;
mod load;
mod metadata;
mod parts;
mod piece;
mod schedule;
mod stage;
mod stream;

use stallbench_common::node_report::NodeReport;
use stallbench_common::op::Op;
use stallbench_common::permutation::derive;
use stallbench_common::plan::Kind;
use stallbench_common::plan::Step;

pub use context::Context;
pub use parts::fit_to_parts;

use crate::directory::Directory;
use crate::failure::{Outcome, malformed};
use crate::places::plain_name;

/// Threads for untimed work on many files, which mostly waits for the servers.
const CHORE_THREADS: u64 = 16;

pub fn perform(context: &Context) -> Outcome<NodeReport> {
    let mut report = take_step(context)?;
    if let Some(rules) = context.uploading {
        // Later phases count in the plan's blocks.
        report.extents.iter_mut().for_each(|parts| *parts *= rules.part_size / rules.block_size);
    }
    Ok(report)
}

fn take_step(context: &Context) -> Outcome<NodeReport> {
    let of_another_kind = || Err(malformed("its step belongs to another kind"));
    // Not one match on both, so that the compiler demands an arm for a new kind.
    macro_rules! as_kind {
        ($kind:ident, $module:ident, $step:expr) => {
            match &context.task.workload.kind {
                Kind::$kind(spec) => $module::perform(context, spec, $step),
                _ => of_another_kind(),
            }
        };
    }
    match &context.task.step {
        Step::MakeFolder => in_run_folder(context, |run, name| run.make_child(name).map(drop)),
        Step::EmptyFolder => in_run_folder(context, |run, name| empty(context, &*run.child(name)?)),
        Step::RemoveFolder => in_run_folder(context, |run, name| {
            run.remove_tree(name, &mut || context.phase.pulse(Op::Remove))
        }),
        Step::Dataset(step) => dataset::perform(context, *step),
        Step::Checkpoint(step) => as_kind!(Checkpoint, checkpoint, step),
        Step::Epoch(step) => as_kind!(Epoch, epoch, *step),
        Step::Stream(step) => as_kind!(Stream, stream, *step),
        Step::Metadata(step) => as_kind!(Metadata, metadata, *step),
        Step::Load(step) => as_kind!(Load, load, *step),
        Step::Stage(step) => as_kind!(Stage, stage, step),
    }
}

fn in_run_folder(
    context: &Context,
    act: impl FnOnce(&dyn Directory, &str) -> Outcome,
) -> Outcome<NodeReport> {
    if let Some(target) = &context.base {
        act(&*target.child(&context.run_folder)?, plain_name(&context.task.folder)?)?;
    }
    Ok(NodeReport::default())
}

/// Removes this node's share of the entries, dealt out by name.
fn empty(context: &Context, folder: &dyn Directory) -> Outcome {
    let (position, nodes) = context.sharers();
    let is_mine = |name: &[u8]| {
        name.iter().fold(0, |hash, byte| derive(hash, (*byte).into())) % nodes == position
    };
    folder.remove_entries(&is_mine, &mut || context.phase.pulse(Op::Remove))
}
