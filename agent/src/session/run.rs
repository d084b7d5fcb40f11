//! One run, from the agent's side: it answers the coordinator, sends heartbeats and starts phases.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use stallbench_common::clock::{ClockEstimate, PROBES_IN_A_ROW};
use stallbench_proto::{Malformed, Prepare, ToAgent, ToCoordinator, Welcome};
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_stream::{Stream, StreamExt};
use tokio_util::sync::CancellationToken;

use super::supervisor::supervise;
use super::{AgentError, Environment, job};
use crate::phase::{CoordinatorLink, Phase};
use crate::storage::Places;

/// While a phase runs, the clock is probed at the first heartbeat after this long.
const PROBE_PERIOD: Duration = Duration::from_millis(2500);
/// How long to wait for workers to leave their system calls, and for node-local cleanup.
const STOP_GRACE: Duration = Duration::from_secs(3);
const CLEANUP_GRACE: Duration = Duration::from_secs(30);

/// The coordinator's messages. The stream ends when the connection closes.
pub trait Incoming: Stream<Item = Result<ToAgent, Malformed>> + Unpin {}

impl<S: Stream<Item = Result<ToAgent, Malformed>> + Unpin> Incoming for S {}

/// A connection on which the coordinator has welcomed this agent.
pub struct Joined<I> {
    pub outgoing: UnboundedSender<ToCoordinator>,
    pub incoming: I,
    pub welcome: Welcome,
}

struct Session {
    link: Arc<CoordinatorLink>,
    places: Arc<Places>,
    heartbeat: Duration,
    phases: HashMap<u64, Arc<Phase>>,
    /// One task for each running phase. It returns the phase's number when the phase is over.
    supervisors: JoinSet<u64>,
    /// How many clock probes of a row remain. Each is sent when the previous one is answered.
    probes_left: u32,
}

/// Serves the run until the coordinator says goodbye, the connection is lost, or `shutdown`.
pub async fn run(
    joined: Joined<impl Incoming>,
    environment: Environment,
    shutdown: &CancellationToken,
) -> Result<(), AgentError> {
    let Joined { outgoing, mut incoming, welcome } = joined;
    let Environment { clock, roots, backends, .. } = environment;
    let mut session = Session {
        link: Arc::new(CoordinatorLink::new(outgoing, clock.clone())),
        places: Arc::new(Places::new(roots, clock, backends)),
        heartbeat: welcome.heartbeat.max(Duration::from_millis(1)),
        phases: HashMap::new(),
        supervisors: JoinSet::new(),
        probes_left: 0,
    };
    let serving = session.event_loop(&mut incoming, welcome.silence_limit);
    let outcome = shutdown.run_until_cancelled(serving).await;
    session.shut_down().await;
    outcome.unwrap_or(Err(AgentError::Interrupted))
}

impl Session {
    async fn event_loop(
        &mut self,
        incoming: &mut impl Incoming,
        silence_limit: Duration,
    ) -> Result<(), AgentError> {
        self.begin_probes();
        let (mut last_heard, mut last_probe) = (Instant::now(), Instant::now());
        // The answer to a probe also shows that a quiet coordinator is still there.
        let longest_quiet = (silence_limit / 3).saturating_sub(self.heartbeat);
        let mut heartbeats = interval_at(last_heard + self.heartbeat, self.heartbeat);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                message = incoming.next() => {
                    last_heard = Instant::now();
                    match message {
                        Some(Ok(ToAgent::Goodbye)) => return Ok(()),
                        Some(Ok(message)) => self.handle(message),
                        Some(Err(flaw)) => {
                            return Err(AgentError::Lost(format!("a message is malformed: {flaw}")));
                        }
                        None => return Err(AgentError::Lost("the connection closed".into())),
                    }
                }
                Some(Ok(id)) = self.supervisors.join_next() => drop(self.phases.remove(&id)),
                _ = heartbeats.tick() => {
                    if last_heard.elapsed() > silence_limit {
                        return Err(AgentError::Lost(format!("silent for {silence_limit:?}")));
                    }
                    // While a phase runs, its progress serves as the heartbeat in place of a probe.
                    if self.phases.is_empty()
                        || last_probe.elapsed() >= PROBE_PERIOD
                        || last_heard.elapsed() >= longest_quiet
                    {
                        last_probe = Instant::now();
                        self.link.probe_clock();
                    }
                    self.phases.values().for_each(|phase| phase.send_progress());
                }
            }
        }
    }

    fn begin_probes(&mut self) {
        self.probes_left = PROBES_IN_A_ROW - 1;
        self.link.probe_clock();
    }

    fn handle(&mut self, message: ToAgent) {
        match message {
            ToAgent::Synchronize => self.begin_probes(),
            ToAgent::ClockReply { asked, answered } => {
                self.link.refine_clock(ClockEstimate::from_probe(
                    asked,
                    answered,
                    self.link.clock.now(),
                ));
                if self.probes_left > 0 {
                    self.probes_left -= 1;
                    self.link.probe_clock();
                }
            }
            ToAgent::Prepare(prepare) => {
                let Prepare { settings, job, assignment } = *prepare;
                if settings.timed {
                    self.link.probe_clock();
                }
                let phase = Arc::new(Phase::new(settings, self.link.clone()));
                self.phases.insert(settings.phase, phase.clone());
                let places = self.places.clone();
                self.supervisors.spawn(supervise(phase, settings.slot_width, move |phase| {
                    job::perform(phase, &places, job, assignment)
                }));
            }
            // A command can arrive after its phase has ended on this node. It is ignored.
            ToAgent::InPhase { phase, command } => {
                if let Some(phase) = self.phases.get(&phase) {
                    phase.handle(command);
                }
            }
            ToAgent::Welcome(_) | ToAgent::Goodbye => {}
        }
    }

    /// Stops all I/O and removes node-local files. Shared files stay, because this node may be the
    /// only one that lost the coordinator, while the others still use them.
    async fn shut_down(self) {
        let Session { phases, supervisors, places, link, .. } = self;
        link.close();
        phases.values().for_each(|phase| phase.stop());
        if timeout(STOP_GRACE, supervisors.join_all()).await.is_err() {
            tracing::warn!("some workers are stuck in the filesystem; they stop when it answers");
        }
        if places.holds_folders() {
            let (done, finished) = tokio::sync::oneshot::channel();
            std::thread::spawn(move || {
                places.abandon();
                done.send(())
            });
            if timeout(CLEANUP_GRACE, finished).await.is_err() {
                tracing::warn!(
                    "the filesystem doesn't answer; run `stallbench clean TARGET` later"
                );
            }
        }
    }
}
