//! The mount that a path lies on.

use std::ffi::OsStr;
use std::path::Path;

const SECRET_WORDS: [&str; 8] = ["pass", "pwd", "secret", "token", "key", "cred", "auth", "sas"];

#[derive(Debug, Default, PartialEq)]
pub struct Mount {
    pub point: String,
    /// The folder of its filesystem that it shows: `/`, except in a bind mount.
    pub root: String,
    pub filesystem: String,
    pub source: String,
    pub options: String,
}

/// `path` must be canonical. Its mount's `id` is more exact where it is known, since a later mount
/// can hide a deeper one.
pub fn of(path: &Path, id: Option<u64>) -> Mount {
    let (mountinfo, start) = (mountinfo(), id.map(|id| format!("{id} ")));
    let own = start.and_then(|start| mountinfo.lines().find(|line| line.starts_with(&start)));
    own.and_then(parse).unwrap_or_else(|| find(&mountinfo, path))
}

/// A bind mount that shows a folder of this name, or something below it.
pub fn bound_from(name: &OsStr) -> Option<Mount> {
    let shows_it = |mount: &Mount| Path::new(&mount.root).iter().any(|part| part == name);
    mountinfo().lines().filter_map(parse).find(shows_it)
}

fn mountinfo() -> String {
    super::text("/proc/self/mountinfo")
}

/// Picks the deepest mount that contains `path`. Among equally deep ones, the last mounted wins.
fn find(mountinfo: &str, path: &Path) -> Mount {
    let mounts = mountinfo.lines().filter_map(parse).filter(|mount| path.starts_with(&mount.point));
    mounts.max_by_key(|mount| mount.point.len()).unwrap_or_default()
}

fn parse(line: &str) -> Option<Mount> {
    let (mount, superblock) = line.split_once(" - ")?;
    let (mut mount, mut superblock) = (mount.split(' ').skip(3), superblock.split(' '));
    let root = unescape(mount.next()?);
    let (point, filesystem, source) = (mount.next()?, superblock.next()?, superblock.next()?);
    let mut options = Vec::new();
    for option in mount.next()?.split(',').chain(superblock.next()?.split(',')).map(public_option) {
        if !options.contains(&option) {
            options.push(option);
        }
    }
    let source = unescape(source);
    Some(Mount {
        point: unescape(point),
        root,
        // MooseFS reports its type as plain `fuse`, and names itself only in the source.
        filesystem: if source.starts_with("mfs#") { "moosefs" } else { filesystem }.into(),
        source: public_source(&source, filesystem.starts_with("fuse")),
        options: options.join(","),
    })
}

/// An option whose name suggests a secret loses its value.
fn public_option(option: &str) -> String {
    let Some((name, value)) = option.split_once('=') else { return option.into() };
    match SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word)) {
        true => name.into(),
        false => format!("{name}={}", public_url(value)),
    }
}

/// A URL loses its user, its password and its query. Other text stays as it is.
fn public_url(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    // An `@` in the query would otherwise pass for the end of a password, and show what follows it.
    let address = match (rest.rfind('@'), rest.find('?')) {
        (Some(at), Some(query)) if query < at => "",
        (at, query) => &rest[at.map_or(0, |at| at + 1)..query.unwrap_or(rest.len())],
    };
    format!("{scheme}://{address}")
}

/// A FUSE client may give a whole URL as its source, or rclone's `:BACKEND,KEY=VALUE...:PATH`.
fn public_source(source: &str, is_fuse: bool) -> String {
    match source.split_once(',').filter(|(_, keys)| is_fuse && keys.contains('=')) {
        Some((start, _)) if !start.contains("://") => start.into(),
        _ if source.contains("://") => public_url(source),
        _ => match source.rsplit_once('@') {
            Some((login, host)) if is_fuse && login.contains(':') => host.into(),
            _ => source.into(),
        },
    }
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
    use stallbench_common::facts::TargetFacts;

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

    fn described(superblock: &str) -> TargetFacts {
        let Mount { filesystem, source, options, .. } =
            find(&format!("2 1 0:5 / /mnt rw - {superblock}"), Path::new("/mnt"));
        TargetFacts { filesystem, source, mount_options: options, ..TargetFacts::default() }
    }

    #[test]
    fn no_form_of_secret_is_kept() {
        for (superblock, source) in [
            ("ceph admin@a1.fs=/ rw,name=admin,secret=HIDDEN,mon_addr=a:6789", "admin@a1.fs=/"),
            ("cifs //srv/share rw,Password=HIDDEN,PWD=HIDDEN,credentials=HIDDEN", "//srv/share"),
            ("fuse.s3fs s3fs rw,url=https://id:HIDDEN@host/a,AccessKey=HIDDEN", "s3fs"),
            ("fuse https://host/box?sv=1&sig=HIDDEN rw", "https://host/box"),
            ("fuse https://host/box?mail=a@HIDDEN rw", "https://"),
            ("fuse.jfs mysql://me:HIDDEN@HIDDEN,a=b@(db:3306)/x rw", "mysql://(db:3306)/x"),
            ("fuse.rclone :s3,secret_access_key=HIDDEN,endpoint=http://a:bench rw", ":s3"),
            ("fuse curlftpfs#me:HIDDEN@host/a rw", "host/a"),
            ("wekafs a,b/default rw,auth_token_path=HIDDEN", "a,b/default"),
        ] {
            let facts = described(superblock);
            assert!(!format!("{facts:?}").contains("HIDDEN"), "{facts:?}");
            assert_eq!(facts.source, source);
        }
    }

    #[test]
    fn lustre_keeps_its_servers_and_options() {
        let recorded = include_str!("../../../tests/fixtures/lustre/mountinfo.txt");
        let mount = find(recorded.lines().next().unwrap(), Path::new("/mnt/l/b"));
        assert_eq!((&*mount.filesystem, &*mount.source), ("lustre", "10.81.0.1@tcp:/lab"));
        assert!(recorded.contains(&format!(" {}\n", mount.options)));
        assert_eq!(
            described("lustre a@o2ib,b@o2ib:c@o2ib:/fs rw").source,
            "a@o2ib,b@o2ib:c@o2ib:/fs"
        );
    }

    /// The lines are in the form that these clients' users have published.
    #[test]
    fn gpfs_and_wekafs_are_neither_local_disks_nor_fuse() {
        let weka = "rw,relatime,writecache,inode_bits=auto,readahead_kb=32768,\
                    dentry_max_age_positive=1000,dentry_max_age_negative=0,container_name=client";
        for (start, options) in [
            ("gpfs scratch", "rw,relatime"),
            ("gpfs /dev/vesta_scratch", "rw,relatime"),
            ("wekafs 10.108.97.126/default", weka),
            ("wekafs default", "rw,relatime,forcedirect,inode_bits=auto"),
        ] {
            let facts = described(&format!("{start} {options}"));
            assert_eq!(format!("{} {}", facts.filesystem, facts.source), start);
            assert_eq!(facts.mount_options, options);
            // Each client may have named its container differently.
            assert_eq!(facts.comparable_options(), options.replace(",container_name=client", ""));
            assert!(!facts.is_on_block_device() && !facts.is_fuse() && !facts.has_disk_cache());
        }
    }
}
