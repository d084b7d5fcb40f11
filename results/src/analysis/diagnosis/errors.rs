//! The network lost or damaged packets.

use stallbench_common::text::grouped;

use super::lag::{self, Lag};
use super::phase::{Phase, percent};
use super::{links, saturation};
use crate::result::{Bottleneck, Cause, NodeUsage};

/// Fewer errors than this are chance, whatever their share.
const MIN_ERRORS: u64 = 20;

/// The counter that rose furthest beyond what a sound network shows, in words.
fn errors(node: &NodeUsage) -> Option<String> {
    let seen = node.network;
    // TCP finds a link's speed by losing a few segments.
    let counters = [
        (seen.segments_retransmitted, seen.segments_sent, 0.01, "TCP segments were sent again"),
        (
            seen.segments_out_of_order,
            seen.segments_received,
            0.1,
            "TCP segments arrived out of order, as they do after a loss",
        ),
        (seen.packet_errors, seen.packets, 0.001, "packets had errors"),
        (seen.rdma_errors, seen.rdma_packets, 0.0001, "RDMA packets had errors"),
        (seen.nfs_retransmitted, seen.nfs_calls, 0.001, "NFS calls were sent again"),
    ];
    let shares = counters.into_iter().filter(|(errors, ..)| *errors >= MIN_ERRORS).map(
        |(errors, of, usual, what)| (errors, errors as f64 / of.max(errors) as f64, usual, what),
    );
    let (errors, share, usual, what) = shares.max_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)))?;
    (share >= usual).then(|| format!("{} {what} ({})", grouped(errors), percent(share)))
}

/// The errors must be on the slow nodes or, if none is slow, on most nodes.
pub fn check(phase: &Phase, lags: &[Lag]) -> Option<Bottleneck> {
    let of_node = |position: usize| {
        let node = &phase.usage.nodes[position];
        // The counters include traffic that has nothing to do with a local disk.
        errors(node).filter(|_| !links::is_local(phase, node)).map(|text| (position, text))
    };
    let suspects: Vec<_> = match lags {
        [] => phase.nodes().map(|(position, _)| position).collect(),
        lags => lags.iter().map(|lag| lag.node).collect(),
    };
    let found = Vec::from_iter(suspects.iter().copied().filter_map(of_node));
    let (first, text) = found.first().filter(|_| 2 * found.len() > suspects.len())?;
    let first = format!("On {}, {text}.", phase.name_of(*first));
    let advice = "Check cables, optics, MTUs and flow control, and the switches' counters of errors and drops.";
    Some(if lags.is_empty() {
        let evidence = format!("{} of {} nodes saw errors. {first}", found.len(), phase.count());
        match saturation::alone(phase).filter(|alone| alone.shows_interference()) {
            // A path that is full drops packets too.
            Some(alone) => Bottleneck::unknown(
                &[Cause::NetworkErrors, Cause::Storage],
                format!("{evidence} {}", alone.describe()),
                "Run it on half of the nodes. If the total stays the same and the errors end, the storage is the limit.",
            ),
            None => Bottleneck::new(Cause::NetworkErrors, evidence, advice),
        }
    } else {
        let evidence = format!("{} {first}", lag::describe(phase, lags));
        let nodes = found.iter().map(|(position, _)| phase.name_of(*position)).collect();
        Bottleneck { nodes, ..Bottleneck::new(Cause::NetworkErrors, evidence, advice) }
    })
}
