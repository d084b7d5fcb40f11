//! The agent's source of time, including waits that another thread can end early.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use stallbench_common::clock::{Clock, SystemClock};

/// Every reading of the time, blocking sleep and timed wait in the agent goes through this.
pub trait AgentClock: Clock {
    /// Calls `wait`, which blocks until it is woken or the given real time has passed.
    ///
    /// A clock that doesn't follow real time gives `wait` a far longer timeout than `span`, and
    /// calls `waker` from another thread once `span` has passed.
    fn timed_wait(&self, span: Duration, waker: Waker, wait: &mut dyn FnMut(Duration));
}

impl AgentClock for SystemClock {
    fn timed_wait(&self, span: Duration, _: Waker, wait: &mut dyn FnMut(Duration)) {
        wait(span);
    }
}

/// A mutex with a condition variable whose timeouts follow an [`AgentClock`].
pub struct Monitor<T> {
    state: Mutex<T>,
    changed: Condvar,
}

impl<T: Send + 'static> Monitor<T> {
    pub fn new(state: T) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(state), changed: Condvar::new() })
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.state.lock()
    }

    pub fn notify_all(&self) {
        self.changed.notify_all();
    }

    /// Releases the lock until a notification, or for at most `span`. It may return early.
    pub fn wait_for(
        self: &Arc<Self>,
        state: &mut MutexGuard<T>,
        clock: &dyn AgentClock,
        span: Duration,
    ) {
        clock.timed_wait(span, self.clone().into(), &mut |timeout| {
            self.changed.wait_for(state, timeout);
        });
    }
}

impl<T> Wake for Monitor<T> {
    fn wake(self: Arc<Self>) {
        // Taking the lock ensures that the waiter is already waiting, and can't miss this.
        let _state = self.state.lock();
        self.changed.notify_all();
    }
}
