use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use prost::Message;
use stallbench_common::clock::ClusterTime;
use stallbench_common::coherence::{CoherenceReport, Listed, Sighting};
use stallbench_common::facts::{CacheProbe, Stripes, TargetFacts};
use stallbench_common::failure::{FailureKind, NodeFailure};
use stallbench_common::gpu::{GpuDevice, GpuFacts};
use stallbench_common::node_report::{DatasetScan, NodeReport, QueueEngine, StepWait, Totals};
use stallbench_common::op::Op;
use stallbench_common::progress::{Latencies, Progress};
use stallbench_common::readback::{Flaw, FlawKind, Readback};
use stallbench_common::usage::Usage;
use stallbench_common::witness::{Counter, CounterReading, Direction};

use super::*;

fn receive(bytes: &[u8]) -> Result<ToCoordinator, Malformed> {
    wire::AgentMessage::decode(bytes).unwrap().try_into()
}

fn assert_arrives_whole(progress: Progress, outcome: Result<Box<NodeReport>, NodeFailure>) {
    let event = PhaseEvent::Finished { progress, outcome };
    let sent = ToCoordinator::InPhase { phase: 7, event };
    let arrived = receive(&wire::AgentMessage::from(sent.clone()).encode_to_vec()).unwrap();
    assert_eq!(format!("{arrived:?}"), format!("{sent:?}"));
}

#[test]
fn a_report_arrives_with_each_figure_in_its_own_field() {
    let ns = Duration::from_nanos;
    let target = TargetFacts {
        free_inodes: Some(0),
        cache_probe: CacheProbe::Unevictable,
        stripes: Some(Stripes { count: -1, size: 1 << 20 }),
        ..Default::default()
    };
    let report = NodeReport {
        gpus: Some(GpuFacts { devices: vec![GpuDevice::default()], ..GpuFacts::default() }),
        first_start: ns(1),
        last_start: ns(2),
        finish: ns(3),
        closed: ns(2),
        slowest: Default::default(),
        totals: Totals { read_bytes: u64::MAX, cpu_wait: ns(4), ..Default::default() },
        clock_offset: -5,
        clock_error: ns(6),
        released_late: true,
        paused: ns(36),
        extents: vec![7, 0],
        transfers: vec![30],
        readback: Some(Readback {
            checked_bytes: 31,
            checked_names: 32,
            bad_bytes: 33,
            flaws: vec![Flaw { source_offset: Some(0), ..Flaw::new("a", FlawKind::Stale, "b") }],
            unlisted_flaws: 34,
        }),
        located: vec![35],
        first_finish: ns(8),
        at_first_finish: (9, 10),
        barrier_round: ns(11),
        engine: Some(QueueEngine::IoUring),
        target: Some(target),
        scan: Some(DatasetScan { files: 12, skipped: 13, elsewhere: 24, digest: 14 }),
        kept_nonce: Some(0),
        unfinished_dataset: true,
        other_runs: vec!["other".into()],
        lease_lapse: Some("refused".into()),
        readings: vec![CounterReading {
            counter: Counter::Nfs,
            direction: Direction::Write,
            scope: "n1".into(),
            before: 17,
            after: 18,
        }],
        overdue: vec![Latencies { op: Op::Read, contended: false, counts: vec![(19, 20)] }],
        step_waits: vec![StepWait { step: 21, wait: ns(22) }],
        unlisted_step_wait: ns(23),
        coherence: Some(CoherenceReport {
            changes: vec![ClusterTime(24)],
            sightings: vec![Sighting {
                first_look: ClusterTime(25),
                last_look: ClusterTime(26),
                is_seen: true,
            }],
            clock_error: ns(27),
            lock_violations: vec![true, false],
            lock_error: Some("no locks".into()),
            files: Some(Listed { found: 28, unexpected: 29 }),
            folders: None,
        }),
        usage: Usage { busiest_worker: 0.5, fastest_transfer: Some(0.25), ..Default::default() },
        operations: vec![stallbench_common::node_report::OpCount { op: Op::Stat, count: 36 }],
        paths: vec![NodeReport { finish: ns(37), ..Default::default() }],
    };
    let latencies = Op::ALL.map(|op| Latencies { op, contended: true, counts: vec![(15, 16)] });
    let progress = Progress { latencies: latencies.into(), ..Default::default() };
    assert_arrives_whole(progress, Ok(Box::new(report)));
}

#[test]
fn a_failure_keeps_its_kind_its_operation_and_a_path_that_is_not_text() {
    let failure = NodeFailure {
        kind: FailureKind::Io,
        op: Some(Op::Create),
        path: Some(OsStr::from_bytes(b"/data/\xff").into()),
        flaw: Some(FlawKind::Zeros),
        message: "no space".into(),
    };
    assert_arrives_whole(Progress::default(), Err(failure));
}

#[test]
fn the_hello_of_protocol_1_still_gives_its_name_and_version() {
    let Ok(ToCoordinator::Hello(hello)) = receive(b"\n\x11\x08\x01\x12\x02n1\x1a\x050.1.0\"\x02{}")
    else {
        panic!("it was not read as a hello")
    };
    assert_eq!((hello.protocol, &*hello.name, &*hello.version), (1, "n1", "0.1.0"));
}

#[test]
fn latencies_that_cannot_be_counted_are_refused_and_not_dropped() {
    for (op, counts, cause) in [(99, vec![1], "99 is no value of Op"), (4, vec![], "histogram")] {
        let latencies = vec![wire::Latencies { op, values: vec![5], counts, contended: false }];
        let progress = Some(wire::Progress { latencies, ..Default::default() });
        let body = wire::agent_message::Body::Progress(wire::PhaseProgress { phase: 1, progress });
        let refusal = ToCoordinator::try_from(wire::AgentMessage { body: Some(body) }).unwrap_err();
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
}
