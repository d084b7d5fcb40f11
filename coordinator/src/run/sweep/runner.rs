//! Runs a sweep's points in order, and saves the sweep after each.

use stallbench_common::text::printable;
use stallbench_results::analysis::sweep::Sweep;
use stallbench_results::result::{
    Problem, REPORT_FILE, RESULT_FILE, RunResult, SWEEP_FILE, Status,
};

use super::strategy::{PlannedPoint, SweepStrategy};
use crate::cluster::{Cluster, fault};
use crate::launch::Agents;
use crate::run::environment::Environment;
use crate::run::error::{EarlyExit, Refusal};
use crate::run::lifecycle::measure_and_clean_up;
use crate::run::output_folder::{OutputFolder, StoreError};
use crate::run::request::{Finished, Settings, System};
use crate::run::session::Session;
use crate::run::system::SystemRun;

/// A point's folder must hold none of these yet.
const POINT_FILES: [&str; 2] = [RESULT_FILE, REPORT_FILE];

/// Lets the caller put each point into words. The coordinator renders no reports.
pub trait PointReporter {
    /// One line on a point's nodes, targets and repeats, which is saved in the sweep.
    fn setting(&self, result: &RunResult) -> String;

    /// Called after each point. `name` is `KEY=VALUE`.
    fn report(&self, name: &str, point: &mut Finished);
}

pub struct Request {
    pub strategy: Box<dyn SweepStrategy>,
    pub reporter: Box<dyn PointReporter>,
    pub out: OutputFolder,
    pub agents: Agents,
    pub settings: Settings,
}

pub struct FinishedSweep {
    pub sweep: Sweep,
    pub out: OutputFolder,
    pub is_saved: bool,
}

struct SweepRunner<'a> {
    strategy: &'a mut dyn SweepStrategy,
    reporter: &'a dyn PointReporter,
    sweep: Sweep,
    out: OutputFolder,
    settings: &'a Settings,
    environment: &'a Environment,
}

pub async fn run(
    Request { mut strategy, reporter, out, agents, settings }: Request,
    environment: Environment,
) -> Result<FinishedSweep, Refusal> {
    strategy.check_for(agents.expected().count())?;
    for point in strategy.known_points() {
        OutputFolder::claim(&out.path.join(&point.folder), &POINT_FILES)?;
    }
    let session = Session::open(agents, &settings, &environment)?;
    let started_at = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    let sweep = strategy.empty_sweep(&settings.command, started_at);
    let mut runner = SweepRunner {
        strategy: &mut *strategy,
        reporter: &*reporter,
        sweep,
        out,
        settings: &settings,
        environment: &environment,
    };
    runner.save_unfinished()?;
    runner.out.allow_moving();
    let outcome = match session.wait_for_agents(settings.join_timeout).await {
        Ok(cluster) => runner.run_points(&cluster).await,
        Err(early_exit) => Err(early_exit),
    };
    session.close().await;

    let SweepRunner { mut sweep, mut out, .. } = runner;
    match outcome {
        Ok(()) => {}
        Err(EarlyExit::Refused(refusal)) if sweep.points.is_empty() => {
            out.discard();
            return Err(refusal);
        }
        Err(EarlyExit::Refused(refusal)) => {
            sweep.halt(Status::Invalid, fault(None, refusal.to_string()))
        }
        Err(EarlyExit::Fault(problems)) => sweep.halt(Status::Invalid, problems),
        Err(EarlyExit::Interrupted(problems)) => sweep.halt(Status::Interrupted, problems),
    }
    let saved = out.save_as(SWEEP_FILE, &sweep);
    if let Err(error) = &saved
        && sweep.status.is_valid()
    {
        sweep.halt(Status::Invalid, fault(None, error.to_string()));
    }
    Ok(FinishedSweep { sweep, out, is_saved: saved.is_ok() })
}

impl SweepRunner<'_> {
    /// An invalid point ends the sweep only if it leaves a node lost or stalled.
    async fn run_points(&mut self, cluster: &Cluster) -> Result<(), EarlyExit> {
        self.strategy.resolve(cluster.shape()).map_err(|error| EarlyExit::Refused(error.into()))?;
        while let Some(point) = self.strategy.next() {
            if cluster.agents.iter().any(|agent| agent.is_gone() || agent.is_busy()) {
                let message = "the sweep ended early, since a node is lost or stalled";
                return Err(EarlyExit::Fault(
                    [fault(None, message), cluster.lost_nodes()].concat(),
                ));
            }
            let status = self.run_point(cluster, point).await.map_err(EarlyExit::Refused)?;
            if status == Status::Interrupted {
                return Err(EarlyExit::Interrupted(Vec::new()));
            }
        }
        Ok(())
    }

    async fn run_point(
        &mut self,
        cluster: &Cluster,
        point: PlannedPoint,
    ) -> Result<Status, Refusal> {
        let PlannedPoint { value, folder, plan } = point;
        let name = printable(&format!("{}={value}", self.sweep.key));
        tracing::info!("point {}: {name}", self.sweep.points.len() + 1);
        cluster.live.begin_point(name.clone());
        let mut out = OutputFolder::claim(&self.out.path.join(&folder), &POINT_FILES)?;
        out.allow_moving();
        let mut systems = [SystemRun::new(
            System { plan, out, earlier: None },
            self.settings,
            cluster.clock.clone(),
        )?];
        systems[0].save_first()?;
        let early_exit =
            measure_and_clean_up(cluster, &mut systems, self.settings, self.environment).await;
        let [system] = systems;
        if let Some(EarlyExit::Refused(refusal)) = early_exit {
            system.discard();
            return Err(refusal);
        }
        let mut finished = system.finish(Some(cluster), early_exit.as_ref()).await;
        let result = &finished.result;
        self.sweep.add(value, folder, self.reporter.setting(result), result);
        self.strategy.record(result, &mut self.sweep);
        self.reporter.report(&name, &mut finished);
        self.save_unfinished()?;
        Ok(finished.result.status)
    }

    /// Saves the sweep marked as unfinished, which is what remains if the coordinator is killed.
    fn save_unfinished(&mut self) -> Result<(), StoreError> {
        let mut sweep = self.sweep.clone();
        sweep.halt(Status::Invalid, vec![Problem::not_ended("sweep")]);
        self.out.save_as(SWEEP_FILE, &sweep)
    }
}
