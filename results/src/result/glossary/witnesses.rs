//! Findings about bytes that no witness confirms.

use super::entry::{Entry, PROVEN_READS, PROVEN_WRITES, Topic};

const WRITE_THROUGH: &str = "Mount so that an fsync sends the data to the storage: without a \
                             write-back cache, and not `volatile`.";

pub(super) const TOPIC: Topic = Topic {
    title: "Witnesses",
    summary: "A witness is a counter of the kernel that shows whether bytes reached the storage. \
              These findings say that it saw too few.",
    entries: ENTRIES,
};

const ENTRIES: &[Entry] = &[
    Entry {
        code: "unwitnessed_reads",
        meaning: "The witness saw fewer bytes come from the storage than the workload read, so a \
                  cache on the client served the rest, unless a FUSE daemon runs where the agent \
                  can't see its traffic. It is a warning below 95%.",
        effect: PROVEN_READS,
        remedy: "Set `direct = true`, mount without the client's own cache, or read far more than \
                 that cache holds. Run the agent in a FUSE daemon's network namespace.",
    },
    Entry {
        code: "unwitnessed_writes",
        meaning: "By the end of the last fsync, the witness had seen fewer bytes go to the \
                  storage than the workload wrote. It is a warning below 95%.",
        effect: PROVEN_WRITES,
        remedy: WRITE_THROUGH,
    },
    Entry {
        code: "unwitnessed_drain",
        meaning: "When a staged checkpoint was drained, the witness saw fewer bytes go to the \
                  target than the drain wrote. It is a warning below 95%.",
        effect: "A limit on `drain_write_throughput` is judged on the proven bytes alone. If \
                 under 95% are proven, other limits on the drain's writes and times are unproven.",
        remedy: WRITE_THROUGH,
    },
    Entry {
        code: "cached_drain",
        meaning: "The drain read the staged checkpoint from the page cache, as a real drain \
                  would.",
        effect: "A limit on `drain_read_throughput` is judged on the proven bytes alone. If under \
                 95% are proven, other limits on the drain's reads are unproven.",
        remedy: "Put the limit on `drain_write_throughput` or `drain_max`.",
    },
    Entry {
        code: "no_witness",
        meaning: "No counter of the kernel follows the I/O to this target. A result of release \
                  0.1 on a FUSE mount has this finding too.",
        effect: "Limits on the storage's figures are unproven. The exception is a network \
                 filesystem whose client is in the kernel, where stallbench relies on its probe \
                 of the page cache.",
        remedy: "Mount without the client's write-back cache, or choose a target whose bytes \
                 reach a disk or cross a network. For a result of 0.1, run the plan again.",
    },
];
