//! Scaling efficiency, and the knee: the point at which a curve stops rising.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reading::Reading;
use crate::trust::Bound;

/// No point past the knee is higher than it by this share.
pub const MAX_GAIN_PAST_KNEE: f64 = 0.1;
/// A curve counts as flat only if the sweep went on to this multiple of the knee's position.
pub const MIN_SPAN_PAST_KNEE: f64 = 1.25;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Knee {
    pub outcome: Outcome,
    /// The swept value at the knee. If the knee lies outside the sweep, the value at the nearer
    /// end.
    pub value: Option<String>,
    /// The highest reading, if the curve flattens.
    pub plateau: Option<f64>,
    /// The position at which linear growth would reach the plateau.
    pub saturation: Option<f64>,
    /// Why the plateau may not be the storage's limit.
    pub bound: Option<Bound>,
    /// The knee's repeats overlap those of the previous point, so the true knee may be lower.
    pub within_noise: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Found,
    /// The smallest swept value already reaches the plateau.
    AtOrBelow,
    /// The curve doesn't flatten within the sweep.
    NotReached,
    /// Fewer than two points are usable.
    Undecided,
}

/// The readings that aren't excluded or zero, with their positions.
fn usable(readings: &[Reading]) -> Vec<(f64, &Reading)> {
    let counted = readings.iter().filter(|r| r.excluded.is_none() && r.measured > 0.0);
    counted.filter_map(|reading| Some((reading.position?, reading))).collect()
}

/// Compares each reading with linear growth from the first usable one. `readings` must be sorted by
/// position.
pub fn set_efficiencies(readings: &mut [Reading]) {
    let slope = usable(readings).first().map(|(position, first)| first.measured / position);
    for reading in readings.iter_mut().filter(|reading| reading.excluded.is_none()) {
        reading.linear = slope.zip(reading.position).map(|(slope, position)| slope * position);
        reading.efficiency = reading.linear.map(|linear| reading.measured / linear);
    }
}

/// The knee is the first point that no later one beats by [`MAX_GAIN_PAST_KNEE`]. Fitting a curve would give a
/// number for any data, even a straight line; this names only a point that was measured.
pub fn find(readings: &[Reading]) -> Knee {
    let points = usable(readings);
    let undecided = Knee {
        outcome: Outcome::Undecided,
        value: None,
        plateau: None,
        saturation: None,
        bound: None,
        within_noise: false,
    };
    let [(start, first), .., (end, last)] = points[..] else { return undecided };
    let highest = points.iter().map(|(_, reading)| reading.measured).fold(0.0, f64::max);
    let plateau_start =
        points.iter().find(|(_, reading)| reading.measured * (1.0 + MAX_GAIN_PAST_KNEE) > highest);
    let Some((position, knee)) =
        plateau_start.filter(|(at, _)| end >= at * MIN_SPAN_PAST_KNEE && end > *at)
    else {
        return Knee { outcome: Outcome::NotReached, value: Some(last.value.clone()), ..undecided };
    };
    let before = points.iter().rfind(|(at, _)| at < position);
    let found = before.is_some();
    let spreads = before.and_then(|(_, before)| before.spread).zip(knee.spread);
    Knee {
        outcome: if found { Outcome::Found } else { Outcome::AtOrBelow },
        value: Some(knee.value.clone()),
        plateau: Some(highest),
        saturation: first.linear.filter(|_| found).map(|linear| start * highest / linear),
        bound: last.bound,
        within_noise: spreads.is_some_and(|(before, knee)| before.max >= knee.min),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::result::spread;

    fn curve(points: impl IntoIterator<Item = (u32, f64)>) -> Vec<Reading> {
        let reading = |(position, measured): (u32, f64)| Reading {
            value: position.to_string(),
            position: Some(position.into()),
            measured,
            ..Reading::default()
        };
        let mut readings: Vec<_> = points.into_iter().map(reading).collect();
        set_efficiencies(&mut readings);
        readings
    }

    fn verdict(readings: &[Reading]) -> (Outcome, Option<String>) {
        let knee = find(readings);
        (knee.outcome, knee.value)
    }

    #[test]
    fn a_roofline_has_its_knee_where_it_flattens() {
        let readings = curve([1, 2, 4, 8, 16].map(|n| (n, (25.0 * f64::from(n)).min(75.0))));
        let efficiencies: Vec<_> = readings.iter().filter_map(|r| r.efficiency).collect();
        assert_eq!(efficiencies, [1.0, 1.0, 0.75, 0.375, 0.1875]);
        assert_eq!(verdict(&readings), (Outcome::Found, Some("4".into())));
        assert_eq!((find(&readings).plateau, find(&readings).saturation), (Some(75.0), Some(3.0)));
    }

    #[test]
    fn a_rise_within_the_range_of_the_repeats_may_be_noise() {
        let mut readings = curve([(1, 100.0), (2, 120.0), (4, 120.0)]);
        readings[1].spread = spread(&[115.0, 125.0]);
        for (highest, within_noise) in [(110.0, false), (118.0, true)] {
            readings[0].spread = spread(&[200.0 - highest, highest]);
            assert_eq!(find(&readings).within_noise, within_noise);
        }
    }

    #[test]
    fn a_flat_or_falling_curve_has_its_knee_before_the_sweep() {
        for second in [104.0, 60.0] {
            let readings = curve([(2, 100.0), (4, second), (8, 50.0)]);
            assert_eq!(verdict(&readings), (Outcome::AtOrBelow, Some("2".into())));
        }
    }

    #[test]
    fn excluded_points_are_neither_baseline_nor_knee() {
        // The first two fit in a cache, and alone they would make the curve fall.
        let mut readings = curve([(1, 900.0), (2, 950.0), (4, 40.0), (8, 80.0)]);
        for reading in &mut readings[..2] {
            (reading.excluded, reading.efficiency) = (Some("cached".into()), None);
        }
        set_efficiencies(&mut readings);
        let efficiencies: Vec<_> = readings.iter().map(|r| r.efficiency).collect();
        assert_eq!(efficiencies, [None, None, Some(1.0), Some(1.0)]);
        assert_eq!(verdict(&readings), (Outcome::NotReached, Some("8".into())));
        assert_eq!(verdict(&readings[..3]), (Outcome::Undecided, None));
    }

    proptest! {
        #[test]
        fn a_noisy_straight_line_has_no_knee_however_it_is_sampled(
            points in prop::collection::btree_map(1..200u32, 0.95..1.05f64, 2..40),
        ) {
            let readings = curve(points.into_iter().map(|(n, noise)| (n, f64::from(n) * noise)));
            prop_assert_eq!(find(&readings).outcome, Outcome::NotReached);
        }
    }
}
