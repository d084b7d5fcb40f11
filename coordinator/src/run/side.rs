//! One storage system's part in a run: its plan, its folders, its tallies and its result.

use std::time::{Duration, SystemTime};

use stallbench_common::VERSION;
use stallbench_common::clock::ClusterTime;
use stallbench_common::job::Task;
use stallbench_common::place::Place;
use stallbench_common::plan::{ClusterShape, Footprint, Plan, PlanError};
use stallbench_common::token::random_bytes;

use super::company::Company;
use super::drill::Drill;
use super::group::Turn;
use super::preflight::{Sites, place_of};
use super::{Finished, Halt, Settings, System, space};
use crate::cluster::{Cluster, ClusterClock, Fault, Goal, fault};
use crate::merge::Tally;
use stallbench_results::analysis;
use stallbench_results::result::{
    FORMAT, Node, OutputFolder, RunFacts, RunResult, Status, StoreError, Warning, code,
};

/// How long one operation of the cleanup may hang: after a good run, and after a bad one.
const CLEANUP_PATIENCE: Duration = Duration::from_secs(120);
const HASTY_PATIENCE: Duration = Duration::from_secs(5);

pub struct Side {
    /// Tells it from the other side in progress lines.
    pub heading: &'static str,
    plan: Plan,
    out: OutputFolder,
    settings: Settings,
    facts: RunFacts,
    nonce: u64,
    clock: ClusterClock,
    began: ClusterTime,
    footprints: Vec<Footprint>,
    tallies: Vec<Tally>,
    sites: Sites,
    drill: Drill,
    /// Preflight has passed.
    fit: bool,
    leftovers: Vec<String>,
    warnings: Vec<Warning>,
}

/// "20260131-093000", in UTC.
pub fn compact_time(time: SystemTime) -> String {
    let text = humantime::format_rfc3339_seconds(time).to_string();
    text.replace(['-', ':', 'Z'], "").replace('T', "-")
}

impl Side {
    pub fn new(System { plan, out }: System, settings: &Settings, clock: ClusterClock) -> Self {
        let now = SystemTime::now();
        let started_at = humantime::format_rfc3339_seconds(now).to_string();
        let id = format!("{}-{:08x}", compact_time(now), u32::from_le_bytes(random_bytes()));
        let nonce = u64::from_le_bytes(random_bytes());
        let facts = RunFacts {
            id: id.clone(),
            version: VERSION.into(),
            started_at,
            duration: 0.0,
            command: settings.command.clone(),
            nonce: format!("{nonce:016x}"),
            repeats: settings.repeats,
        };
        Self {
            heading: "",
            plan,
            out,
            settings: settings.clone(),
            facts,
            nonce,
            began: clock.now(),
            clock,
            footprints: Vec::new(),
            tallies: Vec::new(),
            sites: Sites::new(id, settings.stall_timeout),
            drill: Drill::default(),
            fit: false,
            leftovers: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn resolve(&mut self, cluster: &Cluster) -> Result<(), PlanError> {
        let (names, hosts): (Vec<_>, Vec<_>) =
            cluster.members.iter().map(|m| (m.name.clone(), m.host.clone())).unzip();
        (self.plan, self.footprints) =
            self.plan.resolve(ClusterShape::Joined { names: &names, hosts: &hosts })?;
        for (planned, footprint) in self.plan.workloads.iter().zip(&self.footprints) {
            let mut tally = Tally::new(
                planned.clone(),
                footprint.nodes.iter().map(|node| names[*node].clone()).collect(),
            );
            tally.simulated = place_of(&self.plan, planned) == Place::Null;
            tally.client_memory = footprint.client_memory.unwrap_or(0);
            tally.working_set = footprint.bytes;
            tally.put_size = self.plan.put_size(planned, footprint);
            tally.run_began = self.began;
            self.tallies.push(tally);
        }
        Ok(())
    }

    pub async fn preflight(&mut self, cluster: &Cluster) -> Result<(), Fault> {
        cluster.live.begin("checking the targets".into(), Goal::Unknown);
        self.sites.inspect(cluster, &self.plan, &self.footprints).await?;
        let mut footprints = self.footprints.clone();
        for (workload, footprint) in footprints.iter_mut().enumerate() {
            let (turn, tallies, _) = self.turn(cluster, 0);
            let alone = Company::of(1, &cluster.clock).remove(0);
            if !turn.driver(workload, &mut tallies[workload], alone).needs_space().await? {
                (footprint.space, footprint.inodes) = (0, 0);
            }
        }
        self.warnings =
            space::check(cluster, &self.sites, &self.plan, &footprints, self.settings.keep)?;
        self.fit = true;
        self.save_meanwhile(cluster);
        Ok(())
    }

    fn turn<'a>(
        &'a mut self,
        cluster: &'a Cluster,
        repeat: u32,
    ) -> (Turn<'a>, &'a mut [Tally], &'a mut Drill) {
        let Self { sites, plan, footprints, settings, nonce, tallies, drill, heading, .. } = self;
        (
            Turn { cluster, sites, plan, footprints, settings, heading, nonce: *nonce, repeat },
            tallies,
            drill,
        )
    }

    pub async fn measure(
        &mut self,
        cluster: &Cluster,
        group: &[usize],
        repeat: u32,
    ) -> Result<(), Fault> {
        let (turn, tallies, drill) = self.turn(cluster, repeat);
        turn.run(group, tallies, drill).await
    }

    /// Undoes the events of a run that has ended early.
    pub async fn end_drill(&mut self) {
        let (incidents, problems) = self.drill.wind_up().await;
        self.tallies.iter_mut().for_each(|tally| tally.add_incidents(&incidents));
        self.warnings.extend(
            problems.into_iter().map(|p| Warning::new(code::DRILL_CUT_SHORT, None, p.message)),
        );
    }

    /// A failure here spoils no figure, so it only leaves a warning and the folder's name.
    pub async fn clean_up(&mut self, cluster: &Cluster, hasty: bool) {
        let patience =
            self.settings.stall_timeout.min(if hasty { HASTY_PATIENCE } else { CLEANUP_PATIENCE });
        // A run that failed its preflight has written nothing worth keeping.
        let keep = self.settings.keep && self.fit;
        let (leftovers, problems) =
            self.sites.vacate(cluster, Task::CleanUp { keep }, patience).await;
        self.leftovers = if keep { self.sites.folders(cluster) } else { leftovers };
        self.warnings.extend(problems.into_iter().take(4).map(|problem| {
            let message = format!(
                "cleanup failed on {}: {}",
                problem.node.unwrap_or_default(),
                problem.message
            );
            Warning::new(code::CLEANUP_FAILED, None, message)
        }));
    }

    /// Until the run ends, its result says that it hasn't, in case the coordinator is killed.
    pub fn save_unfinished(&mut self, cluster: Option<&Cluster>) -> Result<(), StoreError> {
        let unfinished =
            fault(None, "the run has not ended: it is still going, or its coordinator was killed");
        let mut result = self.result(cluster, Status::Invalid, unfinished);
        result.leftovers = cluster.map(|cluster| self.sites.folders(cluster)).unwrap_or_default();
        self.out.save(&result)
    }

    pub fn save_meanwhile(&mut self, cluster: &Cluster) {
        if let Err(error) = self.save_unfinished(Some(cluster)) {
            tracing::warn!("{error}");
        }
    }

    pub fn discard(mut self) {
        self.out.discard();
    }

    pub fn finish(mut self, cluster: Option<&Cluster>, halt: Option<&Halt>) -> Finished {
        let result = match halt {
            None => self.result(cluster, Status::Passed, Fault::new()),
            Some(Halt::Fault(problems)) => self.result(cluster, Status::Invalid, problems.clone()),
            Some(Halt::Interrupted(problems)) => {
                let signal = fault(None, "the run was interrupted by a signal");
                self.result(cluster, Status::Interrupted, [signal, problems.clone()].concat())
            }
            Some(Halt::Refused(refusal)) => {
                self.result(cluster, Status::Invalid, fault(None, refusal.to_string()))
            }
        };
        Finished { unsaved: self.out.save(&result).err(), result, out: self.out }
    }

    fn result(&self, cluster: Option<&Cluster>, status: Status, problems: Fault) -> RunResult {
        let members = cluster.iter().flat_map(|cluster| &cluster.members).enumerate();
        let nodes = members.map(|(number, member)| {
            let (clock_offset, clock_error) = *member.clock.lock();
            let (name, address, host) =
                (member.name.clone(), member.address.to_string(), member.host.clone());
            Node {
                name,
                address,
                clock_offset,
                clock_error,
                host,
                targets: self.sites.disclosure(&self.plan, number),
            }
        });
        let mut result = RunResult {
            format: FORMAT,
            status,
            limits_checked: 0,
            limits: Vec::new(),
            problems,
            lost_nodes: cluster
                .filter(|c| c.outlives_losses() && status.is_valid())
                .map(Cluster::lost_nodes)
                .unwrap_or_default(),
            warnings: self.warnings.clone(),
            leftovers: self.leftovers.clone(),
            run: RunFacts {
                duration: self.clock.now().since(self.began).as_secs_f64(),
                ..self.facts.clone()
            },
            plan: self.plan.clone(),
            nodes: nodes.collect(),
            workloads: self
                .tallies
                .iter()
                .filter_map(|tally| tally.result(self.settings.repeats))
                .collect(),
        };
        analysis::conclude(&mut result).expect("the limits were checked before the run");
        result
    }
}
