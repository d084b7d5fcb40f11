//! Tests whether a ratio differs from 1 by more than the noise between repeats.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// Histograms keep three digits, so even identical repeats are assumed to have this much noise.
const MIN_NOISE: f64 = 0.001;
const POWER: f64 = 0.8;
/// The chance that two identical systems get a winner in any metric. It is below the documented 5%,
/// since real repeats are only roughly normal.
pub const FAMILY_ERROR_RATE: f64 = 0.045;
pub const MAX_REPEATS: u32 = 200;
/// The gate's one-sided confidence if one side has all the noise. It is above the documented 95%,
/// since real repeats are only roughly normal.
const GATE_CONFIDENCE: f64 = 0.96;

/// A t-test on the logarithms of the repeats, whose difference is the logarithm of a ratio. It
/// assumes independent repeats, so drift between two runs looks like a real difference.
#[derive(Clone, Copy, Debug)]
pub struct RatioTest {
    /// The ratio of the results' own figures, which pool their repeats.
    pub ratio: f64,
    /// Two-sided.
    pub p_value: f64,
    /// The repeats' relative standard deviation, over both sides.
    pub noise: f64,
    /// Of the side that has fewer.
    pub repeats: u32,
    log_difference: f64,
    standard_error: f64,
    student: StudentsT,
}

impl RatioTest {
    /// None unless each side has two values or more, all above zero.
    pub fn new(a: &[f64], b: &[f64], ratio: f64) -> Option<Self> {
        let (a, b) = (LogSample::of(a)?, LogSample::of(b)?);
        let (log_difference, variance) =
            (b.mean - a.mean, a.variance_of_mean() + b.variance_of_mean());
        // Student's test where the counts are equal, and a stricter one where they aren't. Welch's
        // estimate costs too much power at five repeats.
        let degrees_of_freedom = 2.0 * (a.count.min(b.count) - 1.0);
        let (student, standard_error) =
            (StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?, variance.sqrt());
        // One outlier can move a pooled percentile in the opposite direction to most repeats.
        let agrees = log_difference * ratio.ln() > 0.0;
        let p_value =
            if agrees { 2.0 * student.sf(log_difference.abs() / standard_error) } else { 1.0 };
        let noise = ((a.variance + b.variance) / 2.0).sqrt();
        let repeats = a.count.min(b.count) as u32;
        Some(Self { ratio, p_value, noise, repeats, log_difference, standard_error, student })
    }

    /// The 95% interval, widened if necessary to include the pooled ratio.
    pub fn interval(&self) -> (f64, f64) {
        let half_width = self.student.inverse_cdf(0.975) * self.standard_error;
        let (low, high) =
            ((self.log_difference - half_width).exp(), (self.log_difference + half_width).exp());
        (low.min(self.ratio), high.clamp(self.ratio, f64::MAX))
    }

    /// Two estimates of the ratio, the lower first: the pooled one, and that of the repeats'
    /// geometric means. They differ where the repeats are skewed.
    pub fn estimates(&self) -> [f64; 2] {
        let of_repeats = self.log_difference.exp();
        [self.ratio.min(of_repeats), self.ratio.max(of_repeats)]
    }

    /// The interval that the gate judges. It has the full margin of error around both estimates, so
    /// it includes `interval`.
    pub fn gate_interval(&self) -> [f64; 2] {
        let margin = (gate_standard_errors(self.repeats) * self.standard_error).exp();
        let [low, high] = self.estimates();
        [low / margin, (high * margin).min(f64::MAX)]
    }
}

fn quantile(degrees_of_freedom: u32, share: f64) -> f64 {
    let student = StudentsT::new(0.0, 1.0, degrees_of_freedom.into());
    student.map_or(f64::INFINITY, |student| student.inverse_cdf(share))
}

/// The margin of the 95% interval, or a wider one at few repeats: if one side has all the noise,
/// only its own repeats give degrees of freedom.
fn gate_standard_errors(repeats: u32) -> f64 {
    quantile(2 * (repeats - 1), 0.975).max(quantile(repeats - 1, GATE_CONFIDENCE))
}

/// How many repeats, above those `taken`, let the gate's interval exclude a ratio with a chance of
/// `POWER`. `distance` is that ratio's distance from the true one, in logarithms.
pub fn repeats_to_exclude(distance: f64, noise: f64, taken: u32) -> Option<u32> {
    let counts = Vec::from_iter(taken.max(1) + 1..=MAX_REPEATS);
    let too_few = counts.partition_point(|repeats| {
        let standard_errors = gate_standard_errors(*repeats) + quantile(2 * (repeats - 1), POWER);
        standard_errors * noise * (2.0 / f64::from(*repeats)).sqrt() > distance
    });
    counts.get(too_few).copied()
}

struct LogSample {
    count: f64,
    mean: f64,
    variance: f64,
}

impl LogSample {
    fn of(values: &[f64]) -> Option<Self> {
        let logs = || values.iter().map(|value| value.ln());
        (values.len() > 1 && logs().all(f64::is_finite)).then(|| Self {
            count: values.len() as f64,
            mean: logs().mean(),
            variance: logs().variance().max(MIN_NOISE.powi(2)),
        })
    }

    fn variance_of_mean(&self) -> f64 {
        self.variance / self.count
    }
}

/// The highest noise at which a test at significance `level` detects `ratio` with a chance of
/// `POWER`.
pub fn max_noise(ratio: f64, level: f64, repeats: u32) -> f64 {
    let count = f64::from(repeats);
    StudentsT::new(0.0, 1.0, 2.0 * count - 2.0).map_or(0.0, |student| {
        let standard_errors = student.inverse_cdf(1.0 - level / 2.0) + student.inverse_cdf(POWER);
        ratio.ln() / standard_errors / (2.0 / count).sqrt()
    })
}

/// How many repeats each run needs to detect `ratio` despite `noise`.
pub fn repeats_to_find(ratio: f64, noise: f64, level: f64) -> Option<u32> {
    (2..=MAX_REPEATS).find(|repeats| max_noise(ratio, level, *repeats) >= noise)
}
