//! Says what a workload's witness saw of the bytes that it moved.

use stallbench_common::facts::WitnessTrial;
use stallbench_common::metric::{DRAIN, Unit, format_proven};
use stallbench_common::plan::KindName;
use stallbench_common::witness::{Counter, Direction};

use crate::result::{RunResult, WorkloadResult};

/// None for a workload that is simulated or checks coherence, and for a result of a release that had
/// no witnesses.
pub fn line(result: &RunResult, workload: &WorkloadResult) -> Option<String> {
    let needs_one = !workload.simulated && workload.kind != KindName::Coherence;
    let planned = result.plan.workload(&workload.name).filter(|_| needs_one)?;
    let observed = &workload.observations;
    let parts = [
        ("", Direction::Write, "written", observed.group_write_shortfall),
        ("", Direction::Read, "read", observed.group_read_shortfall),
        (DRAIN, Direction::Write, "drained", None),
    ];
    let parts = parts.into_iter().filter_map(|(prefix, direction, verb, shortfall)| {
        let (counted, share) = confirmed(workload, prefix, direction)?;
        Some(amount(counted, share.min(1.0 - shortfall.unwrap_or(0.0)), verb))
    });
    let parts = Vec::from_iter(parts).join(", ");
    let trials = Vec::from_iter(result.views(planned).map(|view| view.witness_trial));
    match &workload.witness {
        Some(names) if !parts.is_empty() => Some(format!("{}: {parts}", counters(names))),
        _ if trials.iter().all(|trial| *trial == WitnessTrial::NotTried) => None,
        _ if workload.has_only_a_cut_round() => Some("not read, since no round ended".into()),
        _ if !moved_data(workload) => Some("none, since no file data was moved".into()),
        _ if trials.contains(&WitnessTrial::ProbeOnly) => {
            Some("none; only the page-cache probe vouches for its bytes".into())
        }
        _ => Some("none".into()),
    }
}

/// The share of the reads that the witness confirms, if it confirms under half and the probe didn't
/// find the rest in the page cache. Another cache on the client then had them.
pub fn share_despite_probe(workload: &WorkloadResult) -> Option<String> {
    let share = workload.value(Direction::Read.proven_metric())?;
    let probed = workload.value("cached_fraction").unwrap_or(0.0);
    (share < 0.5 && probed <= 0.5).then(|| format_proven(share))
}

fn moved_data(workload: &WorkloadResult) -> bool {
    ["read_bytes", "write_bytes"].iter().any(|name| workload.value(name) > Some(0.0))
}

/// The bytes that were counted, and the share of them that the witness confirms.
fn confirmed(workload: &WorkloadResult, prefix: &str, direction: Direction) -> Option<(f64, f64)> {
    let value = |name| workload.value(&format!("{prefix}{name}"));
    let counted = value(if direction == Direction::Read { "read_bytes" } else { "write_bytes" })?;
    // A surplus on one node makes up for no shortfall on another, so the totals alone may flatter.
    let cap = value(direction.proven_metric()).unwrap_or(1.0);
    let share = value(direction.witnessed_metric())? / counted;
    (counted > 0.0).then_some((counted, share.min(cap)))
}

fn amount(counted: f64, share: f64, verb: &str) -> String {
    /// Sums of floats can fall this far short of a whole.
    const ROUNDING: f64 = 1e-9;
    let [seen, all] = [counted * share, counted].map(|bytes| Unit::Bytes.format(bytes));
    match share >= 1.0 - ROUNDING {
        true => format!("all of {all} {verb}"),
        false => format!("{seen} of {all} {verb} ({})", format_proven(share)),
    }
}

/// A name from a later release is shown as it is.
fn counters(names: &str) -> String {
    const WORDS: [(Counter, &str); 6] = [
        (Counter::ProcessIo, "process I/O accounting"),
        (Counter::BlockDevice, "block devices"),
        (Counter::Nfs, "NFS mount statistics"),
        (Counter::Network, "network interfaces"),
        (Counter::Rdma, "RDMA ports"),
        (Counter::Nothing, "no counter that follows the target"),
    ];
    let words = names.split('+').map(|name| {
        WORDS.iter().find(|(counter, _)| counter.name() == name).map_or(name, |(_, words)| words)
    });
    Vec::from_iter(words).join(" and ")
}
