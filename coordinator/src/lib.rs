//! The coordinator: gathers agents, drives them through a plan, and merges what they measure.

pub mod analysis;
mod cluster;
pub mod launch;
mod merge;
pub mod report;
pub mod result;
pub mod run;
