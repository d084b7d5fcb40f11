//! One counter of this node: where it is read, and who else reads the same one.

use std::collections::BTreeSet;
use std::fs::{read_dir, read_link};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use stallbench_common::witness::Counter;

use super::parse::{self, ByteCounts};
use crate::probe::{host, text};

pub const DISKS: &str = "/proc/diskstats";
pub const MOUNTS: &str = "/proc/self/mountstats";
pub const INTERFACES: &str = "/proc/self/net/dev";
pub const NETSTAT: &str = "/proc/self/net/netstat";
const SNMP6: &str = "/proc/self/net/snmp6";
/// These drivers fetch their counts from the card only once a second, so a trial or a phase would
/// miss its last bytes.
const LAGGING_DRIVERS: [&str; 3] = ["atlantic", "bnx2x", "bnxt_en"];
/// An RDMA port counts words of this many bytes.
const RDMA_WORD: u64 = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Process,
    Disks(Vec<String>),
    Nfs {
        mount_point: String,
        device: u64,
    },
    Interfaces(Vec<String>),
    /// The bytes of all IP packets. Those in a tunnel count twice, so interfaces are preferred.
    Ip,
    /// The folders of the ports' counters.
    Rdma(Vec<PathBuf>),
    Nothing,
}

pub fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn is_ram(disk: &str) -> bool {
    disk.starts_with("ram") || disk.starts_with("zram")
}

/// With native multipath, `nvme0c1n2` is a path to `nvme0n2`.
fn multipath_head(disk: &str) -> Option<String> {
    let (subsystem, rest) = disk.strip_prefix("nvme")?.split_once('c')?;
    Some(format!("nvme{subsystem}n{}", rest.split_once('n')?.1))
}

/// `folder` is `/sys/block`.
fn lowest_disks(folder: &Path) -> Vec<String> {
    let lowest = entries(folder).filter(|disk| entries(disk.join("slaves")).count() == 0);
    let mut names = Vec::from_iter(lowest.map(|disk| name_of(&disk)));
    // A head doesn't list its paths as slaves, but newer kernels count each byte on both.
    let heads = BTreeSet::from_iter(names.iter().filter_map(|name| multipath_head(name)));
    names.retain(|name| !is_ram(name) && !heads.contains(name));
    names
}

/// `folder` is `/sys/class/net`.
fn has_lagging_card(folder: &Path) -> bool {
    let in_use = entries(folder).filter(|card| text(card.join("operstate")).trim() != "down");
    let mut drivers = in_use.filter_map(|card| read_link(card.join("device/driver")).ok());
    drivers.any(|driver| LAGGING_DRIVERS.contains(&name_of(&driver).as_str()))
}

impl Source {
    /// The disk or partition with this device number, unless it is RAM.
    pub fn disk(device: u64) -> Option<Self> {
        let wanted = [rustix::fs::major(device), rustix::fs::minor(device)].map(u64::from);
        let text = text(DISKS);
        let (_, name, _) = parse::disks(&text).find(|(numbers, ..)| *numbers == wanted)?;
        (!is_ram(name)).then(|| Self::Disks(vec![name.into()]))
    }

    /// Whole disks, without those that are RAM or that are built on other disks.
    pub fn all_disks() -> Self {
        Self::Disks(lowest_disks("/sys/block".as_ref()))
    }

    /// The counters that may follow a network filesystem, the best first.
    pub fn networks() -> Vec<Self> {
        let mut all = vec![Self::rdma_ports()];
        match has_lagging_card("/sys/class/net".as_ref()) {
            true => all.push(Self::Ip),
            false => all.extend(Self::interfaces()),
        }
        all
    }

    /// Loopback and the hardware's interfaces; and then, for a server in a container on this host,
    /// virtual ones too. Neither has a bond, a VLAN or a bridge, which repeat their members' bytes.
    pub fn interfaces() -> [Self; 2] {
        let text = text(INTERFACES);
        let folder = |name: &str| Path::new("/sys/class/net").join(name);
        let has_members = |name| entries(folder(name)).any(|e| name_of(&e).starts_with("lower_"));
        let names = parse::interfaces(&text).map(|(name, _)| name);
        let all = Vec::from_iter(names.filter(|name| !has_members(name)).map(String::from));
        let is_real = |name: &&String| *name == "lo" || folder(name).join("device").exists();
        [all.iter().filter(is_real).cloned().collect(), all].map(Self::Interfaces)
    }

    fn rdma_ports() -> Self {
        let ports = entries("/sys/class/infiniband").flat_map(|card| entries(card.join("ports")));
        Self::Rdma(ports.map(|port| port.join("counters")).collect())
    }

    pub fn counter(&self) -> Counter {
        match self {
            Self::Process => Counter::ProcessIo,
            Self::Disks(_) => Counter::BlockDevice,
            Self::Nfs { .. } => Counter::Nfs,
            Self::Interfaces(_) | Self::Ip => Counter::Network,
            Self::Rdma(_) => Counter::Rdma,
            Self::Nothing => Counter::Nothing,
        }
    }

    /// Equal for the agents that read the same counter. Devices and namespaces have the same names
    /// on most hosts, so it begins with the kernel's identity.
    pub fn scope(&self) -> String {
        static BOOT_ID: LazyLock<String> = LazyLock::new(|| host::facts().boot_id);
        format!("{} {}", *BOOT_ID, self.scope_in_kernel())
    }

    fn scope_in_kernel(&self) -> String {
        let namespace = |kind| read_link(Path::new("/proc/self/ns").join(kind)).unwrap_or_default();
        match self {
            Self::Process => format!("{} {}", namespace("pid").display(), std::process::id()),
            Self::Disks(names) => names.join(" "),
            Self::Nfs { device, .. } => device.to_string(),
            Self::Interfaces(names) => format!("{} {}", namespace("net").display(), names.len()),
            Self::Ip => format!("{} ip", namespace("net").display()),
            Self::Rdma(ports) => format!("{ports:?}"),
            Self::Nothing => String::new(),
        }
    }

    /// None if this node doesn't have the counter, or this user may not read it.
    pub fn read(&self) -> Option<ByteCounts> {
        let is_in = |names: &[String], name: &str| names.iter().any(|own| own == name);
        match self {
            Self::Process => parse::process_io(&text("/proc/self/io")),
            Self::Disks(names) => {
                let text = text(DISKS);
                parse::sum(parse::disks(&text).filter(|d| is_in(names, d.1)).map(|disk| disk.2))
            }
            Self::Nfs { mount_point, .. } => parse::nfs(&text(MOUNTS), mount_point),
            Self::Interfaces(names) => {
                let text = text(INTERFACES);
                parse::sum(parse::interfaces(&text).filter(|i| is_in(names, i.0)).map(|i| i.1))
            }
            Self::Ip => parse::ip(&text(NETSTAT), &text(SNMP6)),
            Self::Rdma(ports) => parse::sum(ports.iter().filter_map(|port| {
                let words = |name| text(port.join(name)).trim().parse::<u64>().ok();
                let counts = [words("port_rcv_data")?, words("port_xmit_data")?];
                Some(counts.map(|words| words.saturating_mul(RDMA_WORD)))
            })),
            Self::Nothing => Some([0, 0]),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_byte_is_counted_on_one_disk_only() {
        let block = tempfile::tempdir().unwrap();
        for disk in
            "nvme0n1 nvme0c0n1 nvme0c12n1 nvme0n2 nvme1n1 md0/slaves/sda sda zram0".split(' ')
        {
            std::fs::create_dir_all(block.path().join(disk)).unwrap();
        }
        let mut disks = lowest_disks(block.path());
        disks.sort();
        assert_eq!(disks, ["nvme0c0n1", "nvme0c12n1", "nvme0n2", "nvme1n1", "sda"]);
    }

    #[test]
    fn a_card_lags_by_its_driver_unless_it_is_down() {
        let net = tempfile::tempdir().unwrap();
        for (name, driver, state, lags) in [
            ("eth0", "mlx5_core", "up\n", false),
            ("eth1", "bnxt_en", "down\n", false),
            ("eth2", "bnxt_en", "up\n", true),
        ] {
            let (card, driver) = (net.path().join(name), format!("../bus/pci/drivers/{driver}"));
            std::fs::create_dir_all(card.join("device")).unwrap();
            std::fs::write(card.join("operstate"), state).unwrap();
            std::os::unix::fs::symlink(driver, card.join("device/driver")).unwrap();
            assert_eq!(has_lagging_card(net.path()), lags, "{name}");
        }
    }

    #[test]
    fn ip_shows_bytes_as_soon_as_they_have_arrived() {
        const BYTES: usize = 1 << 20;
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut sender = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let before = Source::Ip.read().unwrap();
        std::thread::spawn(move || sender.write_all(&vec![0; BYTES]));
        listener.accept().unwrap().0.read_exact(&mut vec![0; BYTES]).unwrap();
        for (now, then) in Source::Ip.read().unwrap().into_iter().zip(before) {
            assert!(now - then >= BYTES as u64, "{then} to {now}");
        }
    }

    #[test]
    fn no_counter_is_shared_with_another_kernel() {
        let boot_id = text("/proc/sys/kernel/random/boot_id");
        let nfs = Source::Nfs { mount_point: "/mnt".into(), device: 42 };
        let others = [Source::Process, Source::all_disks(), Source::rdma_ports(), Source::Ip, nfs];
        for source in Source::interfaces().into_iter().chain(others) {
            assert!(source.scope().contains(boot_id.trim()), "{source:?}");
        }
    }

    #[test]
    fn rdma_ports_count_words_and_one_without_counters_is_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let ports = [["10\n", "20\n"], ["1\n", "2\n"], ["N/A (no PMA)\n"; 2]].map(|counts| {
            let port = tempfile::tempdir_in(&folder).unwrap().keep();
            std::fs::write(port.join("port_rcv_data"), counts[0]).unwrap();
            std::fs::write(port.join("port_xmit_data"), counts[1]).unwrap();
            port
        });
        assert_eq!(Source::Rdma(ports.into()).read(), Some([44, 88]));
        assert_eq!(Source::Rdma(Vec::new()).read(), None);
    }
}
