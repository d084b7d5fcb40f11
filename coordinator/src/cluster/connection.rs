//! Serves one agent's stream of messages, whatever carries it.

use std::convert::Infallible;
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr};
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use stallbench_common::clock::PROBES_IN_A_ROW;
use stallbench_proto::{Hello, ToAgent, ToCoordinator, Welcome};
use tokio::time::{Instant, sleep};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_stream::{Stream, StreamExt};

use super::clock::ClusterClock;
use super::registry::{AgentHandle, AgentRegistry, Outbox};
use crate::launch::AgentChannel;

/// Silence is counted in this many waits. A pause of the coordinator, however long, uses up only one.
const SILENT_WAITS: u32 = 4;

/// Each heartbeat costs the coordinator CPU time, so the nodes of a large cluster send fewer.
pub(super) fn heartbeat_period(nodes: usize) -> Duration {
    Duration::from_millis(match nodes {
        ..=128 => 500,
        129..=2000 => 1000,
        _ => 2000,
    })
}

#[derive(Clone)]
pub struct ConnectionHandler {
    pub registry: Arc<AgentRegistry>,
    pub clock: ClusterClock,
    /// An agent that sends nothing for this long is lost.
    pub silence_limit: Duration,
}

impl ConnectionHandler {
    /// Admits the agent and spawns a task that reads its messages, or returns why it is refused.
    pub(super) fn accept<E: Display + Send>(
        &self,
        hello: Hello,
        address: IpAddr,
        inbound: impl Stream<Item = Result<ToCoordinator, E>> + Send + Unpin + 'static,
        outbox: Outbox,
    ) -> Result<(), String> {
        let name = hello.name.clone();
        let agent = self.registry.admit(hello, address, outbox).inspect_err(|reason| {
            self.registry
                .note_refusal(format!("refused the agent {name:.80} at {address}: {reason}"))
        })?;
        let heartbeat = heartbeat_period(self.registry.expected.count());
        agent.send(ToAgent::Welcome(Welcome {
            silence_limit: self.silence_limit,
            heartbeat: heartbeat.min(self.silence_limit / 4),
        }));
        let handler = self.clone();
        tokio::spawn(async move {
            let mut last_pause = None;
            let cause = handler.read_messages(&agent, inbound, &mut last_pause).await;
            let own_fault = last_pause.and_then(|pause| handler.blame_pause(pause));
            handler.registry.note_gone(&agent, own_fault.unwrap_or(cause));
        });
        Ok(())
    }

    /// The cause of an agent's loss, if this pause of the coordinator came just before it.
    fn blame_pause(&self, pause: Range<Instant>) -> Option<String> {
        (pause.end.elapsed() < 2 * self.silence_limit).then(|| {
            format!(
                "it gave up on the coordinator, which was suspended or had no CPU for {} s; keep \
                 the coordinator running, or raise --node-timeout",
                (pause.end - pause.start).as_secs_f64().round()
            )
        })
    }

    /// Serves an agent in this process. If it is refused, its channel closes.
    pub fn attach(&self, AgentChannel { mut from_agent, to_agent }: AgentChannel) {
        let handler = self.clone();
        tokio::spawn(async move {
            if let Some(ToCoordinator::Hello(hello)) = from_agent.recv().await {
                let inbound = UnboundedReceiverStream::new(from_agent).map(Ok::<_, Infallible>);
                let _ = handler.accept(hello, Ipv4Addr::LOCALHOST.into(), inbound, to_agent);
            }
        });
    }

    /// Runs until the agent is gone, and returns the cause. `last_pause` gets the latest time in which
    /// this task didn't run for so long that the agent may have given up.
    async fn read_messages<E: Display>(
        &self,
        agent: &AgentHandle,
        mut inbound: impl Stream<Item = Result<ToCoordinator, E>> + Unpin,
        last_pause: &mut Option<Range<Instant>>,
    ) -> String {
        let Self { registry, clock, silence_limit, .. } = self;
        let (mut silent_waits, mut woke) = (0, Instant::now());
        // Moving one timer is far cheaper than starting one for each message.
        let mut timer = pin!(sleep(*silence_limit));
        loop {
            timer.as_mut().reset(woke + *silence_limit / SILENT_WAITS);
            let next = tokio::select! {
                biased;
                next = inbound.next() => Some(next),
                () = &mut timer => None,
            };
            let waited = woke..Instant::now();
            woke = waited.end;
            if waited.end - waited.start > *silence_limit / 2 {
                *last_pause = Some(waited);
            }
            let Some(next) = next else {
                silent_waits += 1;
                if silent_waits < SILENT_WAITS {
                    continue;
                }
                return format!(
                    "lost: silent for {silence_limit:?}, so the node is down, suspended or cut \
                     off; check it, or raise --node-timeout"
                );
            };
            let Some(message) = next else {
                return "lost: its connection closed, so the agent died or was killed; see the \
                        agent's log and the node's system log"
                    .into();
            };
            silent_waits = 0;
            match message {
                Ok(ToCoordinator::ClockQuery { asked }) => {
                    agent.send(ToAgent::ClockReply { asked, answered: clock.now() });
                    if agent.count_probe() == u64::from(PROBES_IN_A_ROW) {
                        registry.note_synchronized(agent);
                    }
                }
                Ok(ToCoordinator::InPhase { phase, event }) => registry.route(agent, phase, event),
                Ok(ToCoordinator::Hello(_)) => return "lost: it sent a second hello".into(),
                Err(error) => return format!("lost: it sent a malformed message: {error}"),
            }
        }
    }
}
