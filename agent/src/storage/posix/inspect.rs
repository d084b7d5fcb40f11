//! Preflight on one node: checks that a folder is usable, and describes its filesystem.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{self, OFlags};
use stallbench_common::facts::{CacheProbe, TargetFacts};
use stallbench_common::listing::Listing;
use stallbench_common::node_report::{DatasetScan, NodeReport};
use stallbench_common::op::Op;
use stallbench_common::token::random_bytes;

use super::folder::Folder;
use crate::buffer::Buffer;
use crate::clock::AgentClock;
use crate::content::Content;
use crate::failure::{Failure, Outcome};
use crate::probe::residency::{self, Residency};
use crate::probe::{mount, stripes};
use crate::storage::{OnProgress, PlaceInfo};

const TRIAL_BYTES: usize = 32 << 10;
/// At most this many of a dataset's files are considered for testing the cache probe.
const TRIAL_CANDIDATES: u64 = 1000;
const DIRECT_ATTEMPTS: usize = 10;
const DIRECT_PAUSE: std::time::Duration = std::time::Duration::from_millis(50);

/// Writes a file called `trial` in the run's folder, and tests the cache probe and direct I/O on it.
pub fn target(
    target: &Folder,
    run: &str,
    trial: &str,
    direct: bool,
    clock: &dyn AgentClock,
) -> Outcome<(TargetFacts, Residency)> {
    let (folder, mut bytes) = (target.child(run)?, vec![0; TRIAL_BYTES]);
    Content::new(u64::from_le_bytes(random_bytes())).fill(&mut bytes, 0);
    let stripes = stripes::of(folder.write_new(trial, &bytes)?);
    let described = describe(&folder, Some(Path::new(trial)), direct, clock);
    folder.remove_file(trial)?;
    let (facts, residency) = described?;
    Ok((TargetFacts { path: target.path.to_string_lossy().into(), stripes, ..facts }, residency))
}

/// Lists a user's dataset, and tests the cache probe and direct I/O on one of its files without
/// writing anything.
pub fn dataset(
    folder: &Folder,
    direct: bool,
    clock: &dyn AgentClock,
    on_progress: OnProgress,
) -> Outcome<(NodeReport, PlaceInfo)> {
    let listing = Listing::scan(&folder.path, || on_progress().map_err(io::Error::other))
        .map_err(|error| Failure::io(Op::List, error.path, error.source))?;
    let user = rustix::process::geteuid();
    let candidates = (0..listing.files().min(TRIAL_CANDIDATES)).filter_map(|file| {
        let stat = fs::statat(folder, listing.path(file), fs::AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let fitness = (residency::is_visible(&stat, user), stat.st_size.min(TRIAL_BYTES as i64));
        (stat.st_size > 0).then_some((file, fitness))
    });
    let mut trial = None;
    for (file, fitness) in candidates {
        trial = trial.max(Some((fitness, file)));
        if fitness == (true, TRIAL_BYTES as i64) {
            break;
        }
    }
    let trial = trial.map(|(_, file)| Path::new(OsStr::from_bytes(listing.path(file).to_bytes())));
    let (mut facts, residency) = describe(folder, trial, direct, clock)?;
    // This must follow the eviction in `describe`, because cached zeros would count as data.
    let seek_data = |name| {
        Ok::<_, Failure>(fs::seek(folder.file(name, OFlags::RDONLY)?, fs::SeekFrom::Data(0)))
    };
    facts.sparse = trial.map(seek_data).transpose()? == Some(Err(rustix::io::Errno::NXIO));
    let scan =
        DatasetScan { files: listing.files(), skipped: listing.skipped, digest: listing.digest() };
    let report = NodeReport { target: Some(facts), scan: Some(scan), ..NodeReport::default() };
    Ok((report, PlaceInfo { residency, listing: Some(Arc::new(listing)) }))
}

fn describe(
    folder: &Folder,
    trial: Option<&Path>,
    direct: bool,
    clock: &dyn AgentClock,
) -> Outcome<(TargetFacts, Residency)> {
    let mount = mount::of(&folder.path);
    let space =
        fs::fstatvfs(folder).map_err(|errno| Failure::io(Op::DirStat, &folder.path, errno))?;
    let (cache_probe, residency) = match trial {
        _ if ["tmpfs", "ramfs", "devtmpfs"].contains(&mount.filesystem.as_str()) => {
            (CacheProbe::InMemory, Residency::Always)
        }
        Some(name) => try_cache_probe(&folder.file(name, OFlags::RDONLY)?)
            .map_err(|error| Failure::io(Op::Read, folder.path.join(name), error))?,
        None => (CacheProbe::Blind, Residency::Unavailable),
    };
    let direct_effective = match trial {
        // ZFS accepts O_DIRECT but may cache anyway, in its own cache that no probe can see.
        Some(name) if direct => {
            let probe = (cache_probe == CacheProbe::Works).then_some(residency);
            try_direct(folder, name, probe, clock)? && mount.filesystem != "zfs"
        }
        _ => false,
    };
    let facts = TargetFacts {
        path: folder.path.to_string_lossy().into(),
        filesystem: mount.filesystem,
        source: mount.source,
        mount_point: mount.point,
        mount_options: mount.options,
        device: folder.device()?,
        capacity: (space.f_blocks.saturating_sub(space.f_bfree) + space.f_bavail)
            .saturating_mul(space.f_frsize),
        free: space.f_bavail.saturating_mul(space.f_frsize),
        free_inodes: (space.f_files > 0).then_some(space.f_favail),
        cache_probe,
        direct_requested: direct,
        direct_effective,
        sparse: false,
        stripes: None,
    };
    Ok((facts, residency))
}

/// Picks a residency probe that reports a file that was just read as cached, and checks whether
/// eviction works.
fn try_cache_probe(file: &File) -> io::Result<(CacheProbe, Residency)> {
    let len = file.read_at(&mut vec![0; TRIAL_BYTES], 0)? as u64;
    let visible = len > 0 && residency::is_visible(&fs::fstat(file)?, rustix::process::geteuid());
    let sees_it = |method: &Residency| visible && method.share(file.as_fd(), 0..len) > Some(0.9);
    let method = [Residency::Cachestat, Residency::Mincore].into_iter().find(sees_it);
    residency::evict(file.as_fd(), None);
    Ok(match method {
        None => (CacheProbe::Blind, Residency::Unavailable),
        Some(method) if sees_it(&method) => (CacheProbe::Unevictable, method),
        Some(method) => (CacheProbe::Works, method),
    })
}

/// Checks that direct reads work. With a `probe`, it also fails if the filesystem accepts O_DIRECT
/// but still caches what is read.
fn try_direct(
    folder: &Folder,
    name: &Path,
    probe: Option<Residency>,
    clock: &dyn AgentClock,
) -> Outcome<bool> {
    let read = |file: File| {
        let attempt = || {
            // Retry, because another agent on this host may be reading the same dataset file.
            for _ in 0..DIRECT_ATTEMPTS {
                residency::evict(file.as_fd(), None);
                file.read_at(&mut Buffer::new(4096)?, 0)?;
                if probe.and_then(|probe| probe.share(file.as_fd(), 0..1)) <= Some(0.0) {
                    return Ok(Some(fs::fcntl_getfl(&file)?.contains(OFlags::DIRECT)));
                }
                clock.sleep(DIRECT_PAUSE);
            }
            Ok::<_, io::Error>(None)
        };
        let kept_flag =
            attempt().map_err(|error| Failure::io(Op::Read, folder.path.join(name), error))?;
        kept_flag.ok_or_else(|| {
            Failure::unusable(&folder.path, format!(
                "the filesystem accepts direct I/O (O_DIRECT) in {:?}, but still caches what is \
                 read; set `direct = false`",
                folder.path
            ))
        })
    };
    folder.file(name, OFlags::RDONLY | OFlags::DIRECT).and_then(read).map_err(|failure| {
        match failure {
            Failure::Io { source, .. } if source.kind() == ErrorKind::InvalidInput => {
                Failure::unusable(&folder.path, format!(
                    "the filesystem rejects direct I/O (O_DIRECT) in {:?}: {source}, EINVAL; set \
                     `direct = false`",
                    folder.path
                ))
            }
            failure => failure,
        }
    })
}
