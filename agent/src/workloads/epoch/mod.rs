//! One epoch: each rank's readers fetch its share of a cluster-wide shuffle, a few batches ahead.

mod files;
mod group_cache;
mod read_ahead;
mod sequence;
mod shuffled;
mod streamed;
mod turns;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use stallbench_common::clock::ClusterTime;
use stallbench_common::node_report::NodeReport;
use stallbench_common::permutation::{Permutation, derive};
use stallbench_common::plan::{Epoch, EpochStep};

use super::cpu_work::CpuWork;
use super::step_schedule::StepSchedule;
use super::{Context, dataset};
use crate::failure::{Outcome, bad_job};
use crate::worker::Worker;
use files::{DatasetFiles, Source};
use group_cache::GroupCache;

struct Loader<'a> {
    spec: &'a Epoch,
    files: &'a DatasetFiles<'a>,
    schedule: &'a StepSchedule,
    block_size: u64,
    /// The most that the kernel reads ahead in one go, if that is known.
    read_ahead: Option<u64>,
    samples: u64,
    steps: u64,
    total_ranks: u64,
    /// Shuffles the samples, or the files if they are streamed.
    shuffle: Permutation,
    /// The row groups whose offsets this node has read.
    known_offsets: GroupCache,
}

impl Loader<'_> {
    /// Hands a sample that was read to its `step`.
    #[inline(always)]
    fn deliver(&self, worker: &mut Worker, step: u64, decoding: &mut CpuWork) -> Outcome {
        if !self.spec.decode_time.is_zero() {
            decoding.spend(worker, self.spec.decode_time.nanos())?;
        }
        self.schedule.deliver(worker, step);
        Ok(())
    }
}

pub fn perform(
    context: &Context,
    spec: &Epoch,
    EpochStep { index, kept }: EpochStep,
) -> Outcome<NodeReport> {
    let (source, storage) = match (&context.task.shape, &context.place_info.listing) {
        (Some(shape), _) => (Source::Generated(shape), dataset::open(context, shape, kept)?),
        (None, Some(listing)) => {
            (Source::UserFiles(listing), context.storage_at(|root| root.child("."))?)
        }
        (None, None) => return Err(bad_job("the dataset was not listed in preflight")),
    };
    let (ranks, samples) = (context.local_ranks(), source.files() * spec.samples_per_file);
    let steps = spec.steps(samples, context.total_ranks());
    let (deadline, estimate) =
        (context.task.deadline.map(ClusterTime), context.phase.link.estimate());
    let schedule = Arc::new(StepSchedule::new(spec, steps, ranks, deadline, estimate));
    let (listening, link) = (schedule.clone(), context.phase.link.clone());
    context
        .phase
        .on_barrier_result(Box::new(move |result| listening.set_barrier_result(result, &link)));

    // On `null:` one reader serves all the ranks, as if they were one with a larger batch.
    let is_noop = storage.is_noop();
    let (groups, readers) = if is_noop { (1, 1) } else { (ranks, spec.readers) };
    let (streamed, threads) = (spec.is_streamed() && !is_noop, groups * readers);
    let (pool, files) =
        (context.pool(&*storage), DatasetFiles::new(spec, source, context.content(), &*storage));
    let loader = Loader {
        spec,
        files: &files,
        schedule: &schedule,
        block_size: pool.rules.block_size,
        read_ahead: context.place_info.read_ahead,
        samples,
        steps,
        total_ranks: context.total_ranks(),
        shuffle: Permutation::new(
            if streamed { source.files() } else { samples },
            derive(shuffle_seed(context), index),
        ),
        known_offsets: GroupCache::default(),
    };
    let claimed: Vec<_> = (0..groups).map(|_| AtomicU64::new(0)).collect();
    let (mut report, _) = pool.run_threads(threads, |worker, thread| {
        let group = thread / readers;
        let first = context.rank(group);
        worker.reserve(source.largest_read(spec))?;
        files.open_kept(worker, thread, threads)?;
        worker.start()?;
        match streamed {
            true => loader.stream_files(worker, first, thread % readers),
            false => loader.fetch_samples(
                worker,
                first..first + ranks / groups,
                (!spec.whole_batches || is_noop).then(|| &claimed[group as usize]),
                thread % readers,
            ),
        }
    })?;
    files.close_kept(context.phase, pool.rules.evicts)?;
    schedule.add_to(&mut report);
    Ok(report)
}

/// Concurrent epochs may read the same dataset. Each gets its own order, so that none reads what
/// another has just cached.
fn shuffle_seed(context: &Context) -> u64 {
    let common = &context.task.workload.common;
    let salt = common.alongside.iter().flat_map(|_| common.name.bytes());
    salt.map(u64::from).fold(!context.task.seed, derive)
}
