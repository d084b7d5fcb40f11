//! Checkpoints at an interval, or when an epoch calls: write, commit, drain, restore, retire.

use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::plan::{Checkpoint, CheckpointAction, Layout};
use stallbench_common::plan::{CheckpointStep, Step};

use super::pauses::Pause;
use super::{Driver, Pauses, Rounds, Timing};
use crate::cluster::{Fault, Goal};
use crate::merge::{Figure, Measured};
use stallbench_results::result::LateCheckpoint;

struct NotBefore(ClusterTime);

impl Timing for NotBefore {
    fn release_from(&self) -> ClusterTime {
        self.0
    }
}

pub async fn run(driver: &mut Driver<'_>, spec: &Checkpoint) -> Result<(), Fault> {
    let rounds = Rounds { count: spec.count, duration: spec.duration };
    // When the last stall ended, and when its checkpoint was safe, without the harness's time.
    let mut resumed = driver.start().await;
    let (mut safe, mut restoring) = (resumed, Duration::ZERO);
    for index in 0.. {
        let at_interval = resumed + if index == 0 { Duration::ZERO } else { spec.interval.0 };
        let (due, answer, ordinal) = match &mut driver.pauses {
            Pauses::Answers(calls) => match calls.recv().await {
                Some(call) => (call.due, Some(call.answer), (index + 1).to_string()),
                None => break,
            },
            _ => (at_interval, None, rounds.ordinal(index)),
        };
        if answer.is_none() && index > 0 && !driver.goes_on(rounds, index, due) {
            break;
        }
        driver.tally.add_idle(safe..due);
        driver.idle_until(due, &format!("waiting for checkpoint {ordinal}")).await;
        driver.show(&format!("checkpoint {ordinal}"), Goal::Bytes(driver.footprint.bytes));

        let backpressure = spec.stage_on.as_ref().map(|_| safe.since(due));
        let training = if answer.is_some() { due.since(resumed) } else { spec.interval.0 };
        let pause = write(driver, index, due, backpressure, training).await?;
        let late = pause.resume.since(due + pause.stall);
        // With no interval, a checkpoint is meant to wait for the restore before it.
        let excused = if training.is_zero() { restoring } else { Duration::ZERO };
        if late > driver.cluster.allowance() + excused {
            let late = LateCheckpoint { number: index + 1, delay: late.as_secs_f64() };
            driver.tally.observed.late_checkpoint.get_or_insert(late);
        }
        (resumed, safe) = (pause.resume, pause.resume);
        answer.map(|answer| answer.send(pause));
        if spec.stage_on.is_some() {
            driver.show(&format!("draining checkpoint {ordinal}"), Goal::Unknown);
            safe = resumed + drain(driver, index, pause).await?;
        }
        if spec.restore {
            driver.show(&format!("restore {ordinal}"), Goal::Bytes(driver.footprint.bytes));
            let began = driver.now();
            restore(driver, index).await?;
            restoring = driver.now().since(began);
        }
        driver.rest();
        driver.show(&format!("after checkpoint {ordinal}"), Goal::Unknown);
        tidy(driver, spec, index).await?;
    }
    Ok(())
}

fn step(index: u64, action: CheckpointAction) -> Step {
    Step::Checkpoint(CheckpointStep { index, action })
}

/// Writes and commits on the tier that training waits for.
async fn write(
    driver: &mut Driver<'_>,
    index: u64,
    due: ClusterTime,
    backpressure: Option<Duration>,
    training: Duration,
) -> Result<Pause, Fault> {
    driver.change_tier();
    let began = driver.now();
    let making_folder = (began + begin(driver, index, began).await?).since(due.max(began));
    let everyone = driver.assignments(0);
    let mut written = driver
        .timed(
            Checkpoint::SAVE,
            &everyone,
            step(index, CheckpointAction::Write),
            &mut NotBefore(due),
        )
        .await?;
    let commit = commit(driver, index, &mut written).await?;
    driver.change_tier();

    let waited = backpressure.unwrap_or_default() + making_folder;
    let stall = waited + written.window + commit;
    written.add_time("stall", waited + commit);
    split_stall(&mut written, making_folder, commit, backpressure);
    let figures = &mut written.figures;
    figures
        .add("idle_fraction", Figure::Ratio(stall.as_secs_f64(), (stall + training).as_secs_f64()));
    figures.add("checkpoints", Figure::Sum(1.0));
    driver.tally.add_round(Checkpoint::SAVE, index, &written);
    driver.tally.add_waterfall(&written);
    Ok(Pause { resume: written.start + written.window + commit, stall })
}

/// Makes the pending folder. Returns the storage's part of the time from `since` until it exists:
/// the call itself or, where more has passed than the harness could need, all of it.
async fn begin(driver: &Driver<'_>, index: u64, since: ClusterTime) -> Result<Duration, Fault> {
    let losses = driver.losses();
    let made = driver.chore(&driver.leaders(), step(index, CheckpointAction::Begin)).await?;
    Ok(match driver.now().since(since) {
        passed if passed > driver.cluster.allowance() && driver.losses() == losses => passed,
        _ => made.iter().map(|report| report.totals.io_time).max().unwrap_or_default(),
    })
}

/// Timed where it happens: the trip to that node and back is the harness's.
async fn commit(driver: &Driver<'_>, index: u64, round: &mut Measured) -> Result<Duration, Fault> {
    let commits = driver.chore(&driver.leaders(), step(index, CheckpointAction::Commit)).await?;
    round.figures.totals.requests +=
        commits.iter().map(|report| report.totals.requests).sum::<u64>();
    Ok(commits.iter().map(|report| report.totals.io_time).max().unwrap_or_default())
}

/// Copies the checkpoint to the shared tier and commits it there. Returns how long that took.
async fn drain(driver: &mut Driver<'_>, index: u64, pause: Pause) -> Result<Duration, Fault> {
    let mut around = begin(driver, index, pause.resume).await?;
    let from = driver.other_place.clone().unwrap_or(driver.place.clone());
    let mut drained = driver
        .timed(
            Checkpoint::DRAIN,
            &driver.assignments(0),
            step(index, CheckpointAction::Drain { from }),
            &mut (),
        )
        .await?;
    let until_release = drained.start.since(pause.resume);
    if until_release > around + driver.cluster.allowance() {
        around = until_release;
    }
    around += commit(driver, index, &mut drained).await?;
    drained.add_time("drain", around);
    drained.figures.add_time("time_to_safe", (pause.stall + drained.window + around).as_secs_f64());
    driver.tally.add_round(Checkpoint::DRAIN, index, &drained);
    Ok(drained.window + around)
}

async fn restore(driver: &mut Driver<'_>, index: u64) -> Result<(), Fault> {
    driver.evict(&driver.assignments(0), step(index, CheckpointAction::Evict)).await?;
    let mut restored = driver
        .timed(
            Checkpoint::RESTORE,
            &driver.assignments(1),
            step(index, CheckpointAction::Restore),
            &mut (),
        )
        .await?;
    restored.add_time("restore", Duration::ZERO);
    driver.tally.add_round(Checkpoint::RESTORE, index, &restored);
    Ok(())
}

/// Removes the staged copy of checkpoint `index`, and the checkpoint that is now one too many.
async fn tidy(driver: &mut Driver<'_>, spec: &Checkpoint, index: u64) -> Result<(), Fault> {
    if spec.stage_on.is_some() {
        driver.change_tier();
        driver.chore(&driver.leaders(), step(index, CheckpointAction::RemoveFolder)).await?;
        driver.change_tier();
    }
    let Some(old) = index.checked_sub(spec.retain) else { return Ok(()) };
    let removers =
        if spec.layout == Layout::SharedFile { driver.leaders() } else { driver.assignments(0) };
    let removed = driver
        .timed(Checkpoint::RETIRE, &removers, step(old, CheckpointAction::RemoveFiles), &mut ())
        .await?;
    driver.tally.add_round(Checkpoint::RETIRE, old, &removed);
    driver.chore(&driver.leaders(), step(old, CheckpointAction::RemoveFolder)).await.map(drop)
}

/// The split follows the rank that finished last, so its parts add up to the stall.
fn split_stall(
    written: &mut Measured,
    making_folder: Duration,
    commit: Duration,
    backpressure: Option<Duration>,
) {
    let last = written.nodes.iter().map(|node| &node.report).max_by_key(|report| report.finish);
    let split = last.map(|report| report.slowest).unwrap_or_default();
    let harness =
        written.window.saturating_sub(split.open + split.write + split.fsync + split.close);
    let parts = [
        ("stall_open", making_folder + split.open),
        ("stall_write", split.write),
        ("stall_fsync", split.fsync),
        ("stall_close", split.close),
        ("stall_commit", commit),
        ("stall_harness", harness),
    ];
    for (name, part) in
        parts.into_iter().chain(backpressure.map(|wait| ("stall_backpressure", wait)))
    {
        written.figures.add(name, Figure::Ratio(part.as_secs_f64(), 1.0));
    }
    if let Some(wait) = backpressure {
        written.figures.add("backpressure_max", Figure::Max(wait.as_secs_f64()));
    }
}
