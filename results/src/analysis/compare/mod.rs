//! Comparing two results: what differs between them, and which differences are more than noise.

mod advice;
mod differences;
pub mod gate;
#[cfg(test)]
mod simulations;
mod student;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use stallbench_common::metric::{Better, Unit};
use stallbench_common::text::abridge;

pub use differences::{Aspect, Difference};
use student::RatioTest;

use crate::result::{FORMAT, RunResult, Status, Warning, WorkloadResult};
use crate::trust::Findings;

/// The chance that two identical systems get any winner at all. It keeps the promised 5% with
/// some room, since real repeats are only roughly normal.
const FALSE_WINNERS: f64 = 0.045;
const ONE_RUN: &str = "one run can't tell a difference from noise";

/// `comparison.json`. Values are in base units.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Comparison {
    pub format: u32,
    pub a: Side,
    pub b: Side,
    /// The gravest first.
    pub differences: Vec<Difference>,
    /// Why verdicts were withheld, each cause once.
    pub blockers: Vec<String>,
    /// How many metrics were tested, which is what the verdicts are corrected for.
    pub judged: usize,
    /// Those that both sides measured: by workload, its headlines first.
    pub metrics: Vec<ComparedMetric>,
    /// The headline metrics that only one side measured.
    pub unmatched: Vec<String>,
    /// How many repeats to take, where too few were.
    pub advice: Option<String>,
    /// Null unless `--fail-on-regression` was given.
    pub gate: Option<gate::Gate>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Side {
    /// The run's id.
    pub id: String,
    /// The plan's name.
    pub name: String,
    /// The paths that its workloads used.
    pub targets: Vec<String>,
    pub started_at: String,
    pub status: Status,
    pub limits_checked: usize,
    pub repeats: u32,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ComparedMetric {
    pub workload: String,
    pub metric: String,
    pub unit: Unit,
    /// Each result's own figure, over all its repeats.
    pub a: f64,
    pub b: f64,
    /// b/a. Null where `a` is zero.
    pub ratio: Option<f64>,
    /// The ratio's uncorrected 95% interval. Null with one run a side, or with a repeat at zero.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// Null except for headline metrics.
    pub verdict: Option<Verdict>,
    /// Why a headline metric could not be tested at all.
    pub reason: Option<String>,
    #[serde(skip)]
    better: Better,
}

/// The better side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    A,
    B,
    Inconclusive,
}

pub fn compare(a: &RunResult, b: &RunResult) -> Comparison {
    let differences = differences::between(a, b);
    let (mut metrics, mut tests) = (Vec::new(), Vec::new());
    let (mut blockers, mut lacks_repeats) = (Vec::new(), 0);
    blockers.extend(unusable(a, b));
    for of_a in &a.workloads {
        let Some(of_b) = b.workload(&of_a.name).filter(|of_b| of_b.kind == of_a.kind) else {
            continue;
        };
        let obstacle = unusable(a, b).or_else(|| inequality(&of_a.name, [a, b], &differences));
        let findings = [Findings::of(a, of_a), Findings::of(b, of_b)];
        let headlines = of_a.kind.headlines();
        let others = of_a.metrics.keys().map(String::as_str).filter(|n| !headlines.contains(n));
        for name in headlines.iter().copied().chain(others) {
            let Some((mut row, test)) = ComparedMetric::of(name, of_a, of_b) else { continue };
            if headlines.contains(&name) {
                row.verdict = Some(Verdict::Inconclusive);
                let repeats = of_a.repeat_values(name).len().min(of_b.repeat_values(name).len());
                match (obstacle.clone().or_else(|| disqualified(&row, &findings)), test) {
                    (Some(cause), _) => {
                        blockers.extend((!blockers.contains(&cause)).then(|| cause.clone()));
                        row.reason = Some(cause);
                    }
                    (None, Some(test)) => tests.push((metrics.len(), test)),
                    (None, None) if repeats < 2 => {
                        lacks_repeats += 1;
                        row.reason = Some(ONE_RUN.into());
                    }
                    (None, None) => row.reason = Some("a repeat measured zero".into()),
                }
            }
            metrics.push(row);
        }
    }
    name_winners(&mut metrics, &mut tests);
    let level = FALSE_WINNERS / (tests.len() + lacks_repeats).max(1) as f64;
    let open = tests.iter().filter(|(row, _)| metrics[*row].verdict == Some(Verdict::Inconclusive));
    let open = open.map(|(row, test)| (metrics[*row].name(), test.noise)).collect();
    let advice = match lacks_repeats {
        0 => advice::for_noise(open, level, a.run.repeats.min(b.run.repeats)),
        _ => advice::without_repeats(level),
    };
    let unmatched = headlines_of(a).symmetric_difference(&headlines_of(b)).cloned().collect();
    let (a, b, judged) = (Side::of(a), Side::of(b), tests.len());
    Comparison {
        format: FORMAT,
        a,
        b,
        differences,
        blockers,
        judged,
        metrics,
        unmatched,
        advice,
        gate: None,
    }
}

impl Comparison {
    /// Whether the two runs were asked to do different work.
    pub fn is_mismatched(&self) -> bool {
        self.differences.iter().any(|difference| difference.aspect == Aspect::Parameters)
    }

    pub fn headlines(&self) -> impl Iterator<Item = &ComparedMetric> {
        self.metrics.iter().filter(|metric| metric.verdict.is_some())
    }
}

impl Side {
    fn of(result: &RunResult) -> Self {
        let mut targets = Vec::new();
        for planned in &result.plan.workloads {
            let path = planned.dataset().cloned().or(result.plan.target_of(planned).path);
            let path = path.map(|path| path.display().to_string());
            targets.extend(path.filter(|path| !targets.contains(path)));
        }
        Self {
            id: result.run.id.clone(),
            name: result.plan.name.clone(),
            targets,
            started_at: result.run.started_at.clone(),
            status: result.status,
            limits_checked: result.limits_checked,
            repeats: result.run.repeats,
            warnings: result.warnings.clone(),
        }
    }
}

impl ComparedMetric {
    fn of(name: &str, a: &WorkloadResult, b: &WorkloadResult) -> Option<(Self, Option<RatioTest>)> {
        let (of_a, of_b) = (a.metrics.get(name)?, b.metrics.get(name)?);
        let ratio = Some(of_b.value / of_a.value).filter(|ratio| ratio.is_finite());
        let test = ratio.and_then(|ratio| {
            RatioTest::new(&a.repeat_values(name), &b.repeat_values(name), ratio)
        });
        let (low, high) = test.map(|test| test.interval()).unzip();
        let row = Self {
            workload: a.name.clone(),
            metric: name.into(),
            unit: of_a.unit,
            a: of_a.value,
            b: of_b.value,
            ratio,
            low,
            high,
            verdict: None,
            reason: None,
            better: a.kind.metric(name).map_or(Better::Neither, |metric| metric.better),
        };
        Some((row, test))
    }

    /// `WORKLOAD.METRIC`.
    pub fn name(&self) -> String {
        format!("{}.{}", self.workload, self.metric)
    }

    pub fn better(&self) -> Better {
        self.better
    }

    /// How much worse than `a` a ratio makes `b`, as a share of `a`; negative if better.
    fn loss(&self, ratio: f64) -> f64 {
        if self.better() == Better::Higher { 1.0 - ratio } else { ratio - 1.0 }
    }
}

fn unusable(a: &RunResult, b: &RunResult) -> Option<String> {
    [("a", a), ("b", b)].into_iter().find_map(|(side, result)| match result.status {
        Status::Invalid => Some(format!("run {side} is invalid")),
        Status::Interrupted => Some(format!("run {side} was interrupted")),
        Status::Passed | Status::Failed => None,
    })
}

/// What was measured differently can't win, and neither can what ran beside it.
fn inequality(workload: &str, runs: [&RunResult; 2], differences: &[Difference]) -> Option<String> {
    let mut company = BTreeSet::from([workload]);
    for RunResult { plan, .. } in runs {
        let Some(planned) = plan.workload(workload) else { continue };
        company
            .extend(plan.group_of(planned).into_iter().map(|at| &*plan.workloads[at].common.name));
        company.extend(planned.staged_by().map(String::as_str));
    }
    let blocking = differences.iter().filter(|difference| difference.blocks(&company));
    let names: Vec<_> = blocking.map(Difference::label).collect();
    (!names.is_empty()).then(|| format!("the runs differ in {}", abridge(&names, 4)))
}

/// What could not pass a limit can't win either.
fn disqualified(row: &ComparedMetric, findings: &[Findings; 2]) -> Option<String> {
    ["a", "b"].into_iter().zip(findings).find_map(|(side, findings)| {
        let finding = findings.against_limit(&row.metric)?;
        Some(format!("{} of run {side}: {}", row.workload, finding.reason))
    })
}

/// Holm's step-down method, which holds however the metrics depend on each other.
fn name_winners(metrics: &mut [ComparedMetric], tests: &mut [(usize, RatioTest)]) {
    tests.sort_by(|x, y| x.1.p_value.total_cmp(&y.1.p_value));
    for (rank, (index, test)) in tests.iter().enumerate() {
        if test.p_value > FALSE_WINNERS / (tests.len() - rank) as f64 {
            break;
        }
        let row = &mut metrics[*index];
        row.verdict = Some(if row.loss(test.ratio) > 0.0 { Verdict::A } else { Verdict::B });
    }
}

fn headlines_of(result: &RunResult) -> BTreeSet<String> {
    let measured = result.workloads.iter().flat_map(|workload| {
        let headlines = workload.kind.headlines().iter();
        let present = headlines.filter(|name| workload.metrics.contains_key(**name));
        present.map(|name| format!("{}.{name}", workload.name))
    });
    measured.collect()
}
