//! The warning `drift`: the storage was not the same at the end of a phase as at its start.

mod change;
mod disturbances;
mod phases;
#[cfg(test)]
mod simulations;

use std::collections::BTreeMap;
use std::ops::Range;

use stallbench_common::histogram::IntervalHistogram;
use stallbench_common::metric::{Statistic, Unit};
use stallbench_common::op::Op;
use stallbench_common::text::abridge;

use super::percentiles;
use crate::result::{Repeat, Round, RunResult, Warning, WorkloadResult};
use crate::trust::rule::{RunRule, Subject};
use change::{Change, batches, beyond_noise};
use disturbances::{Disturbances, Sample};
use phases::{SteadyPhase, lists_all_rounds, steady_phases};

/// The least ratios of the higher level to the lower that are worth a warning.
const RATE_RATIO: f64 = 1.1;
const TAIL_RATIO: f64 = 1.5;
/// Seconds. Over less time, a change is not told from a fluctuation.
const SHORTEST_PHASE: f64 = 10.0;
const TAIL: f64 = 0.99;

/// It is a rule of the run because it affects no verdict, and merges too many histograms to be
/// applied whenever a figure is judged.
pub struct Drift;

impl RunRule for Drift {
    fn code(&self) -> &'static str {
        "drift"
    }

    fn check(&self, result: &RunResult) -> Vec<String> {
        self.warnings(result).into_iter().map(|warning| warning.message).collect()
    }

    fn warnings(&self, result: &RunResult) -> Vec<Warning> {
        let warning = |workload: &WorkloadResult| {
            let message = describe(&Subject::new(result, workload)?)?;
            Some(Warning::new(self.code(), Some(&workload.name), message))
        };
        result.workloads.iter().filter(|workload| !workload.simulated).filter_map(warning).collect()
    }
}

/// One figure that was tested in one repeat, with its change if it had one.
struct Test {
    figure: String,
    unit: Unit,
    is_tail: bool,
    change: Option<Change>,
}

fn describe(subject: &Subject) -> Option<String> {
    // Rates come before percentiles.
    let mut by_figure = BTreeMap::<(bool, String), Vec<Test>>::new();
    for (index, repeat) in subject.workload.repeats.iter().enumerate() {
        for test in test_repeat(subject, &Disturbances::of(subject, index, repeat), repeat) {
            by_figure.entry((test.is_tail, test.figure.clone())).or_default().push(test);
        }
    }
    let changes = Vec::from_iter(by_figure.values().filter_map(|tests| agreed(tests)));
    (!changes.is_empty()).then(|| {
        format!(
            "between the start and the end, {}; the figures are averages over that change: look \
             at the report's charts over time, and run for longer to see where it settles",
            abridge(&changes, 3)
        )
    })
}

/// Among many repeats some change by chance, so at least half must have changed in one direction.
fn agreed(tests: &[Test]) -> Option<String> {
    let changes = tests.iter().filter_map(|test| test.change);
    let (rises, falls): (Vec<_>, Vec<_>) = changes.partition(|change| change.end > change.start);
    let (verb, changes) = if rises.len() > falls.len() { ("rose", rises) } else { ("fell", falls) };
    let Change { start, end } = *changes.last().filter(|_| 2 * changes.len() >= tests.len())?;
    let Test { figure, unit, .. } = &tests[0];
    let words = format!("{figure} {verb} from {} to {}", unit.format(start), unit.format(end));
    Some(match tests.len() {
        1 => words,
        count => format!("{words} (it {verb} in {} of {count} passes)", changes.len()),
    })
}

fn test_repeat(subject: &Subject, disturbances: &Disturbances, repeat: &Repeat) -> Vec<Test> {
    let (mut tests, mut tails) = (Vec::new(), Vec::new());
    for phase in steady_phases(subject, repeat) {
        let rounds_suffice = phase.spans.is_none() && lists_all_rounds(repeat);
        tests.extend(match rounds_suffice {
            true => test_rounds(subject, &phase, disturbances),
            false => test_series(subject, &phase, disturbances, repeat),
        });
        // The other operations are too few, or say nothing that these don't.
        let ops = [Op::Read, Op::Write, Op::Fsync, Op::Sample, Op::Fetch].map(Op::name);
        let measured = |op: &&str| phase.rounds[0].metrics.contains_key(&format!("{op}_p99"));
        for op in ops.into_iter().chain([phase.name]).filter(measured) {
            if !tails.contains(&(op, phase.spans.clone())) {
                tails.push((op, phase.spans.clone()));
                tests.extend(test_tail(op, &phase, disturbances, repeat));
            }
        }
    }
    // Where rounds are not all listed, every phase has led to the same test of the whole series.
    let mut seen = Vec::new();
    tests.retain(|test| {
        let key = (test.figure.clone(), test.change);
        let is_new = lists_all_rounds(repeat) || !seen.contains(&key);
        seen.push(key);
        is_new
    });
    tests
}

/// Tests total over total: each sample is an amount, and what it is divided by.
fn test_ratio(figure: String, unit: Unit, samples: &[Sample<[f64; 2]>]) -> Option<Test> {
    if samples.last()?.time.end - samples[0].time.start < SHORTEST_PHASE {
        return None;
    }
    let ratio = |batch: Range<usize>| {
        let sum = |part: usize| samples[batch.clone()].iter().map(|s| s.value[part]).sum::<f64>();
        sum(0) / sum(1)
    };
    let values = Vec::from_iter(batches(samples.len(), usize::MAX)?.into_iter().map(ratio));
    Some(Test { figure, unit, is_tail: false, change: beyond_noise(&values, RATE_RATIO) })
}

fn test_series(
    subject: &Subject,
    phase: &SteadyPhase,
    disturbances: &Disturbances,
    repeat: &Repeat,
) -> Option<Test> {
    let (series, moves_data) = (&repeat.series, subject.workload.kind.declaration().moves_data);
    let sample = |slot: usize| {
        let bytes = series.read_bytes[slot] as f64 + series.write_bytes[slot] as f64;
        let amount = if moves_data { bytes } else { series.ops[slot] as f64 };
        let time = slot as f64 * series.interval..(slot + 1) as f64 * series.interval;
        Sample { time, value: [amount, series.interval] }
    };
    let samples = (0..series.ops.len()).map(sample).filter(|sample| phase.holds(&sample.time));
    let name = if phase.spans.is_some() { phase.name } else { "the overall" };
    let (figure, unit) = rate_figure(name, moves_data);
    test_ratio(figure, unit, &disturbances.comparable(samples.collect()))
}

fn rate_figure(phase: &str, moves_data: bool) -> (String, Unit) {
    match moves_data {
        true => (format!("{phase} throughput"), Unit::BytesPerSecond),
        false => (format!("{phase} rate"), Unit::PerSecond),
    }
}

/// Tests the stalls of checkpoints, and the rates of other rounds.
fn test_rounds(
    subject: &Subject,
    phase: &SteadyPhase,
    disturbances: &Disturbances,
) -> Option<Test> {
    let moves_data = subject.workload.kind.declaration().moves_data;
    let is_stall = phase.rounds[0].metrics.contains_key("stall_mean");
    let amounts = match moves_data {
        true => [Op::Read, Op::Write].map(|op| Statistic::Bytes.name(op)).into(),
        false => vec![format!("{}_ops", phase.name)],
    };
    let sample = |round: &&Round| {
        // A drain's metrics have a prefix, and parts such as `quiet_read_bytes` must not count.
        let metric = |name: &String| {
            round.metrics.get(name).or_else(|| round.metrics.get(&format!("{}_{name}", phase.name)))
        };
        let value = match round.metrics.get("stall_mean") {
            Some(stall) => [*stall, 1.0],
            None => [amounts.iter().filter_map(metric).fold(0.0, |a, b| b.max(a)), round.duration],
        };
        Sample { time: round.start..round.start + round.duration, value }
    };
    let (figure, unit) = match is_stall {
        true => (format!("the stall of a {}", phase.name), Unit::Seconds),
        false => rate_figure(phase.name, moves_data),
    };
    test_ratio(figure, unit, &disturbances.comparable(phase.rounds.iter().map(sample).collect()))
}

fn test_tail(
    op: &str,
    phase: &SteadyPhase,
    disturbances: &Disturbances,
    repeat: &Repeat,
) -> Option<Test> {
    let intervals = repeat.latency_series.as_ref()?.intervals(op);
    let steady = intervals.filter(|(time, _)| phase.holds(time));
    let samples =
        disturbances.comparable(steady.map(|(time, value)| Sample { time, value }).collect());
    let count: f64 = samples.iter().map(|sample| sample.value.count() as f64).sum();
    let tail = |batch: Range<usize>| {
        let mut all = IntervalHistogram::default();
        samples[batch].iter().for_each(|sample| all.merge(sample.value));
        all.quantile(TAIL) as f64 / 1e9
    };
    let batches = batches(samples.len(), (count / percentiles::needed(TAIL)) as usize)?;
    let change = beyond_noise(&Vec::from_iter(batches.into_iter().map(tail)), TAIL_RATIO);
    Some(Test { figure: format!("{op} p99"), unit: Unit::Seconds, is_tail: true, change })
}
