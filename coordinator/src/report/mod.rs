//! Reports: pure functions from a saved result to text.

pub mod text;
