//! Reports: pure functions from a saved result to text.

pub mod comparison_text;
pub mod text;
