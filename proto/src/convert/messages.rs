//! Whole messages, in each direction.

use stallbench_common::clock::ClusterTime;

use super::field::{Field, Malformed, message, required};
use crate::messages::{
    BarrierResult, Hello, PhaseCommand, PhaseEvent, PhaseSettings, Prepare, ToAgent, ToCoordinator,
    Welcome,
};
use crate::wire::finished::Outcome;
use crate::wire::{self, AgentMessage, CoordinatorMessage, agent_message, coordinator_message};

message!(Welcome { silence_limit, heartbeat });

impl From<ToCoordinator> for AgentMessage {
    fn from(message: ToCoordinator) -> Self {
        use agent_message::Body;
        let body = match message {
            ToCoordinator::Hello(Hello { protocol, name, version, host }) => {
                Body::Hello(wire::Hello { protocol, name, version, host: Some(host.encode()) })
            }
            ToCoordinator::ClockQuery { asked } => Body::ClockQuery(wire::ClockQuery { asked }),
            ToCoordinator::InPhase { phase, event } => match event {
                PhaseEvent::Ready { clock_error } => {
                    Body::Ready(wire::Ready { phase, clock_error: clock_error.encode() })
                }
                PhaseEvent::Progress(progress) => {
                    Body::Progress(wire::PhaseProgress { phase, progress: Some(progress.encode()) })
                }
                PhaseEvent::BarrierArrival { round, value } => {
                    Body::BarrierArrival(wire::BarrierArrival { phase, round, value })
                }
                PhaseEvent::Finished { progress, outcome } => Body::Finished(wire::Finished {
                    phase,
                    progress: Some(progress.encode()),
                    outcome: Some(match outcome {
                        Ok(report) => Outcome::Report(report.encode()),
                        Err(failure) => Outcome::Failure(failure.encode()),
                    }),
                }),
            },
        };
        Self { body: Some(body) }
    }
}

impl TryFrom<AgentMessage> for ToCoordinator {
    type Error = Malformed;

    fn try_from(message: AgentMessage) -> Result<Self, Malformed> {
        use agent_message::Body;
        let (phase, event) = match message.body.ok_or(Malformed::Missing("body"))? {
            Body::Hello(wire::Hello { protocol, name, version, host }) => {
                // Another version may send no facts, and must still be refused by name.
                let host = Field::decode(host.unwrap_or_default())?;
                return Ok(Self::Hello(Hello { protocol, name, version, host }));
            }
            Body::ClockQuery(wire::ClockQuery { asked }) => return Ok(Self::ClockQuery { asked }),
            Body::Ready(wire::Ready { phase, clock_error }) => {
                (phase, PhaseEvent::Ready { clock_error: Field::decode(clock_error)? })
            }
            Body::Progress(wire::PhaseProgress { phase, progress }) => {
                (phase, PhaseEvent::Progress(required(progress, "progress")?))
            }
            Body::BarrierArrival(wire::BarrierArrival { phase, round, value }) => {
                (phase, PhaseEvent::BarrierArrival { round, value })
            }
            Body::Finished(wire::Finished { phase, progress, outcome }) => {
                let outcome = match outcome.ok_or(Malformed::Missing("outcome"))? {
                    Outcome::Report(report) => Ok(Box::new(Field::decode(report)?)),
                    Outcome::Failure(failure) => Err(Field::decode(failure)?),
                };
                (phase, PhaseEvent::Finished { progress: required(progress, "progress")?, outcome })
            }
        };
        Ok(Self::InPhase { phase, event })
    }
}

impl From<ToAgent> for CoordinatorMessage {
    fn from(message: ToAgent) -> Self {
        use coordinator_message::Body;
        let body = match message {
            ToAgent::Welcome(welcome) => Body::Welcome(welcome.encode()),
            ToAgent::ClockReply { asked, answered } => {
                Body::ClockReply(wire::ClockReply { asked, answered: answered.0 })
            }
            ToAgent::Prepare(prepare) => Body::Prepare(prepare.encode()),
            ToAgent::InPhase { phase, command } => match command {
                PhaseCommand::Release { at, quiet_until } => {
                    Body::Release(wire::Release { phase, at: at.0, quiet_until: quiet_until.0 })
                }
                PhaseCommand::BarrierResult(BarrierResult { round, value, largest }) => {
                    Body::BarrierResult(wire::BarrierResult { phase, round, value, largest })
                }
                PhaseCommand::Bursts(bursts) => {
                    let ends = bursts.iter().map(|burst| (burst.start.0, burst.end.0));
                    let intervals = ends.map(|(start, end)| wire::Interval { start, end });
                    Body::Bursts(wire::Bursts { phase, intervals: intervals.collect() })
                }
                PhaseCommand::Abort => Body::Abort(wire::Abort { phase }),
            },
            ToAgent::Synchronize => Body::Synchronize(wire::Synchronize {}),
            ToAgent::Goodbye => Body::Goodbye(wire::Goodbye {}),
        };
        Self { body: Some(body) }
    }
}

impl TryFrom<CoordinatorMessage> for ToAgent {
    type Error = Malformed;

    fn try_from(message: CoordinatorMessage) -> Result<Self, Malformed> {
        use coordinator_message::Body;
        let (phase, command) = match message.body.ok_or(Malformed::Missing("body"))? {
            Body::Welcome(welcome) => return Field::decode(welcome).map(Self::Welcome),
            Body::ClockReply(wire::ClockReply { asked, answered }) => {
                return Ok(Self::ClockReply { asked, answered: ClusterTime(answered) });
            }
            Body::Prepare(prepare) => return Ok(Self::Prepare(Box::new(Field::decode(prepare)?))),
            Body::Synchronize(_) => return Ok(Self::Synchronize),
            Body::Goodbye(_) => return Ok(Self::Goodbye),
            Body::Release(wire::Release { phase, at, quiet_until }) => {
                let (at, quiet_until) = (ClusterTime(at), ClusterTime(quiet_until));
                (phase, PhaseCommand::Release { at, quiet_until })
            }
            Body::BarrierResult(wire::BarrierResult { phase, round, value, largest }) => {
                (phase, PhaseCommand::BarrierResult(BarrierResult { round, value, largest }))
            }
            Body::Bursts(wire::Bursts { phase, intervals }) => {
                let bursts = intervals.iter().map(|i| ClusterTime(i.start)..ClusterTime(i.end));
                (phase, PhaseCommand::Bursts(bursts.collect()))
            }
            Body::Abort(wire::Abort { phase }) => (phase, PhaseCommand::Abort),
        };
        Ok(Self::InPhase { phase, command })
    }
}

impl Field for Prepare {
    type Wire = wire::Prepare;

    fn encode(self) -> Self::Wire {
        let PhaseSettings { phase, timed, slot_width, latency_period } = self.settings;
        wire::Prepare {
            phase,
            timed,
            slot_width: slot_width.encode(),
            latency_period: latency_period.encode(),
            job: Some(self.job.encode()),
            assignment: Some(self.assignment.encode()),
        }
    }

    fn decode(wire: Self::Wire) -> Result<Self, Malformed> {
        Ok(Self {
            settings: PhaseSettings {
                phase: wire.phase,
                timed: wire.timed,
                slot_width: Field::decode(wire.slot_width)?,
                latency_period: Field::decode(wire.latency_period)?,
            },
            job: required(wire.job, "job")?,
            assignment: required(wire.assignment, "assignment")?,
        })
    }
}
