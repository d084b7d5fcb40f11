//! Preflight on one node: tries the witnesses, the page cache and direct I/O in a folder.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{self, OFlags};
use stallbench_common::capabilities::{Capabilities, LARGEST_PAGE};
use stallbench_common::facts::{CacheProbe, TargetFacts};
use stallbench_common::listing::Listing;
use stallbench_common::node_report::{DatasetScan, NodeReport};
use stallbench_common::op::Op;
use stallbench_common::permutation::Permutation;
use stallbench_common::token::random_bytes;
use stallbench_common::units::Bytes;
use stallbench_common::witness::Direction;

use super::describe;
use super::folder::Folder;
use crate::buffer::Buffer;
use crate::clock::AgentClock;
use crate::content::Content;
use crate::failure::{Failure, Outcome};
use crate::probe::holes::hole_bytes;
use crate::probe::residency::{self, Residency};
use crate::probe::usage::Monitor;
use crate::probe::{alignment, witness};
use crate::storage::{OnProgress, PlaceInfo};

const PROBE_BYTES: usize = 32 << 10;
/// At most this many of a dataset's files are considered for testing the cache probe.
const TRIAL_CANDIDATES: u64 = 1000;
const DIRECT_ATTEMPTS: usize = 10;
const DIRECT_PAUSE: std::time::Duration = std::time::Duration::from_millis(50);

/// Writes a file called `trial` in the run's folder, and tests the witnesses, the cache probe and
/// direct I/O on it.
pub fn target(
    target: &Folder,
    run: &str,
    trial: &str,
    direct: bool,
    clock: &dyn AgentClock,
) -> Outcome<(TargetFacts, PlaceInfo)> {
    let (folder, mut bytes) = (target.child(run)?, vec![0; witness::TRIAL_BYTES]);
    Content::new(u64::from_le_bytes(random_bytes())).fill(&mut bytes, 0);
    let mut facts = describe::mount(&folder)?;
    // Lustre holds written pages until a later reply tells it that the server has committed them.
    let syncs_twice = facts.filesystem == "lustre";
    let mut written = None;
    let write = || {
        let file = folder.write_new(trial, &bytes).map_err(|f| no_room_for_trial(target, f))?;
        if syncs_twice {
            file.sync_all().map_err(|e| Failure::io(Op::Fsync, folder.path.join(trial), e))?;
        }
        written = Some(file);
        Ok(bytes.len() as u64)
    };
    let tried = witness::choose(&mut facts, Direction::Write, write).and_then(|witness| {
        written.into_iter().for_each(|file| describe::new_file(&folder, &file, &mut facts));
        let info = try_caches(&folder, Some(Path::new(trial)), direct, clock, &mut facts)?;
        Ok(PlaceInfo { witness, monitor: Some(Monitor::new(&facts).into()), syncs_twice, ..info })
    });
    let removed = folder.remove_file(trial);
    let info = tried.and_then(|info| removed.map(|()| info))?;
    Ok((TargetFacts { path: target.path.to_string_lossy().into(), ..facts }, info))
}

/// A smaller plan would not help here.
fn no_room_for_trial(target: &Folder, failure: Failure) -> Failure {
    match &failure {
        Failure::Io { source, .. }
            if failure.is(ErrorKind::StorageFull) || failure.is(ErrorKind::QuotaExceeded) =>
        {
            let (path, size) = (&target.path, Bytes(witness::TRIAL_BYTES as u64));
            Failure::unusable(
                path,
                format!(
                    "{path:?} has no room for the {size} that preflight writes on each node: {source}; \
                 free some space or inodes, or raise the quota"
                ),
            )
        }
        _ => failure,
    }
}

/// Lists a user's dataset, and tests the cache probe and direct I/O on one of its files without
/// writing anything.
pub fn dataset(
    folder: &Folder,
    direct: bool,
    clock: &dyn AgentClock,
    on_progress: OnProgress,
) -> Outcome<(NodeReport, PlaceInfo)> {
    let listing = Listing::scan(&folder.path, &|real| folder.may_reach(real), &mut || {
        on_progress().map_err(io::Error::other)
    })
    .map_err(|error| Failure::io(Op::List, error.path, error.source))?;
    let user = rustix::process::geteuid();
    let candidates = (0..listing.files().min(TRIAL_CANDIDATES)).filter_map(|file| {
        let stat = fs::statat(folder, listing.path(file), fs::AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let fitness = (residency::is_visible(&stat, user), stat.st_size.min(PROBE_BYTES as i64));
        (stat.st_size > 0).then_some((file, fitness))
    });
    let mut trial = None;
    for (file, fitness) in candidates {
        trial = trial.max(Some((fitness, file)));
        if fitness == (true, PROBE_BYTES as i64) {
            break;
        }
    }
    let trial = trial.map(|(_, file)| Path::new(OsStr::from_bytes(listing.path(file).to_bytes())));
    let mut facts = describe::mount(folder)?;
    let read = || {
        let Some(name) = trial else { return Ok(0) };
        let file = folder.file(name, OFlags::RDONLY)?;
        residency::evict(file.as_fd(), None);
        let read = io::copy(&mut (&file).take(witness::TRIAL_BYTES as u64), &mut io::sink());
        read.map_err(|error| Failure::io(Op::Read, folder.path.join(name), error))
    };
    let witness = witness::choose(&mut facts, Direction::Read, read)?;
    let monitor = Some(Monitor::new(&facts).into());
    let info = try_caches(folder, trial, direct, clock, &mut facts)?;
    facts.sparse = is_sparse(folder, &listing, on_progress)?;
    let scan = DatasetScan {
        files: listing.files(),
        skipped: listing.skipped,
        elsewhere: listing.elsewhere,
        digest: listing.digest,
    };
    let report = NodeReport { target: Some(facts), scan: Some(scan), ..NodeReport::default() };
    Ok((report, PlaceInfo { witness, monitor, listing: Some(Arc::new(listing)), ..info }))
}

/// True if over a twentieth of a sample of the files are empty, or of their bytes are holes. The
/// sample is small, since opening a file warms its metadata.
fn is_sparse(folder: &Folder, listing: &Listing, on_progress: OnProgress) -> Outcome<bool> {
    let count = (listing.files() / 16).clamp(32, 256).min(listing.files());
    let order = Permutation::new(listing.files().max(1), 0);
    let (mut empty, mut holes, mut bytes) = (0, 0u64, 0u64);
    for index in 0..count {
        on_progress()?;
        let name = Path::new(OsStr::from_bytes(listing.path(order.at(index)).to_bytes()));
        let file = folder.file(name, OFlags::RDONLY)?;
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        // Only a file that seems short of blocks is evicted, since the plan may want it cached.
        let has_blocks = file.metadata().is_ok_and(|metadata| metadata.blocks() * 512 >= size);
        if !has_blocks {
            residency::evict(file.as_fd(), None);
        }
        empty += u64::from(size == 0);
        holes = holes.saturating_add(hole_bytes(file.as_fd(), size));
        bytes = bytes.saturating_add(size);
    }
    // A lone marker file, such as `_SUCCESS`, is no reason to doubt a dataset.
    Ok(empty > (count / 20).max(u64::from(count > 1)) || holes > bytes / 20)
}

/// Tests the cache probe and direct I/O on the file `trial`, and notes the outcome in `facts`.
fn try_caches(
    folder: &Folder,
    trial: Option<&Path>,
    direct: bool,
    clock: &dyn AgentClock,
    facts: &mut TargetFacts,
) -> Outcome<PlaceInfo> {
    let residency;
    (facts.cache_probe, residency) = match trial {
        _ if facts.cache_probe == CacheProbe::InMemory => (CacheProbe::InMemory, Residency::Always),
        Some(name) => try_cache_probe(&folder.file(name, OFlags::RDONLY)?)
            .map_err(|error| Failure::io(Op::Read, folder.path.join(name), error))?,
        None => (CacheProbe::Blind, Residency::Unavailable),
    };
    facts.direct_requested = direct;
    let mut capabilities = Capabilities::default();
    if let Some(name) = trial.filter(|_| direct) {
        let probe = (facts.cache_probe == CacheProbe::Works).then_some(residency);
        let (alignment, kept_flag) = try_direct(folder, name, probe, clock)?;
        capabilities.direct_alignment = Some(alignment);
        // ZFS accepts O_DIRECT but may cache anyway, in its own cache that no probe can see.
        facts.direct_effective = kept_flag && facts.filesystem != "zfs";
    }
    facts.capabilities = Some(capabilities.clone());
    // Lustre reads ahead by itself, and tells the kernel not to.
    let read_ahead = facts.read_ahead().filter(|_| facts.filesystem != "lustre");
    Ok(PlaceInfo { residency, capabilities, read_ahead, ..PlaceInfo::default() })
}

/// Picks a residency probe that reports a file that was just read as cached, and checks whether
/// eviction works.
fn try_cache_probe(file: &File) -> io::Result<(CacheProbe, Residency)> {
    let len = file.read_at(&mut vec![0; PROBE_BYTES], 0)? as u64;
    let is_own = residency::is_visible(&fs::fstat(file)?, rustix::process::geteuid());
    let sees_it = |method: &Residency| len > 0 && method.share(file.as_fd(), 0..len) > Some(0.9);
    let method = [Residency::Cachestat, Residency::Mincore].into_iter().find(sees_it);
    residency::evict(file.as_fd(), None);
    Ok(match method {
        None => (CacheProbe::Blind, Residency::Unavailable),
        // To a user who may not write the file, `mincore` calls everything cached. A server that maps
        // users to another may still let this one write, so only the eviction tells.
        Some(method) if sees_it(&method) && !is_own => (CacheProbe::Blind, Residency::Unavailable),
        Some(method) if sees_it(&method) => (CacheProbe::Unevictable, method),
        Some(method) => (CacheProbe::Works, method),
    })
}

/// Returns the alignment that direct reads need, and whether the file kept its flag. With a `probe`,
/// it fails if the filesystem accepts O_DIRECT but still caches what is read.
fn try_direct(
    folder: &Folder,
    name: &Path,
    probe: Option<Residency>,
    clock: &dyn AgentClock,
) -> Outcome<(u64, bool)> {
    let read = |file: File| {
        let attempt = || {
            let mut buffer = Buffer::new(LARGEST_PAGE as usize)?;
            let mut read = |offset, len: u64| file.read_at(&mut buffer[..len as usize], offset);
            let alignment = alignment::least(file.metadata()?.len(), &mut read)?;
            // Retry, because another agent on this host may be reading the same dataset file.
            for _ in 0..DIRECT_ATTEMPTS {
                residency::evict(file.as_fd(), None);
                read(0, alignment.max(rustix::param::page_size() as u64).min(LARGEST_PAGE))?;
                if probe.and_then(|probe| probe.share(file.as_fd(), 0..1)) <= Some(0.0) {
                    return Ok(Some((alignment, fs::fcntl_getfl(&file)?.contains(OFlags::DIRECT))));
                }
                clock.sleep(DIRECT_PAUSE);
            }
            Ok::<_, io::Error>(None)
        };
        let learned =
            attempt().map_err(|error| Failure::io(Op::Read, folder.path.join(name), error))?;
        learned.ok_or_else(|| {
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
