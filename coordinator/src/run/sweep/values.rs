//! `--sweep`: one point for each value that the user lists.

use stallbench_common::plan::{ClusterShape, Plan, PlanError};

use super::{Course, Stop};
use stallbench_results::analysis::sweep::Sweep;

/// Of the key, and of the value, in a folder's name.
const MOST_LETTERS: usize = 40;

pub struct Values {
    key: String,
    stops: Vec<Stop>,
    visited: usize,
}

impl Values {
    /// `points` are the values as typed, each with its plan.
    pub fn new(key: String, points: Vec<(String, Plan)>) -> Result<Self, PlanError> {
        let mut stops: Vec<Stop> = Vec::new();
        for (value, plan) in points {
            if let Some(twin) = stops.iter().find(|stop| stop.plan == plan) {
                return Err(PlanError(format!(
                    "--sweep {key}: `{}` and `{value}` give the same plan; list each value once, \
                     and let no --target override it",
                    twin.value
                )));
            }
            let mut folder = format!("{}-{}", plain(&key.replace('*', "all")), plain(&value));
            while stops.iter().any(|stop| stop.folder.eq_ignore_ascii_case(&folder)) {
                folder += &format!("-{}", stops.len() + 1);
            }
            stops.push(Stop { value, folder, plan });
        }
        Ok(Self { key, stops, visited: 0 })
    }

    fn check_each(&self, check: impl Fn(&Plan) -> Result<(), PlanError>) -> Result<(), PlanError> {
        self.stops.iter().try_for_each(|Stop { value, plan, .. }| {
            check(plan).map_err(|error| PlanError(format!("--sweep {}={value}: {error}", self.key)))
        })
    }
}

impl Course for Values {
    fn outline(&self, command: &str, started_at: String) -> Sweep {
        let not_run = self.stops.iter().map(|stop| stop.value.clone()).collect();
        let name = self.stops.first().map_or("", |stop| &stop.plan.name);
        Sweep { not_run, ..Sweep::new(name, &self.key, command, started_at) }
    }

    fn foreseen(&self) -> &[Stop] {
        &self.stops
    }

    fn check_for(&self, nodes: usize) -> Result<(), PlanError> {
        self.check_each(|plan| plan.parsed_limits().and_then(|_| plan.check_for(nodes)))
    }

    fn resolve(&mut self, cluster: ClusterShape) -> Result<(), PlanError> {
        self.check_each(|plan| plan.resolve(cluster).map(drop))
    }

    fn next(&mut self) -> Option<Stop> {
        self.visited += 1;
        self.stops.get(self.visited - 1).cloned()
    }
}

/// Safe in a file's name and in a link.
fn plain(text: &str) -> String {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '.' || c == '_'));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(MOST_LETTERS).collect()
}
