//! Findings of a `coherence` workload.

use super::entry::{ALL, Entry, Topic};

pub(super) const TOPIC: Topic = Topic {
    title: "Coherence",
    summary: "What a `coherence` workload found, or could not prove.",
    entries: ENTRIES,
};

const ENTRIES: &[Entry] = &[
    Entry {
        code: "one_mount",
        meaning: "All nodes saw the files through one mount, which always agrees with itself.",
        effect: ALL,
        remedy: "Run on two hosts or more, with a shared target.",
    },
    Entry {
        code: "unseen_changes",
        meaning: "Another node did not see a change within `max_wait`.",
        effect: "Every limit on the times of that check is missed, even a limit above `max_wait`.",
        remedy: "Shorten the mount's caching. To learn how long a change takes, raise `max_wait`.",
    },
    Entry {
        code: "timing_error",
        meaning: "A limit is so close to the measured time that the error of the timing could \
                  decide it. That error comes from `clock_error`, `look_lead` and the pause \
                  between two looks.",
        effect: "That limit is unproven.",
        remedy: "Choose a limit further from the figure, or run on hosts that are less busy.",
    },
    Entry {
        code: "growing_cache",
        meaning: "The NFS client caches older files for longer than the new files that were \
                  timed: up to `acregmax` or `acdirmax`.",
        effect: "A limit on a time below that maximum can be missed, but it can't be met.",
        remedy: "Mount with `actimeo`, which gives all files the same cache time.",
    },
    Entry {
        code: "skipped_checks",
        meaning: "A check was left out, because a mount can't do what the check needs.",
        effect: "The check's figures are missing, so limits on them are unproven.",
        remedy: "Use a mount that allows the operation which the warning names, or list the other \
                 checks in `checks`.",
    },
    Entry {
        code: "broken_locks",
        meaning: "`flock` or `fcntl` locks let a second node in, outlasted their release, or \
                  failed with an error.",
        effect: "The violations count in `lock_violations`, on which you can put a limit.",
        remedy: "Check the mount's options, such as `nolock` and `local_lock` on NFS, or `flock` \
                 on Lustre.",
    },
    Entry {
        code: "wrong_listing",
        meaning: "A node's listing lacked entries that had been created, or had entries that were \
                  repeated or never created.",
        effect: "The entries count in `entries_missing` and `entries_unexpected`, on which you \
                 can put limits.",
        remedy: "Check how the mount caches folders, and report the fault to the filesystem's \
                 vendor.",
    },
];
