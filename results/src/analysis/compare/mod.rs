//! Comparing two results: what differs between them, and which differences are more than noise.

mod advice;
mod comparison;
pub(super) mod differences;
pub mod gate;
mod metric;
mod significance;
#[cfg(test)]
mod simulations;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use stallbench_common::text::abridge;

pub use comparison::{ComparedRun, Comparison, Comparisons};
pub use differences::{Aspect, Difference};
pub(super) use metric::loss;
pub use metric::{ComparedMetric, Verdict};
use significance::{FAMILY_ERROR_RATE, RatioTest};

use crate::result::{FORMAT, RunResult, Status, WorkloadResult};
use crate::trust::Findings;
use crate::trust::rules::InvalidRun;

/// One result for each letter.
pub const MOST_RESULTS: usize = 26;

pub fn compare(a: &RunResult, b: &RunResult) -> Comparison {
    compare_each(a, [b]).comparisons.remove(0)
}

/// The verdicts of all comparisons are corrected together, so more results bring no more false
/// winners.
pub fn compare_each<'a>(
    a: &RunResult,
    others: impl IntoIterator<Item = &'a RunResult>,
) -> Comparisons {
    let mut pairs = Vec::from_iter(others.into_iter().zip('b'..).map(|(b, name)| pair(a, b, name)));
    let tests: usize = pairs.iter().map(|pair| pair.tests.len()).sum();
    let lacks_repeats: usize = pairs.iter().map(|pair| pair.lacks_repeats).sum();
    let level = FAMILY_ERROR_RATE / (tests + lacks_repeats).max(1) as f64;
    assign_verdicts(&mut pairs);
    let conclude = |Pair { comparison, tests: own, lacks_repeats }| {
        let Comparison { metrics, a, b, .. } = &comparison;
        let open =
            own.iter().filter(|(row, _)| metrics[*row].verdict == Some(Verdict::Inconclusive));
        let open = open.map(|(row, test)| (metrics[*row].name(), test.noise)).collect();
        let advice = match lacks_repeats {
            0 => advice::for_noise(open, level, a.repeats.min(b.repeats)),
            _ => advice::without_repeats(level),
        };
        Comparison { advice, corrected_for: tests, ..comparison }
    };
    Comparisons { format: FORMAT, comparisons: pairs.into_iter().map(conclude).collect() }
}

/// A comparison that has no winners yet.
struct Pair {
    comparison: Comparison,
    /// Each with the index of its metric.
    tests: Vec<(usize, RatioTest)>,
    /// How many headlines could not be tested for lack of repeats.
    lacks_repeats: usize,
}

fn pair(a: &RunResult, b: &RunResult, letter: char) -> Pair {
    let differences = differences::between(a, b);
    let (mut metrics, mut tests) = (Vec::new(), Vec::new());
    let (mut blockers, mut lacks_repeats) = (Vec::new(), 0);
    let invalid = invalid_run([('a', a), (letter, b)]);
    blockers.extend(invalid.clone().map(|blocker| blocker.cause));
    for (of_a, of_b) in paired_workloads(a, b) {
        let blocker =
            invalid.clone().or_else(|| blocking_differences(&of_a.name, [a, b], &differences));
        let findings = [('a', Findings::of(a, of_a)), (letter, Findings::of(b, of_b))];
        let is_of_clients = |name| findings.iter().all(|(_, side)| side.is_client_latency(name));
        let headlines = of_a.kind.headlines().iter().copied();
        let headlines = Vec::from_iter(headlines.filter(|name| !is_of_clients(name)));
        let others = of_a.metrics.keys().map(String::as_str).filter(|n| !headlines.contains(n));
        for name in headlines.iter().copied().chain(others) {
            let Some(mut row) = ComparedMetric::of(name, of_a, of_b) else { continue };
            if headlines.contains(&name) {
                row.verdict = Some(Verdict::Inconclusive);
                let repeats = of_a.repeat_values(name).len().min(of_b.repeat_values(name).len());
                match (blocker.clone().or_else(|| untrusted(&row, &findings)), row.test) {
                    (Some(Blocker { cause, code, remedy }), _) => {
                        blockers.extend((!blockers.contains(&cause)).then(|| cause.clone()));
                        row.verdict = Some(Verdict::Withheld);
                        (row.reason, row.code, row.remedy) = (Some(cause), code, remedy);
                    }
                    (None, Some(test)) => tests.push((metrics.len(), test)),
                    (None, None) if repeats < 2 => {
                        lacks_repeats += 1;
                        row.reason = Some(advice::NEEDS_REPEATS.into());
                    }
                    (None, None) => row.reason = Some("a repeat measured zero".into()),
                }
            }
            metrics.push(row);
        }
    }
    let comparison = Comparison {
        format: FORMAT,
        a: ComparedRun::of(a, 'a'),
        b: ComparedRun::of(b, letter),
        differences,
        blockers,
        judged: tests.len(),
        corrected_for: tests.len(),
        metrics,
        unmatched: headlines_of(a).symmetric_difference(&headlines_of(b)).cloned().collect(),
        advice: None,
        gate: None,
    };
    Pair { comparison, tests, lacks_repeats }
}

/// The workloads that have the same name and kind in both runs.
pub(crate) fn paired_workloads<'a>(
    a: &'a RunResult,
    b: &'a RunResult,
) -> impl Iterator<Item = (&'a WorkloadResult, &'a WorkloadResult)> {
    a.workloads.iter().filter_map(|of_a| {
        Some((of_a, b.workload(&of_a.name).filter(|of_b| of_b.kind == of_a.kind)?))
    })
}

/// Why a verdict is withheld.
#[derive(Clone)]
struct Blocker {
    cause: String,
    code: Option<String>,
    remedy: Option<String>,
}

impl Blocker {
    fn new(cause: String, remedy: &str) -> Self {
        Self { cause, code: None, remedy: Some(remedy.into()) }
    }
}

/// Names the first run whose figures can't be trusted at all.
fn invalid_run(runs: [(char, &RunResult); 2]) -> Option<Blocker> {
    let (side, result) =
        runs.into_iter().find(|(_, result)| InvalidRun::reason(result).is_some())?;
    let state = if result.status == Status::Interrupted { "was interrupted" } else { "is invalid" };
    Some(Blocker::new(format!("run {side} {state}"), "run it again"))
}

fn blocking_differences(
    workload: &str,
    runs: [&RunResult; 2],
    differences: &[Difference],
) -> Option<Blocker> {
    let blocking = differences::bearing_on(workload, runs, differences);
    let names: Vec<_> = blocking.map(Difference::label).collect();
    let cause = format!("the runs differ in {}", abridge(&names, 4));
    let remedy = "measure both sides alike, with `run --versus` or `run RESULT`";
    (!names.is_empty()).then(|| Blocker::new(cause, remedy))
}

/// Why the metric can't be trusted in one of the runs. A figure that can't pass a limit can't win a
/// comparison.
fn untrusted(row: &ComparedMetric, findings: &[(char, Findings); 2]) -> Option<Blocker> {
    findings.iter().find_map(|(side, findings)| {
        let finding = findings.against_limit(&row.metric)?;
        // Advice may open with the reason, which the cause gives already.
        let remedy = finding.advice.as_deref().map(|text| {
            let rest = text.strip_prefix(finding.reason.as_str());
            rest.and_then(|rest| rest.strip_prefix([':', ';'])).map_or(text, str::trim_start)
        });
        Some(Blocker {
            cause: format!("{} of run {side}: {}", row.workload, finding.reason),
            code: Some(finding.code.into()),
            remedy: remedy.map(Into::into),
        })
    })
}

/// Uses Holm's step-down method, which is valid however the metrics depend on each other.
fn assign_verdicts(pairs: &mut [Pair]) {
    let each = pairs.iter().enumerate();
    let each =
        each.flat_map(|(at, pair)| pair.tests.iter().map(move |(row, test)| (at, *row, *test)));
    let mut tests = Vec::from_iter(each);
    tests.sort_by(|x, y| x.2.p_value.total_cmp(&y.2.p_value));
    for (rank, (pair, row, test)) in tests.iter().enumerate() {
        if test.p_value > FAMILY_ERROR_RATE / (tests.len() - rank) as f64 {
            break;
        }
        let row = &mut pairs[*pair].comparison.metrics[*row];
        row.verdict =
            Some(if loss(row.better(), test.ratio) > 0.0 { Verdict::A } else { Verdict::B });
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
