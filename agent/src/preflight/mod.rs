//! Preflight of a target on one node: whether the node sees it, what the mount can do, and whether
//! data comes back as it was written.

mod fill;
mod names;
mod operations;
mod transfers;

use stallbench_common::facts::TargetFacts;
use stallbench_common::job::PreflightStep;
use stallbench_common::node_report::NodeReport;
use stallbench_common::op::Op;
use stallbench_common::plan::Pinning;

use crate::engine::Ring;
use crate::failure::Outcome;
use crate::phase::Phase;
use crate::storage::{Directory, PlaceInfo, Storage};
use crate::worker::{IoRules, WorkerPool};

pub struct Preflight<'a> {
    phase: &'a Phase,
    target: &'a dyn Directory,
    /// The name of the run's folder.
    run: &'a str,
    node: u32,
}

fn report(target: Option<TargetFacts>) -> NodeReport {
    NodeReport { target, ..NodeReport::default() }
}

fn worker_pool<'a>(
    phase: &'a Phase,
    storage: &'a dyn Storage,
    rules: IoRules,
    info: &'a PlaceInfo,
) -> WorkerPool<'a> {
    let (pin, read_witness, write_witness) = (Pinning::None, &info.witness, &info.witness);
    WorkerPool {
        phase,
        storage,
        rules,
        pin,
        gpu: None,
        position: 0,
        nodes: 1,
        monitor: None,
        read_witness,
        write_witness,
    }
}

impl<'a> Preflight<'a> {
    pub fn new(phase: &'a Phase, target: &'a dyn Directory, run: &'a str, node: u32) -> Self {
        Self { phase, target, run, node }
    }

    /// Checks that this node sees the run's folder, which another node made, and learns what it can
    /// do there.
    pub fn inspect(&self, direct: bool) -> Outcome<(NodeReport, PlaceInfo)> {
        let Self { phase, target, run, node } = *self;
        names::await_run_folder(phase, target, run)?;
        phase.note_progress(Op::Write)?;
        let (mut facts, mut info) =
            target.inspect_target(run, &format!(".trial-{node}"), direct, phase.clock())?;
        // Only a mounted filesystem has any.
        if let Some(capabilities) = &mut facts.capabilities {
            let (folder, name) = (target.child(run)?, format!(".operations-{node}"));
            let storage = folder.make_child(&name)?.into_storage(None);
            capabilities.unsupported = operations::unsupported(phase, &*storage)?;
            capabilities.io_uring = Ring::is_available();
            if direct && capabilities.io_uring {
                capabilities.io_uring_alignment = transfers::io_uring_alignment(phase, &*storage);
            }
            drop(storage);
            folder.remove_tree(&name, &mut || phase.note_progress(Op::Remove))?;
            info.capabilities = capabilities.clone();
        }
        info.needs_single_writer = facts.needs_single_writer();
        Ok((report(Some(facts)), info))
    }

    /// `info` is what `inspect` has learned.
    pub fn perform(&self, step: PreflightStep, info: &PlaceInfo) -> Outcome<NodeReport> {
        self.phase.note_progress(Op::Open)?;
        let (folder, done) = (|| self.target.child(self.run), |()| report(None));
        match step {
            PreflightStep::Describe => self.target.describe().map(report),
            PreflightStep::SetStripes(stripes) => folder()?.set_stripes(stripes).map(done),
            PreflightStep::MakeName(number) => names::make(&*folder()?, number).map(done),
            PreflightStep::AwaitName(number) => {
                let delay = names::delay(self.phase, &*folder()?, number)?;
                let name_delay = Some(delay.as_secs_f64());
                Ok(report(Some(TargetFacts { name_delay, ..TargetFacts::default() })))
            }
            PreflightStep::Fill(round) => {
                fill::write(self.phase, &*folder()?, self.node, round, info).map(done)
            }
            PreflightStep::RemoveFill { of_all_nodes } => {
                fill::remove(self.phase, &*folder()?, (!of_all_nodes).then_some(self.node))
                    .map(done)
            }
            PreflightStep::TryTransfers(trial) => {
                let (storage, name) =
                    (folder()?.into_storage(None), format!(".transfers-{}", self.node));
                transfers::write_and_read(self.phase, &*storage, &name, trial, info).map(done)
            }
        }
    }
}
