//! The kernel's files of counters. Each gives the bytes from storage, and the bytes to it.

use crate::probe::mount::unescape;

pub type ByteCounts = [u64; 2];

const SECTOR: u64 = 512;

/// Two of the numbers on a line, by position.
fn columns(line: &str, read: usize, written: usize) -> Option<ByteCounts> {
    let at = |index| line.split_whitespace().nth(index)?.parse().ok();
    Some([at(read)?, at(written)?])
}

/// None if there is nothing to add up.
pub fn sum(counts: impl Iterator<Item = ByteCounts>) -> Option<ByteCounts> {
    counts.reduce(|a, b| [a[0].saturating_add(b[0]), a[1].saturating_add(b[1])])
}

/// `/proc/self/io`. A buffered write counts when it dirties a clean page.
pub fn process_io(text: &str) -> Option<ByteCounts> {
    let field = |name| text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    Some([field("read_bytes:")?, field("write_bytes:")?])
}

/// `/proc/diskstats`: each device's major and minor number, its name and its counts.
pub fn disks<'a>(text: &'a str) -> impl Iterator<Item = ([u64; 2], &'a str, ByteCounts)> {
    let disk = |line: &'a str| {
        let bytes = columns(line, 5, 9)?.map(|sectors| sectors.saturating_mul(SECTOR));
        Some((columns(line, 0, 1)?, line.split_whitespace().nth(2)?, bytes))
    };
    text.lines().filter_map(disk)
}

/// `/proc/net/dev`: each interface's name and counts.
pub fn interfaces(text: &str) -> impl Iterator<Item = (&str, ByteCounts)> {
    let rows = text.lines().filter_map(|line| line.rsplit_once(':'));
    rows.filter_map(|(name, counts)| Some((name.trim(), columns(counts, 0, 8)?)))
}

/// `snmp` and `netstat` have a line of names, and then a line of values.
pub fn protocol_counter(table: &str, protocol: &str, name: &str) -> Option<u64> {
    let mut lines = table.lines().filter_map(|line| line.strip_prefix(protocol));
    let mut pairs = lines.next()?.split_whitespace().zip(lines.next()?.split_whitespace());
    pairs.find(|(own, _)| *own == name)?.1.parse().ok()
}

/// `/proc/net/netstat` for IPv4, and `/proc/net/snmp6`, which a host without IPv6 lacks.
pub fn ip(netstat: &str, snmp6: &str) -> Option<ByteCounts> {
    let v4 = |name| protocol_counter(netstat, "IpExt:", name);
    let v6 = |name| snmp6.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    let v6 = ["Ip6InOctets", "Ip6OutOctets"].map(|name| v6(name).unwrap_or(0));
    sum([[v4("InOctets")?, v4("OutOctets")?], v6].into_iter())
}

/// The part of `/proc/self/mountstats` on the last mount at `mount_point`.
pub fn mount_section<'a>(text: &'a str, mount_point: &str) -> Option<&'a str> {
    text.rsplit("\ndevice ").find(|section| {
        // The heading is `SOURCE mounted on POINT with fstype TYPE`.
        let point = section.split_once(" mounted on ").and_then(|(_, rest)| rest.split(' ').next());
        point.is_some_and(|point| unescape(point) == mount_point)
    })
}

/// What an NFS mount has read from its server and written to it, whatever programs asked for.
pub fn nfs(text: &str, mount_point: &str) -> Option<ByteCounts> {
    let mut lines = mount_section(text, mount_point)?.lines();
    columns(lines.find_map(|line| line.trim().strip_prefix("bytes:"))?, 4, 5)
}

/// True if the mount's data may take another path than to its server.
pub fn uses_pnfs(text: &str, mount_point: &str) -> bool {
    mount_section(text, mount_point).is_some_and(|section| section.contains("pnfs=LAYOUT_"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MOUNTSTATS: &str = "\
device /dev/sda1 mounted on / with fstype ext4
device a:/old mounted on /mnt/my\\040fs with fstype nfs statvers=1.1
\tbytes:\t1 1 1 1 1 1 1 1
device b:/new mounted on /mnt/my\\040fs with fstype nfs4 statvers=1.1
\tnfsv4:\tbm0=0xfdffbfff,acl=0x3,sessions,pnfs=not configured,lease_time=90
\tbytes:\t9000 8000 700 600 5000 4000 2 1
device c:/ mounted on /mnt/p with fstype nfs4 statvers=1.1
\tnfsv4:\tbm0=0xfdffbfff,acl=0x3,sessions,pnfs=LAYOUT_SCSI
\tbytes:\t0 0 0 0 0 0 0 0
";

    #[test]
    fn nfs_counts_the_servers_bytes_of_the_mount_on_top() {
        assert_eq!(nfs(MOUNTSTATS, "/mnt/my fs"), Some([5000, 4000]));
        assert_eq!((nfs(MOUNTSTATS, "/"), nfs(MOUNTSTATS, "/mnt")), (None, None));
        assert!(uses_pnfs(MOUNTSTATS, "/mnt/p") && !uses_pnfs(MOUNTSTATS, "/mnt/my fs"));
    }

    #[test]
    fn a_mount_point_is_found_however_the_kernel_escapes_it() {
        let text = MOUNTSTATS.replace("my\\040fs", "CORP\\134me\\011a");
        assert_eq!(nfs(&text, "/mnt/CORP\\me\ta"), Some([5000, 4000]));
    }

    #[test]
    fn ip_adds_up_both_versions() {
        let netstat = "TcpExt: InOctets\nTcpExt: 1\nIpExt: InMcastOctets InOctets OutOctets\nIpExt: 9 100 200\n";
        let snmp6 = "Ip6InMcastOctets \t7\nIp6InOctets      \t30\nIp6OutOctets     \t40\n";
        assert_eq!(ip(netstat, snmp6), Some([130, 240]));
        assert_eq!((ip(netstat, ""), ip("", snmp6)), (Some([100, 200]), None));
    }

    #[test]
    fn each_file_gives_bytes_read_and_written() {
        let io = "rchar: 1\nwchar: 2\nread_bytes: 3\nwrite_bytes: 4\ncancelled_write_bytes: 5\n";
        assert_eq!(process_io(io), Some([3, 4]));
        let disk = " 259  1 nvme0n1p1 11 12 13 14 15 16 17 18 0 20 21 0 0 0 0 0 0\n";
        assert_eq!(Vec::from_iter(disks(disk)), [([259, 1], "nvme0n1p1", [13 * 512, 17 * 512])]);
        let net = "Inter-|   Receive\n face |bytes\n    lo: 5 1 0 0 0 0 0 0 6 1 0 0 0 0 0 0\n\
                   eth0.7:123456789012 9 0 0 0 0 0 0 8 9 0 0 0 0 0 0\n";
        let found = Vec::from_iter(interfaces(net));
        assert_eq!(found, [("lo", [5, 6]), ("eth0.7", [123_456_789_012, 8])]);
    }

    proptest! {
        #[test]
        fn text_that_is_cut_short_never_gives_more_bytes(cut in 0..MOUNTSTATS.len()) {
            let counts = nfs(&MOUNTSTATS[..cut], "/mnt/my fs").unwrap_or_default();
            prop_assert!(counts[0] <= 5000 && counts[1] <= 4000);
        }
    }
}
