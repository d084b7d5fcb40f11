//! How many repeats to take.

use stallbench_common::metric::Unit::Ratio;

use super::significance::{bearable_noise, repeats_to_find};

pub const ONE_RUN: &str = "one run can't tell a difference from noise";
/// The advice aims to find this ratio...
const WORTH_FINDING: f64 = 1.1;
const GOAL: &str = "a 10% difference four times in five";
/// ...and assumes this noise until some has been measured.
const USUAL_NOISE: f64 = 0.03;

/// `level` is the one that each metric is tested at.
pub fn without_repeats(level: f64) -> Option<String> {
    let (count, noise) = (repeats_to_find(WORTH_FINDING, USUAL_NOISE, level)?, USUAL_NOISE * 100.0);
    Some(format!(
        "{ONE_RUN}; run both sides with --repeat {count}, which finds {GOAL} where repeats vary \
         by {noise}%"
    ))
}

/// `open` holds the name and noise of each inconclusive metric. The advice is for the steadiest
/// of those that had too few repeats, which is the first that more would settle.
pub fn for_noise(open: Vec<(String, f64)>, level: f64, taken: u32) -> Option<String> {
    let bearable = bearable_noise(WORTH_FINDING, level, taken);
    let noisy = open.into_iter().filter(|(_, noise)| *noise > bearable);
    let (name, noise) = noisy.min_by(|a, b| a.1.total_cmp(&b.1))?;
    let remedy = match repeats_to_find(WORTH_FINDING, noise, level) {
        Some(count) => format!("--repeat {count} would find {GOAL}"),
        None => "that is too much for more repeats to mend".into(),
    };
    let noise = Ratio.format(noise);
    Some(format!("{name} varies by {noise} between repeats; {remedy}. Longer workloads vary less"))
}
