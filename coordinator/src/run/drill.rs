//! A failure drill: the user's commands, run on the coordinator at their times, and undone.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use stallbench_common::plan::Event;
use stallbench_common::text::printable;
use stallbench_common::token::TOKEN_VARIABLE;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::company::Company;
use crate::cluster::{Fault, fault};
use crate::merge::Incident;

/// The events of the workloads under way. Each is a task of its own, so that an interrupted run
/// cuts no command short and can still undo it.
#[derive(Default)]
pub struct Drill {
    tasks: JoinSet<(Option<Incident>, Fault)>,
    over: CancellationToken,
    pub failed: CancellationToken,
}

struct Task {
    event: Event,
    /// Tells a command which system is being measured.
    target: PathBuf,
    patience: Duration,
    over: CancellationToken,
    failed: CancellationToken,
}

impl Drill {
    /// `anchor` is the workload from whose first release the event counts.
    pub fn schedule(&mut self, event: Event, anchor: Company, target: PathBuf, patience: Duration) {
        let (over, failed) = (self.over.clone(), self.failed.clone());
        self.tasks.spawn(Task { event, target, patience, over, failed }.run(anchor));
    }

    /// Undoes what is still in force. Returns what took place, in order, and what went wrong.
    pub async fn wind_up(&mut self) -> (Vec<Incident>, Fault) {
        self.over.cancel();
        let (mut incidents, mut problems) = (Vec::new(), Fault::new());
        while let Some(Ok((incident, trouble))) = self.tasks.join_next().await {
            incidents.extend(incident);
            problems.extend(trouble);
        }
        *self = Self::default();
        incidents.sort_by_key(|incident| incident.at);
        (incidents, problems)
    }
}

impl Task {
    async fn run(self, mut anchor: Company) -> (Option<Incident>, Fault) {
        let Event { name, at, command, undo, undo_after, .. } = &self.event;
        let clock = anchor.clock.clone();
        let due = async {
            let due = anchor.first_release().await + at.0;
            clock.sleep_until(due).await
        };
        if self.over.run_until_cancelled(due).await.is_none() {
            let message = format!(
                "the event `{name}` never took place: its workload ended before {at}; set a \
                 longer `duration`, or an earlier `at`"
            );
            return (None, fault(None, message));
        }
        tracing::info!("event: {}", printable(name));
        let mut incident = Incident { name: name.clone(), at: clock.now(), undone: None };
        let mut problems = self.execute("command", command).await;
        if undo.is_some() {
            let left =
                undo_after.map_or(Duration::MAX, |span| (incident.at + span.0).since(clock.now()));
            self.over.run_until_cancelled(tokio::time::sleep(left)).await;
            tracing::info!("undoing: {}", printable(name));
            incident.undone = Some(clock.now());
            problems.extend(self.execute("undo", undo).await);
        }
        (Some(incident), problems)
    }

    async fn execute(&self, key: &str, command: &Option<String>) -> Fault {
        let Some(command) = command else { return Fault::new() };
        let mut shell = tokio::process::Command::new("sh");
        shell
            .arg("-c")
            .arg(command)
            .env_remove(TOKEN_VARIABLE)
            .env("STALLBENCH_TARGET", &self.target);
        // In a group of its own, it doesn't get the terminal's Ctrl-C.
        shell.stdin(Stdio::null()).stdout(std::io::stderr()).process_group(0);
        let cause = match run_for(self.patience, shell).await {
            Ok(status) if status.success() => return Fault::new(),
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        self.failed.cancel();
        let name = &self.event.name;
        fault(
            None,
            format!(
                "the `{key}` of the event `{name}` failed ({cause}); check the storage's state"
            ),
        )
    }
}

/// After `patience` its children are killed with it, or they could still act after the undo.
async fn run_for(
    patience: Duration,
    mut shell: tokio::process::Command,
) -> std::io::Result<ExitStatus> {
    let mut child = shell.spawn()?;
    tokio::time::timeout(patience, child.wait()).await.unwrap_or_else(|_| {
        if let Some(group) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
            kill_process_group(group, Signal::KILL)?;
        }
        Err(std::io::Error::other("it outlasted --stall-timeout"))
    })
}
