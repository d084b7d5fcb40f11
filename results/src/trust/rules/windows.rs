//! A transfer counts where it completes. One that began before its window adds bytes without their
//! time, which matters where the window holds few transfers.

use stallbench_common::metric::Unit::{Ratio, Seconds};
use stallbench_common::metric::{Basis, CONTENDED, Contention, Definition, QUIET};
use stallbench_common::op::Op;

use crate::result::Round;
use crate::trust::finding::{Effect, Finding};
use crate::trust::proof::ENOUGH;
use crate::trust::rule::{Rule, Subject};

fn counts_transfers(metric: &Definition) -> bool {
    matches!(metric.op, Some(Op::Read | Op::Write | Op::Sample | Op::Fetch | Op::Store))
        && metric.quantile.is_none()
}

/// The most bytes that a stream has under way at one time.
fn in_flight(subject: &Subject) -> Option<f64> {
    let (spec, common) = (subject.stream()?, &subject.planned.common);
    let block = spec.largest_block(common).0.min(spec.segment_bytes());
    Some(subject.ranks_in_a_round() as f64 * spec.queue_depth as f64 * block as f64)
}

/// Transfers were under way when the ramp-up ended.
pub struct ShortWindow;

impl Rule for ShortWindow {
    fn code(&self) -> &'static str {
        "short_window"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let spec = subject.stream().filter(|spec| !spec.ramp_up.is_zero())?;
        let moved = |round: &Round| -> f64 {
            ["read_bytes", "write_bytes"].iter().filter_map(|name| round.metrics.get(*name)).sum()
        };
        let least = subject.whole_rounds().map(moved).reduce(f64::min)?;
        let share = (in_flight(subject)? / least).min(1.0);
        let is_large = 1.0 - share < ENOUGH;
        let reason =
            format!("up to {} of its bytes may have moved in the ramp-up", Ratio.format(share));
        let key = if spec.duration.is_some() { "duration" } else { "bytes_per_rank" };
        let advice = format!("{reason}; raise `{key}`");
        let finding = Finding::flattering(Effect::NoEvidence, reason)
            .only(move |metric| is_large && counts_transfers(metric))
            .with_floor(Basis::READS | Basis::WRITES, move |value, _| value * (1.0 - share));
        Some(if is_large { finding.warn(advice) } else { finding.advise(advice) })
    }
}

/// The neighbours' bursts, or the times between them, were short beside one transfer.
pub struct ShortBursts;

impl Rule for ShortBursts {
    fn code(&self) -> &'static str {
        "short_bursts"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let contended = subject.value("contended_fraction")?;
        let workload = subject.workload;
        // Each round of a neighbour is a burst, and a window begins with each of its edges.
        let bursts = subject.neighbours().map(|(_, other)| other.rounds().count()).max()? as f64;
        let time: f64 = workload.rounds().map(|round| round.duration).sum();

        let is_short = |prefix: &str, share_of_time: f64| {
            let values = |suffix: &'static str| {
                ["read", "write"]
                    .map(|op| subject.value(&format!("{prefix}{op}_{suffix}")).unwrap_or(0.0))
            };
            let by_time =
                values("p50").into_iter().fold(0.0, f64::max) * bursts / (time * share_of_time);
            // A paced stream's latency includes its backlog, so it overstates this share.
            let bytes = values("bytes").iter().sum::<f64>() * workload.repeats.len() as f64;
            let by_bytes = in_flight(subject).map_or(f64::INFINITY, |most| most * bursts / bytes);
            // Without time in the other part, this one has no edge.
            share_of_time < 1.0 && bytes > 0.0 && 1.0 - by_time.min(by_bytes) < ENOUGH
        };
        let parts = [
            (Contention::Contended, CONTENDED, contended),
            (Contention::Quiet, QUIET, 1.0 - contended),
        ];
        let short =
            Vec::from_iter(parts.into_iter().filter(|(_, prefix, share)| is_short(prefix, *share)));
        let length = Seconds.format(time * short.first()?.2 / bursts);
        let reason =
            format!("a stretch of {length} holds too few whole transfers to give their rate");
        let finding = Finding::new(Effect::NoEvidence, reason).only(move |metric| {
            let is_part = short.iter().any(|(part, ..)| metric.confined_to == Some(*part));
            is_part && counts_transfers(metric)
        });
        Some(finding.advise("make it last 20 transfers or more, or lower `block_size`"))
    }
}
