//! The error rates that docs/burn-in.md states; `--nocapture` prints them.

use stallbench_common::permutation::derive;

use super::change::{batches, beyond_noise};
use super::{RATE_RATIO, TAIL_RATIO};
use crate::fixture::normal;

const TRIALS: u64 = 2000;
const SAMPLES: usize = 192;

/// Noise with this standard deviation of its logarithm, whose correlation falls to 1/e over the
/// share `memory` of the series.
#[derive(Clone, Copy, Debug)]
struct Noise {
    deviation: f64,
    memory: f64,
}

/// The share of series that are said to drift. `level` is the truth, from time 0 to time 1.
fn alarms(samples: usize, noise: Noise, least_ratio: f64, level: impl Fn(f64) -> f64) -> f64 {
    let kept = (-1.0 / (noise.memory * samples as f64)).exp();
    let drifts = |trial: &u64| {
        let mut state = normal(derive(*trial, u64::MAX));
        let series = Vec::from_iter((0..samples).map(|index| {
            state =
                kept * state + (1.0 - kept * kept).sqrt() * normal(derive(*trial, index as u64));
            level((index as f64 + 0.5) / samples as f64) * (noise.deviation * state).exp()
        }));
        let mean = |batch: &[f64]| batch.iter().sum::<f64>() / batch.len() as f64;
        let batches = batches(samples, usize::MAX).unwrap().into_iter();
        let means = Vec::from_iter(batches.map(|batch| mean(&series[batch])));
        beyond_noise(&means, least_ratio).is_some()
    };
    (0..TRIALS).filter(drifts).count() as f64 / TRIALS as f64
}

#[test]
fn steady_series_rarely_drift_even_if_their_noise_is_correlated() {
    for (samples, memory, most) in [
        (12, 0.0, 0.01),
        (SAMPLES, 0.0, 0.002),
        (SAMPLES, 0.02, 0.005),
        (SAMPLES, 0.05, 0.015),
        (SAMPLES, 0.1, 0.06),
    ] {
        let share = alarms(samples, Noise { deviation: 0.2, memory }, RATE_RATIO, |_| 1.0);
        println!("{samples} samples, memory {memory}: {share} false alarms");
        assert!(share <= most);
    }
}

#[test]
fn a_step_or_a_slope_is_found() {
    for (deviation, least_ratio, end, least) in [
        (0.05, RATE_RATIO, 0.8, [0.95, 0.7]),
        (0.1, RATE_RATIO, 0.8, [0.25, 0.1]),
        (0.1, RATE_RATIO, 0.7, [0.85, 0.5]),
        (0.1, RATE_RATIO, 0.5, [0.99, 0.99]),
        (0.2, TAIL_RATIO, 2.0, [0.8, 0.5]),
        (0.2, TAIL_RATIO, 3.0, [0.99, 0.9]),
    ] {
        let noise = Noise { deviation, memory: 0.02 };
        let step = alarms(SAMPLES, noise, least_ratio, |at| if at < 0.5 { 1.0 } else { end });
        let slope = alarms(SAMPLES, noise, least_ratio, |at| 1.0 + (end - 1.0) * at);
        println!("noise {deviation}, from 1 to {end}: {step} of steps and {slope} of slopes found");
        assert!(step >= least[0] && slope >= least[1]);
    }
}

#[test]
fn a_warm_up_or_one_pause_is_no_drift() {
    let noise = Noise { deviation: 0.05, memory: 0.02 };
    for pause in [0.0..0.06, 0.4..0.6, 0.94..1.0] {
        let level = |at| if pause.contains(&at) { 0.0 } else { 1.0 };
        let share = alarms(SAMPLES, noise, RATE_RATIO, level);
        assert!(share <= 0.002, "{share} with a pause in {pause:?}");
    }
    assert_eq!(beyond_noise(&[0.0; 16], RATE_RATIO), None);
}
