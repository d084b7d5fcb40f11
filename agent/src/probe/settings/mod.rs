//! The settings of a filesystem's client, or of the device below it, that bear on its speed and are
//! not among the mount options. All are read without root, and one that isn't there is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{read_dir, read_to_string};
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{fgetxattr, major, minor};
use stallbench_common::facts::TargetFacts;
use stallbench_common::text::abridge;

use super::witness::{MOUNTS, mount_section};

pub type Settings = BTreeMap<String, String>;

const QUEUE: [&str; 7] = [
    "logical_block_size",
    "max_sectors_kb",
    "nr_requests",
    "read_ahead_kb",
    "rotational",
    "scheduler",
    "write_cache",
];
const NVME: [&str; 5] = ["transport", "address", "model", "firmware_rev", "queue_count"];
const LUSTRE: [(&str, &[&str]); 3] = [
    (
        "llite",
        &[
            "hybrid_io",
            "hybrid_io_read_threshold_bytes",
            "hybrid_io_write_threshold_bytes",
            "max_read_ahead_per_file_mb",
            "statahead_max",
        ],
    ),
    ("osc", &["checksums", "max_dirty_mb", "max_pages_per_rpc", "max_rpcs_in_flight"]),
    ("mdc", &["max_mod_rpcs_in_flight", "max_rpcs_in_flight"]),
];
/// Device-mapper and md devices are followed down through this many layers.
const MAX_LAYERS: u32 = 4;

/// `block_size` is what `statfs` tells.
pub fn of_mount(facts: &TargetFacts, block_size: u64) -> Settings {
    let mountstats = if facts.is_nfs() { super::text(MOUNTS) } else { String::new() };
    collect(Path::new("/sys"), &mountstats, facts, block_size)
}

/// CephFS tells a file's layout as text.
pub fn of_file(facts: &TargetFacts, file: BorrowedFd) -> Settings {
    let mut text = [0; 512];
    let len =
        facts.filesystem.contains("ceph").then(|| fgetxattr(file, "ceph.file.layout", &mut text));
    let text = String::from_utf8_lossy(&text[..len.and_then(Result::ok).unwrap_or(0)]);
    let pairs =
        text.trim_end_matches('\0').split_whitespace().filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (format!("layout.{name}"), value.into())).collect()
}

fn collect(sys: &Path, mountstats: &str, facts: &TargetFacts, block_size: u64) -> Settings {
    let mut found = Found::default();
    let device = format!("{}:{}", major(facts.device), minor(facts.device));
    match facts.filesystem.as_str() {
        "lustre" => found.lustre(&sys.join("fs/lustre"), &facts.source),
        "gpfs" => found.add("block_size", block_size),
        _ if facts.is_on_block_device() => {
            // Btrfs gives its files a device number of its own.
            let named = Path::new(&facts.source).canonicalize().ok();
            let named =
                named.and_then(|path| Some(sys.join("class/block").join(path.file_name()?)));
            let folders = [sys.join("dev/block").join(device)].into_iter().chain(named);
            folders
                .filter(|folder| folder.exists())
                .take(1)
                .for_each(|folder| found.disk(&folder, 0))
        }
        _ => found.files("", &sys.join("class/bdi").join(device), &["read_ahead_kb"]),
    }
    // These read ahead by a setting of their own, whatever the disk's is.
    if ["btrfs", "bcachefs"].contains(&facts.filesystem.as_str()) {
        found.0.remove("read_ahead_kb");
    }
    found.nfs(mount_section(mountstats, &facts.mount_point).unwrap_or_default());
    let joined = |(name, values)| (name, abridge(&Vec::from_iter(values), 8));
    found.0.into_iter().map(joined).collect()
}

/// Each name's distinct values, over all the devices or servers that have it.
#[derive(Default)]
struct Found(BTreeMap<String, BTreeSet<String>>);

fn entries(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(|e| e.path())
        .collect()
}

impl Found {
    fn add(&mut self, name: &str, value: impl ToString) {
        self.0.entry(name.into()).or_default().insert(value.to_string());
    }

    fn files(&mut self, prefix: &str, folder: &Path, names: &[&str]) {
        for name in names {
            let Ok(text) = read_to_string(folder.join(name)) else { continue };
            // A list of choices has the one in use in brackets.
            let chosen = text.split(['[', ']']).nth(1).filter(|_| *name == "scheduler");
            // An NVMe address ends with this host's own, which would set every node apart.
            let parts = chosen.unwrap_or(text.trim()).split(',');
            let value =
                parts.filter(|part| !part.starts_with("src_addr=") && !part.starts_with("host_"));
            self.add(&format!("{prefix}{name}"), Vec::from_iter(value).join(" "));
        }
    }

    fn disk(&mut self, device: &Path, layer: u32) {
        let disk =
            if device.join("partition").exists() { device.join("..") } else { device.into() };
        if layer == 0 {
            self.files("", &disk.join("queue"), &QUEUE);
        }
        for below in entries(&disk.join("slaves"), |_| layer < MAX_LAYERS) {
            self.disk(&below, layer + 1);
        }
        // With native multipath the disk belongs to a subsystem, which lists its controllers.
        let parent = disk.join("device");
        let mut controllers = entries(&parent, |name| name.starts_with("nvme"));
        controllers.push(parent.clone());
        controllers.retain(|folder| folder.join("transport").is_file());
        controllers.iter().for_each(|folder| self.files("nvme.", folder, &NVME));
        if !controllers.is_empty() {
            self.add("nvme.paths", controllers.len());
            self.files("nvme.", &parent, &["iopolicy"]);
        }
    }

    /// `source` is `NID[:NID...]:/FILESYSTEM[/FOLDER]`. Its devices are called `FILESYSTEM-...`.
    fn lustre(&mut self, sys: &Path, source: &str) {
        let Some((nids, path)) = source.split_once(":/") else { return };
        let networks = nids.split([':', ',']).filter_map(|nid| Some(nid.split_once('@')?.1));
        networks.for_each(|network| self.add("network", network));
        let start = format!("{}-", path.split('/').next().unwrap_or_default());
        let devices = |kind: &str| {
            // A server has devices of its own for the same targets, which end with its name.
            entries(&sys.join(kind), |name| name.starts_with(&start) && !name.contains("-osc-MDT"))
        };
        for (kind, names) in LUSTRE {
            devices(kind).iter().for_each(|device| self.files(&format!("{kind}."), device, names));
        }
        for (kind, counted) in [("osc", "osts"), ("mdc", "mdts")] {
            // Each mount has its own device for a target, as in `lab-OST0001-osc-ffff8881`.
            let target = |device: &PathBuf| Some(device.to_str()?.rsplit_once('-')?.0.to_owned());
            let targets = BTreeSet::from_iter(devices(kind).iter().filter_map(target));
            if !targets.is_empty() {
                self.add(counted, targets.len());
            }
        }
        let server = |device: &PathBuf| read_to_string(device.join("ost_conn_uuid")).ok();
        let servers = BTreeSet::from_iter(devices("osc").iter().filter_map(server));
        if !servers.is_empty() {
            self.add("object_servers", servers.len());
        }
    }

    /// `section` is the mount's part of `mountstats`, whose options include the defaults.
    fn nfs(&mut self, section: &str) {
        let lines = |label: &'static str| {
            section.lines().filter_map(move |line| Some(line.trim().strip_prefix(label)?.trim()))
        };
        for (label, name) in [
            ("opts:", "acregmin"),
            ("opts:", "acregmax"),
            ("opts:", "acdirmin"),
            ("opts:", "acdirmax"),
            ("nfsv4:", "pnfs"),
            ("nfsv4:", "lease_time"),
        ] {
            let pairs =
                lines(label).flat_map(|line| line.split(',')).filter_map(|p| p.split_once('='));
            pairs.filter(|(key, _)| *key == name).for_each(|(_, value)| self.add(name, value));
        }
        let server =
            lines("impl_id:").find_map(|line| line.strip_prefix("name='")?.split('\'').next());
        server
            .filter(|name| !name.is_empty())
            .into_iter()
            .for_each(|name| self.add("server", name));
        let transports = Vec::from_iter(lines("xprt:").filter_map(|line| line.split(' ').next()));
        for transport in &transports {
            self.add("transport", transport);
            self.add("connections", transports.len());
        }
    }
}

#[cfg(test)]
mod tests;
