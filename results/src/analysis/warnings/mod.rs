//! What a reader must know before trusting a figure. Each warning names its remedy.

mod caches;
mod environment;

use stallbench_common::metric::Unit::{Ratio, Seconds};
use stallbench_common::plan::{Kind, Workload};
use stallbench_common::text::{abridge, counted};
use stallbench_common::units::Bytes;

pub use environment::MOST_FILL;

use crate::result::code::{self, Code};
use crate::result::{RETIRE_PHASE, Round, RunResult, Warning, WorkloadResult};

/// Shares above which something is worth a warning.
const HARNESS_MATTERS: f64 = 0.1;
const SKEW_MATTERS: f64 = 0.05;
const CPU_SATURATED: f64 = 0.9;
const CPU_WAIT_MATTERS: f64 = 0.3;
const FLUSH_MATTERS: f64 = 0.1;
const FIRST_STEP_MATTERS: f64 = 0.1;
const KEPT_PACE: f64 = 0.9;

/// The warnings that follow from the figures and the disclosure.
pub fn of(result: &RunResult) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for workload in &result.workloads {
        let Some(planned) = result.plan.workload(&workload.name) else { continue };
        let found = [
            caches::of(result, workload, planned),
            harness(workload),
            method(result, workload, planned),
            stream(workload, planned),
        ];
        warnings.extend(
            found
                .concat()
                .into_iter()
                .map(|(code, text)| Warning::new(code, Some(&workload.name), text)),
        );
    }
    warnings.extend(
        environment::of(&result.nodes)
            .into_iter()
            .map(|(code, text)| Warning::new(code, None, text)),
    );
    for loss in result.lost_nodes.iter().take(4) {
        let message = format!(
            "the run went on without {}: {}; its share of the work was left undone from then on, \
             and the other nodes read their own files",
            loss.node.as_deref().unwrap_or_default(),
            loss.message
        );
        warnings.push(Warning::new(code::LOST_NODE, None, message));
    }
    warnings
}

type Found = Vec<(Code, String)>;

fn harness(workload: &WorkloadResult) -> Found {
    let mut found = Found::new();
    // An epoch whose readers kept up with its accelerators was limited by nothing.
    let of_checkpoints =
        workload.value("checkpoint_stall_total").zip(workload.value("stall_total"));
    let of_data = of_checkpoints.map_or(1.0, |(part, all)| 1.0 - part / all.max(f64::MIN_POSITIVE));
    if workload.simulated
        || workload.value("utilization").is_some_and(|used| (1.0 - used) * of_data < 0.02)
    {
        return found;
    }
    let over = |metric: &str, bound: f64, values: &crate::result::Values| {
        values.get(metric).is_some_and(|value| *value > bound)
    };
    let limited: Vec<_> = workload
        .nodes
        .iter()
        .filter(|node| {
            over("client_cpu_fraction", CPU_SATURATED, &node.metrics)
                || over("client_cpu_wait_fraction", CPU_WAIT_MATTERS, &node.metrics)
        })
        .map(|node| &node.name)
        .collect();
    if !limited.is_empty() {
        found.push((
            code::CLIENT_LIMITED,
            format!(
                "the client's CPU was the limit on {}: workers used it up or queued for it, so \
                 storage may be faster; give the agents more CPUs, or use more nodes",
                abridge(&limited, 4)
            ),
        ));
    }
    if let Some(share) = workload.value("harness_fraction").filter(|share| *share > HARNESS_MATTERS)
    {
        found.push((
            code::HARNESS_TIME,
            format!(
                "generating, verifying and evicting data took {} of the workers' time; more \
                 threads hide it",
                Ratio.format(share)
            ),
        ));
    }
    let rounds = workload
        .repeats
        .iter()
        .flat_map(|repeat| &repeat.rounds)
        .filter(|round| round.phase != RETIRE_PHASE);
    let late =
        rounds.filter_map(|round| Some((round.metrics.get("start_skew")? / round.duration, round)));
    if let Some((share, round)) =
        late.filter(|(share, _)| *share > SKEW_MATTERS).max_by(|a, b| a.0.total_cmp(&b.0))
    {
        found.push((
            code::START_SKEW,
            format!(
                "ranks started up to {} apart, {} of one {} round; make it longer, or run fewer \
                 ranks a CPU",
                Seconds.format(share * round.duration),
                Ratio.format(share),
                round.phase
            ),
        ));
    }
    found
}

fn method(result: &RunResult, workload: &WorkloadResult, planned: &Workload) -> Found {
    let mut found = Found::new();
    if workload.simulated {
        found.push((
            code::SIMULATED,
            "it ran on null:, so the figures describe stallbench and no storage".into(),
        ));
    }
    if workload.value("contended_fraction") == Some(0.0) {
        found.push((
            code::NO_OVERLAP,
            "no workload alongside was at work while it ran; shorten a `delay`, or set the plan's \
             `duration`"
                .into(),
        ));
    }
    if workload.value("checkpoint_stall_total") == Some(0.0) {
        found.push((
            code::NO_CHECKPOINT,
            "it ended before its first checkpoint; lower `checkpoint_every`, or run longer".into(),
        ));
    }
    if let Some((used, lost)) = workload.value("utilization").zip(workload.value("lost_fraction"))
        && used - (1.0 - lost) > FIRST_STEP_MATTERS
        && !result.warns(&workload.name, code::FEW_STEPS)
    {
        let message = format!(
            "utilization leaves out each epoch's first step, in which much was read ahead; with it, \
             it is {}. Use more samples",
            Ratio.format(1.0 - lost)
        );
        found.push((code::FEW_STEPS, message));
    }
    if let Kind::Epoch(epoch) = &planned.kind
        && epoch.sync_every > 1
        && workload.value("utilization").is_some()
    {
        found.push((
            code::LOOSE_BARRIER,
            format!(
                "nodes met only every {} steps, so utilization is an upper bound",
                epoch.sync_every
            ),
        ));
    }
    let mut layouts =
        result.nodes.iter().filter_map(|node| node.targets.get(&planned.common.target)?.stripes);
    if planned.uses_shared_file() && layouts.any(|stripes| stripes.count == 1) {
        found.push((
            code::SINGLE_STRIPE,
            "Lustre gives the shared file a single stripe, so one server does all the work; widen \
             it with `lfs setstripe -c -1 TARGET`"
                .into(),
        ));
    }
    found
}

fn stream(workload: &WorkloadResult, planned: &Workload) -> Found {
    let (mut found, Kind::Stream(spec)) = (Found::new(), &planned.kind) else {
        return Found::new();
    };
    let blocks = spec.region_bytes().div_ceil(spec.largest_block(&planned.common).0);
    if blocks < spec.queue_depth {
        let message = format!(
            "a rank's region has only {}, so no more were in flight; raise `bytes_per_rank`",
            counted(blocks, "block")
        );
        found.push((code::SHALLOW_QUEUE, message));
    }
    let is_flushed = spec.fsync && !planned.common.direct && workload.put_size.is_none();
    let regions = spec.region_bytes() as f64 * workload.ranks as f64;
    if is_flushed
        && !spec.ramp_up.is_zero()
        && workload.value("write_bytes").is_some_and(|bytes| regions > FLUSH_MATTERS * bytes)
    {
        let message = "the ramp-up's buffered writes are not counted, but flushing them is timed, \
                       so the storage may be much faster; set `direct = true`, or no `ramp_up`";
        found.push((code::FLUSHED_RAMP_UP, message.into()));
    }
    if let Some(size) = workload.put_size.filter(|size| *size > planned.common.block_size.0) {
        let message = format!(
            "each write was a PUT of {}, since S3 takes no parts as small as `block_size`; for \
             small PUTs, use small objects: raise `files_per_rank`",
            Bytes(size)
        );
        found.push((code::RESIZED_WRITES, message));
    }
    let rounds = workload.repeats.iter().flat_map(|repeat| &repeat.rounds);
    let rate = |round: &Round| {
        ["read_throughput", "write_throughput"]
            .iter()
            .filter_map(|name| round.metrics.get(*name))
            .sum::<f64>()
    };
    if let Some((limit, slowest)) = spec.throughput_limit.zip(rounds.map(rate).reduce(f64::min))
        && slowest < KEPT_PACE * limit.0 as f64
        && !spec.one_at_a_time
    {
        let message = format!(
            "it reached only {} of its `throughput_limit`; latencies count from when each transfer \
             was due, so they include the backlog",
            Ratio.format(slowest / limit.0 as f64)
        );
        found.push((code::BEHIND_SCHEDULE, message));
    }
    found
}
