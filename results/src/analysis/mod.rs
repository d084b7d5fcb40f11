//! Judgements made from a saved result alone.

pub mod compare;
pub mod evidence;
#[cfg(test)]
mod fixture;
pub mod hidden_cache;
pub mod limits;
pub mod sizing;
pub mod staging;
pub mod sweep;
pub mod warnings;
