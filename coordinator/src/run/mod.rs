//! A whole run: gather the agents, check, measure, clean up, and save on every way out.

mod company;
mod drill;
mod environment;
mod group;
mod placement;
mod preflight;
mod session;
mod side;
mod space;
pub mod sweep;
mod turns;
mod workloads;

use std::time::Duration;

use stallbench_common::plan::{Plan, PlanError};
use stallbench_common::text::printable;
use tokio_util::sync::CancellationToken;

pub use environment::Environment;
use session::Session;
use side::Side;
pub use side::compact_time;
use turns::measure;

use crate::cluster::{Cluster, Fault, Goal};
pub use crate::cluster::{Live, Snapshot};
use crate::launch::Agents;
use stallbench_results::result::{OutputFolder, Problem, RunResult, StoreError};

/// A plan whose targets all have absolute paths, and where its result goes.
pub struct System {
    pub plan: Plan,
    pub out: OutputFolder,
}

pub struct Request {
    /// One, or two that take turns on the same agents.
    pub systems: Vec<System>,
    pub agents: Agents,
    pub settings: Settings,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub repeats: u32,
    /// Leaves the written data in place.
    pub keep: bool,
    /// Recorded in the result.
    pub command: String,
    pub join_timeout: Duration,
    /// A node that is silent for this long is lost.
    pub node_timeout: Duration,
    /// One operation that takes this long ends the run.
    pub stall_timeout: Duration,
}

/// The run never began: nothing was written to any target, and no result is saved.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("can't listen on {0}: {1}")]
    Listen(std::net::SocketAddr, std::io::Error),
    #[error(
        "{agents} agents need {needed} open files here, but the limit is {limit}; raise it with \
         `ulimit -n {needed}`"
    )]
    Descriptors { agents: usize, needed: u64, limit: u64 },
}

pub struct Finished {
    pub result: RunResult,
    pub out: OutputFolder,
    /// Why the result is not on disk, if it isn't.
    pub unsaved: Option<StoreError>,
}

/// Why a run ended early.
enum Halt {
    Refused(Refusal),
    Fault(Fault),
    /// With whatever else went wrong meanwhile.
    Interrupted(Fault),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Halt::Fault(fault)
    }
}

/// Returns one result for each system.
pub async fn run(request: Request, environment: Environment) -> Result<Vec<Finished>, Refusal> {
    let Request { systems, agents, settings } = request;
    let Environment { clock, interrupt, .. } = &environment;
    for System { plan, .. } in &systems {
        plan.parsed_limits()?;
        plan.check_for(agents.expected().count())?;
    }
    let session = Session::open(agents, &settings, &environment)?;
    let mut sides: Vec<_> =
        systems.into_iter().map(|system| Side::new(system, &settings, clock.clone())).collect();
    sides.iter_mut().try_for_each(|side| side.save_unfinished(None))?;

    let (cluster, halt) = match session.gather(settings.join_timeout).await {
        Err(halt) => (None, Some(halt)),
        Ok(cluster) => {
            let halt = conduct(&cluster, &mut sides, &settings, interrupt).await;
            (Some(cluster), halt)
        }
    };
    session.close().await;
    if let Some(Halt::Refused(refusal)) = halt {
        sides.into_iter().for_each(Side::discard);
        return Err(refusal);
    }
    Ok(sides.into_iter().map(|side| side.finish(cluster.as_ref(), halt.as_ref())).collect())
}

/// Measures until the end or a halt, and then cleans up in either case.
async fn conduct(
    cluster: &Cluster,
    sides: &mut [Side],
    settings: &Settings,
    interrupt: &CancellationToken,
) -> Option<Halt> {
    let halt = tokio::select! {
        biased;
        () = interrupt.cancelled() => Some(Halt::Interrupted(Fault::new())),
        fault = cluster.any_lost() => Some(Halt::Fault(fault)),
        outcome = measure(cluster, sides, settings.repeats) => outcome.err(),
    };
    // Said at once: cleanup can take long, and saving hangs if --out is on the storage that hangs.
    if let Some(Halt::Fault(problems)) = &halt
        && let Some(Problem { node, message, .. }) = problems.first()
        && !cluster.losses().contains(&problems[0])
    {
        let node = node.as_ref().map(|node| format!("{node}: ")).unwrap_or_default();
        tracing::error!("{}", printable(&format!("{node}{message}")));
    }
    cluster.live.begin("cleaning up".into(), Goal::Unknown);
    // First of all: what follows may need the storage back.
    for side in sides.iter_mut() {
        side.end_drill().await;
    }
    cluster.come_to_rest().await;
    for side in sides.iter_mut() {
        if halt.is_some() {
            // Cleanup can be cut short, and what was measured must not go with it.
            side.save_meanwhile(cluster);
        }
        side.clean_up(cluster, halt.is_some()).await;
    }
    let mut problems = match halt {
        Some(Halt::Refused(_)) => return halt,
        Some(Halt::Fault(problems) | Halt::Interrupted(problems)) => Some(problems),
        None => None,
    };
    for loss in cluster.losses() {
        let problems = problems.get_or_insert_default();
        problems.extend((!problems.contains(&loss)).then_some(loss));
    }
    // A scheduler signals the agents too, and their loss can arrive before our own signal.
    match interrupt.is_cancelled() {
        true => Some(Halt::Interrupted(problems.unwrap_or_default())),
        false => problems.map(Halt::Fault),
    }
}
