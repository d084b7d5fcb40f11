use stallbench_common::plan::Kind;

use super::gate::{Outcome, gate};
use super::*;
use crate::fixture;
use crate::result::CacheState;

const FAST: [f64; 3] = [99.0, 100.0, 101.0];
const SLOW: [f64; 3] = [49.0, 50.0, 51.0];

fn reads(values: &[f64]) -> RunResult {
    fixture::result(&[("io", "read_throughput", values)])
}

fn first(a: &[f64], b: &[f64]) -> ComparedMetric {
    compare(&reads(a), &reads(b)).metrics.remove(0)
}

#[test]
fn the_interval_matches_the_table_of_t() {
    // The logarithms differ by 1 with a standard error of 0.1, and t is 2.306 at 8 degrees of freedom.
    let side = |mean: f64| [-0.2, -0.1, 0.0, 0.1, 0.2].map(|step: f64| (mean + step).exp());
    let row = first(&side(1.0), &side(2.0));
    for (found, logarithm) in [(row.low, 0.7694), (row.ratio, 1.0), (row.high, 1.2306)] {
        assert!((found.unwrap().ln() - logarithm).abs() < 1e-4, "{row:?}");
    }
}

#[test]
fn the_winner_has_more_throughput_but_less_latency_and_only_headlines_have_one() {
    let side = |values: &[f64]| {
        fixture::result(
            &["read_throughput", "read_p99", "read_p50"].map(|name| ("io", name, values)),
        )
    };
    let verdicts = compare(&side(&SLOW), &side(&FAST)).metrics.into_iter().map(|row| row.verdict);
    assert_eq!(Vec::from_iter(verdicts), [Some(Verdict::B), Some(Verdict::A), None]);
}

#[test]
fn single_repeats_are_inconclusive_and_get_advice() {
    let comparison = compare(&reads(&[100.0]), &reads(&[1.0]));
    let row = &comparison.metrics[0];
    assert_eq!((row.ratio, row.low, row.verdict), (Some(0.01), None, Some(Verdict::Inconclusive)));
    assert!(comparison.advice.unwrap().contains("--repeat 3"));
}

#[test]
fn zero_variance_and_zero_values_give_no_false_certainty() {
    assert_eq!(first(&[7.0; 3], &[7.0; 3]).verdict, Some(Verdict::Inconclusive));
    assert_eq!(first(&[1000.0; 3], &[1001.0; 3]).verdict, Some(Verdict::Inconclusive));
    assert_eq!(first(&[100.0; 3], &[200.0; 3]).verdict, Some(Verdict::B));
    for (a, b, ratio) in
        [([0.0; 3], FAST, None), ([0.0; 3], [0.0; 3], None), (FAST, [0.0; 3], Some(0.0))]
    {
        let row = first(&a, &b);
        assert_eq!((row.ratio, row.low, row.verdict), (ratio, None, Some(Verdict::Inconclusive)));
        assert_eq!(gate(&compare(&reads(&a), &reads(&b)), 0.05).outcome, Outcome::Undecided);
    }
}

type Change = fn(&mut RunResult);

fn against(change: Change) -> Comparison {
    let mut b = reads(&FAST);
    change(&mut b);
    compare(&reads(&SLOW), &b)
}

#[test]
fn a_different_method_is_listed_and_blocks_the_verdict() {
    let no_fsync: Change = |b| match &mut b.plan.workloads[0].kind {
        Kind::Stream(stream) => stream.fsync = false,
        _ => unreachable!(),
    };
    let cases: [(Change, &str, bool); 4] = [
        (|b| b.run.version = "2.0.0".into(), "stallbench version", false),
        (|b| b.nodes.truncate(1), "node count", true),
        (|b| b.plan.workloads[0].common.direct = true, "io.direct", true),
        (no_fsync, "io.fsync", true),
    ];
    for (change, label, is_mismatched) in cases {
        let comparison = against(change);
        assert_eq!(comparison.differences[0].label(), label);
        assert_eq!(comparison.is_mismatched(), is_mismatched, "{label}");
        assert_eq!(comparison.metrics[0].verdict, Some(Verdict::Withheld), "{label}");
        assert_eq!(comparison.blockers, [format!("the runs differ in {label}")]);
    }
    let upgraded = against(|b| b.nodes[1].host.kernel = "6.8".into());
    assert_eq!(upgraded.differences[0].b, "6.1, 6.8");
    assert_eq!(upgraded.metrics[0].verdict, Some(Verdict::B));
}

#[test]
fn an_untrusted_figure_neither_wins_nor_passes_a_gate() {
    let changes: [Change; 5] = [
        |b| b.status = Status::Invalid,
        |b| b.status = Status::Interrupted,
        |b| b.workloads[0].simulated = true,
        |b| _ = b.workloads[0].repeats[0].metrics.insert("cached_fraction".into(), 0.9),
        |b| b.workloads[0].cache.as_mut().unwrap().state = CacheState::Unknown,
    ];
    for comparison in changes.map(against) {
        assert_eq!(comparison.metrics[0].verdict, Some(Verdict::Withheld));
        assert_eq!(comparison.blockers.len(), 1);
        assert_eq!(gate(&comparison, 0.05).outcome, Outcome::Undecided);
    }
}

#[test]
fn a_gate_fails_on_a_significant_loss_and_is_undecided_on_a_noisy_one() {
    let outcome =
        |b: &[f64], tolerance| gate(&compare(&reads(&FAST), &reads(b)), tolerance).outcome;
    assert_eq!(outcome(&SLOW, 0.45), Outcome::Regressed);
    assert_eq!(outcome(&SLOW, 0.55), Outcome::Passed);
    assert_eq!(outcome(&[199.0, 200.0, 201.0], 0.0), Outcome::Passed);
    assert_eq!(outcome(&[30.0, 70.0, 110.0], 0.05), Outcome::Undecided);
    assert_eq!(outcome(&[100.0], 0.05), Outcome::Undecided);
    let noisy = gate(&compare(&reads(&FAST), &reads(&[60.0, 100.0, 140.0])), 0.05);
    assert_eq!(noisy.outcome, Outcome::Undecided);
    assert!(noisy.findings[0].contains("noise could hide"), "{noisy:?}");
    assert!(noisy.findings[0].contains("between repeats, so even 200"), "{noisy:?}");
}

#[test]
fn a_loss_just_within_the_tolerance_is_undecided_and_no_number_of_repeats_is_advised() {
    let gate = gate(&compare(&reads(&FAST), &reads(&SLOW)), 0.5001);
    assert_eq!((gate.outcome, gate.repeats_needed), (Outcome::Undecided, None));
    assert!(gate.findings[0].contains("so near the tolerance"), "{gate:?}");
}

#[test]
fn the_gate_keeps_its_margin_around_a_pooled_figure_that_is_worse_than_the_repeats() {
    let outcome = |pooled| {
        let mut b = reads(&FAST);
        b.workloads[0].metrics.get_mut("read_throughput").unwrap().value = pooled;
        gate(&compare(&reads(&FAST), &b), 0.1).outcome
    };
    // The margin of error is 2.7%.
    assert_eq!([93.0, 91.0].map(outcome), [Outcome::Passed, Outcome::Undecided]);
}

#[test]
fn a_headline_that_one_side_lacks_leaves_a_gate_undecided() {
    let both =
        fixture::result(&[("io", "read_throughput", &FAST), ("io", "write_throughput", &FAST)]);
    let comparison = compare(&both, &reads(&FAST));
    assert_eq!(comparison.unmatched, ["io.write_throughput"]);
    assert_eq!(gate(&comparison, 0.05).outcome, Outcome::Undecided);
}
