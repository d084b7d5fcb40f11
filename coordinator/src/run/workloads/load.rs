//! Loading weights: the time until the last node has read them all.

use std::time::Duration;

use stallbench_common::plan::Load;
use stallbench_common::plan::{LoadStep, Step};

use super::{Driver, Rounds};
use crate::cluster::{Fault, Goal};

pub async fn run(driver: &mut Driver<'_>, spec: &Load) -> Result<(), Fault> {
    let everyone = driver.assignments(0);
    let (nodes, caches) = (everyone.len() as u64, driver.page_caches() as u64);
    driver.show("writing the weights", Goal::Bytes(spec.bytes.0));
    driver.chore(&everyone, Step::Load(LoadStep::Fill)).await?;
    let rounds = Rounds { count: spec.count, duration: spec.duration };
    for index in 0.. {
        if index > 0 {
            if !driver.goes_on(rounds, index, driver.now()) {
                break;
            }
            driver.evict(&everyone, Step::Load(LoadStep::Evict)).await?;
        }
        driver.show(
            &format!("load {}", rounds.ordinal(index)),
            Goal::Bytes(spec.bytes.0.saturating_mul(nodes)),
        );
        let mut measured =
            driver.timed(Load::LOAD, &everyone, Step::Load(LoadStep::Read), &mut ()).await?;
        measured.add_time("load", Duration::ZERO);
        if !driver.planned.common.direct && driver.writes() && caches < nodes {
            // No probe can see this beforehand: agents that share a page cache fetch each byte once.
            let totals = &mut measured.figures.totals;
            totals.cached_bytes =
                totals.probed_bytes - (totals.probed_bytes - totals.cached_bytes) / nodes * caches;
            driver.tally.observed.shared_page_cache = true;
        }
        driver.tally.add_round(Load::LOAD, index, &measured);
    }
    Ok(())
}
