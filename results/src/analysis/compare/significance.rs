//! Tests whether a ratio differs from 1 by more than the noise between repeats.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// Histograms keep three digits, so even identical repeats are assumed to have this much noise.
const MIN_NOISE: f64 = 0.001;
const POWER: f64 = 0.8;
const MAX_REPEATS: u32 = 200;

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
        Some(Self { ratio, p_value, noise, log_difference, standard_error, student })
    }

    /// The 95% interval, widened if necessary to include the pooled ratio.
    pub fn interval(&self) -> (f64, f64) {
        let half_width = self.student.inverse_cdf(0.975) * self.standard_error;
        let (low, high) =
            ((self.log_difference - half_width).exp(), (self.log_difference + half_width).exp());
        (low.min(self.ratio), high.clamp(self.ratio, f64::MAX))
    }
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
