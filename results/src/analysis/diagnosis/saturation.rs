//! With no fault anywhere: whether the demand, metadata, the links, the storage or too little in
//! flight set the pace.

use std::collections::BTreeMap;

use stallbench_common::metric::Statistic;
use stallbench_common::op::Op;
use stallbench_common::units::Bytes;

use super::lag::{self, Samples};
use super::phase::{Phase, io_time, percent, rate, seconds};
use super::{links, without_usage};
use crate::result::{Bottleneck, Cause, WorkloadResult};
use crate::trust::rules::ClientLinks;
use crate::trust::{Caveat, Findings, Subject};

/// In seconds a round. Starting and ending take too much of a shorter one.
const MIN_ROUND: f64 = 0.2;
/// Transfers whose mean latency is within this factor of the fastest have met no queue.
const NO_QUEUE: f64 = 2.0;
/// Even a slow link moves this many bytes in less than a round trip to storage.
const SMALL_TRANSFER: f64 = 65_536.0;

const RUN_ALONE: &str = "Add a stream with `one_at_a_time = true` and the same transfers. If nodes are faster alone, the storage is the limit.";
const RUN_DEEPER: &str = "Run it again with four times the ranks, threads or `queue_depth`. If the rate rises, too little was in flight.";

pub fn demand(phase: &Phase) -> Option<Bottleneck> {
    let subject = phase.subject;
    let evidence = if let Some(limit) = subject.stream().and_then(|spec| spec.throughput_limit) {
        let share = phase.bytes() / phase.usage.seconds / limit.0 as f64;
        (share >= 0.95)
            .then(|| format!("It reached {} of its `throughput_limit`.", percent(share.min(1.0))))?
    } else if subject.value("utilization").is_some() {
        return without_usage::demand(subject);
    } else {
        let busiest =
            phase.nodes().map(|(_, node)| node.busiest_worker / node.seconds).fold(0.0, f64::max);
        let is_idle = busiest < 0.5
            && too_short(phase).is_none()
            && subject.value("overdue_ops") <= Some(0.0);
        // Workers that lack a CPU before they start are idle too.
        let was_ready = subject.value("start_skew")
            < Some(0.1 * phase.usage.seconds / phase.usage.rounds as f64);
        (is_idle && was_ready && busiest > 0.0).then(|| {
            format!("No worker was busy for more than {} of the time.", percent(busiest))
        })?
    };
    Some(Bottleneck::new(Cause::Demand, evidence, without_usage::ASK_FOR_MORE))
}

pub fn too_short(phase: &Phase) -> Option<Bottleneck> {
    let round = phase.usage.seconds / phase.usage.rounds.max(1) as f64;
    (round < MIN_ROUND && phase.usage.seconds < 10.0 * MIN_ROUND).then(|| {
        let evidence = format!("A round took only {}.", seconds(round));
        Bottleneck::unknown(&[], evidence, "Give it enough work for a few seconds.")
    })
}

/// The same direction of the stream that measured each node alone.
pub struct Alone<'a> {
    workload: &'a WorkloadResult,
    op: Op,
    /// What the nodes reached together, of the sum of what they reached alone.
    share: f64,
    /// The same by each node's own time, which one slow node can't pull down.
    own_share: f64,
    /// The bytes that a node had in flight, over those that it had alone.
    load: f64,
}

pub fn alone<'a>(phase: &Phase<'a>) -> Option<Alone<'a>> {
    let (subject, op) = (phase.subject, phase.direction().filter(|_| !phase.took_turns())?);
    let workload = ClientLinks::alone(subject)?;
    let other = Subject::new(subject.result, workload)?;
    let phases = other.observed().phases.iter().filter_map(|usage| Phase::new(&other, usage));
    let same = phases.into_iter().find(|phase| phase.direction() == Some(op))?;
    let size = phase.transfer_size() / same.transfer_size();
    let is_comparable = size >= 0.25
        && subject.is_buffered() == other.is_buffered()
        && subject.planned.targets().count() <= 1
        && subject.planned.dataset().is_none()
        && reached_storage(&same)
        && too_short(&same).is_none();
    let load = size * phase.in_flight() / same.in_flight();
    let share = ClientLinks::share_of_alone(subject, op)?;
    let own_share = phase.node_rate() / same.node_rate();
    is_comparable.then_some(Alone { workload, op, share, own_share, load })
}

impl Alone<'_> {
    /// True if the nodes slowed each other down, beyond what less in flight would explain.
    pub fn shows_interference(&self) -> bool {
        self.own_share / self.load.min(1.0) <= 0.7
    }

    /// By name, each node's slowness when it ran alone.
    pub fn slowness(&self) -> BTreeMap<String, f64> {
        let moved = |node: &crate::result::NodeUsage| {
            if self.op == Op::Read { node.read_bytes } else { node.write_bytes }
        };
        let phase = self
            .workload
            .observations
            .phases
            .iter()
            .find(|p| p.nodes.iter().any(|node| moved(node) > 0));
        let all =
            self.workload.nodes.iter().zip(phase.map_or(Vec::new(), |p| lag::slowness(&p.nodes)));
        all.filter_map(|(node, slowness)| Some((node.name.clone(), slowness?))).collect()
    }

    pub fn describe(&self) -> String {
        format!(
            "Together the nodes reached {} of the sum of what each reached alone.",
            percent(self.share)
        )
    }
}

/// False if the clients' RAM answered its reads or absorbed its writes.
fn reached_storage(phase: &Phase) -> bool {
    let caveats = Findings::of(phase.subject.result, phase.subject.workload).caveats();
    let cached = phase.read_bytes > 0.0 && caveats.contains(&Caveat::Cached);
    let absorbed = phase.write_bytes > 0.0 && caveats.contains(&Caveat::Unsynced);
    !cached && !absorbed
}

pub fn check(phase: &Phase) -> Bottleneck {
    if let Some(found) = metadata(phase) {
        return found;
    }
    if !reached_storage(phase) || phase.workers.transfers == 0 {
        let advice = "Run it on more data than the clients can cache, with fsync or direct I/O.";
        return Bottleneck::unknown(&[], "Its I/O may not have reached the storage.", advice);
    }
    let (queue, alone) = (Queue::of(phase), alone(phase));
    let (roomy_links, described) = (links::ruled_out(phase), queue.describe(phase));
    let storage = |proof: &str| {
        let advice = "The limit is in the servers, their disks or the network that the nodes share. Show the vendor this result.";
        Bottleneck::new(Cause::Storage, format!("{proof} {described}"), advice)
    };
    if let Some(alone) = alone.as_ref().filter(|alone| alone.shows_interference()) {
        return storage(&alone.describe());
    }
    if queue.is_absent && (queue.is_latency_bound || roomy_links.is_some() && queue.overlaps) {
        let advice = "Raise `queue_depth`, the ranks, the threads or `block_size`. If the job can't, it needs storage of lower latency.";
        return Bottleneck::new(
            Cause::Concurrency,
            format!("{described} So they met no queue."),
            advice,
        );
    }
    let near_alone = alone.filter(|alone| (ClientLinks::NEAR..=1.25).contains(&alone.share));
    let is_pressed = queue.is_long
        || near_alone.as_ref().is_some_and(|alone| {
            alone.load <= 0.5
                || alone.load >= 2.0
                || (phase.subject.is_buffered() && !queue.is_absent)
        });
    match (near_alone, roomy_links) {
        (Some(alone), None) if is_pressed => Bottleneck::new(
            Cause::ClientLink,
            format!("{} {described}", alone.describe()),
            links::ADVICE,
        ),
        (Some(alone), roomy) if !phase.nodes().all(|(_, node)| links::is_local(phase, node)) => {
            let evidence = format!("{} {}", alone.describe(), roomy.unwrap_or(described));
            Bottleneck::unknown(&[Cause::ClientLink, Cause::Concurrency], evidence, RUN_DEEPER)
        }
        _ if !phase.took_turns() && Samples::new(&phase.usage.nodes).show_competition() => {
            storage("The total rate stayed level while the nodes' shares of it rose and fell.")
        }
        (_, Some(roomy)) if queue.is_long => storage(&roomy),
        (_, Some(roomy)) => Bottleneck::unknown(
            &[Cause::Storage, Cause::Concurrency],
            format!("{roomy} {described}"),
            RUN_DEEPER,
        ),
        _ => {
            let causes = [Cause::Storage, Cause::ClientLink, Cause::Concurrency];
            let advice = match (phase.concurrent_nodes() > 1, queue.is_long) {
                (true, true) => RUN_ALONE.into(),
                (true, false) => format!("{RUN_DEEPER} {RUN_ALONE}"),
                (false, true) if phase.took_turns() => "Compare it with the same transfers on all nodes at once. If the total stays the same, the storage is the limit.".into(),
                (false, true) => "Run it on more nodes at once. If the total stays the same, the storage is the limit.".into(),
                (false, false) => RUN_DEEPER.into(),
            };
            let evidence = format!("{described} Nothing shows how fast the nodes' links are.");
            Bottleneck::unknown(&causes[..if queue.is_long { 2 } else { 3 }], evidence, advice)
        }
    }
}

fn metadata(phase: &Phase) -> Option<Bottleneck> {
    let workers = &phase.workers;
    // Many clients send a file's data when it is closed.
    let closing = if phase.write_bytes > 0.0 { 0.0 } else { workers.close_time };
    let share = (workers.metadata_time + closing) / (io_time(workers) + workers.harness_time);
    let evidence = format!(
        "Opens, look-ups and other calls that move no data took {} of the workers' time.",
        percent(share)
    );
    // Such calls also queue behind the data on a link or a server that is full.
    let mut others = phase.subject.result.workloads.iter().filter(|other| {
        let planned = phase.subject.result.plan.workload(&other.name);
        other.name != phase.subject.workload.name
            && planned.is_some_and(|p| p.common.target == phase.subject.planned.common.target)
    });
    let own_rate = phase.bytes() / phase.usage.seconds;
    let is_level = |other: &WorkloadResult| {
        let best = phase.direction().and_then(|op| other.value(&Statistic::Throughput.name(op)));
        let moves_data = other
            .observations
            .phases
            .iter()
            .flat_map(|p| &p.nodes)
            .all(|n| n.workers.metadata_time < n.workers.data_time);
        moves_data && best.is_some_and(|best| (0.85..1.15).contains(&(own_rate / best)))
    };
    (share > 0.55).then(|| match others.find(|other| is_level(other)) {
        Some(other) => Bottleneck::unknown(
            &[Cause::Metadata, Cause::Storage, Cause::ClientLink],
            format!("{evidence} But it moved {}, as `{}` did without them.", rate(own_rate), other.name),
            "Run it with files of half the size. If it gets through no more of them a second, metadata is the limit.",
        ),
        None => Bottleneck::new(Cause::Metadata, evidence, "Use fewer and larger files, or more threads. Otherwise it needs faster metadata servers."),
    })
}

/// What the latencies of the transfers say about a queue on their way.
struct Queue {
    mean: f64,
    fastest: f64,
    /// They took about as long as the fastest.
    is_absent: bool,
    /// So many were under way that a full server would have made them queue.
    overlaps: bool,
    /// They are too small for any link's speed to explain their latency.
    is_latency_bound: bool,
    /// Much was in flight, and waited.
    is_long: bool,
}

impl Queue {
    fn of(phase: &Phase) -> Self {
        let workers = &phase.workers;
        let mean = phase.transfer_time() / workers.transfers as f64;
        let fastest =
            phase.nodes().filter_map(|(_, node)| node.fastest_transfer).fold(f64::MAX, f64::min);
        let (size, in_flight) = (phase.transfer_size(), phase.in_flight());
        let everywhere = in_flight * phase.concurrent_nodes() as f64;
        let typical =
            phase.direction().and_then(|op| phase.subject.value(&format!("{}_p50", op.name())));
        let is_prompt = workers.data_time > 0.7 * (io_time(workers) + workers.harness_time);
        // A page cache answers some transfers at once, whatever the storage does.
        let is_direct = !phase.subject.may_be_cached()
            || phase.subject.result.plan.target_of(phase.subject.planned).is_bucket();
        let is_absent = mean <= NO_QUEUE * fastest && is_prompt;
        let stalls = is_direct
            && typical.is_some_and(|typical| mean >= 3.0 * typical)
            && size > SMALL_TRANSFER;
        let is_deep = in_flight >= 3.0 && (in_flight * size >= 5e5 || in_flight >= 12.0);
        let flushes = workers.sync_time > workers.data_time
            && phase.write_bytes >= 8e6 * workers.syncs as f64;
        Self {
            mean,
            fastest,
            is_absent,
            overlaps: everywhere >= 3.0,
            is_latency_bound: size <= SMALL_TRANSFER / if everywhere >= 3.0 { 1.0 } else { 4.0 },
            is_long: (is_deep && mean >= 1.4 * NO_QUEUE * fastest) || stalls || flushes,
        }
    }

    fn describe(&self, phase: &Phase) -> String {
        let workers = &phase.workers;
        let flushing = (workers.sync_time + workers.close_time) / io_time(workers);
        if phase.write_bytes > 0.0 && flushing > 0.5 {
            return format!(
                "A node moved {}, and spent {} of its I/O time in fsync and close.",
                rate(phase.node_rate()),
                percent(flushing),
            );
        }
        format!(
            "A node moved {} with {:.1} transfers of {} in flight, which took {} on average and {} at best.",
            rate(phase.node_rate()),
            phase.in_flight(),
            Bytes(phase.transfer_size().round() as u64),
            seconds(self.mean),
            seconds(self.fastest),
        )
    }
}
