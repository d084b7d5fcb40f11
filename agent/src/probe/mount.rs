//! The mount that a path lies on.

use std::path::Path;

#[derive(Debug, Default, PartialEq)]
pub struct Mount {
    pub point: String,
    pub filesystem: String,
    pub source: String,
    pub options: String,
}

/// `path` must be canonical.
pub fn of(path: &Path) -> Mount {
    find(&String::from_utf8_lossy(&std::fs::read("/proc/self/mountinfo").unwrap_or_default()), path)
}

/// Picks the deepest mount that contains `path`. Among equally deep ones, the last mounted wins.
fn find(mountinfo: &str, path: &Path) -> Mount {
    let mounts = mountinfo.lines().filter_map(parse).filter(|mount| path.starts_with(&mount.point));
    mounts.max_by_key(|mount| mount.point.len()).unwrap_or_default()
}

fn parse(line: &str) -> Option<Mount> {
    let (mount, superblock) = line.split_once(" - ")?;
    let (mut mount, mut superblock) = (mount.split(' ').skip(4), superblock.split(' '));
    let (point, filesystem, source) = (mount.next()?, superblock.next()?, superblock.next()?);
    let mut options: Vec<&str> = Vec::new();
    for option in mount.next()?.split(',').chain(superblock.next()?.split(',')) {
        let name = option.split('=').next().unwrap_or("");
        let secret = ["pass", "secret", "token", "key"].iter().any(|word| name.contains(word));
        let shown = if secret { name } else { option };
        if !options.contains(&shown) {
            options.push(shown);
        }
    }
    // A FUSE client may give a whole URL as its source, with a password in it.
    let source = match source.split_once("://").zip(source.rsplit_once('@')) {
        Some(((scheme, _), (_, host))) => format!("{scheme}://{host}"),
        None => source.into(),
    };
    Some(Mount {
        point: unescape(point),
        // MooseFS reports its type as plain `fuse`, and names itself only in the source.
        filesystem: if unescape(&source).starts_with("mfs#") { "moosefs" } else { filesystem }
            .into(),
        source: unescape(&source),
        options: options.join(","),
    })
}

pub fn unescape(field: &str) -> String {
    field
        .replace("\\043", "#")
        .replace("\\040", " ")
        .replace("\\011", "\t")
        .replace("\\012", "\n")
        .replace("\\134", "\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_mount_is_described_without_its_secrets() {
        let mountinfo = "\
1 0 8:1 / / rw - ext4 /dev/sda1 rw
2 1 0:5 / /mnt/my\\040fs rw,noatime shared:1 - fuse.jfs redis://me:pw@db/1 rw,name=a,secret=abc
3 1 0:6 / /mnt/my rw - tmpfs tmpfs rw";
        let mount = find(mountinfo, Path::new("/mnt/my fs/bench"));
        assert_eq!((&*mount.point, &*mount.source), ("/mnt/my fs", "redis://db/1"));
        assert_eq!(mount.options, "rw,noatime,name=a,secret");
    }
}
