//! The IO500's figures, as reports show them.

use crate::result::Io500;

/// The name, value and unit of each mean that it has.
pub fn means(io500: &Io500) -> impl Iterator<Item = (&'static str, f64, &'static str)> {
    [
        ("bandwidth", io500.bandwidth, "GiB/s"),
        ("metadata", io500.metadata, "kIOPS"),
        ("score", io500.score, ""),
    ]
    .into_iter()
    .filter_map(|(name, value, unit)| Some((name, value?, unit)))
}

/// For the verdict.
pub fn words(io500: &Io500) -> String {
    match (io500.score, io500.valid) {
        (Some(score), true) => format!("IO500 score {score:.6}, unofficial"),
        (Some(score), false) => format!("IO500 score {score:.6}, NOT VALID"),
        (None, _) => "no IO500 score".into(),
    }
}
