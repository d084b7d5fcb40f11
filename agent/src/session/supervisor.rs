//! Runs one phase on a thread of its own, so that blocked I/O never delays a heartbeat.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use stallbench_common::clock::{ClusterTime, duration};
use stallbench_common::node_report::NodeReport;
use stallbench_common::op::Op;

use crate::failure::{Failure, Outcome};
use crate::phase::Phase;
use crate::worker::{no_thread, thread_builder};

/// Runs `perform`, samples the phase's counters at the end of each time slot, and reports the
/// outcome to the coordinator. Returns the phase's number.
pub async fn supervise(
    phase: Arc<Phase>,
    slot_width: Duration,
    perform: impl FnOnce(&Arc<Phase>) -> Outcome<NodeReport> + Send + 'static,
) -> u64 {
    let slot_width = slot_width.max(Duration::from_millis(1)).as_nanos() as i64;
    let (done, mut finished) = tokio::sync::oneshot::channel();
    let working = phase.clone();
    let work = move || {
        let attempt = || working.note_progress(Op::Open).and_then(|()| perform(&working));
        let _ =
            done.send(catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(Err(Failure::Panicked)));
    };
    let spawned = thread_builder().spawn(work).map_err(no_thread);
    let outcome = loop {
        let now = phase.link.cluster_time().0;
        let slot_end = ClusterTime(now + slot_width - now.rem_euclid(slot_width));
        tokio::select! {
            outcome = &mut finished => break outcome,
            () = tokio::time::sleep(slot_end.since(ClusterTime(now))) => {}
        }
        phase.telemetry.sample(ClusterTime(slot_end.0 - 1));
    };
    let outcome = spawned.and_then(|_| outcome.unwrap_or(Err(Failure::Panicked)));
    phase.telemetry.sample(phase.link.cluster_time());
    let (release, now) = (phase.release(), phase.clock().now());
    if let Some(release) = release.filter(|release| release.quiet_until > now && outcome.is_ok()) {
        tokio::time::sleep(duration(release.quiet_until - now)).await;
    }
    phase.finish(outcome, release);
    phase.id
}
