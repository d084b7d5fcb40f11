//! A trend in words: each figure's level, then the runs at which figures changed.

use std::collections::{BTreeMap, BTreeSet};

use stallbench_common::metric::Unit::Ratio;
use stallbench_common::text::{abridge, counted};

use super::table::{Table, cell};
use super::{plain, waivers};
use crate::analysis::trend::{Change, Figure, MIN_RUNS, Trend};

pub fn text(trend: &Trend) -> String {
    let mut paragraphs =
        vec![vec![format!("{}: {}", trend.name, setting(trend))], plain::table(&table(trend))];
    for (heading, lines) in changes(trend) {
        let indented = lines.iter().map(|line| format!("  {line}"));
        paragraphs.push([heading].into_iter().chain(indented).collect());
    }
    paragraphs.extend([notes(trend), vec![verdict(trend)]]);
    plain::paragraphs(&paragraphs)
}

pub(super) fn setting(trend: &Trend) -> String {
    let (runs, targets) = (counted(trend.runs.len() as u64, "run"), abridge(&trend.targets, 3));
    match &trend.runs[..] {
        [first, .., last] => {
            let labels = last.labels.suffix();
            format!(
                "{runs} from {} to {}; the newest on {targets}{labels}",
                first.started_at, last.started_at
            )
        }
        [only] => format!("{runs} on {targets}{}", only.labels.suffix()),
        [] => format!("{runs} on {targets}"),
    }
}

fn describe(change: &Change) -> String {
    let size = Ratio.format((change.after / change.before - 1.0).abs());
    let direction = if change.is_worse { "worse" } else { "better" };
    format!("{size} {direction}{}", if change.is_confirmed { "" } else { ", unconfirmed" })
}

pub(super) fn table(trend: &Trend) -> Table {
    let row = |figure: &Figure| {
        let show = |value: Option<f64>| cell(value.map_or("-".into(), |v| figure.unit.format(v)));
        let last_change = match figure.changes.last() {
            Some(change) => cell(describe(change))
                .with_note(format!("since {}", trend.runs[change.run].started_at))
                .with_class(if change.is_worse { "bad" } else { "good" }),
            None if figure.is_unsteady() => cell("too noisy to tell").with_class("unproven"),
            None if figure.noise.is_some() => cell("none"),
            None => cell("too few runs").with_class("unproven"),
        };
        vec![
            cell(figure.name()).with_class("code"),
            cell(figure.values.iter().flatten().count().to_string()),
            show(figure.values.last().copied().flatten()),
            show(figure.levels.last().map(|level| level.value)),
            cell(figure.noise.map_or("-".into(), |noise| Ratio.format(noise))),
            last_change,
        ]
    };
    let head = ["Metric", "Runs", "Newest", "Level", "Noise", "Last change"];
    Table::new(&head, trend.figures.iter().map(row)).with_numeric_columns(1..5)
}

/// For each run at which a figure changed: a heading, the figures, and what else changed with them.
pub(super) fn changes(trend: &Trend) -> Vec<(String, Vec<String>)> {
    let mut by_run = BTreeMap::<_, (Vec<_>, BTreeSet<_>)>::new();
    for figure in &trend.figures {
        for change in &figure.changes {
            let (lines, others) = by_run.entry(change.run).or_default();
            let [before, after] = [change.before, change.after].map(|v| figure.unit.format(v));
            lines.push(format!(
                "{}: from {before} to {after}, {}",
                figure.name(),
                describe(change)
            ));
            let differences = change.differences.iter();
            others.extend(differences.map(|d| format!("{} from {} to {}", d.label(), d.a, d.b)));
        }
    }
    let paragraph = |(run, (mut lines, others)): (usize, (Vec<_>, BTreeSet<_>))| {
        lines.push(match others.is_empty() {
            true => "nothing else that the runs recorded changed with it".into(),
            false => format!("changed with it: {}", abridge(&Vec::from_iter(others), 8)),
        });
        (format!("{}, {}", trend.runs[run].started_at, trend.runs[run].path), lines)
    };
    by_run.into_iter().map(paragraph).collect()
}

/// What was left out, and why.
pub(super) fn notes(trend: &Trend) -> Vec<String> {
    let paths = |runs: &[usize]| {
        abridge(&Vec::from_iter(runs.iter().rev().map(|run| &trend.runs[*run].path)), 2)
    };
    let mut figures_by_cause = BTreeMap::<_, Vec<_>>::new();
    for figure in &trend.figures {
        for cause in &figure.not_counted {
            figures_by_cause.entry((&cause.reason, &cause.runs)).or_default().push(figure.name());
        }
    }
    let not_counted = figures_by_cause.into_iter().map(|((reason, runs), names)| {
        let all = names.len() == trend.figures.len();
        let names = if all { "every figure".into() } else { abridge(&names, 4) };
        format!("not counted: {names} of {}: {reason}", paths(runs))
    });
    let with_outliers = trend.figures.iter().filter(|figure| !figure.outliers.is_empty());
    let outliers = with_outliers.map(|figure| {
        format!("far off, but not for long: {} in {}", figure.name(), paths(&figure.outliers))
    });
    let unreadable = trend.unreadable.iter().map(|cause| format!("left out: {cause}"));
    not_counted.chain(outliers).chain(unreadable).collect()
}

/// How many figures stand clearly below the first level that they had.
pub(super) fn worse_than_at_first(trend: &Trend) -> usize {
    let is_worse = |figure: &&Figure| {
        figure.changes.first().zip(figure.changes.last()).is_some_and(|(first, last)| {
            let ratio = last.after / first.before;
            let higher_is_worse = last.is_worse == (last.after > last.before);
            (ratio - 1.0).abs() >= trend.min_change && (ratio > 1.0) == higher_is_worse
        })
    };
    trend.figures.iter().filter(is_worse).count()
}

fn is_unclear(figure: &Figure) -> bool {
    figure.is_unsteady() && figure.changes.is_empty()
}

pub(super) fn verdict(trend: &Trend) -> String {
    let count = |holds: fn(&Figure) -> bool| trend.figures.iter().filter(|f| holds(f)).count();
    let (tested, changed) =
        (count(|f| f.noise.is_some() && !is_unclear(f)), count(|f| !f.changes.is_empty()));
    let (figures, least) = (counted(tested as u64, "figure"), Ratio.format(trend.min_change));
    let mut verdict = match changed {
        _ if tested == 0 && count(is_unclear) > 0 => "no figure is steady enough to judge".into(),
        _ if tested == 0 => {
            format!("no figure has the {MIN_RUNS} runs that it takes to find a change")
        }
        0 => format!("no change of {least} or more beyond the noise in {figures}"),
        _ => format!(
            "{changed} of {figures} changed, and {} worse than at first",
            match worse_than_at_first(trend) {
                0 => "none is".into(),
                1 => "1 is".into(),
                worse => format!("{worse} are"),
            }
        ),
    };
    let (unclear, untested) = (count(is_unclear), count(|figure| figure.noise.is_none()));
    if tested > 0 && unclear > 0 {
        verdict += &format!("; {unclear} more varied too much to tell");
    }
    if tested > 0 && untested > 0 {
        verdict += &format!("; {untested} more had too few runs");
    }
    let missing = count(|figure| figure.values.last() == Some(&None));
    if missing > 0 {
        verdict +=
            &format!("; the newest run doesn't count for {}", counted(missing as u64, "figure"));
    }
    if !trend.unreadable.is_empty() {
        verdict +=
            &format!("; {} could not be read", counted(trend.unreadable.len() as u64, "result"));
    }
    verdict + &waivers::suffix(trend.runs.iter().map(|run| &run.waivers))
}
