//! How many repeats to take.

use stallbench_common::metric::Unit::Ratio;

use super::significance::{max_noise, repeats_to_find};

pub const NEEDS_REPEATS: &str = "one run can't tell a difference from noise";
/// The ratio that the advised number of repeats should detect.
const TARGET_RATIO: f64 = 1.1;
const GOAL: &str = "a 10% difference four times in five";
/// The relative standard deviation to assume until one has been measured.
pub const ASSUMED_NOISE: f64 = 0.03;

/// `level` is the significance level of each metric's test.
pub fn without_repeats(level: f64) -> Option<String> {
    let (count, noise) =
        (repeats_to_find(TARGET_RATIO, ASSUMED_NOISE, level)?, ASSUMED_NOISE * 100.0);
    Some(format!(
        "{NEEDS_REPEATS}; run both sides with --repeat {count}, which finds {GOAL} where repeats \
         vary by {noise}%"
    ))
}

/// `inconclusive` holds each such metric's name and noise. Of those that had too few repeats, the
/// advice names the least noisy, since more repeats would settle it first.
pub fn for_noise(inconclusive: Vec<(String, f64)>, level: f64, taken: u32) -> Option<String> {
    let noise_limit = max_noise(TARGET_RATIO, level, taken);
    let noisy = inconclusive.into_iter().filter(|(_, noise)| *noise > noise_limit);
    let (name, noise) = noisy.min_by(|a, b| a.1.total_cmp(&b.1))?;
    let remedy = match repeats_to_find(TARGET_RATIO, noise, level) {
        Some(count) => format!("--repeat {count} would find {GOAL}"),
        None => "more repeats can't make up for that much noise".into(),
    };
    let noise = Ratio.format(noise);
    Some(format!("{name} varies by {noise} between repeats; {remedy}. Longer workloads vary less"))
}
