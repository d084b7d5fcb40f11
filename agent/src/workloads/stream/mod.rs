//! Streams of blocks through large files, at any queue depth.

mod chores;
mod course;
mod engine;
mod files;
mod pauses;
mod region;
mod tiling;
mod trail;
mod turns;

use stallbench_common::clock::ClusterTime;
use stallbench_common::job::round;
use stallbench_common::node_report::{NodeReport, QueueEngine};
use stallbench_common::plan::StreamStep;
use stallbench_common::plan::{Stream, StreamOp};

use super::Context;
use crate::failure::{Failure, Outcome, malformed};
use crate::phase::{Crew, Worker};
use crate::storage::ring::Ring;
use course::Course;
use engine::Engine;
use files::Files;
use region::Region;
use tiling::Tiling;
use trail::Trail;

pub fn perform(context: &Context, spec: &Stream, step: StreamStep) -> Outcome<NodeReport> {
    let (storage, common) = (context.storage()?, &context.task.workload.common);
    let mut crew = context.crew(&*storage);
    crew.rules.block_size = spec.largest_block(common).0;
    crew.rules.alignment = spec.alignment(common);
    let index = if let StreamStep::Transfer(index) = step { index } else { 0 };
    let op = spec.ops.get(index).ok_or_else(|| malformed("it names no entry of `ops`"))?;
    let tiling = Tiling::new(spec, common, *op);
    let regions = (0..context.ranks_per_node())
        .map(|local| Region::new(context, spec, &tiling, context.first_rank() + local));
    match step {
        StreamStep::Fill => {
            // Only the result matters, so the writes are large, whatever sizes the phases use.
            let large = crew.rules.block_size.max(4 << 20);
            crew.rules.block_size = context.uploading.map_or(large, |rules| rules.part_size);
            chores::prepare(crew, spec, &Vec::from_iter(regions))
        }
        StreamStep::Evict => chores::evict(crew, spec, &Vec::from_iter(regions)),
        StreamStep::Transfer(_) => {
            let course = |(local, region): (usize, _)| {
                Course::new(
                    context,
                    spec,
                    index,
                    region,
                    context.assignment.extents.get(local).copied(),
                )
            };
            let courses = Vec::from_iter(regions.enumerate().map(course));
            transfer(crew, spec, &courses, context.assignment.nodes > 1)
        }
    }
}

fn transfer(crew: Crew, spec: &Stream, courses: &[Course], has_peers: bool) -> Outcome<NodeReport> {
    // An open or a sync would hold up a ring's thread, and add to the latency of all in flight.
    let never_blocks = spec.files_open() == spec.files_per_rank && spec.fsync_every.is_none();
    let uses_ring = spec.queue_depth > 1
        && never_blocks
        && crew.storage.has_descriptors()
        && Ring::is_available();
    let lanes = if uses_ring { 1 } else { spec.queue_depth };
    let threads = courses.len() as u64 * lanes;
    let (mut report, trails) = crew.run_threads(threads, |worker, thread| {
        let engine = match uses_ring {
            true => Ring::new(
                spec.queue_depth as usize,
                worker.rules.block_size.min(spec.segment_bytes()) as usize,
            )
            .map(|ring| Engine::queued(ring, spec.queue_depth as usize))
            .map_err(|error| {
                Failure::NodeResources(format!(
                    "can't set up io_uring: {error}; lower `queue_depth`"
                ))
            })?,
            false => worker.reserve(spec.segment_bytes()).map(|()| Engine::Blocking)?,
        };
        let course = &courses[(thread / lanes) as usize];
        if course.op != StreamOp::Write && thread % lanes == 0 {
            await_files(worker, course, has_peers)?;
        }
        run_lane(worker, spec, course, engine, threads)
    })?;

    // A rank is done when its last lane is.
    let rank_finishes =
        trails.chunks(lanes as usize).filter_map(|lanes| lanes.iter().map(Trail::finish).max());
    let clock = crew.phase.link.estimate();
    crew.phase
        .offer(round::FIRST_FINISH, -clock.to_cluster(rank_finishes.min().unwrap_or_default()).0);
    let first_finish =
        clock.to_local(ClusterTime(-crew.phase.await_agreement(round::FIRST_FINISH)?));
    for (read, written) in trails.iter().map(|trail| trail.bytes_at(first_finish)) {
        report.at_first_finish.0 += read;
        report.at_first_finish.1 += written;
    }
    report.first_finish = stallbench_common::clock::duration(first_finish - trails[0].release);
    report.extents = courses.iter().map(Course::blocks_covered).collect();
    report.engine = (spec.queue_depth > 1).then_some(if uses_ring {
        QueueEngine::IoUring
    } else {
        QueueEngine::Threads
    });
    Ok(report)
}

/// Before the release. Several files are probed later, each when its turn comes.
fn await_files(worker: &mut Worker, course: &Course, has_peers: bool) -> Outcome {
    let region = &course.region;
    if region.files == 1 {
        region.name(&mut worker.path, 0);
        return worker.await_and_probe(course.span(), course.bytes_per_file);
    }
    (0..if has_peers { region.files } else { 0 }).try_for_each(|file| {
        region.name(&mut worker.path, file);
        worker.await_visible(course.span().end)
    })
}

/// One thread's part of a rank's course, from open to close.
fn run_lane(
    worker: &mut Worker,
    spec: &Stream,
    course: &Course,
    mut engine: Engine,
    threads: u64,
) -> Outcome<Trail> {
    let mut files = Files::new(spec, course);
    worker.start()?;
    worker.ramp_up(spec.ramp_up.nanos());
    let mut trail = Trail::new(worker.release, worker.release + spec.ramp_up.nanos());
    if course.region.files == 1 || matches!(engine, Engine::Queued(_)) {
        files.open_all(worker)?;
    }

    engine.run(worker, &mut files, course, course.first_goal(worker.release), &mut trail)?;
    if course.wears_out {
        worker.phase.contribute(round::WEAR_OUT, course.claimed() as i64, threads as usize);
        if !course.is_covered() {
            let count = worker.phase.await_agreement(round::WEAR_OUT)?;
            worker.skip_idle();
            engine.run(
                worker,
                &mut files,
                course,
                course.wear_out_goal(count as u64),
                &mut trail,
            )?;
        }
    }
    files.close_all(worker)?;
    trail.end(worker.mark(), worker.bytes());
    Ok(trail)
}
