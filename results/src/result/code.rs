//! The code of every warning. Users' scripts and our own analysis match them in stored results, so
//! a spelling never changes. A result holds them as text, since a later release may have more.

use super::Warning;

#[derive(Clone, Copy, PartialEq)]
pub struct Code(&'static str);

// The clients' and servers' caches.
pub const UNSYNCED_WRITES: Code = Code("unsynced_writes");
pub const OVERWRITTEN_WRITES: Code = Code("overwritten_writes");
pub const BLURRED_CONTENTION: Code = Code("blurred_contention");
pub const SPARSE_DATASET: Code = Code("sparse_dataset");
pub const HIDDEN_CACHE: Code = Code("hidden_cache");
pub const READ_AHEAD: Code = Code("read_ahead");
pub const CACHED_READS: Code = Code("cached_reads");
pub const PARTLY_CACHED_READS: Code = Code("partly_cached_reads");
pub const CACHE_UNKNOWN: Code = Code("cache_unknown");
pub const FITS_SERVER_CACHE: Code = Code("fits_server_cache");
pub const WARM_METADATA: Code = Code("warm_metadata");
pub const SHARED_PAGE_CACHE: Code = Code("shared_page_cache");

// The harness.
pub const CLIENT_LIMITED: Code = Code("client_limited");
pub const HARNESS_TIME: Code = Code("harness_time");
pub const START_SKEW: Code = Code("start_skew");
pub const SLOW_BARRIER: Code = Code("slow_barrier");
pub const LATE_CHECKPOINT: Code = Code("late_checkpoint");

// The plan.
pub const SIMULATED: Code = Code("simulated");
pub const REVERSED_LIMIT: Code = Code("reversed_limit");
pub const FLUSHED_RAMP_UP: Code = Code("flushed_ramp_up");
pub const NO_OVERLAP: Code = Code("no_overlap");
pub const NO_CHECKPOINT: Code = Code("no_checkpoint");
pub const LOOSE_BARRIER: Code = Code("loose_barrier");
pub const SHALLOW_QUEUE: Code = Code("shallow_queue");
pub const RESIZED_WRITES: Code = Code("resized_writes");
pub const BEHIND_SCHEDULE: Code = Code("behind_schedule");
pub const FEW_STEPS: Code = Code("few_steps");
pub const FILES_SKIPPED: Code = Code("files_skipped");
pub const NO_BREAK_EVEN: Code = Code("no_break_even");
pub const MAY_FILL_TARGET: Code = Code("may_fill_target");

// The nodes and the storage.
pub const SLOW_NODES: Code = Code("slow_nodes");
pub const LOST_NODE: Code = Code("lost_node");
pub const ODD_NODE: Code = Code("odd_node");
pub const NEARLY_FULL: Code = Code("nearly_full");
pub const SINGLE_STRIPE: Code = Code("single_stripe");
pub const RETRIED_REQUESTS: Code = Code("retried_requests");
pub const DRILL_CUT_SHORT: Code = Code("drill_cut_short");
pub const CLEANUP_FAILED: Code = Code("cleanup_failed");

// Sizing.
pub const SEVERAL_FILESYSTEMS: Code = Code("several_filesystems");
pub const BRIEF_MEASUREMENT: Code = Code("brief_measurement");
pub const WOULD_BE_NEARLY_FULL: Code = Code("would_be_nearly_full");

impl Warning {
    pub fn new(code: Code, workload: Option<&str>, message: String) -> Self {
        Self { code: code.0.into(), workload: workload.map(Into::into), message }
    }

    pub fn is(&self, code: Code) -> bool {
        self.code == code.0
    }
}
