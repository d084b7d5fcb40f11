//! Who has joined, who was turned away, and where each agent's messages go.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use stallbench_common::VERSION;
use stallbench_common::facts::HostFacts;
use stallbench_common::hostlist::MAX_NAME_LENGTH;
use stallbench_common::text::{abridge, printable};
use stallbench_proto::{Hello, PROTOCOL_VERSION, PhaseEvent, ToAgent};
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use crate::launch::Expected;
use stallbench_results::result::Problem;

const REFUSALS_KEPT: usize = 16;

pub type Outbox = UnboundedSender<ToAgent>;
/// A node's number and its message; none when the node is lost.
pub type Event = (u32, Option<PhaseEvent>);

pub struct Member {
    pub name: String,
    pub address: IpAddr,
    pub host: HostFacts,
    /// The clock offset and the widest error so far, in seconds.
    pub clock: Mutex<(f64, f64)>,
    /// Given when the roster closes.
    number: OnceLock<u32>,
    outbox: Mutex<Option<Outbox>>,
    synchronized: AtomicBool,
    /// Phases prepared and not yet finished.
    pub(super) open_phases: AtomicU32,
    lost_because: OnceLock<String>,
}

impl Member {
    /// A closed stream is noticed by the task that reads it.
    pub(super) fn send(&self, message: ToAgent) {
        if let Some(outbox) = &*self.outbox.lock() {
            let _ = outbox.send(message);
        }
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
    members: BTreeMap<String, Arc<Member>>,
    synchronized: usize,
    closed: bool,
    dismissed: bool,
    refusals: Vec<String>,
}

pub struct Roster {
    pub expected: Expected,
    pub(super) lost: CancellationToken,
    state: Mutex<State>,
    changed: Notify,
    pub(super) phases: RwLock<HashMap<u64, UnboundedSender<Event>>>,
}

impl Roster {
    pub fn new(expected: Expected) -> Self {
        let (lost, changed) = (CancellationToken::new(), Notify::new());
        Self { expected, lost, changed, state: Mutex::default(), phases: RwLock::default() }
    }

    pub(super) fn admit(
        &self,
        hello: Hello,
        address: IpAddr,
        outbox: Outbox,
    ) -> Result<Arc<Member>, String> {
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
        if let Some(twin) = state.members.get(&name) {
            return Err(format!(
                "duplicate name: an agent at {} is already called {name}; give each its own --name",
                twin.address
            ));
        }
        let listed = self.expected.names();
        if !listed.is_empty() && !listed.contains(&name) {
            return Err(format!(
                "the run waits for {}, not for {name}; give the agent one of these with --name",
                abridge(listed, 4)
            ));
        }
        if state.closed || state.members.len() == self.expected.count() {
            return Err(format!("the run already has its {} agents", self.expected.count()));
        }
        let member = Arc::new(Member {
            host,
            name: name.clone(),
            address,
            clock: Mutex::default(),
            number: OnceLock::new(),
            outbox: Mutex::new(Some(outbox)),
            synchronized: AtomicBool::new(false),
            open_phases: AtomicU32::new(0),
            lost_because: OnceLock::new(),
        });
        state.members.insert(name, member.clone());
        Ok(member)
    }

    /// Logs each distinct refusal once, and keeps it for the message on a join timeout.
    pub(super) fn note_refusal(&self, refusal: String) {
        let (mut state, refusal) = (self.state.lock(), printable(&format!("{refusal:.600}")));
        if state.refusals.len() < REFUSALS_KEPT && !state.refusals.contains(&refusal) {
            tracing::warn!("{refusal}");
            state.refusals.push(refusal);
        }
    }

    pub(super) fn note_synchronized(&self, member: &Member) {
        let mut state = self.state.lock();
        member.synchronized.store(true, SeqCst);
        state.synchronized += 1;
        self.changed.notify_waiters();
    }

    /// Before the run an agent may leave and come back. During it, it is lost.
    pub(super) fn note_gone(&self, member: &Member, cause: String) {
        let mut state = self.state.lock();
        match member.number.get() {
            _ if state.dismissed => {}
            None => {
                state.members.remove(&member.name);
                state.synchronized -= usize::from(member.synchronized.load(SeqCst));
            }
            Some(number) => {
                if !self.lost.is_cancelled() {
                    tracing::error!("{}: {cause}", member.name);
                }
                let _ = member.lost_because.set(cause);
                self.phases.read().values().for_each(|phase| drop(phase.send((*number, None))));
                self.lost.cancel();
            }
        }
        member.outbox.lock().take();
        self.changed.notify_waiters();
    }

    pub(super) fn route(&self, member: &Member, phase: u64, event: PhaseEvent) {
        if matches!(event, PhaseEvent::Finished { .. }) {
            let _ = member.open_phases.fetch_update(SeqCst, SeqCst, |open| open.checked_sub(1));
            self.changed.notify_waiters();
        }
        if let Some((events, number)) = self.phases.read().get(&phase).zip(member.number.get()) {
            let _ = events.send((*number, Some(event)));
        }
    }

    pub(super) async fn until(&self, mut holds: impl FnMut() -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds() {
                return;
            }
            changed.await;
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    /// Waits for every agent, and numbers them: as listed, or else by name.
    pub async fn assemble(&self, report: impl Fn(usize)) -> Vec<Arc<Member>> {
        let mut members = Vec::new();
        self.until(|| {
            let mut state = self.state.lock();
            report(state.synchronized);
            state.closed = state.synchronized == self.expected.count();
            if state.closed {
                let listed: HashMap<_, _> = self.expected.names().iter().zip(0..).collect();
                members.extend(state.members.values().cloned());
                members.sort_by_cached_key(|member| {
                    (listed.get(&member.name).copied(), natural_order(&member.name))
                });
                members.iter().zip(0..).for_each(|(member, number)| _ = member.number.set(number));
            }
            state.closed
        })
        .await;
        members
    }

    /// Who is missing, as far as that can be known, and who was turned away.
    pub fn absences(&self) -> String {
        let state = self.state.lock();
        let missing: Vec<_> = self
            .expected
            .names()
            .iter()
            .filter(|name| !state.members.contains_key(*name))
            .collect();
        let joined: Vec<_> = state.members.keys().collect();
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

    pub(super) fn dismiss(&self) -> Vec<Arc<Member>> {
        let mut state = self.state.lock();
        (state.closed, state.dismissed) = (true, true);
        state.members.values().cloned().collect()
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
        let roster = Roster::new(Expected::Count(1));
        let admit = |protocol, version: &str| {
            let host = HostFacts::default();
            let hello = Hello { protocol, name: "n1".into(), version: version.into(), host };
            roster
                .admit(hello, [127, 0, 0, 1].into(), tokio::sync::mpsc::unbounded_channel().0)
                .err()
        };
        assert!(admit(999, VERSION).unwrap().contains("(protocol 999)"));
        assert!(admit(PROTOCOL_VERSION, "0.0.0").unwrap().contains("stallbench 0.0.0"));
        assert_eq!(admit(PROTOCOL_VERSION, VERSION), None);
    }
}
