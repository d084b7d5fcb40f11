//! A comparison for a terminal: how the runs differ, then the figures, then the verdict.

use std::collections::BTreeSet;

use stallbench_common::metric::Unit;
use stallbench_common::text::{abridge, counted};

use super::format::warning_codes;
use super::table::{Table, cell};
use super::{plain, waivers};
use crate::analysis::compare::gate::Outcome;
use crate::analysis::compare::{ComparedMetric, ComparedRun, Comparison, Comparisons, Verdict};
use crate::result::Status;

const MAX_FINDINGS: usize = 12;

/// Every metric that both sides measured.
pub fn render(comparison: &Comparison) -> String {
    page(comparison, comparison.metrics.iter())
}

/// The headline metrics alone.
pub fn summary(comparison: &Comparison) -> String {
    page(comparison, comparison.headlines())
}

fn page<'a>(comparison: &Comparison, metrics: impl Iterator<Item = &'a ComparedMetric>) -> String {
    let sides = vec![side(&comparison.a), side(&comparison.b)];
    plain::paragraphs(&[&[sides][..], &findings(comparison, metrics, true)].concat())
}

/// All runs, then each comparison with the first, and then their verdicts together.
pub fn several(Comparisons { comparisons, .. }: &Comparisons, all_metrics: bool) -> String {
    let first = comparisons.first().map(|comparison| &comparison.a);
    let runs = first.into_iter().chain(comparisons.iter().map(|comparison| &comparison.b));
    let warnings = first.and_then(warnings_line);
    let mut paragraphs = vec![runs.map(side).chain(warnings).collect()];
    for comparison in comparisons {
        let metrics = comparison.metrics.iter().filter(|m| all_metrics || m.verdict.is_some());
        paragraphs.push(vec![format!("{} against a", comparison.b.letter)]);
        paragraphs.extend(findings(comparison, metrics, false));
    }
    paragraphs.push(outcomes(comparisons));
    plain::paragraphs(&paragraphs)
}

/// A line for each comparison, and what the verdicts are corrected for.
fn outcomes(comparisons: &[Comparison]) -> Vec<String> {
    let outcome = |comparison: &Comparison| {
        let gate = gate(comparison).pop().map(|gate| format!("; {gate}"));
        let ending = gate.unwrap_or_else(|| waived(comparison));
        format!("{} against a: {}{ending}", comparison.b.letter, verdict(comparison))
    };
    let tests = comparisons.first().map_or(0, |comparison| comparison.corrected_for) as u64;
    let correction = format!("the verdicts are corrected for {} in all", counted(tests, "test"));
    comparisons.iter().map(outcome).chain([correction]).collect()
}

/// The paragraphs of one comparison. With others beside it, the warnings of `a` are given elsewhere.
fn findings<'a>(
    comparison: &Comparison,
    metrics: impl Iterator<Item = &'a ComparedMetric>,
    is_alone: bool,
) -> [Vec<String>; 4] {
    let b = comparison.b.letter;
    let head = ["metric", "a", &format!("{b}"), &format!("{b}/a"), "95% interval", "verdict"];
    let mut ending = Vec::from_iter(pooling_note(comparison).map(|note| format!("note: {note}")));
    ending.extend(warnings_line(&comparison.a).filter(|_| is_alone));
    ending.extend(warnings_line(&comparison.b));
    ending.extend(withheld(comparison).iter().map(|cause| format!("withheld: {cause}")));
    let unmatched = abridge(&comparison.unmatched, 6);
    ending
        .extend((!unmatched.is_empty()).then(|| format!("measured on one side only: {unmatched}")));
    ending.extend(comparison.advice.iter().map(|advice| format!("advice: {advice}")));
    ending.extend(is_alone.then(|| verdict(comparison) + &waived(comparison)));
    let metrics = table(head, metrics.map(|metric| cells(metric, ['a', b])));
    [difference_table(comparison), metrics, ending, gate(comparison)]
}

fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    plain::table(&Table::new(&head, rows.map(|row| row.map(cell).into())))
}

fn side(side: &ComparedRun) -> String {
    let (targets, repeats) = (abridge(&side.targets, 3), counted(side.repeats.into(), "repeat"));
    let outcome = match side.status {
        Status::Passed if side.limits_checked == 0 => "",
        Status::Passed => "; it met its limits",
        Status::Failed if side.limits_met + side.limits_unproven == side.limits_checked => {
            "; a limit is UNPROVEN"
        }
        Status::Failed => "; it MISSED a limit",
        Status::Invalid => "; INVALID",
        Status::Interrupted => "; INTERRUPTED",
    };
    let waived = waivers::suffix([&side.waivers]);
    let ComparedRun { letter, name, started_at, labels, .. } = side;
    format!(
        "{letter}: {name} on {targets}, {repeats}, {started_at}{}{outcome}{waived}",
        labels.suffix()
    )
}

/// Each cause of a withheld verdict, with its remedy unless an earlier cause had the same.
pub(crate) fn withheld(comparison: &Comparison) -> Vec<String> {
    let mut given = BTreeSet::new();
    let explain = |cause: &String| {
        let metric = comparison.headlines().find(|metric| metric.reason.as_ref() == Some(cause));
        let remedy = metric.and_then(|metric| metric.remedy.as_deref());
        let code = metric.and_then(|metric| metric.code.as_deref());
        let is_repeated = remedy.is_some() && !given.insert(remedy);
        waivers::explain(
            cause,
            if is_repeated { Some("the remedy is above") } else { remedy },
            code,
        )
    };
    comparison.blockers.iter().map(explain).collect()
}

/// The ending of a verdict line: what either side waived.
pub(crate) fn waived(comparison: &Comparison) -> String {
    waivers::suffix([&comparison.a.waivers, &comparison.b.waivers])
}

fn warnings_line(side: &ComparedRun) -> Option<String> {
    let (letter, codes) = (side.letter, warning_codes(&side.warnings, 8));
    (!codes.is_empty()).then(|| format!("warnings of {letter}: {codes}; see its report"))
}

/// Explains why a ratio lies at the very end of its interval, if one does.
pub(crate) fn pooling_note(comparison: &Comparison) -> Option<String> {
    let at_end = |m: &&ComparedMetric| {
        m.reason.is_none() && m.low.is_some() && [m.low, m.high].contains(&m.ratio)
    };
    let names: Vec<_> = comparison.headlines().filter(at_end).map(ComparedMetric::name).collect();
    (!names.is_empty()).then(|| {
        format!(
            "one repeat is an outlier in {}: the figures pool all repeats, while the interval and \
             the verdict come from each repeat's own value",
            abridge(&names, 4)
        )
    })
}

pub fn differences(comparison: &Comparison) -> String {
    plain::paragraphs(&[difference_table(comparison)])
}

fn difference_table(comparison: &Comparison) -> Vec<String> {
    if comparison.differences.is_empty() {
        return vec!["no differences of method or environment".into()];
    }
    let rows = comparison.differences.iter();
    let rows = rows.map(|d| [d.aspect.as_str().into(), d.label(), d.a.clone(), d.b.clone()]);
    table(["difference", "in", "a", &comparison.b.letter.to_string()], rows)
}

/// The name, both values, ratio, interval and verdict of a metric, between the runs of these letters.
pub(crate) fn cells(metric: &ComparedMetric, [a, b]: [char; 2]) -> [String; 6] {
    let interval = metric.low.zip(metric.high);
    let verdict = match metric.verdict {
        Some(Verdict::A) => &format!("{a} is better"),
        Some(Verdict::B) => &format!("{b} is better"),
        Some(Verdict::Inconclusive) => "inconclusive",
        Some(Verdict::Withheld) => "withheld",
        None => "",
    };
    [
        metric.name(),
        metric.unit.format(metric.a),
        metric.unit.format(metric.b),
        metric.ratio.map_or("-".into(), ratio),
        interval.map_or("-".into(), |(low, high)| format!("{} to {}", ratio(low), ratio(high))),
        verdict.into(),
    ]
}

fn ratio(value: f64) -> String {
    match value == 0.0 || (0.01..1e4).contains(&value) {
        true => format!("{value:.3}"),
        false => format!("{value:.1e}"),
    }
}

/// The comparison's outcome in a line.
fn verdict(comparison: &Comparison) -> String {
    verdict_between(comparison, ['a', comparison.b.letter])
}

pub(crate) fn verdict_between(comparison: &Comparison, [a, b]: [char; 2]) -> String {
    let won = |side| comparison.headlines().filter(|m| m.verdict == Some(side)).count();
    let headlines = counted(comparison.headlines().count() as u64, "headline metric");
    let (total, withheld) = (comparison.headlines().count(), won(Verdict::Withheld));
    if withheld == total && !comparison.blockers.is_empty() {
        return "withheld: no metric could be judged".into();
    }
    let verdict = match (won(Verdict::A), won(Verdict::B)) {
        _ if comparison.judged == 0 => "inconclusive: no metric could be judged".into(),
        (0, 0) => format!(
            "inconclusive: no difference beyond the noise in {}",
            counted(comparison.judged as u64, "judged metric")
        ),
        (of_a, 0) => format!("{a} is better in {of_a} of {headlines}, {b} in none"),
        (0, of_b) => format!("{b} is better in {of_b} of {headlines}, {a} in none"),
        (of_a, of_b) => format!("{a} is better in {of_a} of {headlines}, {b} in {of_b}"),
    };
    if withheld > 0 { format!("{verdict}; {withheld} withheld") } else { verdict }
}

/// The gate's findings and then its verdict. Empty without a gate.
pub fn gate(comparison: &Comparison) -> Vec<String> {
    gate_of(comparison, comparison.b.letter)
}

pub(crate) fn gate_of(comparison: &Comparison, b: char) -> Vec<String> {
    let Some(gate) = &comparison.gate else { return Vec::new() };
    let tolerance = Unit::Ratio.format(gate.tolerance);
    let mut lines: Vec<_> = gate.findings.iter().take(MAX_FINDINGS).cloned().collect();
    let unlisted = gate.findings.len() - lines.len();
    lines.extend((unlisted > 0).then(|| format!("and {unlisted} more")));
    let verdict = match gate.outcome {
        Outcome::Passed => format!("PASSED: no headline metric of {b} is over {tolerance} worse"),
        Outcome::Undecided => {
            let repeats =
                gate.repeats_needed.map(|count| format!("; run both sides with --repeat {count}"));
            format!(
                "UNDECIDED: a regression of over {tolerance} can't be ruled out{}",
                repeats.unwrap_or_default()
            )
        }
        Outcome::Regressed => format!("FAILED: {b} regressed by over {tolerance}"),
    };
    lines.push(verdict + &waived(comparison));
    lines
}
