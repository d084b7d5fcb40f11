//! Parsers for flags that take an amount. All return base units.

use stallbench_common::units::{ByteRate, Bytes, Span};

/// Far above any count, rate or price that is given as a bare number.
pub const LARGEST: u64 = 1_000_000_000;

fn above_zero(value: f64) -> Result<f64, String> {
    if value > 0.0 { Ok(value) } else { Err("it must be above zero".into()) }
}

pub fn rate(text: &str) -> Result<f64, String> {
    match text.trim().parse::<f64>() {
        // A bare number would let "1.5" pass for "1.5GB/s".
        Ok(_) => Err(format!("it needs a unit, as in {}GB/s", text.trim())),
        Err(_) => above_zero(text.parse::<ByteRate>()?.0 as f64),
    }
}

pub fn bytes(text: &str) -> Result<f64, String> {
    above_zero(text.parse::<Bytes>()?.0 as f64)
}

pub fn seconds(text: &str) -> Result<f64, String> {
    above_zero(text.parse::<Span>()?.0.as_secs_f64())
}

pub fn number(text: &str) -> Result<f64, String> {
    let number = text.trim().replace('_', "").parse().ok();
    let number = number.filter(|number| (0.0..=LARGEST as f64).contains(number));
    number.ok_or(format!("give a plain number from 0 to {LARGEST}, with a point for decimals"))
}

/// The sign is needed, since 0.5 could mean a half or half a percent.
pub fn percentage(text: &str) -> Result<f64, String> {
    let digits = text.trim().strip_suffix('%').or((text == "0").then_some(text));
    Ok(number(digits.ok_or("write a percentage with its sign, as in 50%")?)? / 100.0)
}

pub fn share(text: &str) -> Result<f64, String> {
    Some(percentage(text)?).filter(|share| *share <= 1.0).ok_or("it is above 100%".into())
}
