//! Starts a child process (an agent, ssh or srun), and reports how it exited.

use std::collections::VecDeque;
use std::fmt;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use stallbench_common::text::printable;
use stallbench_common::token::TOKEN_VARIABLE;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};

const LAST_LINES: usize = 3;
/// How long to keep reading standard error after the child has exited. A grandchild, such as ssh's
/// ProxyCommand, can hold it open forever.
const DRAIN_GRACE: Duration = Duration::from_millis(200);

pub fn start(mut command: Command, stdout: Stdio) -> io::Result<(Child, ChildStdin)> {
    // The child gets its own process group, so that Ctrl-C reaches only the coordinator, which then
    // cleans up.
    command.process_group(0).kill_on_drop(true).env_remove(TOKEN_VARIABLE);
    let mut child = command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((child, stdin))
}

/// Waits for the child to exit, and calls `on_line` for each line of its standard error.
pub async fn follow(name: &str, mut child: Child, mut on_line: impl FnMut(&str)) -> ChildExit {
    let (stderr, mut tail) = (child.stderr.take(), StderrTail::default());
    let read = async {
        let mut lines = BufReader::new(stderr?).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            let line = printable(&format!("{:.600}", String::from_utf8_lossy(&line).trim_end()));
            tracing::debug!("{name}: {line}");
            on_line(&line);
            tail.add(&line);
        }
        Some(())
    };
    let exited = async {
        let _ = child.wait().await;
        tokio::time::sleep(DRAIN_GRACE).await;
    };
    tokio::select! { biased; _ = read => {}, () = exited => {} }
    ChildExit { status: child.wait().await.ok(), tail }
}

pub struct ChildExit {
    status: Option<ExitStatus>,
    tail: StderrTail,
}

impl ChildExit {
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }
}

impl fmt::Display for ChildExit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let status = self.status.map_or(String::new(), |status| format!(" ({status})"));
        write!(out, "ended{status}{}", self.tail)
    }
}

/// The last lines of a process's standard error. It prints as `: a / b`, or as nothing if empty.
#[derive(Default)]
pub struct StderrTail(VecDeque<String>);

impl StderrTail {
    pub fn add(&mut self, line: &str) {
        if !line.is_empty() {
            self.0.drain(..(self.0.len() + 1).saturating_sub(LAST_LINES));
            self.0.push_back(line.trim_end_matches('.').into());
        }
    }
}

impl fmt::Display for StderrTail {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let separators = std::iter::once(": ").chain(std::iter::repeat(" / "));
        separators.zip(&self.0).try_for_each(|(separator, line)| write!(out, "{separator}{line}"))
    }
}
