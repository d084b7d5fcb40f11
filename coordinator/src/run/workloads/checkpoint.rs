//! Checkpoints at an interval: write, commit, restore, retire the old.

use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::job::{CheckpointStep, Step};
use stallbench_common::plan::{Checkpoint, Layout};

use super::{Driver, Timing};
use crate::cluster::{Fault, now};
use crate::merge::{Figure, Measured};
use crate::run::Goal;

/// Agents prepare this long before a checkpoint is due, so that their clocks are freshly probed.
const PREPARATION: Duration = Duration::from_secs(1);

struct NotBefore(ClusterTime);

impl Timing for NotBefore {
    fn release_from(&self) -> ClusterTime {
        self.0
    }
}

pub async fn run(driver: &mut Driver<'_>, spec: &Checkpoint) -> Result<(), Fault> {
    let (everyone, leaders, bytes) = (driver.seats(0), driver.leaders(), driver.demand.bytes);
    let mut due = now();
    for index in 0..spec.count {
        let step = |step| Step::Checkpoint { index, step };
        let ordinal = format!("{} of {}", index + 1, spec.count);
        if let Some(idle) = due.since(now()).checked_sub(PREPARATION) {
            driver.show(
                &format!("training until checkpoint {ordinal}"),
                Goal::Time(idle + PREPARATION),
            );
            tokio::time::sleep(idle).await;
        }
        driver.show(&format!("checkpoint {ordinal}"), Goal::Bytes(bytes));
        driver.chore(&leaders, step(CheckpointStep::Begin)).await?;
        let mut written =
            driver.timed(&everyone, step(CheckpointStep::Write), &mut NotBefore(due)).await?;
        // Timed where it happens: the trip to that node and back is the harness's.
        let commits = driver.chore(&leaders, step(CheckpointStep::Commit)).await?;
        let commit = commits.iter().map(|report| report.totals.io_time).max().unwrap_or_default();
        due = written.start + written.window + commit + spec.interval.0;
        add_stall(&mut written, commit, spec.interval.0);
        driver.tally.add_round("checkpoint", index, &written);
        driver.tally.add_waterfall(&written);

        if spec.restore {
            driver.show(&format!("restore {ordinal}"), Goal::Bytes(bytes));
            driver.evict(&everyone, step(CheckpointStep::Evict)).await?;
            let mut restored =
                driver.timed(&driver.seats(1), step(CheckpointStep::Restore), &mut ()).await?;
            restored.add_time("restore", Duration::ZERO);
            driver.tally.add_round("restore", index, &restored);
        }
        if let Some(index) = index.checked_sub(spec.retain) {
            let removers = if spec.layout == Layout::SharedFile { &leaders } else { &everyone };
            let step = |step| Step::Checkpoint { index, step };
            let removed =
                driver.timed(removers, step(CheckpointStep::RemoveFiles), &mut ()).await?;
            driver.tally.add_round("retire", index, &removed);
            driver.chore(&leaders, step(CheckpointStep::RemoveFolder)).await?;
        }
    }
    Ok(())
}

/// The split follows the rank that finished last, so its parts add up to the stall.
fn add_stall(written: &mut Measured, commit: Duration, interval: Duration) {
    written.add_time("stall", commit);
    let last = written.nodes.iter().map(|node| &node.report).max_by_key(|report| report.finish);
    let split = last.map(|report| report.slowest).unwrap_or_default();
    let harness =
        written.window.saturating_sub(split.open + split.write + split.fsync + split.close);
    for (name, part) in [
        ("stall_open", split.open),
        ("stall_write", split.write),
        ("stall_fsync", split.fsync),
        ("stall_close", split.close),
        ("stall_commit", commit),
        ("stall_harness", harness),
    ] {
        written.figures.add(name, Figure::Ratio(part.as_secs_f64(), 1.0));
    }
    let stall = written.window + commit;
    written
        .figures
        .add("idle_fraction", Figure::Ratio(stall.as_secs_f64(), (stall + interval).as_secs_f64()));
}
