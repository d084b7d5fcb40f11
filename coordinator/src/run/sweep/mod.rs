//! Many runs, one after another, on agents that are started once.

mod max;
mod values;

use stallbench_common::plan::{ClusterShape, Plan, PlanError};
use stallbench_common::text::printable;
use tokio_util::sync::CancellationToken;

pub use max::FindMax;
pub use values::Values;

use super::{Environment, Finished, Halt, Refusal, Session, Settings, Side, System, conduct};
use crate::cluster::{Cluster, fault};
use crate::launch::Agents;
use stallbench_results::analysis::sweep::Sweep;
use stallbench_results::report;
use stallbench_results::result::{
    OutputFolder, REPORT_FILE, RESULT_FILE, RunResult, SWEEP_FILE, Status, StoreError, to_json,
};

pub const SWEEP_PAGE: &str = "sweep.html";
const POINT_FILES: [&str; 2] = [RESULT_FILE, REPORT_FILE];

/// Chooses the points.
pub trait Course {
    /// The sweep before its first point.
    fn outline(&self, command: &str, started_at: String) -> Sweep;

    /// The points that are known before any has run.
    fn foreseen(&self) -> &[Stop];

    /// Checks what can be checked before the agents are started.
    fn check_for(&self, nodes: usize) -> Result<(), PlanError>;

    /// Checks the rest, before any I/O.
    fn resolve(&mut self, cluster: ClusterShape) -> Result<(), PlanError>;

    fn next(&mut self) -> Option<Stop>;

    /// Takes note of how the latest point went.
    fn record(&mut self, _result: &RunResult, _sweep: &mut Sweep) {}
}

/// One point to run.
#[derive(Clone)]
pub struct Stop {
    value: String,
    folder: String,
    plan: Plan,
}

pub struct Request {
    pub course: Box<dyn Course>,
    pub out: OutputFolder,
    pub agents: Agents,
    pub settings: Settings,
}

pub struct Swept {
    pub sweep: Sweep,
    pub out: OutputFolder,
    pub saved: Result<(), StoreError>,
}

struct Tour<'a> {
    course: &'a mut dyn Course,
    sweep: Sweep,
    out: OutputFolder,
    settings: &'a Settings,
    interrupt: &'a CancellationToken,
}

pub async fn run(
    Request { mut course, out, agents, settings }: Request,
    environment: Environment,
) -> Result<Swept, Refusal> {
    course.check_for(agents.expected().count())?;
    for stop in course.foreseen() {
        OutputFolder::claim(&out.path.join(&stop.folder), &POINT_FILES)?;
    }
    let session = Session::open(agents, &settings, &environment)?;
    let started_at = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    let sweep = course.outline(&settings.command, started_at);
    let mut tour = Tour {
        course: &mut *course,
        sweep,
        out,
        settings: &settings,
        interrupt: &environment.interrupt,
    };
    tour.save_unfinished()?;
    let outcome = match session.gather(settings.join_timeout).await {
        Ok(cluster) => tour.visit_all(&cluster).await,
        Err(halt) => Err(halt),
    };
    session.close().await;

    let Tour { mut sweep, mut out, .. } = tour;
    match outcome {
        Ok(()) => {}
        Err(Halt::Refused(refusal)) if sweep.points.is_empty() => {
            out.discard();
            return Err(refusal);
        }
        Err(Halt::Refused(refusal)) => {
            sweep.halt(Status::Invalid, fault(None, refusal.to_string()))
        }
        Err(Halt::Fault(problems)) => sweep.halt(Status::Invalid, problems),
        Err(Halt::Interrupted(problems)) => sweep.halt(Status::Interrupted, problems),
    }
    let saved = out
        .write(SWEEP_FILE, to_json(&sweep).as_bytes())
        .and_then(|()| out.write(SWEEP_PAGE, report::html::sweep(&sweep).as_bytes()));
    Ok(Swept { sweep, out, saved })
}

impl Tour<'_> {
    /// An invalid point ends the sweep only if it leaves the agents unfit for the next.
    async fn visit_all(&mut self, cluster: &Cluster) -> Result<(), Halt> {
        let (names, hosts): (Vec<_>, Vec<_>) =
            cluster.members.iter().map(|m| (m.name.clone(), m.host.clone())).unzip();
        let shape = ClusterShape::Joined { names: &names, hosts: &hosts };
        self.course.resolve(shape).map_err(|error| Halt::Refused(error.into()))?;
        while let Some(stop) = self.course.next() {
            if cluster.members.iter().any(|member| member.is_gone() || member.is_busy()) {
                let message = "the sweep ended early, since a node is lost or stalled";
                return Err(Halt::Fault([fault(None, message), cluster.lost_nodes()].concat()));
            }
            let status = self.visit(cluster, stop).await.map_err(Halt::Refused)?;
            if status == Status::Interrupted {
                return Err(Halt::Interrupted(Vec::new()));
            }
        }
        Ok(())
    }

    async fn visit(&mut self, cluster: &Cluster, stop: Stop) -> Result<Status, Refusal> {
        let Stop { value, folder, plan } = stop;
        let name = printable(&format!("{}={value}", self.sweep.key));
        tracing::info!("point {}: {name}", self.sweep.points.len() + 1);
        let out = OutputFolder::claim(&self.out.path.join(&folder), &POINT_FILES)?;
        let mut sides = [Side::new(System { plan, out }, self.settings, cluster.clock.clone())];
        sides[0].save_unfinished(None)?;
        let halt = conduct(cluster, &mut sides, self.settings, self.interrupt).await;
        let [side] = sides;
        if let Some(Halt::Refused(refusal)) = halt {
            side.discard();
            return Err(refusal);
        }
        let Finished { result, mut out, unsaved } = side.finish(Some(cluster), halt.as_ref());
        tracing::info!("{name}: {}", report::text::verdict(&result));
        self.sweep.add(value, folder, report::text::setting(&result), &result);
        self.course.record(&result, &mut self.sweep);
        unsaved.map_or(Ok(()), Err)?;
        out.write(REPORT_FILE, report::html::render(&result).as_bytes())?;
        self.save_unfinished()?;
        Ok(result.status)
    }

    /// Until the sweep ends, its file says that it hasn't, in case the coordinator is killed.
    fn save_unfinished(&mut self) -> Result<(), StoreError> {
        let mut sweep = self.sweep.clone();
        let message = "the sweep has not ended: it is still going, or its coordinator was killed";
        sweep.halt(Status::Invalid, fault(None, message));
        self.out.write(SWEEP_FILE, to_json(&sweep).as_bytes())
    }
}
