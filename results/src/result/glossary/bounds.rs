//! Findings that make a figure a lower bound of the storage's capacity.

use super::entry::{Entry, LOWER_BOUND, NOT_CAPACITY, Topic};

pub(super) const TOPIC: Topic = Topic {
    title: "Lower bounds",
    summary: "Figures that are right, although the storage may be able to do more.",
    entries: ENTRIES,
};

const ENTRIES: &[Entry] = &[
    Entry {
        code: "kept_up",
        meaning: "The workload got nearly all that it asked for: an epoch reached 90% \
                  utilization, or a stream reached 90% of its `throughput_limit`.",
        effect: LOWER_BOUND,
        remedy: "To find the storage's capacity, add ranks, lower `compute` or raise \
                 `throughput_limit`.",
    },
    Entry {
        code: "client_limited",
        meaning: "On some node, the workers used over 90% of the CPUs, or spent over 30% of their \
                  busy time waiting for a CPU.",
        effect: LOWER_BOUND,
        remedy: "Give the agents more CPUs, or use more nodes.",
    },
    Entry {
        code: "harness_time",
        meaning: "stallbench's own work, such as generating, verifying and evicting data, took \
                  over 10% of the workers' busy time.",
        effect: LOWER_BOUND,
        remedy: "Use more threads, so that the storage stays busy meanwhile.",
    },
    Entry {
        code: "serializing",
        meaning: "A checkpoint's threads spent over a tenth of their time on emulated serializing \
                  or deserializing.",
        effect: LOWER_BOUND,
        remedy: "To find the storage's capacity, raise `writers`, `serialize_rate` or \
                 `deserialize_rate`.",
    },
    Entry {
        code: "decoding",
        meaning: "An epoch's readers spent over a tenth of their time on emulated decoding.",
        effect: LOWER_BOUND,
        remedy: "To find the storage's capacity, raise `readers` or lower `decode_time`.",
    },
    Entry {
        code: "slow_barrier",
        meaning: "The barrier between an epoch's steps took longer than the steps between two \
                  barriers. That wait can look like a stall of the storage.",
        effect: LOWER_BOUND,
        remedy: "Raise `sync_every` to the value that the warning gives.",
    },
    Entry {
        code: "other_io",
        meaning: "The workload ran `alongside` another one, or it mixed reads and writes, so \
                  other I/O shared the storage.",
        effect: LOWER_BOUND,
        remedy: "To find the storage's capacity, run the workload alone, with reads and writes in \
                 separate phases.",
    },
    Entry {
        code: "drill",
        meaning: "The plan has events, which may have disturbed the storage.",
        effect: LOWER_BOUND,
        remedy: "To find the storage's capacity, run the plan without its events.",
    },
    Entry {
        code: "client_link",
        meaning: "The nodes' own links may have been the limit. Together the nodes got at least \
                  80% of the sum of what each got alone in a `one_at_a_time` stream. Without such \
                  a stream the links can't be ruled out, which sizing for more nodes takes into \
                  account.",
        effect: LOWER_BOUND,
        remedy: "Use more nodes, and add a `one_at_a_time` stream if the plan has none.",
    },
    Entry {
        code: "incidental_opens",
        meaning: "An epoch opens a file only when it needs the next one, so its rate of opens is \
                  no higher than its reads allow.",
        effect: LOWER_BOUND,
        remedy: "Measure the rate of opens with a `metadata` workload.",
    },
    Entry {
        code: "one_at_a_time",
        meaning: "The nodes took turns, so no rate is that of the whole cluster.",
        effect: NOT_CAPACITY,
        remedy: "Measure the cluster's rate in a stream without `one_at_a_time`.",
    },
];
