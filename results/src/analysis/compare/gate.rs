//! The regression gate: is `b` worse than `a` by more than a tolerance?

use stallbench_common::metric::Unit::Ratio;

use super::comparison::Comparison;
pub use super::comparison::{Gate, Outcome};
use super::metric::{ComparedMetric, Verdict};

pub fn gate(comparison: &Comparison, tolerance: f64) -> Gate {
    let mut findings: Vec<_> =
        comparison.headlines().filter_map(|m| finding(m, tolerance)).collect();
    let unmatched = |name| (Outcome::Undecided, format!("{name} was measured on one side only"));
    findings.extend(comparison.unmatched.iter().map(unmatched));
    if comparison.headlines().next().is_none() {
        findings.push((Outcome::Undecided, "the runs have no headline metric in common".into()));
    } else if comparison.is_mismatched() {
        findings.push((Outcome::Undecided, "the runs did not do the same work".into()));
    }
    findings.sort_by_key(|(outcome, _)| std::cmp::Reverse(*outcome));
    let outcome = findings.first().map_or(Outcome::Passed, |(outcome, _)| *outcome);
    Gate { tolerance, outcome, findings: findings.into_iter().map(|(_, text)| text).collect() }
}

fn finding(metric: &ComparedMetric, tolerance: f64) -> Option<(Outcome, String)> {
    let name = metric.name();
    if let Some(reason) = &metric.reason {
        return Some((Outcome::Undecided, format!("{name} was not judged: {reason}")));
    }
    let loss = metric.loss(metric.ratio?);
    let worst = metric.loss(metric.low?).max(metric.loss(metric.high?));
    let (shown, at_worst) = (Ratio.format(loss), Ratio.format(worst));
    match (loss > tolerance, metric.verdict) {
        (true, Some(Verdict::A)) => Some((Outcome::Regressed, format!("{name} is {shown} worse"))),
        (true, _) => Some((
            Outcome::Undecided,
            format!("{name} looks {shown} worse, but its repeats vary too much to tell"),
        )),
        (false, _) => (worst > tolerance).then(|| {
            (
                Outcome::Passed,
                format!(
                    "{name} is within the tolerance, but noise could hide a loss of {at_worst}"
                ),
            )
        }),
    }
}
