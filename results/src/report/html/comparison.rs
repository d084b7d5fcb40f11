//! Runs on one page: what differs between them first, then their figures.

use askama::Template;
use stallbench_common::metric::Better;
use stallbench_common::units::three_digits;

use super::page::started;
use crate::analysis::compare::gate::{Gate, Outcome};
use crate::analysis::compare::{
    ComparedMetric, Comparison, Comparisons, Verdict, paired_workloads,
};
use crate::report::chart::ratios::{self, Ratio};
use crate::report::chart::{self, Chart};
use crate::report::disclosure::{self, DisclosureSection};
use crate::report::table::{Cell, Table, cell};
use crate::report::{comparison_text, figures, summary, text};
use crate::result::RunResult;

#[derive(Template)]
#[template(path = "comparison.html")]
struct Page<'a> {
    comparison: &'a Comparison,
    runs: [Run<'a>; 2],
    outcome: PairOutcome<'a>,
    sections: Vec<Section<'a>>,
}

#[derive(Template)]
#[template(path = "comparisons.html")]
struct PageOfSeveral<'a> {
    name: &'a str,
    runs: Vec<Run<'a>>,
    outcomes: Vec<PairOutcome<'a>>,
}

/// The verdicts, differences and headlines of one run against the first.
#[derive(Template)]
#[template(path = "comparison_outcome.html")]
struct PairOutcome<'a> {
    comparison: &'a Comparison,
    verdict: String,
    verdict_class: &'static str,
    gate: Option<GateVerdict>,
    differences: Table,
    ratios: Option<Chart>,
    headlines: Table,
}

struct GateVerdict {
    verdict_class: &'static str,
    verdict: String,
    findings: Vec<String>,
}

struct Run<'a> {
    letter: char,
    result: &'a RunResult,
    setting: String,
    verdict: String,
    /// Its problems, and the flags of its workloads.
    flags: Vec<String>,
    warnings: Table,
    disclosure: Vec<DisclosureSection>,
}

struct Section<'a> {
    name: &'a str,
    description: String,
    charts: Vec<Chart>,
    metrics: Table,
}

pub fn comparison(comparison: &Comparison, a: &RunResult, b: &RunResult) -> String {
    let (runs, sections) = ([run('A', a), run('B', b)], sections(comparison, a, b));
    super::page::finish(Page { comparison, runs, outcome: outcome(comparison), sections })
}

/// `results` are all of them, in order.
pub fn comparisons(Comparisons { comparisons, .. }: &Comparisons, results: &[RunResult]) -> String {
    let page = PageOfSeveral {
        name: results.first().map_or("", |first| &first.plan.name),
        runs: ('A'..).zip(results).map(|(letter, result)| run(letter, result)).collect(),
        outcomes: comparisons.iter().map(outcome).collect(),
    };
    super::page::finish(page)
}

fn capital(comparison: &Comparison) -> char {
    comparison.b.letter.to_ascii_uppercase()
}

fn outcome(comparison: &Comparison) -> PairOutcome<'_> {
    let b = capital(comparison);
    let differences = comparison.differences.iter().map(|difference| {
        let aspect = difference.aspect.as_str();
        vec![cell(difference.label()).with_note(aspect), cell(&difference.a), cell(&difference.b)]
    });
    let ratios = Vec::from_iter(comparison.headlines().filter_map(|metric| ratio(metric, b)));
    PairOutcome {
        comparison,
        verdict: comparison_text::verdict_between(comparison, ['A', b])
            + &comparison_text::waived(comparison),
        verdict_class: if comparison.blockers.is_empty() { "plain" } else { "unproven" },
        gate: comparison.gate.as_ref().map(|outcome| gate(comparison, outcome)),
        differences: Table::new(&["Difference", "A", &b.to_string()], differences),
        ratios: ratios::draw(&ratios, b),
        headlines: table(comparison.headlines(), b, &["Verdict"]),
    }
}

fn gate(comparison: &Comparison, gate: &Gate) -> GateVerdict {
    let mut findings = comparison_text::gate_of(comparison, capital(comparison));
    let verdict = findings.pop().unwrap_or_default();
    let verdict_class = match gate.outcome {
        Outcome::Passed => "passed",
        Outcome::Undecided => "unproven",
        Outcome::Regressed => "failed",
    };
    GateVerdict { verdict_class, verdict, findings }
}

fn run(letter: char, result: &RunResult) -> Run<'_> {
    let flags = result.workloads.iter().flat_map(|workload| {
        figures::flags(result, workload)
            .into_iter()
            .map(|flag| format!("{}: {flag}", workload.name))
    });
    Run {
        letter,
        result,
        setting: text::setting(result),
        verdict: text::verdict(result),
        flags: text::problems(&result.problems).into_iter().chain(flags).collect(),
        warnings: figures::warnings(result),
        disclosure: disclosure::sections(result),
    }
}

fn sections<'a>(comparison: &Comparison, a: &'a RunResult, b: &'a RunResult) -> Vec<Section<'a>> {
    let sections = paired_workloads(a, b).map(|(of_a, of_b)| Section {
        name: &of_a.name,
        description: match (summary::description(a, of_a), summary::description(b, of_b)) {
            (first, second) if first == second => first,
            (first, second) => format!("A: {first}; B: {second}"),
        },
        charts: chart::overlaid((a, of_a), (b, of_b)),
        metrics: table(comparison.metrics.iter().filter(|row| row.workload == of_a.name), 'B', &[]),
    });
    sections.collect()
}

fn colour(metric: &ComparedMetric) -> &'static str {
    match metric.verdict {
        Some(Verdict::A) => "side-a",
        Some(Verdict::B) => "side-b",
        _ => "neutral",
    }
}

fn ratio(metric: &ComparedMetric, b: char) -> Option<Ratio> {
    let [name, .., verdict] = comparison_text::cells(metric, ['A', b]);
    let (ratio, interval) = (metric.ratio?, metric.low.zip(metric.high));
    let (value, interval, hint) = match metric.better() == Better::Higher {
        true => (ratio, interval, format!("{b} / A")),
        false => {
            (1.0 / ratio, interval.map(|(low, high)| (1.0 / high, 1.0 / low)), format!("A / {b}"))
        }
    };
    let value = Some(value).filter(|value| value.is_finite())?;
    let remark = format!("{}×; {verdict}", three_digits(value));
    Some(Ratio {
        name,
        value,
        interval,
        class: colour(metric),
        remark: remark.trim_end_matches("; ").into(),
        hint,
    })
}

/// `last` names the column of verdicts, if there is to be one.
fn table<'a>(
    metrics: impl Iterator<Item = &'a ComparedMetric>,
    letter: char,
    last: &[&'static str],
) -> Table {
    let (other, quotient) = (letter.to_string(), format!("{letter} / A"));
    let head = [&["Metric", "A", &other, &quotient, "95% interval"], last].concat();
    let row = |metric: &ComparedMetric| -> Vec<Cell> {
        let [name, a, b, ratio, interval, verdict] = comparison_text::cells(metric, ['A', letter]);
        let verdict = cell(verdict).with_class(colour(metric));
        let figures = [a, b, ratio, interval].map(cell);
        let cells = [cell(name).with_class("code")].into_iter().chain(figures).chain([verdict]);
        cells.take(head.len()).collect()
    };
    Table::new(&head, metrics.map(row)).with_numeric_columns(1..5)
}
