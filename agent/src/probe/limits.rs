//! What this process may use: its memory cgroup, and its resource limits.

use std::fs::{metadata, read_dir};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};
use stallbench_common::capabilities::{Allowance, ProcessLimits};

use super::mount::unescape;
use super::text;

/// `ram` is the host's. A cgroup that allows as much is no limit.
pub fn of_process(ram: u64) -> ProcessLimits {
    let allowance =
        |resource, used| getrlimit(resource).current.map(|limit| Allowance { limit, used });
    let mapped = number(&text("/proc/self/status"), "VmSize:").unwrap_or(0) << 10;
    let open = read_dir("/proc/self/fd").map_or(0, |entries| entries.count() as u64);
    let group = memory_group(&text("/proc/self/cgroup"), &text("/proc/self/mountinfo"));
    let group = group.filter(|(memory, _)| memory.limit < ram);
    ProcessLimits {
        memory: group.map(|(memory, _)| memory),
        memory_group: group.map_or(0, |(_, id)| id),
        address_space: allowance(Resource::As, mapped),
        open_files: allowance(Resource::Nofile, open),
        file_size: getrlimit(Resource::Fsize).current,
    }
}

/// glibc reserves 64 MiB of addresses for each thread's heap, which would use up `ulimit -v`.
pub fn conserve_address_space() {
    #[cfg(target_env = "gnu")]
    if getrlimit(Resource::As).current.is_some() {
        // SAFETY: it sets a number, under the allocator's own lock.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// The number that follows `label` at the start of a line.
fn number(text: &str, label: &str) -> Option<u64> {
    let mut lines = text.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next()? == label).then(|| words.next()?.parse().ok())?)
}

/// The tightest limit on this process's cgroup or any above it, and that group's inode.
fn memory_group(cgroups: &str, mountinfo: &str) -> Option<(Allowance, u64)> {
    let (top, own) = [true, false].into_iter().find_map(|v1| folders(cgroups, mountinfo, v1))?;
    let groups = own.ancestors().take_while(|folder| folder.starts_with(&top));
    let limits = Vec::from_iter(groups.filter_map(limit_of));
    // Of equal limits the outermost binds first, since more processes share it.
    limits.into_iter().rev().min_by_key(|(memory, _)| memory.limit)
}

/// Where the hierarchy with the memory controller is mounted, and this process's folder in it.
fn folders(cgroups: &str, mountinfo: &str, v1: bool) -> Option<(PathBuf, PathBuf)> {
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let own = cgroups.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        if v1 { has_memory(controllers) } else { controllers.is_empty() }.then_some(path)
    })?;
    mountinfo.lines().find_map(|line| {
        let (mount, superblock) = line.split_once(" - ")?;
        let is_wanted = match superblock.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup", _, options] => v1 && has_memory(options),
            ["cgroup2", ..] => !v1,
            _ => false,
        };
        // A container mounts only its own part of the hierarchy.
        let mut paths = mount.split(' ').skip(3).map(|path| PathBuf::from(unescape(path)));
        let (root, point) = (paths.next()?, paths.next()?);
        let below = Path::new(own).strip_prefix(root).ok().filter(|_| is_wanted)?;
        Some((point.clone(), point.join(below)))
    })
}

fn limit_of(group: &Path) -> Option<(Allowance, u64)> {
    let read = |name| text(group.join(name));
    let stat = read("memory.stat");
    // Version 1 states the limit of all groups above too, which a container can't see.
    let limit = number(&stat, "hierarchical_memory_limit")
        .or_else(|| read("memory.max").trim().parse().ok())?;
    let unreclaimable = ["total_rss", "total_shmem", "anon", "shmem"];
    let labels = &unreclaimable[if stat.contains("total_rss") { 0..2 } else { 2..4 }];
    let used = labels.iter().filter_map(|label| number(&stat, label)).sum();
    Some((Allowance { limit, used }, metadata(group).ok()?.ino()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `mount` is the rest of the line of a hierarchy whose part `root` holds these files.
    fn limit_in(
        cgroups: &str,
        root: &str,
        mount: &str,
        files: &[(&str, &str)],
    ) -> Option<[u64; 2]> {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::create_dir_all(top.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(top.path().join(name), text).unwrap();
        }
        let line = format!("40 36 0:36 {root} {} rw,relatime - {mount}\n", top.path().display());
        memory_group(cgroups, &line).map(|(memory, _)| [memory.limit, memory.used])
    }

    #[test]
    fn the_tightest_group_above_the_process_counts() {
        let files = [
            ("job/memory.max", "200000000\n"),
            ("job/memory.stat", "anon 5000\nfile 900000\nshmem 70\nanon_thp 0\n"),
            ("job/step/memory.max", "300000000\n"),
            ("job/step/task/memory.max", "max\n"),
        ];
        let of = |own| limit_in(own, "/", "cgroup2 cgroup2 rw,nsdelegate", &files);
        assert_eq!(of("0::/job/step/task\n"), Some([200_000_000, 5070]));
        assert_eq!(of("0::/other\n"), None);
    }

    #[test]
    fn a_container_under_version_1_learns_the_limit_of_its_pod() {
        let stat =
            "rss 1\nshmem 2\nhierarchical_memory_limit 4096000\ntotal_rss 30\ntotal_shmem 4\n";
        let (own, files) = ("5:cpu,cpuacct:/\n4:memory:/pod/box\n0::/\n", [("memory.stat", stat)]);
        assert_eq!(
            limit_in(own, "/pod/box", "cgroup cgroup rw,memory", &files),
            Some([4_096_000, 34])
        );
    }
}
