//! What can distort an epoch's utilization.

use stallbench_common::metric::Unit::{Ratio, Seconds};
use stallbench_common::text::counted;

use crate::trust::finding::{Bound, Finding};
use crate::trust::rule::{Rule, Subject};

/// Much of an epoch was read ahead during its first step, which utilization leaves out.
pub struct FewSteps;

impl Rule for FewSteps {
    fn code(&self) -> &'static str {
        "few_steps"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        /// With fewer steps for each prefetched batch, over a tenth of the reading can go unmeasured.
        const STEPS_PER_PREFETCH: u64 = 10;
        const FIRST_STEP_MATTERS: f64 = 0.1;
        let spec = subject.epoch().filter(|spec| !spec.compute.is_zero())?;
        let samples = subject.value("samples").unwrap_or(0.0) + subject.value("samples_dropped")?;
        let each_epoch = (samples / subject.value("epochs")?).round() as u64;
        let steps = spec.steps(each_epoch, subject.workload.ranks.max(1));
        let enough = STEPS_PER_PREFETCH * spec.prefetch;
        if steps < enough {
            return Some(Finding::note(format!(
                "an epoch has only {}, and what is prefetched during the first flatters \
                 utilization; use enough samples for {enough}",
                counted(steps, "step")
            )));
        }
        let with_first_step = 1.0 - subject.value("lost_fraction")?;
        (subject.value("utilization")? - with_first_step > FIRST_STEP_MATTERS).then(|| {
            Finding::note(format!(
                "utilization leaves out each epoch's first step, in which much was read ahead; \
                 with it, it is {}. Use more samples",
                Ratio.format(with_first_step)
            ))
        })
    }
}

/// Nodes did not wait for each other at every step.
pub struct LooseBarrier;

impl Rule for LooseBarrier {
    fn code(&self) -> &'static str {
        "loose_barrier"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let every = subject.epoch()?.sync_every;
        (every > 1 && subject.value("utilization").is_some()).then(|| {
            Finding::note(format!(
                "nodes met only every {every} steps, so utilization is an upper bound"
            ))
        })
    }
}

/// A barrier took longer than the steps between two barriers.
pub struct SlowBarrier;

impl Rule for SlowBarrier {
    fn code(&self) -> &'static str {
        "slow_barrier"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let (spec, round) = (subject.epoch()?, subject.observed().barrier_round?);
        let step = spec.compute.0.as_secs_f64();
        (round > step * spec.sync_every as f64).then(|| {
            Finding::lower_bound(Bound::Barrier).warn(format!(
                "a barrier round took {}, longer than the steps between barriers, which can look \
                 like storage stall; set `sync_every = {}`",
                Seconds.format(round),
                (2.0 * round / step).ceil()
            ))
        })
    }
}

/// A user's dataset holds entries that are not read.
pub struct FilesSkipped;

impl Rule for FilesSkipped {
    fn code(&self) -> &'static str {
        "files_skipped"
    }

    fn check(&self, subject: &Subject) -> Option<Finding> {
        let skipped = subject.observed().files_skipped;
        (skipped > 0).then(|| {
            Finding::note(format!(
                "only regular files are read; links and special files skipped: {skipped}"
            ))
        })
    }
}
