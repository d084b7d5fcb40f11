//! Coherence workloads. In each trial, every node changes or locks a file of its own, and examines
//! that of its source, which is a node on another mount.

mod changes;
mod delays;
mod listing;
mod locks;
mod setup;
mod trial;

use stallbench_common::node_report::NodeReport;
use stallbench_common::plan::{Coherence, CoherenceCheck, CoherenceStep};

use super::Context;
use crate::failure::Outcome;

pub fn perform(context: &Context, spec: &Coherence, step: CoherenceStep) -> Outcome<NodeReport> {
    use CoherenceCheck::{Listing, Locks};
    let storage = context.storage()?;
    let pool = context.pool(&*storage);
    let trials = |check| trial::Trials { context, spec, check };
    let (report, found) = match step {
        CoherenceStep::MakeFolders => return listing::in_both_folders(pool, trial::make_folder),
        CoherenceStep::Prepare(Listing) => return listing::fill(context, pool, spec),
        CoherenceStep::Remove(Listing) => return listing::empty(context, pool, spec),
        CoherenceStep::Prepare(check) => return trials(check).prepare(pool),
        CoherenceStep::Remove(check) => return trials(check).remove(pool),
        CoherenceStep::Check(Listing) => listing::check(pool, spec),
        CoherenceStep::Check(Locks) => locks::check(trials(Locks), pool),
        CoherenceStep::Check(check) => delays::check(trials(check), pool),
    }?;
    Ok(NodeReport { coherence: Some(found), ..report })
}
