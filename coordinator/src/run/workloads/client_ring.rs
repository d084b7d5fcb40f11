//! Passes each node's items on from client to client. A client is a cache that agents may share.

use std::collections::BTreeMap;

/// The nodes in a ring, with those of one client next to each other. A turn moves all items on by
/// the largest number of nodes that a client has, so they never stay with a client.
pub struct ClientRing {
    ring: Vec<u32>,
    place_in_ring: Vec<usize>,
    stride: usize,
}

impl ClientRing {
    /// `clients` identify the client of each node, by position.
    pub fn new<Client: Ord>(clients: impl IntoIterator<Item = Client>) -> Self {
        let mut groups = BTreeMap::<_, Vec<u32>>::new();
        for (position, client) in (0..).zip(clients) {
            groups.entry(client).or_default().push(position);
        }
        let stride = groups.values().map(Vec::len).max().unwrap_or(1);
        let ring = Vec::from_iter(groups.into_values().flatten());
        let mut place_in_ring = vec![0; ring.len()];
        ring.iter().enumerate().for_each(|(place, node)| place_in_ring[*node as usize] = place);
        Self { ring, place_in_ring, stride }
    }

    /// Turns 1 to this number each bring all items to a client that had them in no earlier turn.
    /// It is zero if one client has over half of the nodes.
    pub fn cold_turns(&self) -> usize {
        self.ring.len() / self.stride - 1
    }

    /// The node whose items the node at `position` has in `turn`. In turn 0 it has its own. After
    /// the cold turns they repeat.
    pub fn source(&self, position: u32, turn: usize) -> u32 {
        let steps = turn.checked_sub(1).map_or(0, |later| later % self.cold_turns().max(1) + 1);
        self.ring[(self.place_in_ring[position as usize] + steps * self.stride) % self.ring.len()]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn in_its_cold_turns_no_client_meets_any_items_twice(
            clients in prop::collection::vec(0..5u8, 1..24),
        ) {
            let (ring, mut touched) = (ClientRing::new(&clients), HashSet::new());
            for turn in 0..=ring.cold_turns() {
                let sources = Vec::from_iter((0..clients.len() as u32).map(|n| ring.source(n, turn)));
                prop_assert_eq!(HashSet::<&u32>::from_iter(&sources).len(), clients.len());
                for pair in clients.iter().zip(sources) {
                    prop_assert!(touched.insert(pair));
                }
            }
            let nodes_of = |client| clients.iter().filter(|other| **other == client).count();
            let has_majority = (0..5).any(|client| 2 * nodes_of(client) > clients.len());
            prop_assert_eq!(ring.cold_turns() == 0, has_majority);
        }
    }
}
