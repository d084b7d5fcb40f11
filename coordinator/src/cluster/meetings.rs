//! The rendezvous of one phase. Every node offers for the same rounds, in the same order.

use std::collections::VecDeque;

struct Meeting {
    round: u64,
    offers: usize,
    largest: i64,
}

pub struct Meetings {
    open: VecDeque<Meeting>,
    closed: usize,
    /// For each assignment, how many rounds it has offered for.
    offered: Vec<usize>,
    present: usize,
}

impl Meetings {
    pub fn new(assignments: usize) -> Self {
        Self {
            open: VecDeque::new(),
            closed: 0,
            offered: vec![0; assignments],
            present: assignments,
        }
    }

    pub fn offer(&mut self, assignment: usize, round: u64, value: i64) {
        match self.open.get_mut(self.offered[assignment] - self.closed) {
            Some(open) => (open.offers, open.largest) = (open.offers + 1, open.largest.max(value)),
            None => self.open.push_back(Meeting { round, offers: 1, largest: value }),
        }
        self.offered[assignment] += 1;
    }

    /// The others no longer wait for this assignment.
    pub fn leave(&mut self, assignment: usize) {
        let attended = self.offered[assignment] - self.closed;
        self.open.iter_mut().take(attended).for_each(|open| open.offers -= 1);
        self.present -= 1;
    }

    /// The oldest open round and its largest offer, once all have offered.
    pub fn complete(&self) -> Option<(u64, i64)> {
        let oldest = self.open.front().filter(|open| open.offers == self.present)?;
        Some((oldest.round, oldest.largest))
    }

    pub fn close(&mut self) {
        self.open.pop_front();
        self.closed += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::Meetings;

    #[test]
    fn a_seat_that_leaves_holds_up_no_round_and_completes_none_early() {
        let mut meetings = Meetings::new(3);
        for (assignment, round, value) in [(0, 7, 10), (1, 7, 30), (1, 8, 5)] {
            meetings.offer(assignment, round, value);
        }
        meetings.leave(0);
        assert_eq!(meetings.complete(), None);
        meetings.leave(2);
        assert_eq!(meetings.complete(), Some((7, 30)));
        meetings.close();
        assert_eq!(meetings.complete(), Some((8, 5)));
    }
}
