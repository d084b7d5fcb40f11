//! The metrics of a `checkpoint` workload, besides those of its operations.

use crate::metric::Requirement::{BackgroundWrites, Serializing, Staging};
use crate::metric::{Basis, Definition as D};
use crate::op::Op;

const STALL: D = D::WAIT.resting_on(Basis::WRITES);
const DRAIN_TIME: D = D::WAIT.resting_on(Basis::DRAIN_WRITES).requiring(Staging);
const BACKGROUND_TIME: D = DRAIN_TIME.requiring(BackgroundWrites);

const WHOLE_STALL: D = STALL.per_node().means(
    "The time for which one checkpoint stops training: from the release until the last rank has \
     written, fsynced and closed its files, plus the commit. It includes any time for which \
     making the checkpoint's folder, or an earlier checkpoint that was not yet safe, held the \
     release back. With `fsync = false` it ends at the last close. With `stage_on` it ends at the \
     commit on that target.",
);
const BACKPRESSURE: D = BACKGROUND_TIME.means(
    "The part of a stall that was spent waiting for the previous checkpoint to be drained or \
     synced: its mean and its maximum.",
);
const DRAIN: D = DRAIN_TIME.per_node().means(
    "The time from the end of the stall until the checkpoint is committed on the workload's \
     `target`.",
);
const TIME_TO_SAFE: D = BACKGROUND_TIME.means(
    "The time from the start of the stall until the checkpoint is synced and committed on the \
     workload's `target`. Until then, losing a node can lose the checkpoint.",
);
const RESTORE_TIME: D = D::WAIT
    .of(Op::Read)
    .resting_on(Basis::READS)
    .per_node()
    .means("The time until the last rank has read its files back.");

pub(super) const METRICS: &[(&str, D)] = &[
    ("stall_mean", WHOLE_STALL),
    ("stall_max", WHOLE_STALL.maximum()),
    (
        "stall_open",
        D::WAIT
            .means("The part of `stall_mean` that the last thread to finish spent opening files."),
    ),
    (
        "stall_write",
        STALL.means("The part of `stall_mean` that the last thread to finish spent writing."),
    ),
    (
        "stall_fsync",
        STALL.means("The part of `stall_mean` that the last thread to finish spent in fsync."),
    ),
    (
        "stall_close",
        STALL.means("The part of `stall_mean` that the last thread to finish spent closing files."),
    ),
    ("stall_commit", D::WAIT.means("The part of `stall_mean` that the commit took.")),
    (
        "stall_serialize",
        D::OVERHEAD.requiring(Serializing).means(
            "The part of `stall_mean` that the last thread to finish spent on emulated \
             serialization.",
        ),
    ),
    (
        "stall_harness",
        D::OVERHEAD.means(
            "The rest of `stall_mean`, which went to stallbench's own work, such as generating \
             the data. All the parts add up to `stall_mean`.",
        ),
    ),
    (
        "idle_fraction",
        D::LOSS.resting_on(Basis::WRITES).means(
            "The share of the time that the accelerators would be idle: the stall, divided by the \
             stall plus the `interval`.",
        ),
    ),
    ("stall_backpressure", BACKPRESSURE),
    ("backpressure_max", BACKPRESSURE.maximum()),
    ("drain_mean", DRAIN),
    ("drain_max", DRAIN.maximum()),
    ("time_to_safe_mean", TIME_TO_SAFE),
    ("time_to_safe_max", TIME_TO_SAFE.maximum()),
    (
        "checkpoints",
        D::COUNT.resting_on(Basis::WRITES).means("The number of checkpoints that were taken."),
    ),
    ("restore_mean", RESTORE_TIME),
    ("restore_max", RESTORE_TIME.maximum()),
];
