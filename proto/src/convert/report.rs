//! Progress, reports and failures.

use stallbench_common::coherence::{CoherenceReport, Listed, Sighting};
use stallbench_common::failure::{FailureKind, NodeFailure};
use stallbench_common::node_report::{
    DatasetScan, NodeReport, OpCount, QueueEngine, StepWait, TimeByCall, Totals,
};
use stallbench_common::op::Op;
use stallbench_common::progress::{Latencies, Progress, Slot, Stuck};
use stallbench_common::readback::{Flaw, FlawKind, Readback};
use stallbench_common::witness::{Counter, CounterReading, Direction};

use super::field::{Field, Malformed, enumeration, message, required, unless_zero};
use crate::wire;

enumeration!(Op {
    Create,
    Stat,
    Open,
    Read,
    Write,
    Fsync,
    Close,
    List,
    Rename,
    Remove,
    Mkdir,
    DirStat,
    DirRename,
    Rmdir,
    Sample,
    FirstByte,
    Fetch,
    Store,
    Lock,
    Visibility,
    Attributes
});
enumeration!(FailureKind {
    Io,
    CorruptData,
    UnusableTarget,
    NodeResources,
    BadJob,
    Internal,
    Stopped
});
enumeration!(Counter { ProcessIo, BlockDevice, Nfs, Network, Rdma, Nothing });
enumeration!(Direction { Read, Write });
enumeration!(QueueEngine { IoUring, Threads });

enumeration!(FlawKind {
    Zeros,
    Stale,
    Misplaced,
    Damaged,
    Missing,
    Unreadable,
    NotCommitted,
    NotRemoved,
    WrongListing
});
message!(Readback { checked_bytes, checked_names, bad_bytes, flaws, unlisted_flaws });
message!(Flaw { path, offset, length, kind, source, source_offset, detail });
message!(CoherenceReport {
    changes,
    sightings,
    clock_error,
    lock_violations,
    lock_error,
    files,
    folders
});
message!(Sighting { first_look, last_look, is_seen });
message!(Listed { found, unexpected });
message!(DatasetScan { files, skipped, elsewhere, digest });
message!(Progress { slots, latencies, stuck });
message!(Slot { at, read_bytes, write_bytes, ops });
message!(CounterReading { counter, direction, scope, before, after });
message!(OpCount { op, count });
message!(StepWait { step, wait });
message!(Stuck { op, elapsed });
message!(TimeByCall { open, write, fsync, close });
message!(Totals {
    read_bytes,
    write_bytes,
    entries,
    io_time,
    harness_time,
    cpu_time,
    cpu_wait,
    probed_bytes,
    cached_bytes,
    blind_bytes,
    unused_read_ahead_bytes,
    contended_read_bytes,
    contended_write_bytes,
    requests,
    retries,
    throttled,
    ramp_up_read_bytes,
    ramp_up_write_bytes,
    cufile_bytes,
    gpu_direct_bytes
});

impl Field for Latencies {
    type Wire = wire::Latencies;

    fn encode(self) -> Self::Wire {
        let (values, counts) = self.counts.into_iter().unzip();
        wire::Latencies { op: self.op.encode(), contended: self.contended, values, counts }
    }

    fn decode(wire: Self::Wire) -> Result<Self, Malformed> {
        if wire.values.len() != wire.counts.len() {
            return Err(Malformed::UnevenHistogram);
        }
        let counts = wire.values.into_iter().zip(wire.counts).collect();
        Ok(Self { op: Field::decode(wire.op)?, contended: wire.contended, counts })
    }
}

impl Field for NodeReport {
    type Wire = wire::NodeReport;

    fn encode(self) -> Self::Wire {
        wire::NodeReport {
            first_start: self.first_start.encode(),
            last_start: self.last_start.encode(),
            finish: self.finish.encode(),
            closed: self.closed.encode(),
            slowest: Some(self.slowest.encode()),
            totals: Some(self.totals.encode()),
            clock_offset: self.clock_offset,
            clock_error: self.clock_error.encode(),
            released_late: self.released_late,
            paused: self.paused.encode(),
            extents: self.extents,
            transfers: self.transfers,
            readback: self.readback.encode(),
            coherence: self.coherence.encode(),
            located: self.located,
            first_finish: self.first_finish.encode(),
            read_at_first_finish: self.at_first_finish.0,
            written_at_first_finish: self.at_first_finish.1,
            barrier_round: self.barrier_round.encode(),
            engine: self.engine.encode().unwrap_or_default(),
            target: self.target.encode(),
            scan: self.scan.encode(),
            gpus: self.gpus.encode(),
            kept_nonce: self.kept_nonce,
            unfinished_dataset: self.unfinished_dataset,
            other_runs: self.other_runs,
            lease_lapse: self.lease_lapse,
            readings: self.readings.encode(),
            overdue: self.overdue.encode(),
            step_waits: self.step_waits.encode(),
            unlisted_step_wait: self.unlisted_step_wait.encode(),
            usage: Some(self.usage.encode()),
            operations: self.operations.encode(),
            paths: self.paths.encode(),
        }
    }

    fn decode(wire: Self::Wire) -> Result<Self, Malformed> {
        Ok(Self {
            first_start: Field::decode(wire.first_start)?,
            last_start: Field::decode(wire.last_start)?,
            finish: Field::decode(wire.finish)?,
            closed: Field::decode(wire.closed)?,
            slowest: required(wire.slowest, "time by call")?,
            totals: required(wire.totals, "totals")?,
            clock_offset: wire.clock_offset,
            clock_error: Field::decode(wire.clock_error)?,
            released_late: wire.released_late,
            paused: Field::decode(wire.paused)?,
            extents: wire.extents,
            transfers: wire.transfers,
            readback: Field::decode(wire.readback)?,
            coherence: Field::decode(wire.coherence)?,
            located: wire.located,
            first_finish: Field::decode(wire.first_finish)?,
            at_first_finish: (wire.read_at_first_finish, wire.written_at_first_finish),
            barrier_round: Field::decode(wire.barrier_round)?,
            engine: unless_zero(wire.engine)?,
            target: Field::decode(wire.target)?,
            scan: Field::decode(wire.scan)?,
            gpus: Field::decode(wire.gpus)?,
            kept_nonce: wire.kept_nonce,
            unfinished_dataset: wire.unfinished_dataset,
            other_runs: wire.other_runs,
            lease_lapse: wire.lease_lapse,
            readings: Field::decode(wire.readings)?,
            overdue: Field::decode(wire.overdue)?,
            step_waits: Field::decode(wire.step_waits)?,
            unlisted_step_wait: Field::decode(wire.unlisted_step_wait)?,
            usage: required(wire.usage, "usage")?,
            operations: Field::decode(wire.operations)?,
            paths: Field::decode(wire.paths)?,
        })
    }
}

impl Field for NodeFailure {
    type Wire = wire::Failure;

    fn encode(self) -> Self::Wire {
        let Self { kind, op, path, flaw, message } = self;
        let flaw = flaw.encode().unwrap_or_default();
        let op = op.encode().unwrap_or_default();
        wire::Failure { kind: kind.encode(), op, path: path.encode(), flaw, message }
    }

    fn decode(wire: Self::Wire) -> Result<Self, Malformed> {
        let wire::Failure { kind, op, path, flaw, message } = wire;
        let (kind, path) = (Field::decode(kind)?, Field::decode(path)?);
        Ok(Self { kind, op: unless_zero(op)?, path, flaw: unless_zero(flaw)?, message })
    }
}
