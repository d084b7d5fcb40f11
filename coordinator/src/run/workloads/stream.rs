//! Streams: one timed phase for each entry of `ops`.

use std::ops::Range;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::plan::{Step, StreamStep};
use stallbench_common::plan::{Stream, StreamOp};

use super::{Driver, Timing, repeats};
use crate::cluster::{Fault, Goal};
use crate::merge::{Figure, Measured};

struct RampUp(Duration);

impl Timing for RampUp {
    fn bounds(&self, _: ClusterTime) -> Range<Duration> {
        self.0..self.0
    }
}

pub async fn run(driver: &mut Driver<'_>, spec: &Stream) -> Result<(), Fault> {
    let bytes = driver.footprint.bytes;
    let mut last_users = driver.assignments(0);
    if spec.prepares() {
        let goal = if spec.fills() { Goal::Bytes(bytes) } else { Goal::Unknown };
        driver.show("preparing the files", goal);
        driver.chore(&last_users, Step::Stream(StreamStep::Fill)).await?;
    }
    // For each node's ranks, the blocks that the first write got to; empty if it had no time limit.
    let mut extents = Vec::new();
    let mut reads = 0;
    let volume = spec.volume().saturating_mul(driver.footprint.ranks);
    for (index, op) in spec.ops.iter().enumerate() {
        if *op != StreamOp::Write || (index == 0 && spec.fills()) {
            driver.evict(&last_users, Step::Stream(StreamStep::Evict)).await?;
        }
        reads += usize::from(*op == StreamOp::Read && spec.shift);
        let assignments =
            driver.assignments_within(if *op == StreamOp::Read { reads } else { 0 }, &extents);
        let groups = assignments.chunks(if spec.one_at_a_time { 1 } else { assignments.len() });
        let earlier =
            spec.ops[..index].iter().filter(|earlier| *earlier == op).count() * groups.len();
        let sets_extents =
            index == 0 && !spec.fills() && spec.duration.or(spec.stonewall).is_some();
        for (number, group) in (earlier as u64..).zip(groups) {
            if spec.one_at_a_time && driver.is_lost(&group[0]) {
                continue;
            }
            let goal = spec
                .duration
                .or(spec.stonewall)
                .map_or(Goal::Bytes(volume), |span| Goal::Time(span.0 + spec.ramp_up.0));
            match spec.one_at_a_time {
                true => driver.show(
                    &format!(
                        "{} on {}",
                        op.phase().name,
                        driver.cluster.members[group[0].node as usize].name
                    ),
                    goal,
                ),
                false => driver.show(op.phase().name, goal),
            }
            let mut measured = driver
                .timed(
                    op.phase(),
                    group,
                    Step::Stream(StreamStep::Transfer(index)),
                    &mut RampUp(spec.ramp_up.0),
                )
                .await?;
            add_first_finisher(&mut measured, spec.ramp_up.0);
            repeats::account_for(driver, spec, group.len(), &mut measured);
            driver.tally.add_round(op.phase(), number, &measured);
            if sets_extents {
                measured.note_extents(&mut extents);
            }
        }
        if sets_extents {
            let block = spec.largest_block(&driver.planned.common).0.min(spec.segment_bytes());
            driver.tally.working_set =
                bytes.min(extents.iter().flatten().sum::<u64>().saturating_mul(block));
        }
        last_users = assignments;
    }
    Ok(())
}

/// The throughput while every rank was still at work.
fn add_first_finisher(measured: &mut Measured, ramp_up: Duration) {
    let reports = || measured.nodes.iter().map(|node| &node.report);
    let seconds = reports()
        .map(|report| report.first_finish)
        .max()
        .unwrap_or_default()
        .saturating_sub(ramp_up)
        .as_secs_f64();
    let (read, written) = reports().fold((0, 0), |sum, report| {
        (sum.0 + report.at_first_finish.0, sum.1 + report.at_first_finish.1)
    });
    let totals = measured.figures.totals;
    for (name, bytes, total) in [
        ("first_finisher_read_throughput", read, totals.read_bytes),
        ("first_finisher_write_throughput", written, totals.write_bytes),
    ] {
        if total > 0 {
            measured.figures.add(name, Figure::Ratio(bytes as f64, seconds));
        }
    }
}
