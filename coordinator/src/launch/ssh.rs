//! Agents started over the system's ssh, with one connection a host.
//!
//! A short script on the host finds a matching binary or asks for a copy of ours, prints a ready
//! marker, and runs the agent. The token is sent only after the marker, so that no login script can
//! read it.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::pin;
use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use stallbench_common::VERSION;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::hosts::Host;
use super::processes::PendingHost;
use super::remedy::{SEE_LOG, with_remedy};
use super::{Expected, Launcher, Processes, ReturnPath, child};

/// ssh keeps the first value that it gets for an option, so the user's --ssh wins over these.
/// The connection is idle all through the run, and the agent ends if a firewall drops it.
const OPTIONS: [&str; 7] =
    ["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=60"];
/// ssh's exit code for a failure of its own.
const SSH_FAILED: i32 = 255;
/// A login that hangs would hold one of the --ssh-fanout slots, and block the hosts behind it.
const LOGIN_LIMIT: Duration = Duration::from_secs(120);
const CHECK_LOGIN: &str = "check that `ssh HOST true` works without asking anything";

// The scripts pass through the user's login shell, which may be csh or fish. So each becomes one
// line, and has no single quote, backslash or `!`.
const READY: &str = "stallbench-is-ready";
const SEND: &str = "stallbench-is-missing";
/// Its arguments are the agent's whole command.
const RUN_GIVEN: &str = r#"echo stallbench-is-ready; exec "$@" "--prefer=${SSH_CONNECTION%% *}""#;
/// Its arguments are our `--version` line, our binary's path, and the agent's arguments.
const FIND_OR_COPY: &str = r#"
    version=$1; path=$2; shift 2; set -- "$@" "--prefer=${SSH_CONNECTION%% *}";
    for found in "$path" stallbench; do
        if [ "$("$found" --version 2>/dev/null </dev/null)" = "$version" ]; then
            echo stallbench-is-ready; exec "$found" "$@";
        fi;
    done;
    echo stallbench-is-missing;
    folder=$(mktemp -d "${TMPDIR:-/tmp}/stallbench-agent.XXXXXXXX") || exit;
    copy=$folder/stallbench; tidy() { rm -f "$copy"; rmdir "$folder"; };
    trap tidy EXIT; trap exit HUP INT PIPE TERM;
    read -r size && head -c "$size" >"$copy" && [ $(wc -c <"$copy") -eq "$size" ] || exit;
    chmod 700 "$copy" && echo stallbench-is-ready && "$copy" "$@"
"#;

#[derive(Clone)]
pub struct Ssh {
    pub hosts: Vec<Host>,
    /// ssh, or something that takes its arguments.
    pub program: String,
    pub options: Vec<String>,
    /// How many connections are set up at a time, copies included.
    pub fanout: usize,
    pub own_binary: PathBuf,
    /// If given, this binary is run without a version check, and nothing is copied.
    pub remote_binary: Option<String>,
    pub return_path: ReturnPath,
}

impl Launcher for Ssh {
    fn expected(&self) -> Expected {
        Expected::Named(self.hosts.iter().map(|host| host.name.clone()).collect())
    }

    fn listen_address(&self) -> SocketAddr {
        self.return_path.listen
    }

    fn descriptors_per_agent(&self) -> u64 {
        Processes::DESCRIPTORS + 1
    }

    fn start(&self, address: SocketAddr, processes: &Processes) -> io::Result<()> {
        let launch = Arc::new(Launch {
            ssh: self.clone(),
            arguments: self.return_path.agent_arguments(address),
            processes: processes.clone(),
            login_slots: Semaphore::new(self.fanout),
            image: OnceLock::new(),
        });
        for host in self.hosts.iter().cloned() {
            let (launch, pending) = (launch.clone(), processes.pending_host());
            processes.supervise(async move {
                if let Some(message) = launch.run_agent(&host, pending).await {
                    launch.processes.note_exit(Some(&host.name), message);
                }
            });
        }
        Ok(())
    }
}

/// What the hosts of one run share.
struct Launch {
    ssh: Ssh,
    arguments: Vec<String>,
    processes: Processes,
    login_slots: Semaphore,
    /// Our own binary, read when a host first asks for it.
    image: OnceLock<io::Result<Vec<u8>>>,
}

impl Launch {
    /// Runs the host's agent, and returns why it exited. `None` if the run closed before it
    /// started.
    async fn run_agent(&self, host: &Host, pending: PendingHost) -> Option<String> {
        let slot = self.processes.unless_closing(self.login_slots.acquire()).await?;
        let (mut child, mut stdin) = match child::start(self.command(host), Stdio::piped()) {
            Ok(started) => started,
            Err(error) => {
                return Some(format!(
                    "can't run `{}`: {error}; install OpenSSH's client, or name one with --ssh",
                    self.ssh.program
                ));
            }
        };
        let stdout = child.stdout.take()?;
        let mut exit = pin!(child::follow(&host.name, child, |_| ()));
        let mut logged_in = false;
        let handshake =
            self.processes.unless_closing(self.handshake(&mut stdin, stdout, &mut logged_in));
        let ended = tokio::select! {
            biased;
            outcome = handshake => match outcome? {
                Ok(true) => {
                    drop((slot, pending));
                    self.processes.attached(stdin, exit).await
                }
                Ok(false) => {
                    drop(stdin);
                    exit.await
                }
                Err(message) => return Some(message),
            },
            ended = &mut exit => ended,
        };
        Some(match ended.code() {
            Some(SSH_FAILED) => with_remedy(format!("ssh {ended}"), CHECK_LOGIN),
            _ if logged_in => with_remedy(format!("its agent {ended}"), SEE_LOG),
            _ => format!("the login {ended}; {CHECK_LOGIN}"),
        })
    }

    fn command(&self, host: &Host) -> Command {
        let (version, own) =
            (format!("stallbench {VERSION}"), self.ssh.own_binary.to_string_lossy());
        let (script, first) = match &self.ssh.remote_binary {
            // The shell doesn't expand a quoted `~`, but ssh starts in the home folder.
            Some(path) if path.starts_with("~/") => (RUN_GIVEN, vec![path.replacen('~', ".", 1)]),
            Some(path) => (RUN_GIVEN, vec![path.clone()]),
            None => (FIND_OR_COPY, vec![version, own.into()]),
        };
        let script = script.split_whitespace().collect::<Vec<_>>().join(" ");
        let words = first.iter().chain(&self.arguments).map(String::as_str);
        let words = [&script, "sh"].into_iter().chain(words);
        let words: Vec<_> = words.chain(["--name", &host.name]).map(quoted).collect();

        let mut command = Command::new(&self.ssh.program);
        command.args(&self.ssh.options).args(OPTIONS).args(["--", &host.destination()]);
        command.arg(format!("exec sh -c {}", words.join(" ")));
        command
    }

    /// Reads the script's markers, and sends the binary if asked. Returns true if the agent starts.
    async fn handshake(
        &self,
        stdin: &mut ChildStdin,
        stdout: ChildStdout,
        logged_in: &mut bool,
    ) -> Result<bool, String> {
        let mut stdout = BufReader::new(stdout);
        let mut word = timeout(LOGIN_LIMIT, next_marker(&mut stdout)).await.map_err(|_| {
            format!(
                "the login hung for {LOGIN_LIMIT:?}, perhaps on a stuck home folder; {CHECK_LOGIN}"
            )
        })?;
        *logged_in = word.is_some();
        if word == Some(SEND) {
            // This link still leads to the running binary after an upgrade has replaced it.
            let image = self.image.get_or_init(|| std::fs::read("/proc/self/exe"));
            let image = image.as_ref().map_err(|error| {
                format!("can't read this binary to copy it: {error}; install {VERSION} on the host")
            })?;
            // If the host disconnects, its own error output says why.
            let _ = stdin.write_all(format!("{}\n", image.len()).as_bytes()).await;
            let _ = stdin.write_all(image).await;
            word = next_marker(&mut stdout).await;
        }
        Ok(word == Some(READY))
    }
}

/// Skips to the script's next marker. Login scripts may print anything before it, even on the same
/// line.
async fn next_marker(stdout: &mut BufReader<ChildStdout>) -> Option<&'static str> {
    let mut lines = stdout.split(b'\n');
    loop {
        let line = lines.next_segment().await.ok()??;
        if let Some(word) = [READY, SEND].into_iter().find(|word| line.ends_with(word.as_bytes())) {
            return Some(word);
        }
    }
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
