//! Chooses which node reads the files that another wrote, so that no read hits the writer's cache.

use std::collections::BTreeMap;

use stallbench_common::facts::HostFacts;

/// Nodes form a ring, with those of one host next to each other. The stride is the largest number
/// of agents on one host, so one stride lands on another host wherever that is possible.
pub struct Placement {
    ring: Vec<u32>,
    place_in_ring: Vec<usize>,
    stride: usize,
}

impl Placement {
    /// `hosts` are indexed by the node's position in the workload.
    pub fn new(hosts: &[&HostFacts]) -> Self {
        // Containers have names of their own but share a kernel, and so its page cache.
        let one_kernel = hosts.iter().all(|host| host.boot_id == hosts[0].boot_id);
        let mut groups: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
        for (position, host) in (0..).zip(hosts) {
            groups
                .entry(if one_kernel { &host.hostname } else { &host.boot_id })
                .or_default()
                .push(position);
        }
        let stride =
            if groups.len() == 1 { 1 } else { groups.values().map(Vec::len).max().unwrap_or(1) };
        let ring: Vec<u32> = groups.into_values().flatten().collect();
        let mut place_in_ring = vec![0; ring.len()];
        ring.iter()
            .enumerate()
            .for_each(|(place, position)| place_in_ring[*position as usize] = place);
        Self { ring, place_in_ring, stride }
    }

    /// The node whose files the node at `position` uses. Shift 0 gives the node itself. Each higher
    /// shift moves on to another host, and never wraps around to the writer's.
    pub fn source(&self, position: u32, shift: usize) -> u32 {
        let other_hosts = (self.ring.len() / self.stride).saturating_sub(1).max(1);
        let steps = shift.checked_sub(1).map_or(0, |later| later % other_hosts + 1);
        self.ring[(self.place_in_ring[position as usize] + steps * self.stride) % self.ring.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn each_shard_is_read_once_and_on_another_host_where_there_is_one(
            kernels in prop::collection::vec(0..4u8, 1..24), shift in 1..6usize,
        ) {
            let host = |kernel: &u8| HostFacts { boot_id: kernel.to_string(), ..HostFacts::default() };
            let hosts: Vec<_> = kernels.iter().map(host).collect();
            let placement = Placement::new(&hosts.iter().collect::<Vec<_>>());
            let count = kernels.len();
            let mut sources: Vec<_> = (0..count).map(|node| placement.source(node as u32, shift) as usize).collect();

            let largest = (0..4).map(|kernel| kernels.iter().filter(|k| **k == kernel).count()).max().unwrap();
            let on_same_host = (0..count).filter(|node| kernels[sources[*node]] == kernels[*node]).count();
            prop_assert_eq!(on_same_host, (2 * largest).saturating_sub(count));
            prop_assert!(count == 1 || (0..count).all(|node| sources[node] != node));
            sources.sort_unstable();
            prop_assert_eq!(sources, (0..count).collect::<Vec<_>>());
        }
    }
}
