//! Simulated time for a mix of async tasks and real threads.
//!
//! Tasks sleep on tokio's paused clock, which jumps to the next timer whenever the runtime parks.
//! Threads sleep in a queue here. A hook before each park lets time advance only when every task
//! and every thread is blocked, and then wakes one sleeper at a time, in order. So computation takes
//! no simulated time, and the machine's load can't change a result.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use stallbench_agent::AgentClock;
use stallbench_common::clock::Clock;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::Instant;

use crate::threads::BlockedThreads;

/// What a clock reads when the simulation starts, before its own offset.
const START: Duration = Duration::from_secs(1000);

/// A deadline, then the clock's number and a serial number to order equal deadlines.
type SleeperKey = (Duration, usize, u64);

#[derive(Default)]
pub struct Time {
    runtime: OnceLock<(Handle, Instant)>,
    serial: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sleepers: BTreeMap<SleeperKey, Waker>,
    /// The deadline of the last sleeper that was woken. It gives threads a finer time than tokio's,
    /// which moves in whole milliseconds.
    last_woken: Duration,
    /// The instant of the last tokio timer that was set for a sleeper.
    alarm: Duration,
    /// What the previous call of the hook saw.
    blocked: BlockedThreads,
}

impl Time {
    /// Only one simulation can run in a process at a time, since the hook watches all its threads.
    pub fn start() -> (Arc<Self>, Runtime) {
        let time = Arc::new(Self::default());
        let hooked = Arc::downgrade(&time);
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .on_thread_park(move || hooked.upgrade().iter().for_each(|time| time.before_park()))
            .build()
            .unwrap();
        let _entered = runtime.enter();
        time.runtime.set((runtime.handle().clone(), Instant::now())).unwrap();
        (time, runtime)
    }

    /// Each `number` gives a clock with a different offset, as on different machines.
    pub fn clock(self: &Arc<Self>, number: usize) -> Arc<SimulatedClock> {
        let offset = START + Duration::from_nanos(86_400_123_456_789) * number as u32;
        Arc::new(SimulatedClock { time: self.clone(), number, offset })
    }

    pub fn elapsed(&self) -> Duration {
        self.tokio_elapsed().max(self.state.lock().unwrap().last_woken)
    }

    fn tokio_elapsed(&self) -> Duration {
        let (runtime, origin) = self.runtime.get().unwrap();
        let _entered = runtime.enter();
        origin.elapsed()
    }

    /// Tokio calls this when it has no task to run. If a task is ready afterwards, tokio runs it
    /// and calls this again. Otherwise it advances its clock to the next timer.
    fn before_park(&self) {
        let blocked = BlockedThreads::wait();
        let mut state = self.state.lock().unwrap();
        if blocked != state.blocked {
            // A thread has run since the last call, and may have woken a task or another thread.
            state.blocked = blocked;
            return hold_time();
        }
        let Some(first) = state.sleepers.first_entry() else { return };
        let deadline = first.key().0;
        let tick = Duration::from_millis(deadline.as_millis() as u64);
        if tick <= self.tokio_elapsed() {
            let waker = first.remove();
            state.last_woken = deadline;
            drop(state);
            waker.wake();
            hold_time();
        } else if std::mem::replace(&mut state.alarm, tick) != tick {
            tokio::spawn(tokio::time::sleep_until(self.runtime.get().unwrap().1 + tick));
        }
    }
}

/// A ready task keeps tokio from advancing its clock at this park.
fn hold_time() {
    tokio::spawn(async {});
}

pub struct SimulatedClock {
    time: Arc<Time>,
    number: usize,
    offset: Duration,
}

impl SimulatedClock {
    fn wake_after(&self, span: Duration, waker: Waker) -> SleeperKey {
        let key = (self.time.elapsed() + span, self.number, self.time.serial.fetch_add(1, SeqCst));
        self.time.state.lock().unwrap().sleepers.insert(key, waker);
        key
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Clock for SimulatedClock {
    fn now(&self) -> i64 {
        (self.offset + self.time.elapsed()).as_nanos() as i64
    }

    fn sleep(&self, span: Duration) {
        let key = self.wake_after(span, Arc::new(Unpark(thread::current())).into());
        while self.time.state.lock().unwrap().sleepers.contains_key(&key) {
            thread::park();
        }
    }
}

impl AgentClock for SimulatedClock {
    fn timed_wait(&self, span: Duration, waker: Waker, wait: &mut dyn FnMut(Duration)) {
        let key = self.wake_after(span, waker);
        wait(Duration::from_secs(86_400));
        self.time.state.lock().unwrap().sleepers.remove(&key);
    }
}
