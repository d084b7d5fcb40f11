//! `--sweep`: one point for each value that the user lists.

use stallbench_common::plan::{ClusterShape, Plan, PlanError};
use stallbench_results::analysis::sweep::Sweep;

use super::strategy::{PlannedPoint, SweepStrategy};

/// The most characters that the key, and the value, each add to a folder's name.
const MAX_NAME_PART: usize = 40;

pub struct Values {
    key: String,
    points: Vec<PlannedPoint>,
    started: usize,
}

impl Values {
    /// `values` are as the user typed them, each with its plan.
    pub fn new(key: String, values: Vec<(String, Plan)>) -> Result<Self, PlanError> {
        let mut points: Vec<PlannedPoint> = Vec::new();
        for (value, plan) in values {
            if let Some(duplicate) = points.iter().find(|point| point.plan == plan) {
                return Err(PlanError(format!(
                    "--sweep {key}: `{}` and `{value}` give the same plan; list each value once, \
                     and check that --target doesn't override the key",
                    duplicate.value
                )));
            }
            let mut folder =
                format!("{}-{}", sanitized(&key.replace('*', "all")), sanitized(&value));
            while points.iter().any(|point| point.folder.eq_ignore_ascii_case(&folder)) {
                folder += &format!("-{}", points.len() + 1);
            }
            points.push(PlannedPoint { value, folder, plan });
        }
        Ok(Self { key, points, started: 0 })
    }

    fn check_each(&self, check: impl Fn(&Plan) -> Result<(), PlanError>) -> Result<(), PlanError> {
        self.points.iter().try_for_each(|PlannedPoint { value, plan, .. }| {
            check(plan).map_err(|error| PlanError(format!("--sweep {}={value}: {error}", self.key)))
        })
    }
}

impl SweepStrategy for Values {
    fn empty_sweep(&self, command: &str, started_at: String) -> Sweep {
        let not_run = self.points.iter().map(|point| point.value.clone()).collect();
        let name = self.points.first().map_or("", |point| &point.plan.name);
        Sweep { not_run, ..Sweep::new(name, &self.key, command, started_at) }
    }

    fn known_points(&self) -> &[PlannedPoint] {
        &self.points
    }

    fn check_for(&self, nodes: usize) -> Result<(), PlanError> {
        self.check_each(|plan| plan.parsed_limits().and_then(|_| plan.check_for(nodes)))
    }

    fn resolve(&mut self, cluster: ClusterShape) -> Result<(), PlanError> {
        self.check_each(|plan| plan.resolve(cluster).map(drop))
    }

    fn next(&mut self) -> Option<PlannedPoint> {
        self.started += 1;
        self.points.get(self.started - 1).cloned()
    }
}

/// Makes `text` safe to use in a file name and in a link.
fn sanitized(text: &str) -> String {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '.' || c == '_'));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(MAX_NAME_PART).collect()
}
