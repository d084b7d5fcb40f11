//! One plan's results over time, and the runs at which its figures changed.

mod changes;
mod figure;
mod readings;
#[cfg(test)]
mod simulations;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

pub use changes::MIN_RUNS;
pub use figure::{Change, Figure};
pub use readings::{Reference, TrendRun};

use super::compare::differences;
use crate::result::{FORMAT, RunResult};

/// The chance that the history of an unchanged system shows anything in any figure.
const FALSE_ALARMS: f64 = 0.05;
pub const MOST_RUNS: usize = 10_000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Trend {
    pub format: u32,
    /// The plan's name.
    pub name: String,
    /// The paths that the newest valid run used.
    pub targets: Vec<String>,
    /// Smaller changes are not listed. It is a share of the level before.
    pub min_change: f64,
    /// The oldest first.
    pub runs: Vec<TrendRun>,
    /// The headline metrics of the newest valid run.
    pub figures: Vec<Figure>,
    /// Why each result that was found but left out could not be read.
    pub unreadable: Vec<String>,
}

impl Trend {
    /// Each of `runs` must have been made with this `reference`.
    pub fn new(reference: &Reference, runs: Vec<TrendRun>, min_change: f64) -> Self {
        let Reference { result: reference, headlines } = reference;
        let figure = |(index, headline): (usize, _)| {
            let readings = runs.iter().map(|run: &TrendRun| run.readings[index].clone());
            Figure::new(headline, readings, FALSE_ALARMS / headlines.len() as f64, min_change)
        };
        Self {
            format: FORMAT,
            name: reference.plan.name.clone(),
            targets: reference.plan.used_paths(),
            min_change,
            figures: headlines.iter().enumerate().map(figure).collect(),
            runs,
            unreadable: Vec::new(),
        }
    }

    /// Gives each change what else differs between the runs around it. `load` opens a run again, by
    /// its index.
    pub fn explain<E>(&mut self, load: impl Fn(usize) -> Result<RunResult, E>) -> Result<(), E> {
        let mut by_runs = BTreeMap::<_, Vec<_>>::new();
        for change in self.figures.iter_mut().flat_map(|figure| &mut figure.changes) {
            by_runs.entry((change.previous_run, change.run)).or_default().push(change);
        }
        for ((before, after), changes) in by_runs {
            let found = differences::between(&load(before)?, &load(after)?);
            changes.into_iter().for_each(|change| change.differences.clone_from(&found));
        }
        Ok(())
    }
}
