//! The bytes on each link, and the counters of lost and damaged packets.

use std::path::{Path, PathBuf};

use stallbench_common::usage::{LinkUsage, NetworkUsage};

use super::{numbers, text};
use crate::probe::witness::{
    INTERFACES, MOUNTS, NETSTAT, Source, entries, mount_section, name_of, protocol_counter,
};

const LISTED_LINKS: usize = 16;
const RDMA_PACKETS: [&str; 2] = ["counters/port_rcv_packets", "counters/port_xmit_packets"];
const RDMA_ERRORS: [&str; 5] = [
    "counters/port_rcv_errors",
    "counters/port_xmit_discards",
    "counters/symbol_error",
    "hw_counters/local_ack_timeout_err",
    "hw_counters/packet_seq_err",
];

#[derive(Debug)]
pub struct Link {
    name: String,
    speed: Option<u64>,
    /// Its folder, if it is an RDMA port.
    port: Option<PathBuf>,
}

/// The interfaces that repeat no others' bytes, and the RDMA ports.
pub fn links() -> Vec<Link> {
    let [_, Source::Interfaces(names)] = Source::interfaces() else { return Vec::new() };
    let interface = |name: String| Link { speed: interface_speed(&name), name, port: None };
    let ports = entries("/sys/class/infiniband").flat_map(|card| {
        entries(card.join("ports")).map(move |port| Link {
            name: format!("{}/{}", name_of(&card), name_of(&port)),
            speed: port_speed(&text(port.join("rate"))),
            port: Some(port),
        })
    });
    names.into_iter().map(interface).chain(ports).collect()
}

/// Only hardware tells its true speed: a veth always says 10 Gb/s.
fn interface_speed(name: &str) -> Option<u64> {
    let folder = Path::new("/sys/class/net").join(name);
    let number = |file| text(folder.join(file)).trim().parse::<u64>().ok();
    let megabits = number("speed").filter(|speed| *speed > 0 && folder.join("device").exists())?;
    // /sys may show another network namespace, with an interface of the same name.
    let received = || Some(interface_row(&text(INTERFACES), name)?[0]);
    let (before, shown, after) = (received()?, number("statistics/rx_bytes")?, received()?);
    (before..=after).contains(&shown).then_some(megabits.saturating_mul(125_000))
}

/// From text such as `100 Gb/sec (4X EDR)`.
fn port_speed(rate: &str) -> Option<u64> {
    let gigabits: f64 = rate.split_once(" Gb/sec")?.0.parse().ok()?;
    (gigabits > 0.0).then_some((gigabits * 125e6) as u64)
}

fn interface_row(table: &str, name: &str) -> Option<[u64; 16]> {
    let mut rows = table.lines().filter_map(|line| line.rsplit_once(':'));
    numbers(rows.find(|row| row.0.trim() == name)?.1).first_chunk().copied()
}

/// The calls of an NFS mount, and the transmissions beyond one for each.
fn nfs_calls(section: &str) -> [u64; 2] {
    let operations = section.split_once("per-op statistics").unwrap_or_default().1.lines();
    let counts =
        operations.filter_map(|line| numbers(line.split_once(':')?.1).first_chunk().copied());
    counts.fold([0; 2], |[calls, again]: [u64; 2], [made, sent]: [u64; 2]| {
        [calls.wrapping_add(made), again.wrapping_add(sent.saturating_sub(made))]
    })
}

pub struct NetworkCounters {
    totals: NetworkUsage,
    links: Vec<LinkUsage>,
}

impl NetworkCounters {
    pub fn read(links: &[Link], nfs_mount: Option<&str>) -> Self {
        let [snmp, netstat, interfaces] = ["/proc/self/net/snmp", NETSTAT, INTERFACES].map(text);
        let of_mount = |point| mount_section(&text(MOUNTS), point).map(nfs_calls);
        let [nfs_calls, nfs_retransmitted] = nfs_mount.and_then(of_mount).unwrap_or_default();
        let tcp = |name| protocol_counter(&snmp, "Tcp:", name).unwrap_or(0);
        let mut totals = NetworkUsage {
            segments_sent: tcp("OutSegs"),
            segments_retransmitted: tcp("RetransSegs"),
            segments_received: tcp("InSegs"),
            segments_out_of_order: protocol_counter(&netstat, "TcpExt:", "TCPOFOQueue")
                .unwrap_or(0),
            nfs_calls,
            nfs_retransmitted,
            ..NetworkUsage::default()
        };
        let read_link = |Link { name, speed, port }: &Link| {
            let [received, sent] = if let Some(port) = port {
                let count = |file: &&str| text(port.join(file)).trim().parse::<u64>().ok();
                totals.rdma_packets += RDMA_PACKETS.iter().filter_map(count).sum::<u64>();
                totals.rdma_errors += RDMA_ERRORS.iter().filter_map(count).sum::<u64>();
                Source::Rdma(vec![port.join("counters")]).read().unwrap_or_default()
            } else {
                let row = interface_row(&interfaces, name).unwrap_or_default();
                totals.packets += row[1] + row[9];
                totals.packet_errors += row[2] + row[10];
                [row[0], row[8]]
            };
            LinkUsage { name: name.clone(), speed: *speed, received, sent }
        };
        let links = links.iter().map(read_link).collect();
        Self { totals, links }
    }

    /// Links that carried under a twentieth of the busiest one's bytes are left out.
    pub fn since(self, before: &Self) -> (NetworkUsage, Vec<LinkUsage>) {
        let mut links = self.links;
        for (link, then) in links.iter_mut().zip(&before.links) {
            link.received = link.received.saturating_sub(then.received);
            link.sent = link.sent.saturating_sub(then.sent);
        }
        let bytes = |link: &LinkUsage| link.received.max(link.sent);
        links.sort_by_key(|link| std::cmp::Reverse(bytes(link)));
        let most = links.first().map_or(0, bytes);
        links.retain(|link| bytes(link) > most / 20);
        links.truncate(LISTED_LINKS);

        macro_rules! rises {
            ($($field:ident),+) => {
                NetworkUsage { $($field: self.totals.$field.saturating_sub(before.totals.$field)),+ }
            };
        }
        let totals = rises!(
            segments_sent,
            segments_retransmitted,
            segments_received,
            segments_out_of_order,
            packets,
            packet_errors,
            rdma_packets,
            rdma_errors,
            nfs_calls,
            nfs_retransmitted
        );
        (totals, links)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_files_give_counts_and_speeds() {
        let snmp = "Ip: OutSegs\nIp: 1\nTcp: MaxConn OutSegs RetransSegs\nTcp: -1 500 7\n";
        let counts = ["OutSegs", "RetransSegs", "None"].map(|n| protocol_counter(snmp, "Tcp:", n));
        assert_eq!(counts, [Some(500), Some(7), None]);
        let nfs = "\tbytes:\t9 9\n\tper-op statistics\n\tNULL: 1 0 0\n\tREAD: 100 103 1 5 6\n";
        assert_eq!(nfs_calls(nfs), [101, 3]);
        assert_eq!(port_speed("2.5 Gb/sec (1X SDR)\n"), Some(312_500_000));
        assert_eq!((port_speed(""), interface_speed("lo")), (None, None));
    }
}
