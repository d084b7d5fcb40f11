//! Writes that may have stayed in the clients' RAM.

use stallbench_common::histogram::Histogram;
use stallbench_common::metric::Unit::{Ratio, Seconds};
use stallbench_common::metric::{Basis, DRAIN, Requirement};
use stallbench_common::op::Op;

use crate::result::Round;
use crate::trust::finding::{Caveat, Effect, Finding};
use crate::trust::proof::{ENOUGH, Proof};
use crate::trust::rule::{Rule, Subject};

/// Buffered writes were never synced.
pub struct UnsyncedWrites;

impl Rule for UnsyncedWrites {
    fn code(&self) -> &'static str {
        "unsynced_writes"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        subject.value("write_bytes")?;
        if !subject.is_buffered() || subject.planned.syncs_writes() {
            return None;
        }
        // A network filesystem may flush on close. A local one counts a page once it is dirty.
        let is_remote = !subject.views.iter().any(|view| view.is_on_block_device());
        if is_remote && subject.has_witness() && Proof::of_writes(subject).worst(subject) >= ENOUGH
        {
            return None;
        }
        let reason = "buffered writes without fsync measure the clients' RAM";
        let finding = Finding::flattering(subject.effect_of_cache(), reason).on(Basis::WRITES);
        Some(finding.labelled(Caveat::Unsynced).warn(format!("{reason}; set `fsync` or `direct`")))
    }
}

/// Buffered writes replaced each other before a sync.
pub struct OverwrittenWrites;

impl Rule for OverwrittenWrites {
    fn code(&self) -> &'static str {
        "overwritten_writes"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let share = subject.observed().overwritten_fraction.filter(|share| 1.0 - share < ENOUGH)?;
        let reason = "buffered writes overwrote each other in the clients' RAM";
        let proof = Proof::of_writes(subject).at_most(1.0 - share);
        Some(proof.finding(subject, reason, Some(Caveat::Unsynced)).warn(format!(
            "up to {} of the writes replaced others in the clients' RAM, and never reached \
             storage; set `direct = true`",
            Ratio.format(share)
        )))
    }
}

/// A round of buffered writes was contended for only a part of its time.
pub struct BlurredContention;

impl Rule for BlurredContention {
    fn code(&self) -> &'static str {
        "blurred_contention"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let workload = subject.workload;
        let writing = workload.rounds().filter(|round| round.metrics.contains_key("write_bytes"));
        let mut shares = writing.filter_map(|round| round.metrics.get("contended_fraction"));
        let is_cached = subject.is_buffered() && workload.put_size.is_none() && !workload.simulated;
        (is_cached && shares.any(|share| (0.1..0.9).contains(share))).then(|| {
            let reason = "buffered writes can't be split by when they reached storage";
            Finding::new(Effect::NoEvidence, reason)
                .only(|metric| {
                    metric.requires == Some(Requirement::Neighbours)
                        && metric.rests_on.contains(Basis::WRITES)
                })
                .warn(
                    "buffered writes count as contended or quiet when they enter the clients' \
                     RAM, not when they are flushed; set `direct = true` to split them correctly",
                )
        })
    }
}

/// Writes returned while their bytes were still on the client, so that only figures which include
/// the final fsync describe the storage.
pub struct AbsorbedWrites;

impl Rule for AbsorbedWrites {
    fn code(&self) -> &'static str {
        "absorbed_writes"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        /// Flushes that take more than this share of the writing, or this long, had data left to send.
        const FLUSH_SHARE: f64 = 0.05;
        const LONG_FLUSH: f64 = 1.0;
        let workload = subject.workload;
        subject.value("write_bytes").filter(|_| !workload.simulated)?;
        let reason = "the writes returned before they had reached storage";
        let finding = Finding::flattering(subject.effect_of_cache(), reason);
        let instead = "put the limit on `write_throughput`, which includes the fsync";
        // A write to a bucket is a whole request. With a second tier, one of the two is a filesystem.
        let is_in_bucket = |name| subject.result.plan.target(name).is_bucket();
        if subject.planned.targets().all(is_in_bucket) {
            return None;
        }
        let finding = finding.on(Basis::SINGLE_WRITES);
        if subject.is_buffered() || subject.views.iter().any(|view| !view.direct_effective) {
            let direct = subject.direct_advice();
            return Some(
                finding.advise(format!("such writes only reach a cache; {direct}{instead}")),
            );
        }
        let has_one_tier = subject.planned.second_target().is_none();
        if has_one_tier && subject.views.iter().all(|view| view.is_on_block_device()) {
            return None;
        }
        let names = ["", DRAIN]
            .map(|prefix| [Op::Fsync, Op::Close].map(|op| format!("{prefix}{}", op.name())));
        let flushes = Vec::from_iter(
            names.as_flattened().iter().filter_map(|name| workload.histograms.get(name)),
        );
        let seconds = |histogram: &&Histogram| -> f64 {
            histogram.recorded().map(|(nanos, count)| nanos as f64 * count as f64 / 1e9).sum()
        };
        let longest = flushes.iter().map(|histogram| histogram.max()).max()? as f64 / 1e9;
        let writes = |round: &&Round| {
            round.metrics.contains_key("write_bytes")
                || round.metrics.contains_key("drain_write_bytes")
        };
        // Where nodes take turns, a round has the ranks of one node.
        let in_turns = subject.stream().is_some_and(|spec| spec.one_at_a_time);
        let ranks = if in_turns { subject.planned.common.ranks_per_node() } else { workload.ranks };
        let writing = workload.rounds().filter(writes).map(|round| round.duration).sum::<f64>()
            * ranks as f64;
        (longest > LONG_FLUSH || flushes.iter().map(seconds).sum::<f64>() > FLUSH_SHARE * writing).then(|| {
            finding.warn(format!(
                "an fsync or close took up to {} after direct writes, so the client buffered them and \
                 their latencies are not the storage's; {instead}",
                Seconds.format(longest)
            ))
        })
    }
}
