//! Runs a job under strace, and passes signals on to it.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, PipeReader};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use stallbench_import::strace::TRACED_SYSCALLS;

use crate::signals::{Request, Requests};

pub enum JobOutcome {
    Succeeded,
    Failed(ExitStatus),
    Interrupted,
}

fn strace(output: &str) -> Command {
    // `?` makes strace accept a call that this architecture or strace version doesn't have.
    let calls: Vec<_> = TRACED_SYSCALLS.split_whitespace().map(|call| format!("?{call}")).collect();
    let mut strace = Command::new("strace");
    // With seccomp, untraced calls don't stop the job. `-s 0` omits data but keeps paths.
    strace.args(["-f", "--seccomp-bpf", "-q", "-y", "-ttt", "-T", "-s", "0", "-o", output]);
    strace.arg("-e").arg(format!("trace={}", calls.join(","))).arg("--");
    strace
}

/// Checks that strace works and that `program` exists, so that neither fault is later mistaken for
/// a failure of the job.
pub fn check(program: &OsStr) -> anyhow::Result<()> {
    let probe = strace("/dev/null").arg(std::env::current_exe()?).arg("--version").output();
    let probe = match probe {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "profile needs strace, which is not on PATH; install it, as with `apt install strace` \
             or `dnf install strace`"
        ),
        probe => probe.context("can't start strace")?,
    };
    ensure!(
        probe.status.success(),
        "strace doesn't work here:\n{}\nprofile needs strace 5.3 or later, and permission to use \
         ptrace (in a container, the capability SYS_PTRACE)",
        String::from_utf8_lossy(&probe.stderr).trim()
    );
    let folders = match program.as_encoded_bytes().contains(&b'/') {
        true => ".".into(),
        false => std::env::var_os("PATH").unwrap_or_default(),
    };
    let runs = |path: &Path| {
        path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
    };
    ensure!(
        std::env::split_paths(&folders).any(|folder| runs(&folder.join(program))),
        "{program:?} is not an executable program; give the job after `--`, as you would type it"
    );
    Ok(())
}

/// Runs `command` to its end. `read` runs on another thread, and must consume the whole trace.
pub fn trace<T: Send + 'static>(
    command: &[OsString],
    read: impl FnOnce(PipeReader) -> T + Send + 'static,
) -> anyhow::Result<(T, JobOutcome)> {
    let (reader, writer) = io::pipe()?;
    // strace opens the pipe through /proc, so that the job doesn't inherit a descriptor for it.
    let mut strace = strace(&format!("/proc/{}/fd/{}", std::process::id(), writer.as_raw_fd()));
    strace.args(command).stdout(Stdio::from(io::stderr()));
    let reading = std::thread::spawn(|| read(reader));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(supervise(strace)).context("can't run strace")?;
    drop(writer);
    Ok((reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), outcome))
}

/// Waits for strace, and sends signals to the job and never to strace: under the seccomp filter,
/// the job's calls would fail without its tracer.
async fn supervise(strace: Command) -> io::Result<JobOutcome> {
    let mut requests = Requests::listen()?;
    let mut strace = tokio::process::Command::from(strace).spawn()?;
    let tracer = strace.id().unwrap_or_default().to_string();
    let mut interrupted = false;
    loop {
        let request = tokio::select! {
            biased;
            request = requests.next() => request,
            status = strace.wait() => return Ok(match status? {
                _ if interrupted => JobOutcome::Interrupted,
                status if status.success() => JobOutcome::Succeeded,
                status => JobOutcome::Failed(status),
            }),
        };
        interrupted = true;
        match request {
            Request::First(signal) => {
                tracing::warn!("waiting for the job to stop; interrupt again to kill it");
                // A terminal sends its Ctrl-C to the job as well.
                if signal != Signal::INT || !is_in_foreground() {
                    send(signal, "PPid", &tracer);
                }
            }
            Request::Again => send(Signal::KILL, "TracerPid", &tracer),
        }
    }
}

fn is_in_foreground() -> bool {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    // After the name come the state, parent, group, session, terminal and the terminal's group.
    let fields: Vec<_> = stat.rsplit(')').next().unwrap_or("").split_whitespace().collect();
    matches!(fields[..], [_, _, group, _, _, foreground, ..] if group == foreground)
}

/// Signals each process whose `status_field` (`PPid` or `TracerPid`) in /proc is `tracer`.
fn send(signal: Signal, status_field: &str, tracer: &str) {
    let wanted = format!("\n{status_field}:\t{tracer}\n");
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
        let status = || std::fs::read(entry.path().join("status")).unwrap_or_default();
        if let Some(pid) = pid.filter(|_| String::from_utf8_lossy(&status()).contains(&wanted)) {
            let _ = kill_process(pid, signal);
        }
    }
}
