//! The regression gate: is `b` shown to be no worse than `a` by more than a tolerance?
//!
//! It passes only if every headline does, so testing many of them can't let more regressions pass.

use stallbench_common::metric::Better;
use stallbench_common::metric::Unit::Ratio;

use super::advice::{ASSUMED_NOISE, NEEDS_REPEATS};
use super::comparison::Comparison;
pub use super::comparison::{Gate, Outcome};
use super::metric::{ComparedMetric, Verdict, loss};
use super::significance::{
    FAMILY_ERROR_RATE, MAX_REPEATS, RatioTest, repeats_to_exclude, repeats_to_find,
};

/// Why the gate can't pass.
struct Objection {
    outcome: Outcome,
    text: String,
    /// Present if noise is the cause. It holds None if no practical number would do.
    repeats_needed: Option<Option<u32>>,
}

impl Objection {
    fn undecided(text: impl Into<String>) -> Self {
        Self { outcome: Outcome::Undecided, text: text.into(), repeats_needed: None }
    }

    /// `high_noise` is the measured noise, if a usual one would have let repeats decide.
    fn noisy(cause: String, repeats: Option<u32>, high_noise: Option<f64>) -> Self {
        let remedy = match (repeats, high_noise) {
            (Some(count), _) => format!("--repeat {count} should decide it"),
            (None, Some(noise)) => format!(
                "it varies by {} between repeats, so even {MAX_REPEATS} repeats would not decide \
                 it. Longer workloads vary less",
                Ratio.format(noise)
            ),
            (None, None) => format!(
                "the measured loss is so near the tolerance, for that noise, that even \
                 {MAX_REPEATS} repeats would not decide it"
            ),
        };
        Self { repeats_needed: Some(repeats), ..Self::undecided(format!("{cause}; {remedy}")) }
    }
}

pub fn gate(comparison: &Comparison, tolerance: f64) -> Gate {
    let mut objections: Vec<_> = comparison
        .headlines()
        .filter_map(|m| objection(m, tolerance, comparison.corrected_for))
        .collect();
    let unmatched = |name| Objection::undecided(format!("{name} was measured on one side only"));
    objections.extend(comparison.unmatched.iter().map(unmatched));
    if comparison.headlines().next().is_none() {
        objections.push(Objection::undecided("the runs have no headline metric in common"));
    } else if comparison.is_mismatched() {
        objections.push(Objection::undecided("the runs did not do the same work"));
    }
    objections.sort_by_key(|objection| std::cmp::Reverse(objection.outcome));
    let counts: Option<Vec<_>> = objections.iter().filter_map(|o| o.repeats_needed).collect();
    Gate {
        tolerance,
        outcome: objections.first().map_or(Outcome::Passed, |objection| objection.outcome),
        repeats_needed: counts.and_then(|counts| counts.into_iter().max()),
        findings: objections.into_iter().map(|objection| objection.text).collect(),
    }
}

/// The greatest loss that the repeats leave possible.
pub(super) fn greatest_loss(test: &RatioTest, better: Better) -> f64 {
    let [x, y] = test.gate_interval().map(|ratio| loss(better, ratio));
    x.max(y)
}

/// None if the metric's interval excludes a loss beyond the tolerance.
fn objection(metric: &ComparedMetric, tolerance: f64, judged: usize) -> Option<Objection> {
    let (name, better) = (metric.name(), metric.better());
    let tolerated = if better == Better::Higher { 1.0 - tolerance } else { 1.0 + tolerance };
    // In logarithms, from the tolerated ratio to the nearest ratio between the two estimates.
    let distance = |[low, high]: [f64; 2]| {
        let tolerated = tolerated.max(f64::MIN_POSITIVE);
        (tolerated.clamp(low, high) / tolerated).ln().abs()
    };
    let Some(test) = metric.test.filter(|_| metric.reason.is_none()) else {
        let reason = metric.reason.as_deref().unwrap_or_default();
        return Some(match metric.ratio.filter(|_| reason == NEEDS_REPEATS) {
            Some(ratio) => Objection::noisy(
                format!(
                    "{name} has one run on a side, so {:.0}% noise is assumed",
                    ASSUMED_NOISE * 100.0
                ),
                repeats_to_exclude(distance([ratio; 2]), ASSUMED_NOISE, 1),
                None,
            ),
            None if metric.verdict == Some(Verdict::Withheld) => {
                Objection::undecided(format!("{name} is withheld: {reason}"))
            }
            None => Objection::undecided(format!("{name} was not judged: {reason}")),
        });
    };
    let greatest = greatest_loss(&test, better);
    if greatest <= tolerance {
        return None;
    }
    let measured = loss(better, test.ratio);
    let direction = if measured < 0.0 { "better" } else { "worse" };
    let change = format!("{} {direction}", Ratio.format(measured.abs()));
    if measured > tolerance && metric.verdict == Some(Verdict::A) {
        let text = format!("{name} is {change}");
        return Some(Objection { outcome: Outcome::Regressed, text, repeats_needed: None });
    }
    let doubt = match measured > tolerance {
        true => "its repeats vary too much to tell".into(),
        false => format!("noise could hide a loss of {}", Ratio.format(greatest)),
    };
    let needed = |estimates, noise| match measured > tolerance {
        // A regression needs the verdict, which is corrected for the number of metrics.
        true => {
            let (ratio, level) =
                (test.ratio.max(test.ratio.recip()), FAMILY_ERROR_RATE / judged as f64);
            repeats_to_find(ratio, noise, level).map(|count| count.max(test.repeats + 1))
        }
        false => repeats_to_exclude(distance(estimates), noise, test.repeats),
    };
    // Noise also drives the two estimates apart.
    let high_noise = needed([test.ratio; 2], ASSUMED_NOISE).map(|_| test.noise);
    let repeats = needed(test.estimates(), test.noise);
    Some(Objection::noisy(format!("{name} looks {change}, but {doubt}"), repeats, high_noise))
}
