//! Writes that returned while their bytes were still on the client. Only figures that include the
//! final fsync then describe the storage.

use stallbench_common::facts::TargetFacts;
use stallbench_common::histogram::Histogram;
use stallbench_common::metric::Unit::Seconds;
use stallbench_common::metric::{Basis, DRAIN, Requirement, Statistic};
use stallbench_common::op::Op;
use stallbench_common::plan::{Kind, Stream, StreamOp};

use crate::result::Round;
use crate::trust::finding::Finding;
use crate::trust::rule::{Rule, Subject};

/// Flushes that take more than this share of the writing, or this many seconds, had data to send.
const FLUSH_SHARE: f64 = 0.05;
const LONG_FLUSH: f64 = 1.0;
const PREFIXES: [&str; 2] = ["", DRAIN];
const RETURNED: &str = "the writes returned before they had reached storage";
const INSTEAD: &str = "put the limit on a throughput, which includes the fsync";

pub struct AbsorbedWrites;

impl Rule for AbsorbedWrites {
    fn code(&self) -> &'static str {
        "absorbed_writes"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        subject.value("write_bytes").filter(|_| !subject.workload.simulated)?;
        let (planned, plan) = (subject.planned, &subject.result.plan);
        // A write to a bucket is a whole request, so only a filesystem can absorb one.
        let first_tier = planned.second_target().map_or(&*planned.common.target, |(_, name)| name);
        let tiers = [first_tier, &planned.common.target];
        let filesystems = tiers.map(|tier| !plan.target(tier).is_bucket());
        let stream = subject.stream();
        let creates = matches!(&planned.kind, Kind::Metadata(spec) if !spec.fsync);
        let stores = matches!(&planned.kind, Kind::KvCache(spec) if !spec.fsync);
        // Such a stream goes on through an outage, so a drill finds no gap.
        let hides_gaps = stream
            .is_some_and(|spec| spec.ops.contains(&StreamOp::Write) && spec.fsync_every != Some(1));
        let finding = |reason, [writes, drains]: [bool; 2]| {
            Finding::flattering(subject.effect_of_cache(), reason).only(move |metric| {
                let is_absorbed =
                    if metric.rests_on.contains(Basis::DRAIN_WRITES) { drains } else { writes };
                let is_create = metric.op == Some(Op::Create) && metric.quantile.is_some();
                let is_part_of_store = matches!(metric.op, Some(Op::Store | Op::Fsync | Op::Close));
                (is_absorbed && metric.rests_on.contains(Basis::SINGLE_WRITES))
                    || (creates && is_create)
                    || (writes && stores && is_part_of_store && metric.quantile.is_some())
                    || (writes && hides_gaps && metric.requires == Some(Requirement::Events))
            })
        };
        let syncing = match stream {
            _ if stores || creates => "set `fsync = true`, or ",
            Some(_) => "set `fsync_every = 1` and put a latency's limit on `fsync_*`, or ",
            None => "",
        };

        // A writer that pauses lets a client's buffer drain, so a short last fsync proves nothing.
        let pauses = stream.is_some_and(Stream::pauses);
        let may_buffer =
            |view: &TargetFacts| view.has_daemon() || (pauses && !view.writes_through());
        let buffering = tiers.map(|tier| subject.views_of(tier).any(may_buffer));
        let buffering = [0, 1].map(|tier| filesystems[tier] && buffering[tier]);
        if subject.may_be_cached() {
            let is_direct_enough = !stores && !buffering.contains(&true);
            let remedy = if is_direct_enough { subject.direct_advice() } else { syncing };
            let advice = format!("such writes only reach a cache; {remedy}{INSTEAD}");
            return Some(finding(RETURNED, filesystems).inherent().advise(advice));
        }
        if buffering.contains(&true) {
            // The other tier needs the same proof as if it were alone.
            let is_flushed = buffering != filesystems && long_flush(subject).is_some();
            let absorbing = if is_flushed { filesystems } else { buffering };
            let reason = "this mount's client may buffer even direct writes";
            let advice = format!("{syncing}{INSTEAD}");
            return Some(finding(reason, absorbing).inherent().advise(advice));
        }
        // On a block device, a direct write returns only once the device has it.
        let has_one_tier = planned.second_target().is_none();
        let mut every_tier = subject.result.nodes.iter().flat_map(|node| node.targets.values());
        if (has_one_tier && subject.views.iter().all(|view| view.is_on_block_device()))
            || every_tier.all(|view| view.is_on_block_device())
        {
            return None;
        }
        let longest = Seconds.format(long_flush(subject)?);
        Some(finding(RETURNED, filesystems).warn(format!(
            "an fsync or close took up to {longest} after direct writes, so the client buffered \
             them and their latencies are not the storage's; {INSTEAD}"
        )))
    }
}

/// The longest fsync or close, if those took long enough to show that data was left to send.
fn long_flush(subject: &Subject) -> Option<f64> {
    let workload = subject.workload;
    let names =
        PREFIXES.map(|prefix| [Op::Fsync, Op::Close].map(|op| [prefix, op.name()].concat()));
    let flushes = || names.as_flattened().iter().filter_map(|name| workload.histograms.get(name));
    let seconds = |histogram: &Histogram| -> f64 {
        histogram.recorded().map(|(nanos, count)| nanos as f64 * count as f64 / 1e9).sum()
    };
    let longest = flushes().map(Histogram::max).max()? as f64 / 1e9;

    let bytes = PREFIXES.map(|prefix| [prefix, &Statistic::Bytes.name(Op::Write)].concat());
    let writes = |round: &&Round| bytes.iter().any(|name| round.metrics.contains_key(name));
    let ranks = subject.ranks_in_a_round();
    let writing: f64 = workload.rounds().filter(writes).map(|round| round.duration).sum();
    let is_long = flushes().map(seconds).sum::<f64>() > FLUSH_SHARE * writing * ranks as f64;
    (is_long || longest > LONG_FLUSH).then_some(longest)
}
