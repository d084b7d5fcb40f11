//! Axes with round ticks. Every number maps onto them, even one that is not finite.

use stallbench_common::metric::Unit;

/// Values are clamped to this range, so that the ticks are few and their labels short.
const MIN_VALUE: f64 = 1e-9;
const MAX_VALUE: f64 = 1e18;

pub struct Axis {
    low: f64,
    high: f64,
    logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

/// The largest finite value, and at least zero.
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().filter(|value| value.is_finite()).fold(0.0, f64::max)
}

impl Axis {
    pub fn linear(high: f64, ticks: Vec<(f64, String)>) -> Self {
        Self { low: 0.0, high, logarithmic: false, ticks }
    }

    /// From zero to a round value that is `high` or more.
    pub fn from_zero(high: f64, unit: Unit) -> Self {
        let (high, step) = round_step(high, 5.0);
        Self::stepped((high / step - 1e-6).ceil() * step, step, unit)
    }

    /// From zero to exactly `high` seconds.
    pub fn time(high: f64) -> Self {
        let (high, step) = round_step(high, 8.0);
        Self::stepped(high, step, Unit::Seconds)
    }

    /// Shifts the axis so that the value 0 is drawn at `origin`. The ticks keep their labels.
    pub fn with_origin(self, origin: f64) -> Self {
        let ticks = self.ticks.into_iter().map(|(value, label)| (value - origin, label)).collect();
        Self { low: self.low - origin, high: self.high - origin, ticks, ..self }
    }

    /// As `time`, for a narrow chart.
    pub fn coarse_time(high: f64) -> Self {
        let (high, step) = round_step(high, 5.0);
        Self::stepped(high, step, Unit::Seconds)
    }

    fn stepped(high: f64, step: f64, unit: Unit) -> Self {
        let values = (0..=(high / step + 1e-6) as u32).map(|index| f64::from(index) * step);
        Self::linear(high, values.map(|value| (value, tick_label(unit, value))).collect())
    }

    /// Logarithmic, over the whole powers of ten that hold `low` to `high`.
    pub fn decades(low: f64, high: f64, unit: Unit) -> Self {
        let power = |value: f64| value.clamp(MIN_VALUE, MAX_VALUE).log10();
        let first = power(low).floor() as i32;
        let last = (power(high).ceil() as i32).max(first + 1);
        let values = (first..=last).map(|power| 10f64.powi(power));
        let ticks = values.map(|value| (value, tick_label(unit, value))).collect();
        Self { low: 10f64.powi(first), high: 10f64.powi(last), logarithmic: true, ticks }
    }

    /// Logarithmic around 1, so that half and double are equally far from it.
    pub fn ratios(max_ratio: f64) -> Self {
        let scales = [[1.05, 1.1], [1.1, 1.25], [1.25, 1.5], [1.5, 2.0], [2.0, 4.0], [3.0, 10.0]];
        let [near, far] =
            scales.into_iter().find(|[_, far]| max_ratio <= *far).unwrap_or([10.0, 100.0]);
        let label = |value: f64| (value, format!("{}×", (value * 100.0).round() / 100.0));
        let ticks = [1.0 / far, 1.0 / near, 1.0, near, far].map(label).into();
        Self { low: 1.0 / far, high: far, logarithmic: true, ticks }
    }

    /// Where `value` lies, from 0 to 1.
    pub fn fraction(&self, value: f64) -> f64 {
        let fraction = match self.logarithmic {
            true => (value / self.low).ln() / (self.high / self.low).ln(),
            false => (value - self.low) / (self.high - self.low),
        };
        if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) }
    }

    pub fn contains(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

/// Clamps `high`, and finds a step that divides it into at most `parts` parts. The step is 1, 2 or
/// 5 times a power of ten.
fn round_step(high: f64, parts: f64) -> (f64, f64) {
    let high = if high > 0.0 { high.clamp(MIN_VALUE, MAX_VALUE) } else { 1.0 };
    let power = 10f64.powf((high / parts).log10().floor());
    let factor = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power * parts >= high * 0.999);
    (high, factor.unwrap_or(10.0) * power)
}

/// "2 GB/s" for "2.00 GB/s".
fn tick_label(unit: Unit, value: f64) -> String {
    if value == 0.0 {
        return "0".into();
    }
    let text = unit.format(value);
    let (number, rest) = text.split_at(text.find([' ', '%', '/']).unwrap_or(text.len()));
    match number.contains('.') {
        true => format!("{}{rest}", number.trim_end_matches('0').trim_end_matches('.')),
        false => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn labels(axis: Axis) -> Vec<String> {
        axis.ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round() {
        let rates = labels(Axis::from_zero(1.7e9, Unit::BytesPerSecond));
        assert_eq!(rates, ["0", "500 MB/s", "1 GB/s", "1.5 GB/s", "2 GB/s"]);
        assert_eq!(
            labels(Axis::from_zero(1.0, Unit::Ratio)),
            ["0", "20%", "40%", "60%", "80%", "100%"]
        );
        assert_eq!(
            labels(Axis::decades(2e-4, 0.03, Unit::Seconds)),
            ["100 µs", "1 ms", "10 ms", "100 ms"]
        );
        assert_eq!(labels(Axis::ratios(2.5)), ["0.25×", "0.5×", "1×", "2×", "4×"]);
    }

    proptest! {
        #[test]
        fn any_number_maps_onto_the_axis([a, b, value] in [prop::num::f64::ANY; 3]) {
            let unit = Unit::Seconds;
            for axis in [Axis::from_zero(a, unit), Axis::time(a), Axis::decades(a, b, unit), Axis::ratios(a)] {
                prop_assert!((0.0..=1.0).contains(&axis.fraction(value)));
                prop_assert!((2..30).contains(&axis.ticks.len()));
            }
        }
    }
}
