//! Metadata: one timed phase for each operation, first on folders and then on files.

use async_trait::async_trait;
use stallbench_common::plan::{CachePolicy, ItemSet, Metadata, MetadataOp, MetadataStep, Step};

use super::driver::{Driver, Rounds};
use super::kind::KindDriver;
use super::metadata_checks::{ItemHistory, check_items, check_removed, written};
use crate::cluster::{Fault, Goal};

#[async_trait(?Send)]
impl KindDriver for Metadata {
    async fn run(&self, driver: &mut Driver<'_>) -> Result<(), Fault> {
        if let Some(writer) = &self.files_of {
            return visit_files_of(driver, self, writer).await;
        }
        let rounds = Rounds { count: 1, duration: self.duration };
        make_tree(driver, self).await?;
        for index in 0.. {
            if index > 0 && !driver.wants_round(rounds, index, driver.now()) {
                break;
            }
            for (folders, count) in [(true, self.folders_per_rank), (false, self.files_per_rank)] {
                let losses = driver.losses();
                if count > 0 {
                    // A round may renew its items once, which takes the odd generation.
                    let items = ItemSet { folders, generation: 2 * index, renamed: false };
                    run_operations(driver, self, items, index).await?;
                }
                if driver.losses() > losses {
                    driver.forget_written();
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
    mut items: ItemSet,
    index: u64,
) -> Result<(), Fault> {
    let (losses, ring) = (driver.losses(), driver.client_ring().filter(|_| spec.shift));
    let mut extents = Vec::new();
    // How many phases have taken the items since they were made.
    let (mut turn, mut history) = (0, ItemHistory::default());
    for op in MetadataOp::ALL {
        if driver.losses() > losses {
            break;
        }
        let phase = match spec.phase(op, items.folders) {
            Some(phase) if spec.ops.contains(&op) => phase,
            // The other phases need their items, whether or not the creating is measured.
            _ if op == MetadataOp::Create => {
                let step = Step::Metadata(MetadataStep::Operate { op, items });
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
        let looks_up_items = matches!(op, MetadataOp::Stat | MetadataOp::Read);
        let is_spent = |turn| ring.as_ref().is_some_and(|ring| turn >= ring.cold_turns());
        let wants_cold = driver.planned.common.cache != CachePolicy::Keep;
        let mut renews = looks_up_items && is_spent(turn) && wants_cold;
        if driver.verifies() && (renews || op == MetadataOp::Remove) {
            let unread = history.unread_bytes(spec, items, &extents);
            // Renewing is untimed work that the neighbours feel anyway.
            let with_data = unread > 0 && (renews || driver.may_read_before_removal(unread));
            let readers = match &ring {
                None => driver.readers(),
                Some(ring) if history.is_looked_up => {
                    driver.assignments_in_turn(Some(ring), turn, &extents)
                }
                Some(ring) if ring.cold_turns() > 1 => {
                    driver.assignments_in_turn(Some(ring), turn + 2, &extents)
                }
                // The only other client is about to remove the items, and must not know them.
                Some(ring) => {
                    renews = driver.concurrent.is_alone();
                    driver.assignments_in_turn(Some(ring), renews.into(), &extents)
                }
            };
            check_items(driver, written(driver, items, &extents), with_data, &readers).await?;
            if driver.losses() > losses {
                break;
            }
        }
        if renews {
            driver.show("making the items anew", Goal::Unknown);
            let creators = driver.assignments_within(0, &extents);
            driver.untimed(&creators, Step::Metadata(MetadataStep::Renew(items))).await?;
            if driver.losses() > losses {
                break;
            }
            (items, turn, history) = (items.renewed(), 0, ItemHistory::default());
        }
        let passes = spec.passes(op);
        let is_warm = match op {
            MetadataOp::Stat if passes > 1 => true,
            MetadataOp::Stat | MetadataOp::Read => ring.is_none() || is_spent(turn),
            // No client knows the entries that others have added to a shared folder.
            MetadataOp::List if spec.shared_dir => {
                driver.page_caches() == 1 || driver.place.is_node_local() || losses > 0
            }
            // Looking items up by name caches no listing, so only their creator has one.
            MetadataOp::List => ring.is_none(),
            _ => false,
        };
        driver.accumulator().observed.warm_lookups |= is_warm && driver.writes();

        turn += usize::from(spec.shift && op != MetadataOp::Create);
        let assignments = driver.assignments_in_turn(ring.as_ref(), turn, &extents);
        if op == MetadataOp::Read && spec.file_size.0 > 0 {
            driver.accumulator().working_set =
                extents.iter().flatten().sum::<u64>() * spec.file_size.0;
            // Evicting opens every file once more, so it is done only where a reader could find
            // pages.
            if ring.is_none() {
                let creators = driver.assignments_within(0, &extents);
                driver.evict(&creators, Step::Metadata(MetadataStep::Evict(items))).await?;
            }
        }
        // Only these phases make one operation for each item, and only `create` leaves extents.
        let goal = match op {
            MetadataOp::Stat | MetadataOp::Rename | MetadataOp::Remove if !extents.is_empty() => {
                Goal::Ops(extents.iter().flatten().sum::<u64>().saturating_mul(passes))
            }
            _ => Goal::Unknown,
        };
        driver.await_new_names().await;
        driver.show(phase.name, goal);
        let step = Step::Metadata(MetadataStep::Operate { op, items });
        let measured = driver.timed(phase, &assignments, step, &mut ()).await?;
        driver.accumulator().add_round(index, &measured);
        items.renamed |= op == MetadataOp::Rename;
        history.note(driver, op, measured.figures.totals.read_bytes, &assignments);
        if op == MetadataOp::Remove && driver.verifies() && driver.losses() == losses {
            let others = if spec.shift { driver.assignments(0) } else { driver.readers() };
            check_removed(driver, items, &extents, &others).await?;
        }
        if op == MetadataOp::Create {
            measured.note_extents(&mut extents);
        }
    }
    if !spec.ops.contains(&MetadataOp::Remove) && driver.losses() == losses {
        driver.note_finished(written(driver, items, &extents));
        driver.hand_over(extents);
    }
    Ok(())
}

/// Runs each operation on the files of an earlier workload, which can't be made anew.
async fn visit_files_of(
    driver: &mut Driver<'_>,
    spec: &Metadata,
    writer: &str,
) -> Result<(), Fault> {
    let (ring, items) = (driver.client_ring().filter(|_| spec.shift), ItemSet::default());
    for op in MetadataOp::ALL.into_iter().filter(|op| spec.ops.contains(op)) {
        let Some(phase) = spec.phase(op, false) else { continue };
        let files = driver.take_over(writer, |files| files.turn += usize::from(spec.shift));
        let turn = if spec.shift { files.turn + 1 } else { 0 };
        let cold_turns = ring.as_ref().map(|r| r.cold_turns() - usize::from(files.is_searched));
        let is_warm = op != MetadataOp::Remove && cold_turns.is_none_or(|cold| turn > cold);
        driver.accumulator().observed.warm_lookups |= is_warm && driver.writes();

        let assignments = driver.assignments_in_turn(ring.as_ref(), turn, &files.extents);
        let count = files.extents.iter().flatten().sum();
        driver.await_new_names().await;
        if op == MetadataOp::Read && spec.file_size.0 > 0 {
            driver.accumulator().working_set = count * spec.file_size.0;
            if is_warm {
                driver.evict(&assignments, Step::Metadata(MetadataStep::Evict(items))).await?;
            }
        }
        driver.show(
            phase.name,
            if op == MetadataOp::Read { Goal::Unknown } else { Goal::Ops(count) },
        );
        let step = Step::Metadata(MetadataStep::Operate { op, items });
        let measured = driver.timed(phase, &assignments, step, &mut ()).await?;
        driver.accumulator().add_round(0, &measured);
        ItemHistory::default().note(driver, op, measured.figures.totals.read_bytes, &assignments);
        if op == MetadataOp::Remove && driver.verifies() {
            check_removed(driver, items, &files.extents, &driver.assignments(0)).await?;
        }
    }
    Ok(())
}
