//! What a trend keeps of each result, so that thousands fit in memory.

use schemars::JsonSchema;
use serde::Serialize;
use stallbench_common::metric::{Better, Unit};
use stallbench_common::text::abridge;

use crate::analysis::compare::{Aspect, Difference, differences};
use crate::result::{Labels, RunResult, Status, WorkloadResult};
use crate::trust::rules::InvalidRun;
use crate::trust::{Findings, Waivers};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TrendRun {
    /// Its `result.json`.
    pub path: String,
    pub id: String,
    pub started_at: String,
    pub status: Status,
    pub labels: Labels,
    pub waivers: Waivers,
    /// For each of the trend's figures: its value, or why that doesn't count.
    #[serde(skip)]
    pub(super) readings: Vec<Result<f64, String>>,
}

pub(super) struct Headline {
    pub workload: String,
    pub metric: &'static str,
    pub unit: Unit,
    pub better: Better,
}

/// The run that decides which figures a trend has. It is judged once, for all the runs.
pub struct Reference {
    pub(super) result: RunResult,
    /// In the order of the workloads.
    pub(super) headlines: Vec<Headline>,
}

impl Reference {
    pub fn new(result: RunResult) -> Self {
        let headlines = result.workloads.iter().flat_map(|each| headlines(&result, each)).collect();
        Self { result, headlines }
    }
}

fn headlines(result: &RunResult, workload: &WorkloadResult) -> Vec<Headline> {
    let findings = Findings::of(result, workload);
    let counts =
        |name: &&str| workload.metrics.contains_key(*name) && !findings.is_client_latency(name);
    let headline = |metric| Headline {
        workload: workload.name.clone(),
        metric,
        unit: workload.metrics[metric].unit,
        better: workload.kind.metric(metric).map_or(Better::Neither, |known| known.better),
    };
    workload.kind.headlines().iter().copied().filter(counts).map(headline).collect()
}

impl TrendRun {
    /// A figure counts if it could pass a limit, and comes from the same work as in `reference`.
    pub fn of(path: String, result: &RunResult, reference: &Reference) -> Self {
        let Reference { result: reference, headlines } = reference;
        let runs = [result, reference];
        let (differences, mut readings) = (differences::between(result, reference), Vec::new());
        for wanted in &reference.workloads {
            let bearing = differences::bearing_on(&wanted.name, runs, &differences);
            let other_work = bearing.filter(|difference| difference.aspect == Aspect::Parameters);
            let other_work = Vec::from_iter(other_work.map(Difference::label));
            let measured = match (InvalidRun::reason(result), result.workload(&wanted.name)) {
                (Some(reason), _) => Err(reason.to_owned()),
                (_, None) => Err("the workload was not run".into()),
                _ if !other_work.is_empty() => {
                    Err(format!("the newest run has another {}", abridge(&other_work, 3)))
                }
                (_, Some(workload)) => Ok((workload, Findings::of(result, workload))),
            };
            let own = headlines.iter().filter(|headline| headline.workload == wanted.name);
            readings.extend(own.map(|&Headline { metric, .. }| {
                let (workload, findings) = measured.as_ref().map_err(String::clone)?;
                match (findings.against_limit(metric), workload.value(metric)) {
                    (Some(finding), _) => Err(format!("it is unproven, by `{}`", finding.code)),
                    (_, Some(value)) if value > 0.0 => Ok(value),
                    (_, Some(_)) => Err("it was zero".into()),
                    (_, None) => Err("it was not measured".into()),
                }
            }));
        }
        Self {
            path,
            id: result.run.id.clone(),
            started_at: result.run.started_at.clone(),
            status: result.status,
            labels: result.run.labels.clone(),
            waivers: Waivers::of(result),
            readings,
        }
    }
}
