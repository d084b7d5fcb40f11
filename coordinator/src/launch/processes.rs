//! Supervises the child processes that run agents.
//!
//! Each gets the token on its standard input, which then stays open. An agent started with
//! `--attached` exits when it closes, so it can't outlive even a killed coordinator.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stallbench_common::token::Token;
use stallbench_results::result::Problem;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, Command};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::child;

/// How long children get to end by themselves before they are killed.
const EXIT_GRACE: Duration = Duration::from_secs(5);
/// After one host fails, how long to wait for the others, so that their failures are reported too.
const PENDING_HOSTS_TIMEOUT: Duration = Duration::from_secs(20);
const EXIT_COLLECTION_DELAY: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Processes(Arc<Shared>);

struct Shared {
    token: Token,
    watchers: Mutex<JoinSet<()>>,
    exits: Mutex<Vec<Problem>>,
    /// Has one receiver for each host that is still being connected to.
    pending_hosts: watch::Sender<()>,
    any_exit: CancellationToken,
    closing: CancellationToken,
}

/// A guard that is held until a host's agent has started, or has failed to.
pub(super) type PendingHost = watch::Receiver<()>;

impl Processes {
    /// For each child: two pipes and a process descriptor.
    pub const DESCRIPTORS: u64 = 3;

    pub(crate) fn new(token: Token) -> Self {
        let (watchers, exits, pending_hosts, any_exit, closing) = Default::default();
        Self(Arc::new(Shared { token, watchers, exits, pending_hosts, any_exit, closing }))
    }

    /// `name` is the node that is blamed if the process ends early.
    pub fn spawn(&self, name: &str, command: Command) -> io::Result<()> {
        let (child, stdin) = child::start(command, Stdio::null())?;
        let (processes, name) = (self.clone(), name.to_owned());
        self.supervise(async move {
            let ended = processes.attached(stdin, child::follow(&name, child, |_| ())).await;
            processes.note_exit(Some(&name), format!("its process {ended}"));
        });
        Ok(())
    }

    /// Spawns a task that watches a child. `close` waits for it.
    pub(super) fn supervise(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.watchers.lock().spawn(task);
    }

    /// Sends the token, and holds `stdin` open until the run closes or the child exits.
    pub(super) async fn attached<T>(
        &self,
        mut stdin: ChildStdin,
        exit: impl Future<Output = T>,
    ) -> T {
        let hold = async {
            let _ = stdin.write_all(format!("{}\n", self.0.token.reveal()).as_bytes()).await;
            self.0.closing.cancelled().await;
            drop(stdin);
            std::future::pending().await
        };
        tokio::select! { outcome = exit => outcome, outcome = hold => outcome }
    }

    pub(super) async fn unless_closing<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.0.closing.cancelled() => None,
            outcome = work => Some(outcome),
        }
    }

    pub(super) fn pending_host(&self) -> PendingHost {
        self.0.pending_hosts.subscribe()
    }

    pub(super) fn note_exit(&self, node: Option<&str>, message: String) {
        self.0.exits.lock().push(Problem::new(node, message));
        self.0.any_exit.cancel();
    }

    /// Returns once a child has exited. It first waits for the hosts still being connected to, so
    /// that one attempt names every broken host.
    pub(crate) async fn any_exit(&self) -> Vec<Problem> {
        self.0.any_exit.cancelled().await;
        let all_tried = || self.0.pending_hosts.closed();
        if timeout(Duration::from_secs(1), all_tried()).await.is_err() {
            if let Some(Problem { node: Some(node), message, .. }) = self.0.exits.lock().first() {
                tracing::warn!("{node}: {message} (still trying the other hosts)");
            }
            let _ = timeout(PENDING_HOSTS_TIMEOUT, all_tried()).await;
        }
        sleep(EXIT_COLLECTION_DELAY).await;
        self.exits()
    }

    pub(crate) fn exits(&self) -> Vec<Problem> {
        let mut exits = self.0.exits.lock().clone();
        exits.sort_by(|a, b| a.node.cmp(&b.node));
        exits
    }

    /// Waits briefly for the children to exit. One that is stuck in the filesystem is killed, and
    /// not waited for.
    pub(crate) async fn close(&self) {
        self.0.closing.cancel();
        let mut watchers = std::mem::take(&mut *self.0.watchers.lock());
        let _ = timeout(EXIT_GRACE, async { while watchers.join_next().await.is_some() {} }).await;
        watchers.shutdown().await;
    }
}
