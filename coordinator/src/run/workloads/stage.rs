//! Staging: the time until the last node has its copy of a working set.

use std::time::Duration;

use stallbench_common::job::{DatasetStep, Step};

use super::Driver;
use crate::cluster::{Fault, Goal};
use stallbench_results::result::code;

pub async fn run(driver: &mut Driver<'_>) -> Result<(), Fault> {
    let (everyone, bytes) = (driver.seats(0), driver.demand.bytes);
    driver.show("generating the working set", Goal::Bytes(bytes));
    driver.chore(&everyone, Step::Dataset(DatasetStep::MakeSubfolders)).await?;
    driver.chore(&everyone, Step::Dataset(DatasetStep::Generate)).await?;
    let (nodes, source_caches) = (everyone.len(), driver.page_caches());

    let from = driver.change_tier();
    driver.chore(&everyone, Step::Dataset(DatasetStep::MakeSubfolders)).await?;
    let copies = if driver.place.is_node_local() { nodes } else { 1 };
    driver.show("copying", Goal::Bytes(bytes.saturating_mul(2 * copies as u64)));
    let mut measured = driver.timed(&everyone, Step::Stage { from }, &mut ()).await?;
    driver.change_tier();
    if copies > source_caches && !driver.planned.common.direct && driver.writes() {
        let message = "agents on one host read the working set through one page cache; run one \
                       agent a host, or set `direct = true`";
        driver.tally.warn(code::SHARED_PAGE_CACHE, message.into());
    }
    measured.add_time("stage", Duration::ZERO);
    driver.tally.add_round("stage", 0, &measured);
    Ok(())
}
