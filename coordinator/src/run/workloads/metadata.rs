//! Metadata storms: one timed phase for each operation, first on folders and then on files.

use stallbench_common::job::{MetadataStep, Step};
use stallbench_common::op::Op;
use stallbench_common::plan::{Metadata, MetadataOp};

use super::{Driver, Rounds};
use crate::cluster::{Fault, Goal, now};
use stallbench_results::result::code;

pub async fn run(driver: &mut Driver<'_>, spec: &Metadata) -> Result<(), Fault> {
    let rounds = Rounds { count: 1, duration: spec.duration };
    make_tree(driver, spec).await?;
    for index in 0.. {
        if index > 0 && !driver.goes_on(rounds, index, now()) {
            break;
        }
        for (folders, count) in [(true, spec.folders_per_rank), (false, spec.files_per_rank)] {
            let losses = driver.losses();
            if count > 0 {
                storm(driver, spec, folders, index).await?;
            }
            if driver.losses() > losses {
                driver.chore(&driver.seats(0), Step::EmptyFolder).await?;
                make_tree(driver, spec).await?;
            }
        }
    }
    Ok(())
}

async fn make_tree(driver: &Driver<'_>, spec: &Metadata) -> Result<(), Fault> {
    let builders = if spec.shared_dir { driver.leaders() } else { driver.seats(0) };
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
        let name = match phase_name(spec, op, folders) {
            Some(name) if spec.ops.contains(&op) => name,
            // The other phases need their items, whether or not the creating is measured.
            _ if op == MetadataOp::Create => {
                extents = driver
                    .errand(&driver.seats(0), step)
                    .await?
                    .into_iter()
                    .map(|report| report.unwrap_or_default().extents)
                    .collect();
                continue;
            }
            _ => continue,
        };
        turn += usize::from(spec.shift && op != MetadataOp::Create);
        let seats = driver.seats_within(turn, &extents);
        let on_makers_cache =
            seats.iter().any(|seat| driver.cache_of(seat.position) == driver.cache_of(seat.source));
        let looks_up = matches!(op, MetadataOp::Stat | MetadataOp::Read | MetadataOp::List);
        if on_makers_cache && looks_up && driver.writes() {
            let message = "items are examined on the host that made them, whose cache can answer \
                           without asking storage; use two hosts or more, with `shift`";
            driver.tally.warn(code::WARM_METADATA, message.into());
        }
        if op == MetadataOp::Read && spec.file_size.0 > 0 {
            driver.tally.working_set = extents.iter().flatten().sum::<u64>() * spec.file_size.0;
            // Evicting opens every file once more, so it is done only where a reader could find pages.
            if on_makers_cache {
                driver
                    .evict(&driver.seats_within(0, &extents), Step::Metadata(MetadataStep::Evict))
                    .await?;
            }
        }
        driver.show(name, Goal::Unknown);
        let measured = driver.timed(&seats, step, &mut ()).await?;
        driver.tally.add_round(name, index, &measured);
        renamed |= op == MetadataOp::Rename;
        if op == MetadataOp::Create {
            measured.note_extents(&mut extents);
        }
    }
    Ok(())
}

/// None for what isn't done to folders: they aren't read, and are listed only if there are no files.
fn phase_name(spec: &Metadata, op: MetadataOp, folders: bool) -> Option<&'static str> {
    let (of_files, of_folders) = match op {
        MetadataOp::Create => (Op::Create, Some(Op::Mkdir)),
        MetadataOp::Stat => (Op::Stat, Some(Op::DirStat)),
        MetadataOp::Read => (Op::Read, None),
        MetadataOp::List => (Op::List, (spec.files_per_rank == 0).then_some(Op::List)),
        MetadataOp::Rename => (Op::Rename, Some(Op::DirRename)),
        MetadataOp::Remove => (Op::Remove, Some(Op::Rmdir)),
    };
    if folders { of_folders } else { Some(of_files) }.map(Op::name)
}
