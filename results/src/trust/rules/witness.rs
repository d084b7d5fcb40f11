//! Bytes that the kernel's counters did not see on their way to or from the storage.

use stallbench_common::facts::WitnessTrial;
use stallbench_common::metric::{Basis, Definition, Requirement, format_proven};
use stallbench_common::plan::CachePolicy;
use stallbench_common::witness::{Counter, Direction};

use super::completeness::Simulated;
use super::reads::{RamFilesystem, SparseDataset, is_in_ram, mount_cache, probe_explains};
use super::writes::{OverwrittenWrites, UnsyncedWrites};
use crate::result::WorkloadResult;
use crate::trust::finding::{Caveat, Effect, Finding};
use crate::trust::mount_cache::MountCache;
use crate::trust::proof::{ENOUGH, Proof, is_daemon_unseen};
use crate::trust::rule::{Rule, Subject};

const OTHER_TARGET: &str = "choose a target whose bytes reach a disk or cross a network";
const WRITE_REMEDY: &str =
    "mount so that an fsync sends the data: without a write-back cache, and not `volatile`";

/// A sentence to append to a remedy, or nothing.
fn daemon_remedy(may_miss_daemon: bool) -> &'static str {
    match may_miss_daemon {
        true => ". If the mount has no cache, run the agent in its daemon's network namespace",
        false => "",
    }
}

fn has_no_counter(subject: &Subject) -> bool {
    subject.workload.witness.as_ref().is_some_and(|names| names.contains(Counter::Nothing.name()))
}

/// `what` names the I/O. It warns only if a repeat falls short of `ENOUGH`.
fn shortfall(subject: &Subject, proof: Proof, what: &str, remedy: &str) -> Option<Finding> {
    let (worst, (of_node, node)) = (proof.worst(subject), proof.worst_node(subject)?);
    let (share, place) = match worst {
        _ if worst >= ENOUGH && of_node < ENOUGH => (of_node, format!(" on {node}")),
        _ if worst.min(of_node) < 1.0 => (worst, String::new()),
        _ => return None,
    };
    let alone = proof.witnessed(&subject.overall).unwrap_or(1.0);
    let may_miss_daemon = proof.may_miss_daemon(subject);
    let cause = match subject.workload.witness.as_deref() {
        _ if has_no_counter(subject) => "no counter of the kernel's follows this target".into(),
        _ if share >= ENOUGH => "a cache on the client had the rest".into(),
        _ if may_miss_daemon => {
            "either the FUSE daemon has a cache, or the agent can't see its traffic".into()
        }
        Some(witness) if alone >= ENOUGH && subject.result.plan.has_neighbours(subject.planned) => {
            format!(
                "the counter `{witness}` saw too few bytes for all workloads alongside, and can't \
                 tell whose are missing"
            )
        }
        Some(witness) => {
            format!("the counter `{witness}` saw no more, so a cache on the client had the rest")
        }
        None => "the page cache had the rest".into(),
    };
    let percent = format_proven(share);
    let reason = format!("only {percent} of the {what}{place} are shown to have reached storage");
    let remedy = if has_no_counter(subject) { OTHER_TARGET } else { remedy };
    let advice = format!("{reason}: {cause}; {remedy}{}", daemon_remedy(may_miss_daemon));
    let finding = proof.finding(subject, reason, Some(Caveat::Unwitnessed));
    let is_meant = subject.planned.common.cache == CachePolicy::Keep;
    Some(if worst < ENOUGH && !is_meant { finding.warn(advice) } else { finding.advise(advice) })
}

/// Fewer bytes came from the storage than were read.
pub struct UnwitnessedReads;

impl Rule for UnwitnessedReads {
    fn code(&self) -> &'static str {
        "unwitnessed_reads"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        subject.workload.cache?;
        if probe_explains(subject) || is_in_ram(subject) || SparseDataset.check(subject).is_some() {
            return None;
        }
        let remedy = match mount_cache(subject) {
            Some(MountCache::FuseBuffers) => MountCache::FuseBuffers.remedy(),
            _ if subject.views.iter().any(|view| view.may_have_own_cache()) => {
                "mount without the client's own cache, or read far more than it holds".into()
            }
            _ => format!("{}read far more than the clients' caches hold", subject.direct_advice()),
        };
        shortfall(subject, Proof::of_reads(subject), "reads", &remedy)
    }
}

/// Fewer bytes had reached the storage, by the end of the fsync, than were written.
pub struct UnwitnessedWrites;

impl Rule for UnwitnessedWrites {
    fn code(&self) -> &'static str {
        "unwitnessed_writes"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let is_explained =
            UnsyncedWrites.check(subject).or(OverwrittenWrites.check(subject)).is_some();
        if is_explained || (is_in_ram(subject) && subject.planned.second_target().is_none()) {
            return None;
        }
        let remedy = match mount_cache(subject) {
            Some(MountCache::FuseBuffers) => MountCache::FuseBuffers.remedy(),
            _ => WRITE_REMEDY.into(),
        };
        shortfall(subject, Proof::of_writes(subject), "writes", &remedy)
    }
}

/// The same for the drain of a staged checkpoint.
pub struct UnwitnessedDrain;

impl Rule for UnwitnessedDrain {
    fn code(&self) -> &'static str {
        "unwitnessed_drain"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        shortfall(subject, Proof::of_drain(Direction::Write), "drain's writes", WRITE_REMEDY)
    }
}

/// A drain read its checkpoint from a cache. It is meant to, so this affects only its read figures.
pub struct CachedDrain;

impl Rule for CachedDrain {
    fn code(&self) -> &'static str {
        "cached_drain"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let remedy = "put the limit on `drain_write_throughput` or `drain_max`";
        let mut finding =
            shortfall(subject, Proof::of_drain(Direction::Read), "drain's reads", remedy)?;
        (finding.is_warning, finding.caveat) = (false, None);
        Some(finding)
    }
}

/// Nothing can show that the target's I/O reaches storage.
pub struct NoWitness;

impl NoWitness {
    /// No counter follows the target, and the workload has no bytes of its own to be judged by.
    fn counts_nothing(subject: &Subject) -> bool {
        subject.coherence().is_none()
            && !subject.workload.kind.declaration().moves_data
            && subject.views.iter().any(|view| view.witness_trial == WitnessTrial::NotFollowed)
    }
}

impl Rule for NoWitness {
    fn code(&self) -> &'static str {
        "no_witness"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        // What a second mount sees needs no other witness.
        if subject.coherence().is_some() {
            return None;
        }
        let has = |trial| subject.views.iter().any(|view| view.witness_trial == trial);
        let effect = subject.effect_of_cache();
        let finding = Finding::flattering(effect, "nothing shows that its I/O reached storage");
        if has(WitnessTrial::NotTried) && subject.views.iter().any(|view| view.is_fuse()) {
            let advice = "a FUSE client may cache anything, and this result has no witness; run it \
                          again with this release";
            let finding = finding.only(Definition::depends_on_storage);
            return Some(finding.labelled(Caveat::Unwitnessed).advise(advice));
        }
        if has(WitnessTrial::NotFollowed) && !is_in_ram(subject) {
            // Figures that rest on bytes are judged by the count of the run itself.
            let of_bytes = match subject.workload.kind.declaration().moves_data {
                true => Basis::READS | Basis::WRITES | Basis::DRAIN_READS | Basis::DRAIN_WRITES,
                false => Basis::empty(),
            };
            let finding =
                finding.only(move |m| m.depends_on_storage() && !m.rests_on.intersects(of_bytes));
            let advice = format!(
                "no counter of the kernel's saw preflight's trial reach storage, so the client may \
                 answer by itself; mount without its write-back cache, or {OTHER_TARGET}{}",
                daemon_remedy(subject.views.iter().copied().any(is_daemon_unseen))
            );
            return Some(match Self::counts_nothing(subject) {
                true => finding.labelled(Caveat::Unwitnessed).warn(advice),
                false => finding.advise(advice),
            });
        }
        has(WitnessTrial::ProbeOnly).then(|| {
            Finding::note(
                "nothing witnessed its bytes, since no counter of the kernel's follows this \
                 filesystem; only the page-cache probe vouches for them",
            )
        })
    }
}

/// A workload alongside kept its I/O on the clients, and so put less load on the storage than planned.
pub struct UnwitnessedNeighbour;

impl Rule for UnwitnessedNeighbour {
    fn code(&self) -> &'static str {
        "unwitnessed_neighbour"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        subject.value("contended_fraction")?;
        let others =
            subject.neighbours().filter(|(keys, _)| keys.common.cache != CachePolicy::Keep);
        let is_short = |other: &&WorkloadResult| {
            let mut shares = Direction::BOTH.iter().filter_map(|d| other.value(d.proven_metric()));
            let causes: [&dyn Rule; 4] =
                [&Simulated, &RamFilesystem, &UnsyncedWrites, &OverwrittenWrites];
            let has_cause = |other: Subject| {
                causes.iter().any(|rule| rule.check(&other).is_some())
                    || NoWitness::counts_nothing(&other)
            };
            shares.any(|share| share < ENOUGH)
                || Subject::new(subject.result, other).is_some_and(has_cause)
        };
        let name = &others.map(|(_, other)| other).find(is_short)?.name;
        let reason = format!("the I/O of `{name}` alongside is not shown to have reached storage");
        let finding = Finding::flattering(Effect::NoEvidence, reason);
        let finding = finding.only(|metric| {
            metric.requires == Some(Requirement::Neighbours) && metric.depends_on_storage()
        });
        Some(
            finding
                .advise(format!("follow the warnings of `{name}`, or give it `cache = \"keep\"`")),
        )
    }
}
