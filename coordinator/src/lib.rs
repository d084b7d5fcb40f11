//! The coordinator: launches agents, drives them through a plan, and merges what they measure.

mod cluster;
pub mod launch;
mod merge;
pub mod run;
