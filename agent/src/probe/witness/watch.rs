//! Reads the witnesses just before a timed phase and just after it.

use stallbench_common::witness::{CounterReading, Direction};

use super::choose::Witness;
use super::source::Source;

/// The counters of one phase, with their values before it.
#[derive(Clone, Default)]
pub struct Watch(Vec<(Direction, Source, Option<u64>)>);

impl Watch {
    /// A copy reads at one place and writes at another.
    pub fn new(read_from: &Witness, written_to: &Witness) -> Self {
        let both = [(Direction::Read, read_from), (Direction::Write, written_to)];
        let sources = both.into_iter().flat_map(|(direction, witness)| {
            witness.sources(direction).iter().map(move |source| (direction, source.clone(), None))
        });
        Self(sources.collect())
    }

    /// The same counters, with their values now as the start.
    pub fn started(&self) -> Self {
        let start = |(direction, source, _): &(Direction, Source, _)| {
            (*direction, source.clone(), value(source, *direction))
        };
        Self(self.0.iter().map(start).collect())
    }

    /// A counter that can't be read has witnessed nothing.
    pub fn readings(&self) -> Vec<CounterReading> {
        let values = Vec::from_iter(self.0.iter().map(|(d, source, _)| value(source, *d)));
        let reading = |((direction, source, before), after): (&(_, Source, Option<u64>), _)| {
            let counts: Option<(u64, u64)> = before.zip(after);
            let source = if counts.is_some() { source } else { &Source::Nothing };
            let (before, after) = counts.unwrap_or_default();
            let (counter, scope) = (source.counter(), source.scope());
            CounterReading { counter, direction: *direction, scope, before, after }
        };
        self.0.iter().zip(values).map(reading).collect()
    }
}

fn value(source: &Source, direction: Direction) -> Option<u64> {
    Some(source.read()?[direction as usize])
}
