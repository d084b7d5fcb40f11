//! Parses fio's sizes, times and arithmetic. A number that fio would silently truncate is an error.

use std::time::Duration;

const MAX_NESTING: usize = 16;
const MAX_TIME: Duration = Duration::from_secs(100 * 86_400);
const TOO_LARGE: &str = "is too large";

/// The error completes a sentence whose subject is the option.
type Parsed<T> = Result<T, String>;

fn split_digits(text: &str) -> Parsed<(u64, String)> {
    let text = text.trim().to_lowercase();
    let text = text.strip_prefix('+').unwrap_or(&text);
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |hex| (hex, 16));
    let end = digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len());
    let (digits, unit) = digits.split_at(end);
    if digits.is_empty() || (radix == 16 && !unit.is_empty()) {
        return Err("needs a whole number, zero or more".into());
    }
    if unit.starts_with(['.', ',', ' ', '\t']) {
        return Err(format!(
            "is read by fio as a bare {digits}; write a whole number with its unit right after it"
        ));
    }
    Ok((u64::from_str_radix(digits, radix).map_err(|_| TOO_LARGE)?, unit.into()))
}

/// With `kb_base` 1024, `1m` and `1MB` are 2^20 and `1MiB` is 10^6. With 1000 they swap.
pub fn amount(text: &str, kb_base: u64) -> Parsed<u64> {
    if text.starts_with('(') {
        // fio reads 8m/4k as (8m/4)k.
        let has_unit = |operand: &str| {
            operand
                .trim_start()
                .trim_start_matches(|c: char| c.is_ascii_digit())
                .starts_with(char::is_alphabetic)
        };
        if text.split(['/', '^']).skip(1).any(has_unit) {
            return Err("has a unit on a divisor or a power; write that number out".into());
        }
        let mut expression = Expression { rest: text };
        let value = expression.factor(0)?;
        return match expression.rest.is_empty() && value >= 0.0 && value < u64::MAX as f64 {
            true => Ok(value as u64),
            false => Err(BAD_EXPRESSION.into()),
        };
    }
    let (number, unit) = split_digits(text)?;
    let power = unit.chars().next().and_then(|prefix| "kmgtp".find(prefix));
    let multiplier = match (power, unit.get(1..)) {
        (None, _) if unit.is_empty() || unit == "b" => 1,
        (Some(power), Some("" | "b" | "i")) => kb_base.pow(power as u32 + 1),
        (Some(power), Some("ib")) => (1000 + 1024 - kb_base).pow(power as u32 + 1),
        _ => return Err("has a unit that fio doesn't know; use k, m, g, t or p".into()),
    };
    number.checked_mul(multiplier).ok_or_else(|| TOO_LARGE.into())
}

/// `default_unit` applies to a number without a unit.
pub fn time(text: &str, default_unit: Duration) -> Parsed<Duration> {
    let (number, unit) = split_digits(text)?;
    let micros = match unit.as_str() {
        "" => default_unit.as_micros() as u64,
        "us" | "usec" => 1,
        "ms" | "msec" => 1_000,
        "s" => 1_000_000,
        "m" => 60_000_000,
        "h" => 3_600_000_000,
        "d" => 86_400_000_000,
        _ => return Err("has a unit that fio doesn't know; use us, ms, s, m, h or d".into()),
    };
    let span = number.checked_mul(micros).map(Duration::from_micros);
    span.filter(|span| *span <= MAX_TIME).ok_or_else(|| "is above the limit of 100 days".into())
}

const BAD_EXPRESSION: &str =
    "can't be evaluated; use whole numbers, k, m, g or t, + - * / ^ and brackets";

/// A parser for arithmetic in brackets. Its units are powers of 1024 whatever `kb_base` says.
struct Expression<'a> {
    rest: &'a str,
}

impl Expression<'_> {
    fn take(&mut self, symbols: &str) -> Option<char> {
        let text = self.rest.trim_start();
        let symbol = text.chars().next().filter(|next| symbols.contains(*next))?;
        self.rest = &text[1..];
        Some(symbol)
    }

    fn sum(&mut self, depth: usize) -> Parsed<f64> {
        let mut value = self.product(depth)?;
        while let Some(sign) = self.take("+-") {
            value += self.product(depth)? * if sign == '+' { 1.0 } else { -1.0 };
        }
        Ok(value)
    }

    fn product(&mut self, depth: usize) -> Parsed<f64> {
        let mut value = self.power(depth)?;
        while let Some(sign) = self.take("*/") {
            let other = self.power(depth)?;
            value = if sign == '*' { value * other } else { (value / other).trunc() };
        }
        Ok(value)
    }

    fn power(&mut self, depth: usize) -> Parsed<f64> {
        let base = self.factor(depth)?;
        Ok(if self.take("^").is_some() { base.powf(self.factor(depth)?) } else { base })
    }

    fn factor(&mut self, depth: usize) -> Parsed<f64> {
        if depth < MAX_NESTING && self.take("(").is_some() {
            let value = self.sum(depth + 1)?;
            return self.take(")").map(|_| value).ok_or_else(|| BAD_EXPRESSION.into());
        }
        let text = self.rest.trim_start();
        let number;
        (number, self.rest) =
            text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(text.len()));
        let value = amount(number, 1024).ok().filter(|_| !number.contains(['i', 'I']));
        value.map(|value| value as f64).ok_or_else(|| BAD_EXPRESSION.into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn units_follow_fio_rather_than_iec() {
        for (text, usual, with_base_1000) in [
            ("1m", 1 << 20, 1_000_000),
            ("1MB", 1 << 20, 1_000_000),
            ("1MiB", 1_000_000, 1 << 20),
            ("512b", 512, 512),
            ("0x1000", 4096, 4096),
            ("(2^10 * (3+1) - 1k/2)", 3584, 3584),
        ] {
            assert_eq!([amount(text, 1024), amount(text, 1000)], [Ok(usual), Ok(with_base_1000)]);
        }
        assert_eq!(time("2m", Duration::from_secs(1)), Ok(Duration::from_secs(120)));
        assert_eq!(time("500", Duration::from_micros(1)), Ok(Duration::from_micros(500)));
    }

    #[test]
    fn what_fio_would_misread_is_refused() {
        for text in [
            "1.5g",
            "4 k",
            "1,000",
            "4x",
            "-1",
            "",
            "99999999p",
            "(1/0)",
            "(1-2)",
            "(8m/4k)",
            "(1)k",
        ] {
            assert!(amount(text, 1024).is_err(), "{text}");
        }
        assert!(time("5min", Duration::from_secs(1)).is_err());
    }

    proptest! {
        #[test]
        fn formulas_follow_precedence(a in 0..1000u64, b in 0..1000u64, c in 1..1000u64) {
            prop_assert_eq!(amount(&format!("({a} + {b}k*{c})"), 1024), Ok(a + b * 1024 * c));
            prop_assert_eq!(amount(&format!("(({a}+{b})/{c})"), 1024), Ok((a + b) / c));
        }

        #[test]
        fn any_text_gives_a_number_or_a_cause(text in "\\(?[0-9()^*/+xkmİµib. -]{0,30}") {
            prop_assert!(amount(&text, 1024).map_or_else(|cause| !cause.is_empty(), |_| true));
            prop_assert!(time(&text, Duration::from_secs(1)).ok().is_none_or(|t| t <= MAX_TIME));
        }
    }
}
