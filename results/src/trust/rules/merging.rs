//! A client's cache turns many small transfers into few large ones. A witness counts bytes, so it
//! can't show that.

use stallbench_common::metric::{Definition, Unit};
use stallbench_common::op::Op;
use stallbench_common::plan::{Checkpoint, Fadvise, Kind, KindName, Pattern};

use super::reads::ReadAhead;
use crate::trust::finding::Finding;
use crate::trust::rule::{Rule, Subject};

/// Requests to storage are seldom larger, so merging saves none for transfers of this size.
const LARGE: u64 = 1 << 20;

pub struct MergedTransfers;

impl Rule for MergedTransfers {
    fn code(&self) -> &'static str {
        "merged_transfers"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let is_bucket = subject.result.plan.target_of(subject.planned).is_bucket();
        let has_daemon = subject.views.iter().any(|view| view.has_daemon());
        if !(subject.may_be_cached() || has_daemon) || is_bucket || subject.workload.simulated {
            return None;
        }
        let size = |op: &str| {
            Some(subject.value(&format!("{op}_bytes"))? / subject.value(&format!("{op}_ops"))?)
        };
        // Files below `block_size` are read or written whole, and no cache merges across files.
        let stream = subject.stream();
        let splits_files = stream.is_some() || subject.planned.common.block_size.0 < LARGE;
        // Headers are small whatever the mean is, and reading them makes the kernel read ahead.
        let has_headers = subject.checkpoint().is_some_and(Checkpoint::has_tensors);
        // In a start-up, ranks find what others of their node have just opened and read.
        let is_startup = subject.workload.kind == KindName::Startup;
        let meets_cache = has_headers || is_startup;
        let is_small =
            |op| size(op).is_some_and(|size| meets_cache || (splits_files && size < LARGE as f64));

        // The kernel is told not to read ahead of random reads, but it fetches whole pages.
        let page = subject.result.nodes.iter().map(|node| node.host.page_size).max().unwrap_or(0);
        let is_random = stream.is_some_and(|spec| spec.pattern == Pattern::Random);
        // A daemon reads ahead and merges only where transfers follow each other.
        let is_unmerged = is_random && !subject.may_be_cached();
        let is_scattered = is_unmerged
            || (is_random
                && size("read").is_some_and(|size| size >= page as f64)
                && ReadAhead.check(subject).is_none());
        let reads = is_small("read") && !is_scattered;
        let writes = is_small("write")
            && !is_unmerged
            && stream.is_none_or(|spec| spec.fsync_every != Some(1));
        let latency =
            reads || size("read").is_some_and(|size| !is_scattered && is_read_ahead(subject, size));

        let affects = move |metric: &Definition| {
            let counts_calls = matches!(metric.unit, Unit::PerSecond | Unit::Count);
            match metric.op {
                Some(Op::Read) => (reads && counts_calls) || (latency && metric.quantile.is_some()),
                Some(Op::Write) => writes && counts_calls,
                Some(Op::Open | Op::Close) => is_startup,
                _ => false,
            }
        };
        (writes || latency).then(|| {
            let reason =
                "the client's cache reads ahead and merges writes, so these were not the storage's operations";
            let remedy = match stream {
                _ if !has_daemon => subject.direct_advice(),
                Some(_) => "this mount's client may do so even with direct I/O; use `pattern = \"random\"` with `direct = true`, or ",
                None => "this mount's client may do so even with direct I/O; ",
            };
            Finding::flattering(subject.effect_of_cache(), reason)
                .only(affects)
                .inherent().advise(format!("{remedy}put the limit on a throughput"))
        })
    }
}

/// Whether read-ahead can hide the latency even of large reads, of `size` bytes on average. It does
/// during pauses, and wherever it reaches beyond the read.
fn is_read_ahead(subject: &Subject, size: f64) -> bool {
    let (goes_on, pauses) = match &subject.planned.kind {
        Kind::Stream(spec) => (true, spec.pauses()),
        Kind::Epoch(spec) if spec.samples_per_file > 1 => {
            (spec.is_streamed(), !spec.compute.is_zero() || !spec.decode_time.is_zero())
        }
        Kind::Epoch(_) => (subject.value("read_ops") > subject.value("samples"), false),
        Kind::Checkpoint(_) | Kind::Load(_) => (true, false),
        _ => (false, false),
    };
    let advice = match &subject.planned.kind {
        Kind::Epoch(spec) => spec.fadvise,
        Kind::Load(spec) => spec.fadvise,
        _ => Fadvise::None,
    };
    // `sequential` doubles the read-ahead, and `willneed` fetches the data before it is read.
    let factor = match advice {
        Fadvise::None => 1.0,
        Fadvise::Sequential => 2.0,
        Fadvise::Willneed => return goes_on,
    };
    // A daemon doesn't tell how far it reads ahead, and neither do Btrfs, GPFS and overlays.
    let reaches = (subject.views.iter()).any(|view| {
        view.has_daemon() || view.read_ahead().is_none_or(|n| n as f64 * factor > size)
    });
    goes_on && (pauses || reaches)
}
