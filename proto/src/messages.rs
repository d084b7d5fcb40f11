//! The messages, as checked values. `stallbench.proto` says what each field means.

use std::ops::Range;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::facts::HostFacts;
use stallbench_common::failure::NodeFailure;
use stallbench_common::job::{Job, NodeAssignment};
use stallbench_common::node_report::NodeReport;
use stallbench_common::progress::Progress;

#[derive(Clone, Debug)]
pub enum ToCoordinator {
    Hello(Hello),
    ClockQuery { asked: i64 },
    InPhase { phase: u64, event: PhaseEvent },
}

#[derive(Clone, Debug)]
pub struct Hello {
    pub protocol: u32,
    pub name: String,
    pub version: String,
    pub host: HostFacts,
}

/// What a node says about one of its phases.
#[derive(Clone, Debug)]
pub enum PhaseEvent {
    Ready { clock_error: Duration },
    Progress(Progress),
    BarrierArrival { round: u64, value: i64 },
    Finished { progress: Progress, outcome: Result<Box<NodeReport>, NodeFailure> },
}

#[derive(Clone, Debug)]
pub enum ToAgent {
    Welcome(Welcome),
    Synchronize,
    ClockReply { asked: i64, answered: ClusterTime },
    Prepare(Box<Prepare>),
    InPhase { phase: u64, command: PhaseCommand },
    Goodbye,
}

#[derive(Clone, Copy, Debug)]
pub struct Welcome {
    pub silence_limit: Duration,
    pub heartbeat: Duration,
}

#[derive(Clone, Debug)]
pub struct Prepare {
    pub settings: PhaseSettings,
    pub job: Job,
    pub assignment: NodeAssignment,
}

/// How a phase is run and reported, whatever its job.
#[derive(Clone, Copy, Debug, Default)]
pub struct PhaseSettings {
    pub phase: u64,
    pub timed: bool,
    pub slot_width: Duration,
    pub latency_period: Duration,
}

/// What the coordinator tells a node about a phase that it has prepared.
#[derive(Clone, Debug)]
pub enum PhaseCommand {
    Release { at: ClusterTime, quiet_until: ClusterTime },
    BarrierResult(BarrierResult),
    Bursts(Vec<Range<ClusterTime>>),
    Abort,
}

#[derive(Clone, Copy, Debug)]
pub struct BarrierResult {
    pub round: u64,
    pub value: i64,
    pub largest: i64,
}
