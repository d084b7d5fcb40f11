//! Which of a run's kept files can be read back later, and what the outcome amounts to.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use stallbench_common::plan::{Files, Kind, Stream, Workload, Written};
use stallbench_common::readback::Readback;
use stallbench_common::witness::Direction;

use crate::result::{Labels, Problem, RunResult};
use crate::trust::proof::ENOUGH;

/// A write that a power cut tears is torn at a multiple of this.
const SECTOR: u64 = 512;

/// What `stallbench verify` found.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct KeptVerification {
    /// True only if something was checked, and there is no flaw and no problem.
    pub intact: bool,
    /// The id of the run whose result was given.
    pub run: String,
    /// The labels of that run.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    pub checked_bytes: u64,
    pub bad_bytes: u64,
    pub workloads: Vec<KeptWorkload>,
    /// Why the check could not be made or finished.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct KeptWorkload {
    pub name: String,
    #[serde(flatten)]
    pub found: Readback,
    /// What could not be checked, and why.
    pub unchecked: Vec<String>,
    /// The run never synced some of the checked data, so a power cut may rightly lose it.
    pub unsynced: bool,
}

/// One workload's files to check. `outcome` starts with what can't be checked.
pub struct Selection {
    pub planned: Workload,
    pub written: Vec<Written>,
    pub outcome: KeptWorkload,
}

/// One selection for each workload that writes files of its own.
pub fn select(result: &RunResult) -> Vec<Selection> {
    let writes =
        |planned: &&Workload| planned.dataset().is_none() && planned.writers().next().is_none();
    result.plan.workloads.iter().filter(writes).map(|planned| select_of(result, planned)).collect()
}

fn select_of(result: &RunResult, planned: &Workload) -> Selection {
    let measured = result.workload(&planned.common.name);
    let (mut written, mut gaps) = (Vec::new(), Vec::new());
    match measured {
        None if result.not_run.contains(&planned.common.name) => {
            gaps.push("everything: the run left it out")
        }
        None => gaps.push("everything: it had not started when the result was last saved"),
        Some(measured) if !measured.kept.is_empty() => {}
        Some(measured) if measured.complete => gaps.push(
            "everything: the result records no kept files. It ran without --keep, removed its \
             files itself, or is from release 0.1.0",
        ),
        Some(_) => gaps.push(
            "everything: it ran without --keep, or nothing that it keeps was durable when the \
             result was last saved",
        ),
    }
    for kept in measured.iter().flat_map(|measured| &measured.kept) {
        if let Some(reason) = obstacle(result, planned, kept) {
            gaps.push(reason);
            continue;
        }
        gaps.extend((!kept.lost.is_empty()).then_some("the files of the nodes that were lost"));
        gaps.extend((!kept.finished).then_some(match kept.files {
            Files::Checkpoints { .. } => "any checkpoint that was not yet committed",
            _ => {
                "the writes of the phases that had not ended: their blocks may have either version"
            }
        }));
        written.push(kept.clone());
    }
    if matches!(planned.kind, Kind::Stage(_))
        && measured.is_some_and(|m| !m.complete && m.kept.len() == 1)
    {
        gaps.push("the copy, which was not finished");
    }
    gaps.dedup();
    let outcome = KeptWorkload {
        name: planned.common.name.clone(),
        unchecked: gaps.into_iter().map(Into::into).collect(),
        unsynced: written.iter().any(|kept| !kept.durable),
        ..KeptWorkload::default()
    };
    Selection { planned: planned.clone(), written, outcome }
}

/// Why the right content of these files is unknown, if it is.
fn obstacle(result: &RunResult, planned: &Workload, kept: &Written) -> Option<&'static str> {
    match &planned.kind {
        _ if kept.nodes.is_empty() => Some("files of which the result names no writer"),
        _ if !kept.durable && !result.status.is_valid() => {
            Some("what it never synced, since the run did not end normally")
        }
        Kind::Stream(spec) if !spec.has_known_versions(&planned.common) => Some(
            "everything: without `verify`, its writes could reach a block in any order or size",
        ),
        Kind::Stream(spec) if !kept.finished && !is_in_sectors(spec, planned) => Some(
            "everything: it was rewriting blocks that are not whole sectors, which may be torn",
        ),
        _ => None,
    }
}

fn is_in_sectors(spec: &Stream, planned: &Workload) -> bool {
    let sizes =
        [spec.largest_block(&planned.common), spec.offset, spec.rank_stride.unwrap_or_default()];
    sizes.iter().all(|size| size.0 % SECTOR == 0) && spec.segment_bytes().is_multiple_of(SECTOR)
}

/// Notes where a cache that eviction doesn't empty may answer the agents on `hosts`, because the run
/// used the same clients. Returns a problem for each workload whose writes may never have left them.
pub fn doubt_caches(
    result: &RunResult,
    selections: &mut [Selection],
    hosts: &BTreeSet<&str>,
) -> Vec<Problem> {
    let clients = Vec::from_iter(result.nodes.iter().filter(|n| hosts.contains(&*n.host.hostname)));
    let mut problems = Vec::new();
    for Selection { written, outcome, .. } in selections {
        let has_own_cache = |kept: &Written| {
            let mut views = clients.iter().flat_map(|node| node.views(&kept.target));
            views.any(|view| view.may_have_own_cache())
        };
        if !written.iter().any(has_own_cache) {
            continue;
        }
        let (name, remedy) = (&outcome.name, "verify from hosts that took no part in the run");
        let proven = result.workload(name).and_then(|w| w.value(Direction::Write.proven_metric()));
        if proven.is_some_and(|share| share < ENOUGH) && !outcome.unsynced {
            let message = format!(
                "{name}: its writes were not seen to leave the clients, whose caches may have \
                 answered this check; {remedy}"
            );
            problems.push(Problem::new(None, message));
        } else {
            outcome.unchecked.push(format!("whether the clients' own caches answered; {remedy}"));
        }
    }
    problems
}

/// Kept data is intact only on evidence, so having checked nothing is a problem.
pub fn conclude(
    result: &RunResult,
    selections: Vec<Selection>,
    mut problems: Vec<Problem>,
) -> KeptVerification {
    let workloads = Vec::from_iter(selections.into_iter().map(|selection| selection.outcome));
    let all = || workloads.iter().map(|workload| &workload.found);
    let has_flaws = all().any(|found| found.flaw_count() > 0);
    let has_checked = all().any(|found| found.checked_bytes > 0 || found.checked_names > 0);
    if !has_checked && !has_flaws && problems.is_empty() {
        problems.push(Problem::new(None, "nothing could be checked"));
    }
    KeptVerification {
        intact: !has_flaws && problems.is_empty(),
        run: result.run.id.clone(),
        labels: result.run.labels.clone(),
        checked_bytes: all().map(|found| found.checked_bytes).sum(),
        bad_bytes: all().map(|found| found.bad_bytes).sum(),
        workloads,
        problems,
    }
}
