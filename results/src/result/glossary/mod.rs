//! Every code of a warning or a finding, explained for the reference.

mod bounds;
mod caches;
mod coherence;
mod entry;
mod environment;
mod runs;
mod witnesses;
mod workloads;

pub use entry::{Entry, Topic};

pub const TOPICS: &[Topic] = &[
    caches::TOPIC,
    witnesses::TOPIC,
    workloads::TOPIC,
    bounds::TOPIC,
    coherence::TOPIC,
    environment::TOPIC,
    runs::TOPIC,
];

pub fn codes() -> impl Iterator<Item = &'static str> {
    TOPICS.iter().flat_map(|topic| topic.entries).map(|entry| entry.code)
}
