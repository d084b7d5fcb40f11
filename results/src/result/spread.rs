//! How much repeats vary.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// How the repeats' values vary.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spread {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub stdev: f64,
    /// The 95% interval of the mean.
    pub low: f64,
    pub high: f64,
}

/// Student's 95% interval of the mean. It takes the repeats as independent and roughly normal,
/// so drift slower than the run escapes it. None for fewer than two values.
pub fn spread(values: &[f64]) -> Option<Spread> {
    let count = values.len() as f64;
    let student = StudentsT::new(0.0, 1.0, count - 1.0).ok()?;
    let mean = values.iter().sum::<f64>() / count;
    let stdev =
        (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    let reach = student.inverse_cdf(0.975) * stdev / count.sqrt();
    Some(Spread {
        min: values.iter().copied().fold(f64::INFINITY, f64::min),
        max: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
        mean,
        stdev,
        low: (mean - reach).max(0.0),
        high: mean + reach,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_matches_the_table_of_t() {
        // With 4 degrees of freedom t is 2.776, and these five values have a deviation of 1.581.
        let spread = spread(&[8.0, 9.0, 10.0, 11.0, 12.0]).unwrap();
        assert!(
            (spread.high - 11.963).abs() < 1e-3 && (spread.low - 8.037).abs() < 1e-3,
            "{spread:?}"
        );
        assert_eq!((super::spread(&[1.0]), super::spread(&[])), (None, None));
    }
}
