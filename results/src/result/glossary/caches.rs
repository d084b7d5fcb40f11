//! Findings about reads and writes that a cache may have served.

use super::entry::{Entry, NONE, NOT_CAPACITY, PROVEN_READS, PROVEN_WRITES, READS, STORAGE, Topic};

pub(super) const TOPIC: Topic = Topic {
    title: "Caches",
    summary: "A cache may have served these reads and writes. The bytes that are shown to have \
              reached the storage are called proven.",
    entries: ENTRIES,
};

const ENTRIES: &[Entry] = &[
    Entry {
        code: "cached_reads",
        meaning: "In some repeat, over half of the bytes read were already in the clients' page \
                  cache.",
        effect: PROVEN_READS,
        remedy: "Set `direct = true`, or read more than the clients' RAM holds. Keep `cache = \
                 \"evict\"`, and run one agent on each host.",
    },
    Entry {
        code: "partly_cached_reads",
        meaning: "In some repeat, between 5% and half of the bytes read were already in the \
                  clients' page cache.",
        effect: PROVEN_READS,
        remedy: "Set `direct = true`, or read more than the clients' RAM holds. Keep `cache = \
                 \"evict\"`, and run one agent on each host.",
    },
    Entry {
        code: "cache_unknown",
        meaning: "The reads may have come from the clients' RAM. The target has no witness, \
                  stallbench can't see what is cached, and the working set is smaller than three \
                  times the clients' RAM.",
        effect: READS,
        remedy: "Set `direct = true`, or read at least three times the clients' RAM.",
    },
    Entry {
        code: "hidden_cache",
        meaning: "The target has no witness, and the mount may have a cache of its own that \
                  stallbench can neither see nor empty. Examples are NFS with `fsc` and some FUSE \
                  clients.",
        effect: NOT_CAPACITY,
        remedy: "Mount without that cache, or read more than it holds. The warning says how much \
                 that takes.",
    },
    Entry {
        code: "shared_page_cache",
        meaning: "Several agents on one host read the same files through one page cache, so the \
                  storage sent those files only once.",
        effect: "Limits on reads are unproven, unless a witness or, in a `load`, \
                 `cached_fraction` shows how much the storage sent.",
        remedy: "Set `direct = true`, or run one agent on each host.",
    },
    Entry {
        code: "fits_server_cache",
        meaning: "The working set is no larger than the target's `server_cache`, so the servers \
                  may have answered every read from their cache.",
        effect: READS,
        remedy: "Read more than `server_cache`. If your real job's data will be cached there too, \
                 accept the finding.",
    },
    Entry {
        code: "ram_filesystem",
        meaning: "The target is a filesystem in RAM, such as tmpfs.",
        effect: STORAGE,
        remedy: "Choose a target on real storage.",
    },
    Entry {
        code: "warm_metadata",
        meaning: "Files or folders were looked up through a client that had already touched them, \
                  so the client's cache could answer without asking the storage.",
        effect: "Limits on look-ups are unproven: `stat_*`, `dir_stat_*`, `open_*` and `list_*` \
                 in a `metadata` or `find` workload, and the time of a `startup`.",
        remedy: "Run on two hosts or more, or on four with `files_of`. Use a shared target, and \
                 keep `shift = true` and `stat_passes = 1`.",
    },
    Entry {
        code: "merged_transfers",
        meaning: "The client's cache read ahead or merged writes, so the storage did not see the \
                  operations that were timed. The daemon of a FUSE, virtiofs or 9p mount may do \
                  so even with direct I/O.",
        effect: "Limits are unproven on the rate and the count of reads and writes below 1 MiB. \
                 They are also unproven on the latency of reads that are below 1 MiB, are smaller \
                 than the mount's read-ahead, or have pauses between them. Behind a daemon, or on \
                 a mount that doesn't state its read-ahead, that holds for sequential reads of any \
                 size. A stream's random reads are exempt, and so are its random direct writes.",
        remedy: "Set `direct = true`, and behind a daemon also `pattern = \"random\"`. Or put the \
                 limit on a throughput.",
    },
    Entry {
        code: "read_ahead",
        meaning: "Lustre clients before 2.17 read ahead even of buffered random reads, and \
                  stallbench counts the resulting cache hits as cold reads.",
        effect: NONE,
        remedy: "Set `direct = true`.",
    },
    Entry {
        code: "unsynced_writes",
        meaning: "Buffered writes were never synced, so they measured the clients' RAM.",
        effect: "Limits on figures that depend on writes are unproven.",
        remedy: "Set `fsync = true` or `direct = true`.",
    },
    Entry {
        code: "overwritten_writes",
        meaning: "Over 5% of the buffered writes may have replaced each other in the clients' RAM \
                  before a sync, and so never reached the storage.",
        effect: PROVEN_WRITES,
        remedy: "Set `direct = true`.",
    },
    Entry {
        code: "absorbed_writes",
        meaning: "Writes may have returned before their bytes had reached the storage. That holds \
                  for buffered writes, and for direct writes in three cases: the mount is FUSE, \
                  virtiofs or 9p; a long fsync or close followed them; or a stream paused between \
                  them on a filesystem that is not known to send each one at once.",
        effect: "Limits are unproven on the latency of single writes, on `overdue_ops` and on \
                 `first_finisher_write_throughput`. Without `fsync`, so are limits on the latency \
                 of a `create` or a `store`. Without `fsync_every = 1`, so are limits on a drill's \
                 figures in a stream that has a `write` phase.",
        remedy: "Set `direct = true`. Where that is not enough, set `fsync_every = 1` and put the \
                 limit on the fsync's latency. Or put the limit on `write_throughput`, which \
                 includes the fsync.",
    },
    Entry {
        code: "unsynced_checkpoint",
        meaning: "The checkpoint has `fsync = false`, so its stall ended while its data may still \
                  have been in the clients' RAM.",
        effect: NOT_CAPACITY,
        remedy: "To hold the storage to a time, put the limit on `time_to_safe_max`.",
    },
];
