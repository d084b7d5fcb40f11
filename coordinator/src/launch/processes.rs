//! The child processes that carry agents.
//!
//! Each gets the token on its standard input, which then stays open: an agent started with
//! `--attached` ends when it closes, however the coordinator goes.

use std::collections::VecDeque;
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stallbench_common::text::printable;
use stallbench_common::token::{TOKEN_VARIABLE, Token};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::result::Problem;

/// How long children get to end by themselves before they are killed.
const EXIT_GRACE: Duration = Duration::from_secs(5);
const LAST_LINES: usize = 3;

#[derive(Clone)]
pub struct Processes(Arc<Shared>);

struct Shared {
    token: Token,
    watchers: Mutex<JoinSet<()>>,
    exits: Mutex<Vec<Problem>>,
    any_exit: CancellationToken,
    closing: CancellationToken,
}

impl Processes {
    /// For each child: two pipes and a process descriptor.
    pub const DESCRIPTORS: u64 = 3;

    pub(crate) fn new(token: Token) -> Self {
        let (any_exit, closing) = Default::default();
        Self(Arc::new(Shared {
            token,
            watchers: Mutex::default(),
            exits: Mutex::default(),
            any_exit,
            closing,
        }))
    }

    /// `name` is the node that is blamed if the process ends early.
    pub fn spawn(&self, name: &str, mut command: Command) -> io::Result<()> {
        // In a group of its own, Ctrl-C reaches only the coordinator, which then cleans up in order.
        command.process_group(0).kill_on_drop(true).env_remove(TOKEN_VARIABLE);
        let child =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        self.0.watchers.lock().spawn(self.clone().watch(name.into(), child));
        Ok(())
    }

    async fn watch(self, name: String, mut child: Child) {
        let (Some(mut stdin), Some(stderr)) = (child.stdin.take(), child.stderr.take()) else {
            return;
        };
        let hold_stdin = async {
            let _ = stdin.write_all(format!("{}\n", self.0.token.reveal()).as_bytes()).await;
            self.0.closing.cancelled().await;
            drop(stdin);
            std::future::pending().await
        };
        let follow = async {
            let (mut lines, mut last) = (BufReader::new(stderr).split(b'\n'), VecDeque::new());
            while let Ok(Some(line)) = lines.next_segment().await {
                let line = printable(String::from_utf8_lossy(&line).trim_end());
                tracing::debug!("{name}: {line}");
                last.drain(..(last.len() + 1).saturating_sub(LAST_LINES));
                last.push_back(line);
            }
            let status = child
                .wait()
                .await
                .map_or_else(|error| error.to_string(), |status| status.to_string());
            format!("its process ended ({status}): {}", Vec::from(last).join(" / "))
        };
        let message =
            tokio::select! { message = follow => message, message = hold_stdin => message };
        self.0
            .exits
            .lock()
            .push(Problem { node: Some(name), message: message.trim_end_matches(": ").into() });
        self.0.any_exit.cancel();
    }

    /// Returns once a child has ended, with all that have by a moment later.
    pub(crate) async fn any_exit(&self) -> Vec<Problem> {
        self.0.any_exit.cancelled().await;
        tokio::time::sleep(Duration::from_millis(200)).await;
        self.0.exits.lock().clone()
    }

    /// A child that is stuck in the filesystem can't be waited for; it is killed and left to end.
    pub(crate) async fn close(&self) {
        self.0.closing.cancel();
        let mut watchers = std::mem::take(&mut *self.0.watchers.lock());
        let _ = tokio::time::timeout(EXIT_GRACE, async {
            while watchers.join_next().await.is_some() {}
        })
        .await;
        watchers.shutdown().await;
    }
}
