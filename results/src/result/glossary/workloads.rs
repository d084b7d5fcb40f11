//! Findings about workloads that were too small, or did other I/O than their keys suggest.

use super::entry::{ALL, Entry, NONE, READS, Topic};

pub(super) const TOPIC: Topic = Topic {
    title: "Workloads",
    summary: "Workloads that were too short or too small, or that did other I/O than their keys \
              suggest.",
    entries: ENTRIES,
};

const ENTRIES: &[Entry] = &[
    Entry {
        code: "few_operations",
        meaning: "A percentile rests on too few operations. A p99 needs 300 operations and a \
                  p99.9 needs 3,000. For a `worst_node` limit, each node needs that many.",
        effect: "A limit on that percentile is unproven.",
        remedy: "Run longer, use smaller transfers, or add `--repeat`.",
    },
    Entry {
        code: "short_window",
        meaning: "Some transfers were under way when the `ramp_up` ended, so a part of the \
                  counted bytes may have moved before the measurement. It is a warning above 5% \
                  of the bytes.",
        effect: "A limit on a throughput is judged without those bytes. Above 5%, limits on rates \
                 and totals of transfers are unproven.",
        remedy: "Raise `duration`, or `bytes_per_rank` in a stream without one.",
    },
    Entry {
        code: "flushed_ramp_up",
        meaning: "The buffered writes of the `ramp_up` are not counted, but the fsync that \
                  flushes them is timed. The storage may be much faster than the figure.",
        effect: NONE,
        remedy: "Set `direct = true`, or remove the `ramp_up`.",
    },
    Entry {
        code: "shallow_queue",
        meaning: "A rank's region has fewer blocks than its `queue_depth`, so fewer transfers \
                  were in flight than planned.",
        effect: NONE,
        remedy: "Raise `bytes_per_rank`.",
    },
    Entry {
        code: "skewed_mix",
        meaning: "A stream's files were too small for its `read_sizes` or `write_sizes`. Its \
                  transfers were shorter than planned, or it made no reads or no writes.",
        effect: NONE,
        remedy: "Use larger files.",
    },
    Entry {
        code: "resized_writes",
        meaning: "A stream's writes to a bucket were larger than its `block_size`, because S3 \
                  takes no parts that small.",
        effect: NONE,
        remedy: "To measure small PUTs, use small objects: raise `files_per_rank`.",
    },
    Entry {
        code: "behind_schedule",
        meaning: "A stream reached under 90% of its `throughput_limit`. Its latencies count from \
                  when each transfer was due, so they include the backlog.",
        effect: NONE,
        remedy: "To measure latency without a backlog, lower `throughput_limit`.",
    },
    Entry {
        code: "few_steps",
        meaning: "`utilization` leaves out each epoch's first step, in which data is read ahead. \
                  It is a warning if an epoch has fewer than ten steps for each prefetched batch, \
                  or if the first step hides over a tenth of the epoch.",
        effect: "A limit on `utilization` must also be met with the first steps included. With \
                 the warning, limits on `stall_total`, `step_stall_*` and `utilization_floor` are \
                 unproven.",
        remedy: "Use more samples.",
    },
    Entry {
        code: "loose_barrier",
        meaning: "With `sync_every` above 1, the nodes did not wait for each other at every step, \
                  so `utilization` is an upper bound.",
        effect: "A limit on `utilization` is judged on `utilization_floor`. Limits on the other \
                 figures of training as a whole, such as `stall_total`, are unproven.",
        remedy: "Set `sync_every = 1`.",
    },
    Entry {
        code: "dropped_samples",
        meaning: "The epochs left over 5% of the samples unread, and so were shorter than whole \
                  epochs.",
        effect: "Limits on `epoch_mean` and `epoch_max` are unproven.",
        remedy: "Use more samples, or a number of samples that is a multiple of `batch` times the \
                 ranks.",
    },
    Entry {
        code: "sparse_dataset",
        meaning: "In a sample of 32 to 256 files of your `dataset`, over 5% of the files are \
                  empty, or over 5% of the bytes are holes. Reading those needs no storage.",
        effect: READS,
        remedy: "Fill the files with data, or let the epoch generate its own files.",
    },
    Entry {
        code: "files_skipped",
        meaning: "Your `dataset` holds special files, or links that could not be followed. They \
                  were skipped.",
        effect: READS,
        remedy: "Mend or remove broken links. Give the agents a `--root` for each place that the \
                 other links lead to.",
    },
    Entry {
        code: "files_elsewhere",
        meaning: "Links or mounts in your `dataset` lead to files on another filesystem than the \
                  one that the result describes.",
        effect: READS,
        remedy: "Give a `dataset` folder on the filesystem that holds the files.",
    },
    Entry {
        code: "kept_dataset_missing",
        meaning: "The run was to keep its dataset and found no complete kept one of that shape, \
                  so it generated the dataset.",
        effect: NONE,
        remedy: "This is normal in the first run. Otherwise find out what removed the dataset. \
                 `stallbench clean` removes an incomplete one.",
    },
    Entry {
        code: "late_checkpoint",
        meaning: "A checkpoint started over a second late. An earlier one was still being \
                  restored, read back or removed, or the new folder was slow to appear on the \
                  other nodes. That wait is not counted as stall.",
        effect: NONE,
        remedy: "Raise `interval`.",
    },
    Entry {
        code: "no_checkpoint",
        meaning: "An epoch that was to pause for checkpoints ended before the first one.",
        effect: ALL,
        remedy: "Lower `checkpoint_every`, or run longer.",
    },
    Entry {
        code: "no_overlap",
        meaning: "None of the workloads `alongside` this one was at work while it ran, so no \
                  contention was measured.",
        effect: "Limits on the storage's figures are unproven, except those on `quiet_*`. A \
                 checkpoint is exempt if the training that pauses for it met the contention.",
        remedy: "Shorten a `delay`, or set the plan's `duration`.",
    },
    Entry {
        code: "unwitnessed_neighbour",
        meaning: "A workload that ran alongside this one is not shown to have reached the \
                  storage, so it may have caused less load than planned.",
        effect: "Limits on `contended_*` and `quiet_*` are unproven.",
        remedy: "Follow the other workload's warnings. If it is meant to use the cache, give it \
                 `cache = \"keep\"`.",
    },
    Entry {
        code: "blurred_contention",
        meaning: "A round of buffered writes was contended for only a part of its time. Such \
                  writes count as contended or quiet when they enter the clients' RAM, and not \
                  when they reach the storage.",
        effect: "Limits on the `contended_*` and `quiet_*` figures of writes are unproven.",
        remedy: "Set `direct = true`.",
    },
    Entry {
        code: "short_bursts",
        meaning: "The bursts of the workloads alongside, or the gaps between them, held too few \
                  whole transfers to give a rate.",
        effect: "Limits on the contended or quiet throughputs, rates and totals are unproven.",
        remedy: "Make each burst and each gap last 20 transfers or more, or lower `block_size`.",
    },
    Entry {
        code: "no_break_even",
        meaning: "`break_even_epochs` could not be worked out. The plan has no matching epoch on \
                  the stage's `from` target, that epoch's reads were cached, or the copy saves \
                  under 2% of an epoch.",
        effect: "The figure is missing, so a limit on it is unproven.",
        remedy: "Add an epoch on `from` with the same files, bytes, ranks and keys as the epoch \
                 on the copy. Run neither of them `alongside` another workload.",
    },
];
