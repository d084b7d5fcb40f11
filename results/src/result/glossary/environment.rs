//! Findings about nodes, mounts and targets.

use super::entry::{ALL, Entry, NONE, Topic};

pub(super) const TOPIC: Topic = Topic {
    title: "Nodes and targets",
    summary: "Nodes, mounts and targets that were not as a fair test needs them.",
    entries: ENTRIES,
};

const ENTRIES: &[Entry] = &[
    Entry {
        code: "simulated",
        meaning: "The target was `null:`, so the figures describe stallbench and no storage.",
        effect: ALL,
        remedy: "Choose a target on real storage.",
    },
    Entry {
        code: "gpu_fallback",
        meaning: "With `gpu = \"direct\"`, not all bytes are shown to have gone by GPUDirect \
                  Storage. cuFile may have sent some through host memory.",
        effect: "Every limit on the workload is unproven, except one on `gpu_direct_fraction`.",
        remedy: "Check the filesystem and the driver with `gdscheck -p`, and use a cuFile from \
                 1.15 to 1.20. Otherwise measure with `gpu = \"copy\"`.",
    },
    Entry {
        code: "slow_nodes",
        meaning: "Several nodes were clearly slower than the rest. A single slow node is reported \
                  as the `straggler` instead.",
        effect: NONE,
        remedy: "Check the links and mounts of those nodes.",
    },
    Entry {
        code: "odd_node",
        meaning: "The kernel, the mount or the client settings of some nodes differ from those of \
                  the majority.",
        effect: NONE,
        remedy: "Configure those nodes like the others.",
    },
    Entry {
        code: "slow_paths",
        meaning: "One of a target's `paths` took at least 1.3 times as long as the fastest, which \
                  holds the total back.",
        effect: NONE,
        remedy: "Check that mount, and the server or disk behind it.",
    },
    Entry {
        code: "start_skew",
        meaning: "The ranks started further apart than 5% of the length of a round.",
        effect: NONE,
        remedy: "Make the rounds longer, or run fewer ranks for each CPU.",
    },
    Entry {
        code: "drift",
        meaning: "A figure changed between the start and the end of a steady phase, by more than \
                  its noise. The reported average then describes neither the start nor the end.",
        effect: NONE,
        remedy: "Look in the report's charts for a cache that filled, garbage collection or other \
                 users' load.",
    },
    Entry {
        code: "other_run",
        meaning: "Another run of stallbench was active on the same target during the workload.",
        effect: "A limit that is not met is unproven, and not missed. A limit that is met stays \
                 met, unless the other run could have helped: in a drill, in a `stage`, or in an \
                 epoch on a kept dataset or on your own.",
        remedy: "Run again when the storage is free.",
    },
    Entry {
        code: "nearly_full",
        meaning: "A target is over 70% full, and filesystems slow down as they fill.",
        effect: NONE,
        remedy: "Free some space, unless you mean to measure a full filesystem.",
    },
    Entry {
        code: "may_fill_target",
        meaning: "A workload may fill the target before it reaches its stonewall.",
        effect: NONE,
        remedy: "Free some space, or make the workload smaller.",
    },
    Entry {
        code: "below_fill",
        meaning: "A target was emptier than its `fill` while the workload ran.",
        effect: ALL,
        remedy: "Run again while nothing is removed from the filesystem.",
    },
    Entry {
        code: "single_stripe",
        meaning: "Lustre gives most of a shared file a single stripe, so one server does all the \
                  work.",
        effect: NONE,
        remedy: "Set `stripe_count = -1` on the target.",
    },
    Entry {
        code: "marker_commit",
        meaning: "The mount can't rename a folder, so each checkpoint was committed by writing a \
                  manifest. A job that renames its checkpoints would fail there.",
        effect: NONE,
        remedy: "Check how your own job commits its checkpoints.",
    },
    Entry {
        code: "slow_names",
        meaning: "A file that one node created took over a second to appear on another node. The \
                  run waited for that between its phases, and no figure includes those waits.",
        effect: NONE,
        remedy: "If your jobs need new files sooner, shorten the time for which the mount caches \
                 names.",
    },
    Entry {
        code: "adapted",
        meaning: "The plan has `adapt = true`, and a mount refused a part of it. A workload used \
                  buffered I/O in place of direct I/O, or was left out.",
        effect: NONE,
        remedy: "To run the plan as written, use a mount that allows what the warning names.",
    },
    Entry {
        code: "retried_requests",
        meaning: "An object store failed or throttled some requests, so they were sent again. The \
                  figures include the waits.",
        effect: NONE,
        remedy: "Check the store's logs and its rate limits.",
    },
];
