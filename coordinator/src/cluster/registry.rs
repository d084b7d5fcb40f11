//! Tracks which agents have joined or been refused, and routes their messages to the open phases.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use stallbench_common::VERSION;
use stallbench_common::facts::HostFacts;
use stallbench_common::hostlist::MAX_NAME_LENGTH;
use stallbench_common::text::{abridge, printable};
use stallbench_proto::{Hello, PROTOCOL_VERSION, PhaseEvent, ToAgent};
use stallbench_results::result::Problem;
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use crate::launch::Expected;

const REFUSALS_KEPT: usize = 16;
const GOODBYE_GRACE: Duration = Duration::from_secs(2);

pub type Outbox = UnboundedSender<ToAgent>;
/// A node's number and its message. `None` means that the node is lost.
pub type Event = (u32, Option<PhaseEvent>);

/// How an agent's clock relates to cluster time, in seconds.
#[derive(Clone, Copy, Default)]
pub struct ClockSync {
    pub offset: f64,
    /// The largest uncertainty of the offset so far.
    pub error: f64,
}

pub struct AgentHandle {
    pub name: String,
    pub address: IpAddr,
    pub host: HostFacts,
    pub clock: Mutex<ClockSync>,
    /// How many of its clock probes have been answered. `probed` tells of each.
    pub(super) probes: AtomicU64,
    pub(super) probed: Notify,
    /// The node number, which is assigned once all agents have joined.
    number: OnceLock<u32>,
    outbox: Mutex<Option<Outbox>>,
    synchronized: AtomicBool,
    /// Phases prepared and not yet finished.
    pub(super) open_phases: AtomicU32,
    lost_because: OnceLock<String>,
}

impl AgentHandle {
    /// Ignores a closed stream, because the task that reads from the agent reports that.
    pub(super) fn send(&self, message: ToAgent) {
        if let Some(outbox) = &*self.outbox.lock() {
            let _ = outbox.send(message);
        }
    }

    /// Counts an answered clock probe, and returns how many there have been.
    pub(super) fn count_probe(&self) -> u64 {
        let probes = self.probes.fetch_add(1, SeqCst) + 1;
        self.probed.notify_one();
        probes
    }

    pub fn is_gone(&self) -> bool {
        self.outbox.lock().is_none()
    }

    pub fn is_busy(&self) -> bool {
        self.open_phases.load(SeqCst) > 0
    }

    pub fn loss(&self) -> Option<Problem> {
        self.lost_because.get().map(|cause| Problem::new(Some(&self.name), cause))
    }
}

#[derive(Default)]
struct State {
    agents: BTreeMap<String, Arc<AgentHandle>>,
    synchronized: usize,
    closed: bool,
    disconnecting: bool,
    refusals: Vec<String>,
}

pub struct AgentRegistry {
    pub expected: Expected,
    pub(super) lost: CancellationToken,
    state: Mutex<State>,
    changed: Notify,
    pub(super) phases: RwLock<HashMap<u64, UnboundedSender<Event>>>,
}

impl AgentRegistry {
    pub fn new(expected: Expected) -> Self {
        let (lost, changed) = (CancellationToken::new(), Notify::new());
        Self { expected, lost, changed, state: Mutex::default(), phases: RwLock::default() }
    }

    pub(super) fn admit(
        &self,
        hello: Hello,
        address: IpAddr,
        outbox: Outbox,
    ) -> Result<Arc<AgentHandle>, String> {
        let Hello { protocol, name, version, host } = hello;
        let mut state = self.state.lock();
        if protocol != PROTOCOL_VERSION || version != VERSION {
            return Err(format!(
                "it is stallbench {version} (protocol {protocol}), but the coordinator is \
                 {VERSION} (protocol {PROTOCOL_VERSION}); install the same version everywhere"
            ));
        }
        if name.is_empty() || name.len() > MAX_NAME_LENGTH || printable(&name) != name {
            return Err(format!(
                "a name must be 1 to {MAX_NAME_LENGTH} bytes, without control characters"
            ));
        }
        if let Some(existing) = state.agents.get(&name) {
            return Err(format!(
                "duplicate name: an agent at {} is already called {name}; give each its own --name",
                existing.address
            ));
        }
        let listed = self.expected.names();
        if !listed.is_empty() && !listed.contains(&name) {
            return Err(format!(
                "the run waits for {}, not for {name}; give the agent one of these with --name",
                abridge(listed, 4)
            ));
        }
        if state.closed || state.agents.len() == self.expected.count() {
            return Err(format!("the run already has its {} agents", self.expected.count()));
        }
        let agent = Arc::new(AgentHandle {
            host,
            name: name.clone(),
            address,
            clock: Mutex::default(),
            probes: AtomicU64::new(0),
            probed: Notify::new(),
            number: OnceLock::new(),
            outbox: Mutex::new(Some(outbox)),
            synchronized: AtomicBool::new(false),
            open_phases: AtomicU32::new(0),
            lost_because: OnceLock::new(),
        });
        state.agents.insert(name, agent.clone());
        Ok(agent)
    }

    /// Logs each distinct refusal once, and keeps it for the message on a join timeout.
    pub(super) fn note_refusal(&self, refusal: String) {
        let (mut state, refusal) = (self.state.lock(), printable(&format!("{refusal:.600}")));
        if state.refusals.len() < REFUSALS_KEPT && !state.refusals.contains(&refusal) {
            tracing::warn!("{refusal}");
            state.refusals.push(refusal);
        }
    }

    pub(super) fn note_synchronized(&self, agent: &AgentHandle) {
        let mut state = self.state.lock();
        agent.synchronized.store(true, SeqCst);
        state.synchronized += 1;
        self.changed.notify_waiters();
    }

    /// An agent that disconnects before the run starts may join again. After that, its node is
    /// lost.
    pub(super) fn note_gone(&self, agent: &AgentHandle, cause: String) {
        let mut state = self.state.lock();
        match agent.number.get() {
            _ if state.disconnecting => {}
            None => {
                state.agents.remove(&agent.name);
                state.synchronized -= usize::from(agent.synchronized.load(SeqCst));
            }
            Some(number) => {
                if !self.lost.is_cancelled() {
                    tracing::error!("{}: {cause}", agent.name);
                }
                let _ = agent.lost_because.set(cause);
                self.phases.read().values().for_each(|phase| drop(phase.send((*number, None))));
                self.lost.cancel();
            }
        }
        agent.outbox.lock().take();
        self.changed.notify_waiters();
    }

    pub(super) fn route(&self, agent: &AgentHandle, phase: u64, event: PhaseEvent) {
        // Whoever sees the agent idle and then closes the phase must find this event delivered.
        let phases = self.phases.read();
        if matches!(event, PhaseEvent::Finished { .. }) {
            let _ = agent.open_phases.fetch_update(SeqCst, SeqCst, |open| open.checked_sub(1));
            self.changed.notify_waiters();
        }
        if let Some((events, number)) = phases.get(&phase).zip(agent.number.get()) {
            let _ = events.send((*number, Some(event)));
        }
    }

    pub(super) async fn until(&self, mut condition: impl FnMut() -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition() {
                return;
            }
            changed.await;
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    /// Waits for every agent, and numbers them in the order listed, or by name if there is no list.
    pub async fn wait_for_all(&self, report: impl Fn(usize)) -> Vec<Arc<AgentHandle>> {
        let mut agents = Vec::new();
        self.until(|| {
            let mut state = self.state.lock();
            report(state.synchronized);
            state.closed = state.synchronized == self.expected.count();
            if state.closed {
                let listed: HashMap<_, _> = self.expected.names().iter().zip(0..).collect();
                agents.extend(state.agents.values().cloned());
                agents.sort_by_cached_key(|agent| {
                    (listed.get(&agent.name).copied(), natural_order(&agent.name))
                });
                agents.iter().zip(0..).for_each(|(agent, number)| _ = agent.number.set(number));
            }
            state.closed
        })
        .await;
        agents
    }

    /// Says which agents have joined, which are missing, and which were refused.
    pub fn join_status(&self) -> String {
        let state = self.state.lock();
        let missing: Vec<_> =
            self.expected.names().iter().filter(|name| !state.agents.contains_key(*name)).collect();
        let joined: Vec<_> = state.agents.keys().collect();
        let mut text = format!("{} of {} agents joined", state.synchronized, self.expected.count());
        if !missing.is_empty() {
            text += &format!("; missing: {}", abridge(&missing, 20));
        } else if !joined.is_empty() {
            text += &format!(
                " ({}); {} missing",
                abridge(&joined, 20),
                self.expected.count() - state.synchronized
            );
        }
        state.refusals.iter().take(4).fold(text, |text, refusal| format!("{text}; {refusal}"))
    }

    /// Tells every agent that the run is over, and waits briefly for them to disconnect.
    pub async fn disconnect_all(&self) {
        let agents: Vec<_> = {
            let mut state = self.state.lock();
            (state.closed, state.disconnecting) = (true, true);
            state.agents.values().cloned().collect()
        };
        agents.iter().for_each(|agent| agent.send(ToAgent::Goodbye));
        let all_gone = self.until(|| agents.iter().all(|agent| agent.is_gone()));
        let _ = tokio::time::timeout(GOODBYE_GRACE, all_gone).await;
    }
}

/// Puts `n2` before `n10`.
fn natural_order(name: &str) -> (String, Option<u64>, String) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem.into(), name[stem.len()..].parse().ok(), name.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_protocol_or_release_is_refused() {
        let registry = AgentRegistry::new(Expected::Count(1));
        let admit = |protocol, version: &str| {
            let host = HostFacts::default();
            let hello = Hello { protocol, name: "n1".into(), version: version.into(), host };
            registry
                .admit(hello, [127, 0, 0, 1].into(), tokio::sync::mpsc::unbounded_channel().0)
                .err()
        };
        assert!(admit(999, VERSION).unwrap().contains("(protocol 999)"));
        assert!(admit(PROTOCOL_VERSION, "0.0.0").unwrap().contains("stallbench 0.0.0"));
        assert_eq!(admit(PROTOCOL_VERSION, VERSION), None);
    }
}
