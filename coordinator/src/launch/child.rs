//! One child process that carries agents: starting it, and hearing how it ended.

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
/// A grandchild, such as ssh's ProxyCommand, can hold standard error open for good.
const DRAIN_GRACE: Duration = Duration::from_millis(200);

pub fn start(mut command: Command, stdout: Stdio) -> io::Result<(Child, ChildStdin)> {
    // In a group of its own, Ctrl-C reaches only the coordinator, which then cleans up in order.
    command.process_group(0).kill_on_drop(true).env_remove(TOKEN_VARIABLE);
    let mut child = command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((child, stdin))
}

/// Waits for the child's end, and passes on each line of its standard error meanwhile.
pub async fn follow(name: &str, mut child: Child, mut hear: impl FnMut(&str)) -> Ending {
    let (stderr, mut words) = (child.stderr.take(), LastWords::default());
    let read = async {
        let mut lines = BufReader::new(stderr?).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            let line = printable(&format!("{:.600}", String::from_utf8_lossy(&line).trim_end()));
            tracing::debug!("{name}: {line}");
            hear(&line);
            words.add(&line);
        }
        Some(())
    };
    let ended = async {
        let _ = child.wait().await;
        tokio::time::sleep(DRAIN_GRACE).await;
    };
    tokio::select! { biased; _ = read => {}, () = ended => {} }
    Ending { status: child.wait().await.ok(), words }
}

pub struct Ending {
    status: Option<ExitStatus>,
    words: LastWords,
}

impl Ending {
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let status = self.status.map_or(String::new(), |status| format!(" ({status})"));
        write!(out, "ended{status}{}", self.words)
    }
}

/// The end of a process's standard error. It prints as `: a / b`, or as nothing.
#[derive(Default)]
pub struct LastWords(VecDeque<String>);

impl LastWords {
    pub fn add(&mut self, line: &str) {
        if !line.is_empty() {
            self.0.drain(..(self.0.len() + 1).saturating_sub(LAST_LINES));
            self.0.push_back(line.trim_end_matches('.').into());
        }
    }
}

impl fmt::Display for LastWords {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let joints = std::iter::once(": ").chain(std::iter::repeat(" / "));
        joints.zip(&self.0).try_for_each(|(joint, line)| write!(out, "{joint}{line}"))
    }
}
