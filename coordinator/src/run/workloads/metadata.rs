//! Metadata: one timed phase for each operation, first on folders and then on files.

use async_trait::async_trait;
use stallbench_common::plan::{Metadata, MetadataOp, MetadataStep, Step};

use super::driver::{Driver, Rounds};
use super::kind::KindDriver;
use crate::cluster::{Fault, Goal};

#[async_trait(?Send)]
impl KindDriver for Metadata {
    async fn run(&self, driver: &mut Driver<'_>) -> Result<(), Fault> {
        let rounds = Rounds { count: 1, duration: self.duration };
        make_tree(driver, self).await?;
        for index in 0.. {
            if index > 0 && !driver.wants_round(rounds, index, driver.now()) {
                break;
            }
            for (folders, count) in [(true, self.folders_per_rank), (false, self.files_per_rank)] {
                let losses = driver.losses();
                if count > 0 {
                    run_operations(driver, self, folders, index).await?;
                }
                if driver.losses() > losses {
                    driver.untimed_with_failover(&driver.assignments(0), Step::EmptyFolder).await?;
                    make_tree(driver, self).await?;
                }
            }
        }
        Ok(())
    }
}

async fn make_tree(driver: &Driver<'_>, spec: &Metadata) -> Result<(), Fault> {
    let builders = if spec.shared_dir { driver.leaders() } else { driver.assignments(0) };
    driver.untimed_with_failover(&builders, Step::Metadata(MetadataStep::MakeTree)).await.map(drop)
}

/// Runs each operation on folders or on files. It stops if a node is lost, because it is then
/// unknown which of that node's items exist.
async fn run_operations(
    driver: &mut Driver<'_>,
    spec: &Metadata,
    folders: bool,
    index: u64,
) -> Result<(), Fault> {
    let losses = driver.losses();
    let mut extents = Vec::new();
    let (mut shift, mut renamed) = (0, false);
    for op in MetadataOp::ALL {
        if driver.losses() > losses {
            break;
        }
        let step = Step::Metadata(MetadataStep::Operate { op, folders, renamed });
        let phase = match spec.phase(op, folders) {
            Some(phase) if spec.ops.contains(&op) => phase,
            // The other phases need their items, whether or not the creating is measured.
            _ if op == MetadataOp::Create => {
                extents = driver
                    .untimed(&driver.assignments(0), step)
                    .await?
                    .into_iter()
                    .map(|report| report.unwrap_or_default().extents)
                    .collect();
                continue;
            }
            _ => continue,
        };
        shift += usize::from(spec.shift && op != MetadataOp::Create);
        let assignments = driver.assignments_within(shift, &extents);
        let shares_creators_cache = assignments.iter().any(|assignment| {
            driver.cache_of(assignment.position) == driver.cache_of(assignment.source)
        });
        let looks_up = matches!(op, MetadataOp::Stat | MetadataOp::Read | MetadataOp::List);
        driver.accumulator.observed.warm_lookups |=
            shares_creators_cache && looks_up && driver.writes();
        if op == MetadataOp::Read && spec.file_size.0 > 0 {
            driver.accumulator.working_set =
                extents.iter().flatten().sum::<u64>() * spec.file_size.0;
            // Evicting opens every file once more, so it is done only where a reader could find
            // pages.
            if shares_creators_cache {
                driver
                    .evict(
                        &driver.assignments_within(0, &extents),
                        Step::Metadata(MetadataStep::Evict),
                    )
                    .await?;
            }
        }
        driver.show(phase.name, Goal::Unknown);
        let measured = driver.timed(phase, &assignments, step, &mut ()).await?;
        driver.accumulator.add_round(index, &measured);
        renamed |= op == MetadataOp::Rename;
        if op == MetadataOp::Create {
            measured.note_extents(&mut extents);
        }
    }
    Ok(())
}
