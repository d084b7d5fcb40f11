//! Findings about the run as a whole, its limits, and sizing from it.

use super::entry::{Entry, NONE, Topic};

pub(super) const TOPIC: Topic = Topic {
    title: "The run and its limits",
    summary: "Runs that did not go as planned, limits that don't fit the run, and doubts about \
              sizing.",
    entries: ENTRIES,
};

const ENTRIES: &[Entry] = &[
    Entry {
        code: "invalid_run",
        meaning: "The run ended in a fault, or was interrupted.",
        effect: "Every limit is unproven. This finding can't be accepted.",
        remedy: "Mend the cause that the result's `problems` give. Then run again, or use \
                 `--resume`.",
    },
    Entry {
        code: "incomplete",
        meaning: "A repeat of the workload did not run to its end.",
        effect: "Every limit on the workload is unproven. This finding can't be accepted.",
        remedy: "Run again, or use `--resume`.",
    },
    Entry {
        code: "lost_node",
        meaning: "The run went on without a node, because the plan has `on_lost_node = \
                  \"continue\"`.",
        effect: "In a workload that lost a node, only limits on rates and on a drill's figures \
                 can be met. Sweeps and sizing take no figure of the run for the storage's \
                 capacity.",
        remedy: "Mend the node, and run again.",
    },
    Entry {
        code: "coordinator_paused",
        meaning: "The coordinator was suspended or had no CPU while the nodes waited for it. That \
                  wait is in the figures, but it is not the storage's fault.",
        effect: "A limit that is not met is unproven, and not missed. A limit that is met stays \
                 met, unless the pause lasted over 1% of the time and also held up a workload \
                 alongside.",
        remedy: "Run the coordinator on a host that is less busy.",
    },
    Entry {
        code: "agent_paused",
        meaning: "An agent was suspended, swapped out or had no CPU during a timed window. That \
                  pause is in the figures, but it is not the storage's fault.",
        effect: "A limit that is not met is unproven, and not missed. A limit that is met stays \
                 met, unless the pause spared the storage over 1% of the load while other nodes \
                 or workloads went on.",
        remedy: "Run again on nodes that are less busy.",
    },
    Entry {
        code: "resumed",
        meaning: "The result continues an earlier run, and holds the work of both.",
        effect: "The maxima of a workload that was cut short in the earlier run still count \
                 against limits.",
        remedy: "None is needed.",
    },
    Entry {
        code: "drill_cut_short",
        meaning: "The run ended early, and an event's `command` or `undo` went wrong.",
        effect: NONE,
        remedy: "Check whether the event was undone, and undo it by hand if it was not.",
    },
    Entry {
        code: "cleanup_failed",
        meaning: "A node could not remove the run's files. The result's `leftovers` lists the \
                  folders that may remain.",
        effect: NONE,
        remedy: "Run `stallbench clean` on the target.",
    },
    Entry {
        code: "lease_not_renewed",
        meaning: "The run could not always show other nodes that it was alive, so `stallbench \
                  clean` could have taken it for dead.",
        effect: NONE,
        remedy: "Don't run `stallbench clean` on that target during such a run.",
    },
    Entry {
        code: "reversed_limit",
        meaning: "A limit is met by worse storage, such as `>=` on a stall.",
        effect: "The limit is judged as it is written.",
        remedy: "Check the direction of the comparison.",
    },
    Entry {
        code: "too_few_gpus",
        meaning: "The limits were scaled to fewer GPUs than the hosts that took part would hold.",
        effect: "The scaled limits on the whole cluster's figures are unproven.",
        remedy: "Give `--gpus` the number of GPUs in the whole cluster.",
    },
    Entry {
        code: "brief_measurement",
        meaning: "`stallbench size` used a figure that was timed for under 10 s. The rate that \
                  the storage sustains may be far lower or higher.",
        effect: NONE,
        remedy: "Size from a longer run.",
    },
    Entry {
        code: "several_filesystems",
        meaning: "`stallbench size` took its figures from more than one filesystem.",
        effect: NONE,
        remedy: "Choose the workloads of one filesystem with `--workload`.",
    },
    Entry {
        code: "would_be_nearly_full",
        meaning: "`stallbench size` found that the planned checkpoints would make the target over \
                  70% full.",
        effect: NONE,
        remedy: "Plan for more capacity, or keep fewer checkpoints.",
    },
];
