//! One run, from the agent's side: the stream to the coordinator, heartbeats and phases.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use stallbench_common::VERSION;
use stallbench_common::clock::{ClockEstimate, JOINING_PROBES, monotonic};
use stallbench_proto::wire::CoordinatorMessage;
use stallbench_proto::wire::coordinator_client::CoordinatorClient;
use stallbench_proto::{
    Hello, MAX_MESSAGE_BYTES, PROTOCOL_VERSION, Prepare, ToAgent, ToCoordinator, Welcome,
};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use tonic::{Code, Streaming};

use crate::phase::{self, Link, Phase};
use crate::places::Places;
use crate::{AgentError, AgentOptions, REJOIN_PAUSE, dial, job, probe};

/// While a phase runs, the clock is probed at the first heartbeat after this long.
const PROBE_PERIOD: Duration = Duration::from_millis(2500);
const WELCOME_TIMEOUT: Duration = Duration::from_secs(30);
/// How long to wait for workers to leave their system calls, and for node-local cleanup.
const STOP_GRACE: Duration = Duration::from_secs(3);
const CLEANUP_GRACE: Duration = Duration::from_secs(30);

struct Session {
    link: Arc<Link>,
    places: Arc<Places>,
    heartbeat: Duration,
    phases: HashMap<u64, Arc<Phase>>,
    /// Each yields its phase's number when that is over.
    tending: JoinSet<u64>,
    /// Probes still to send, each when the last is answered.
    burst: u32,
}

pub async fn run(options: &AgentOptions, shutdown: &CancellationToken) -> Result<(), AgentError> {
    let joined = shutdown.run_until_cancelled(join(options)).await;
    let (link, mut inbound, welcome) = joined.ok_or(AgentError::Interrupted)??;
    tracing::info!("joined as {}", options.name);
    let mut session = Session {
        link: Arc::new(link),
        places: Arc::new(Places::new(options.roots.clone())),
        heartbeat: welcome.heartbeat.max(Duration::from_millis(1)),
        phases: HashMap::new(),
        tending: JoinSet::new(),
        burst: JOINING_PROBES - 1,
    };
    let silence_limit = welcome.silence_limit;
    let outcome = shutdown.run_until_cancelled(session.converse(&mut inbound, silence_limit)).await;
    session.wind_up().await;
    outcome.unwrap_or(Err(AgentError::Interrupted))
}

type Joined = (Link, Streaming<CoordinatorMessage>, Welcome);

/// A coordinator that is crowded, or just ending, may drop a connection that it had accepted.
async fn join(options: &AgentOptions) -> Result<Joined, AgentError> {
    let deadline = Instant::now() + options.join_timeout;
    loop {
        match introduce(options, dial::connect(options, deadline).await?).await {
            Err(AgentError::Unreachable { .. }) if Instant::now() < deadline => {
                tokio::time::sleep(REJOIN_PAUSE).await
            }
            outcome => return outcome,
        }
    }
}

async fn introduce(options: &AgentOptions, channel: Channel) -> Result<Joined, AgentError> {
    let mut client = CoordinatorClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let (outbox, outgoing) = mpsc::unbounded_channel();
    let link = Link::new(outbox);
    link.send(ToCoordinator::Hello(Hello {
        protocol: PROTOCOL_VERSION,
        name: options.name.clone(),
        version: VERSION.into(),
        host: probe::host::facts(),
    }));
    let greet = async {
        let outgoing = UnboundedReceiverStream::new(outgoing).map(Into::into);
        let mut inbound = client.join(outgoing).await?.into_inner();
        Ok::<_, tonic::Status>((inbound.message().await?.map(ToAgent::try_from), inbound))
    };
    match timeout(WELCOME_TIMEOUT, greet).await {
        Ok(Ok((Some(Ok(ToAgent::Welcome(welcome))), inbound))) => Ok((link, inbound, welcome)),
        Ok(Err(status)) if status.code() == Code::FailedPrecondition => {
            Err(AgentError::Refused(status.message().into()))
        }
        _ => Err(AgentError::Unreachable {
            address: options.join.join(" or "),
            cause: "it sent no welcome".into(),
        }),
    }
}

impl Session {
    async fn converse(
        &mut self,
        inbound: &mut Streaming<CoordinatorMessage>,
        silence_limit: Duration,
    ) -> Result<(), AgentError> {
        self.link.probe_clock();
        let (mut last_heard, mut last_probe) = (Instant::now(), Instant::now());
        let probe_period = PROBE_PERIOD.min((silence_limit / 3).saturating_sub(self.heartbeat));
        let mut heartbeats = interval_at(last_heard + self.heartbeat, self.heartbeat);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                message = inbound.message() => {
                    last_heard = Instant::now();
                    match message.ok().flatten().map(ToAgent::try_from) {
                        Some(Ok(ToAgent::Goodbye)) => return Ok(()),
                        Some(Ok(message)) => self.handle(message),
                        Some(Err(flaw)) => {
                            return Err(AgentError::Lost(format!("a message is malformed: {flaw}")));
                        }
                        None => return Err(AgentError::Lost("the connection closed".into())),
                    }
                }
                Some(Ok(over)) = self.tending.join_next() => drop(self.phases.remove(&over)),
                _ = heartbeats.tick() => {
                    if last_heard.elapsed() > silence_limit {
                        return Err(AgentError::Lost(format!("silent for {silence_limit:?}")));
                    }
                    // Progress shows that we are alive, and probes are the dearer message.
                    if self.phases.is_empty() || last_probe.elapsed() >= probe_period {
                        last_probe = Instant::now();
                        self.link.probe_clock();
                    }
                    self.phases.values().for_each(|phase| phase.send_progress());
                }
            }
        }
    }

    fn handle(&mut self, message: ToAgent) {
        match message {
            ToAgent::ClockReply { asked, answered } => {
                self.link.refine_clock(ClockEstimate::from_probe(asked, answered, monotonic()));
                if self.burst > 0 {
                    self.burst -= 1;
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
                self.tending.spawn(phase::tend(phase, settings.slot_width, move |phase| {
                    job::perform(phase, &places, job, assignment)
                }));
            }
            // A command for a phase that is over on this node is normal, and needs nothing.
            ToAgent::InPhase { phase, command } => {
                if let Some(phase) = self.phases.get(&phase) {
                    phase.obey(command);
                }
            }
            ToAgent::Welcome(_) | ToAgent::Goodbye => {}
        }
    }

    /// Stops all I/O and removes node-local files. Shared ones stay: this node may be the one
    /// that is cut off, while the others still use them.
    async fn wind_up(self) {
        let Session { phases, tending, places, link, .. } = self;
        link.hang_up();
        phases.values().for_each(|phase| phase.stop());
        if timeout(STOP_GRACE, tending.join_all()).await.is_err() {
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
