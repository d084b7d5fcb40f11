//! Metadata storms: one timed phase for each operation, first on folders and then on files.

use stallbench_common::plan::{Metadata, MetadataOp};
use stallbench_common::plan::{MetadataStep, Step};

use super::{Driver, Rounds};
use crate::cluster::{Fault, Goal};

pub async fn run(driver: &mut Driver<'_>, spec: &Metadata) -> Result<(), Fault> {
    let rounds = Rounds { count: 1, duration: spec.duration };
    make_tree(driver, spec).await?;
    for index in 0.. {
        if index > 0 && !driver.goes_on(rounds, index, driver.now()) {
            break;
        }
        for (folders, count) in [(true, spec.folders_per_rank), (false, spec.files_per_rank)] {
            let losses = driver.losses();
            if count > 0 {
                storm(driver, spec, folders, index).await?;
            }
            if driver.losses() > losses {
                driver.chore(&driver.assignments(0), Step::EmptyFolder).await?;
                make_tree(driver, spec).await?;
            }
        }
    }
    Ok(())
}

async fn make_tree(driver: &Driver<'_>, spec: &Metadata) -> Result<(), Fault> {
    let builders = if spec.shared_dir { driver.leaders() } else { driver.assignments(0) };
    driver.chore(&builders, Step::Metadata(MetadataStep::MakeTree)).await.map(drop)
}

/// Ends early if a node is lost: nobody knows then which of the items it had got to.
async fn storm(
    driver: &mut Driver<'_>,
    spec: &Metadata,
    folders: bool,
    index: u64,
) -> Result<(), Fault> {
    let losses = driver.losses();
    let mut extents = Vec::new();
    let (mut turn, mut renamed) = (0, false);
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
                    .errand(&driver.assignments(0), step)
                    .await?
                    .into_iter()
                    .map(|report| report.unwrap_or_default().extents)
                    .collect();
                continue;
            }
            _ => continue,
        };
        turn += usize::from(spec.shift && op != MetadataOp::Create);
        let assignments = driver.assignments_within(turn, &extents);
        let on_makers_cache = assignments.iter().any(|assignment| {
            driver.cache_of(assignment.position) == driver.cache_of(assignment.source)
        });
        let looks_up = matches!(op, MetadataOp::Stat | MetadataOp::Read | MetadataOp::List);
        driver.tally.observed.warm_lookups |= on_makers_cache && looks_up && driver.writes();
        if op == MetadataOp::Read && spec.file_size.0 > 0 {
            driver.tally.working_set = extents.iter().flatten().sum::<u64>() * spec.file_size.0;
            // Evicting opens every file once more, so it is done only where a reader could find pages.
            if on_makers_cache {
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
        driver.tally.add_round(phase, index, &measured);
        renamed |= op == MetadataOp::Rename;
        if op == MetadataOp::Create {
            measured.note_extents(&mut extents);
        }
    }
    Ok(())
}
