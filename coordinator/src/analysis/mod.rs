//! Judgements made from a saved result alone.

pub mod compare;
pub mod limits;
pub mod spread;
pub mod warnings;
