//! Epochs: provide the dataset, then keep the steps of all nodes together.

use stallbench_common::dataset::DatasetStep;
use stallbench_common::plan::Step;
use stallbench_common::plan::{Epoch, EpochStep};

use super::steps::{Course, StepBarrier};
use super::{Driver, Rounds};
use crate::cluster::{Fault, Goal};
use crate::merge::{Figure, Measured};

pub async fn run(driver: &mut Driver<'_>, spec: &Epoch) -> Result<(), Fault> {
    let kept = provide_dataset(driver, spec).await?;
    let scan = driver.sites.scan(&driver.place);
    driver.tally.observed.files_skipped = scan.map_or(0, |scan| scan.skipped);
    let samples = scan.map_or(driver.footprint.files * spec.samples_per_file, |scan| scan.files);
    let (everyone, ranks) = (driver.assignments(0), driver.footprint.ranks);
    let steps = spec.steps(samples, ranks);
    let (rounds, pauses) = (
        Rounds { count: spec.epochs, duration: spec.duration },
        std::mem::take(&mut driver.pauses),
    );
    for index in 0.. {
        if index > 0 && !driver.goes_on(rounds, index, driver.now()) {
            break;
        }
        let goal = Some(driver.tally.working_set)
            .filter(|bytes| *bytes > 0)
            .map_or(Goal::Unknown, Goal::Bytes);
        driver.show(&format!("epoch {}", rounds.ordinal(index)), goal);
        driver.start().await;
        let mut barrier = StepBarrier::new(driver, spec, steps, index, &pauses);
        let mut measured = driver
            .timed(Epoch::EPOCH, &everyone, Step::Epoch(EpochStep { index, kept }), &mut barrier)
            .await?;
        let figures = &mut measured.figures;
        let read = figures.latencies.get("sample").map_or(0, |samples| samples.count());
        let course = barrier.finish(measured.start, figures).await.unwrap_or(Course {
            steps: read / (ranks * spec.batch),
            seconds: measured.window.as_secs_f64(),
        });
        if course.steps == steps {
            figures.add_time("epoch", course.seconds);
        }
        for (name, count) in
            [("epochs", 1), ("steps", course.steps), ("samples_dropped", samples - read)]
        {
            figures.add(name, Figure::Sum(count as f64));
        }
        if !spec.compute.is_zero() {
            // Under the barrier all nodes end together, and only their readers' time tells them apart.
            for node in &mut measured.nodes {
                node.effort = node.report.totals.io_time / driver.footprint.threads_per_node as u32;
            }
            note_barrier_round(driver, &measured);
        }
        if scan.is_some() {
            driver.tally.working_set =
                driver.tally.working_set.max(measured.figures.totals.read_bytes);
        }
        driver.tally.add_round(Epoch::EPOCH, index, &measured);
    }
    Ok(())
}

fn note_barrier_round(driver: &mut Driver, measured: &Measured) {
    let rounds = measured.nodes.iter().map(|node| node.report.barrier_round.as_secs_f64());
    let longest = &mut driver.tally.observed.barrier_round;
    *longest = rounds.chain(*longest).reduce(f64::max);
}

/// The nonce of a kept dataset of this shape, if every filesystem has the same one.
pub async fn find_kept(driver: &Driver<'_>, spec: &Epoch) -> Result<Option<u64>, Fault> {
    if spec.files.is_none() {
        return Ok(None);
    }
    let found = driver.chore(&driver.leaders(), Step::Dataset(DatasetStep::Find)).await?;
    Ok(found[0]
        .kept_nonce
        .filter(|nonce| found.iter().all(|report| report.kept_nonce == Some(*nonce))))
}

/// Returns whether the dataset lies in a folder of its own, beside the run's.
async fn provide_dataset(driver: &mut Driver<'_>, spec: &Epoch) -> Result<bool, Fault> {
    if !driver.owns_folder() {
        return Ok(false);
    }
    let everyone = driver.assignments(0);
    if let Some(nonce) = find_kept(driver, spec).await? {
        driver.show("checking the kept dataset", Goal::Unknown);
        (driver.nonce, driver.tally.reused_dataset) = (nonce, true);
        driver.chore(&everyone, Step::Dataset(DatasetStep::Check)).await?;
        return Ok(true);
    }
    driver.show("generating the dataset", Goal::Bytes(driver.footprint.bytes));
    driver.chore(&everyone, Step::Dataset(DatasetStep::MakeSubfolders)).await?;
    driver.chore(&everyone, Step::Dataset(DatasetStep::Generate)).await?;
    let leaders = driver.leaders();
    // Nodes' own disks must all keep it or none, and one that has an older copy can't.
    let in_the_way = driver
        .chore(&leaders, Step::Dataset(DatasetStep::Find))
        .await?
        .iter()
        .any(|found| found.kept_nonce.is_some());
    let keep = (spec.keep_dataset || driver.keep) && !in_the_way;
    let kept = driver.chore(&leaders, Step::Dataset(DatasetStep::Seal { keep })).await?[0]
        .kept_nonce
        .is_some();
    // The workload's folder has become the dataset's, so there is nothing left to remove.
    driver.keep |= kept;
    Ok(kept)
}
