//! Preflight's choice of the counters that follow a target's I/O.

use std::os::unix::fs::MetadataExt;

use stallbench_common::facts::{CacheProbe, TargetFacts, WitnessTrial};
use stallbench_common::witness::Direction;

use super::parse;
use super::source::{MOUNTS, Source};
use crate::failure::Outcome;
use crate::probe::text;

/// A counter follows a trial if it rises by this share of the trial's bytes.
const FOLLOWS: f64 = 0.9;
/// Network filesystems whose client is in the kernel, where it caches in the page cache or not at
/// all. Only these may pass limits without a witness, as when their traffic bypasses the kernel.
const KERNEL_CLIENTS: [&str; 12] = [
    "9p", "beegfs", "ceph", "cifs", "gpfs", "lustre", "nfs", "nfs4", "panfs", "smb3", "virtiofs",
    "wekafs",
];

/// The counters that must show a place's bytes. Empty where only the page-cache probe vouches.
#[derive(Clone, Debug, Default)]
pub struct Witness {
    reads: Vec<Source>,
    writes: Vec<Source>,
}

impl Witness {
    fn of(source: Source) -> Self {
        Self { reads: vec![source.clone()], writes: vec![source] }
    }

    pub(super) fn sources(&self, direction: Direction) -> &[Source] {
        if direction == Direction::Read { &self.reads } else { &self.writes }
    }
}

/// `trial` moves bytes in `direction`, all the way to or from the storage, and returns their count.
/// Whether a counter followed is noted in `facts`.
pub fn choose(
    facts: &mut TargetFacts,
    direction: Direction,
    trial: impl FnOnce() -> Outcome<u64>,
) -> Outcome<Witness> {
    let candidates = candidates(facts);
    let read = |source: &Source| Some(source.read()?[direction as usize]);
    let before = Vec::from_iter(candidates.iter().map(read));
    let enough = (trial()? as f64 * FOLLOWS).max(1.0);
    let follows = |(source, before): &(&Source, Option<u64>)| {
        read(source)
            .zip(*before)
            .is_some_and(|(now, then)| now.saturating_sub(then) as f64 >= enough)
    };
    let following = candidates.iter().zip(before).find(follows).map(|(source, _)| source.clone());
    let witness;
    (witness, facts.witness_trial) =
        decide(facts, following, Source::Process.read().is_some(), candidates);
    Ok(witness)
}

fn is_kernel_client(facts: &TargetFacts) -> bool {
    KERNEL_CLIENTS.contains(&facts.filesystem.as_str())
}

/// A FUSE client, or this program's own for a bucket. It may keep a cache on a local disk, so only
/// the network can witness its bytes.
fn is_userspace_client(facts: &TargetFacts) -> bool {
    facts.is_fuse() || facts.filesystem == "s3"
}

/// The best first.
fn candidates(facts: &TargetFacts) -> Vec<Source> {
    let option = |name: &str| facts.mount_options.split(',').find_map(|o| o.strip_prefix(name));
    match facts.filesystem.as_str() {
        _ if facts.cache_probe == CacheProbe::InMemory => Vec::new(),
        _ if is_userspace_client(facts) => Source::networks(),
        "nfs" | "nfs4" if !uses_pnfs(facts) => {
            vec![Source::Nfs { mount_point: facts.mount_point.clone(), device: facts.device }]
        }
        // Its fsync does nothing.
        "overlay" if option("volatile").or(option("fsync=volatile")).is_some() => Vec::new(),
        // In a container the upper folder is out of sight.
        "overlay" => {
            let upper = option("upperdir=").and_then(|path| std::fs::metadata(path).ok());
            vec![
                upper.and_then(|upper| Source::disk(upper.dev())).unwrap_or_else(Source::all_disks),
            ]
        }
        _ if facts.is_on_block_device() => {
            vec![Source::disk(facts.device).unwrap_or_else(Source::all_disks)]
        }
        _ => [Source::networks(), vec![Source::all_disks()]].concat(),
    }
}

fn uses_pnfs(facts: &TargetFacts) -> bool {
    parse::uses_pnfs(&text(MOUNTS), &facts.mount_point)
}

fn decide(
    facts: &TargetFacts,
    following: Option<Source>,
    has_accounting: bool,
    mut candidates: Vec<Source>,
) -> (Witness, WitnessTrial) {
    // Unlike a device's, this count holds no other program's reads.
    let own = Vec::from_iter(has_accounting.then_some(Source::Process));
    let is_local = facts.is_on_block_device() || facts.filesystem == "overlay";
    match following {
        // Accounting counts a page when it is dirtied, so the device must show it too.
        Some(device) if is_local && has_accounting => {
            (Witness { writes: vec![Source::Process, device], reads: own }, WitnessTrial::Followed)
        }
        Some(source) => (Witness::of(source), WitnessTrial::Followed),
        // The device keeps no statistics, but this filesystem's fsync writes every dirty page.
        None if facts.is_on_block_device() && has_accounting => {
            (Witness::of(Source::Process), WitnessTrial::Followed)
        }
        None if is_local && has_accounting => {
            (Witness { reads: own, writes: vec![Source::Nothing] }, WitnessTrial::NotFollowed)
        }
        // A cache may have answered a dataset's trial, and still miss the reads of a whole epoch.
        None if matches!(candidates[..], [Source::Nfs { .. }])
            && candidates[0].read().is_some() =>
        {
            (Witness::of(candidates.remove(0)), WitnessTrial::Followed)
        }
        None if is_kernel_client(facts) => (Witness::default(), WitnessTrial::ProbeOnly),
        // The same holds here, so the likeliest counter is read all the same.
        None => {
            (Witness::of(candidates.pop().unwrap_or(Source::Nothing)), WitnessTrial::NotFollowed)
        }
    }
}

#[cfg(test)]
mod tests {
    use stallbench_common::witness::Counter::{self, *};

    use super::*;

    /// The counters of reads and of writes, and the trial's outcome, where no counter moves.
    fn when_nothing_follows(filesystem: &str, options: &str) -> ([Vec<Counter>; 2], WitnessTrial) {
        let (filesystem, mount_options) = (filesystem.into(), options.into());
        let facts = TargetFacts { filesystem, mount_options, ..Default::default() };
        let (witness, trial) = decide(&facts, None, true, candidates(&facts));
        (Direction::BOTH.map(|d| witness.sources(d).iter().map(Source::counter).collect()), trial)
    }

    #[test]
    fn only_a_known_client_in_the_kernel_may_go_without_a_witness() {
        use WitnessTrial::*;
        for (filesystem, options, reads, writes, trial) in [
            ("wekafs", "", vec![], vec![], ProbeOnly),
            ("virtiofs", "", vec![], vec![], ProbeOnly),
            ("fuse.rclone", "", vec![Network], vec![Network], NotFollowed),
            ("fuse.ceph-fuse", "", vec![Network], vec![Network], NotFollowed),
            ("overlay", "rw,fsync=volatile", vec![ProcessIo], vec![Nothing], NotFollowed),
            ("newfs", "", vec![BlockDevice], vec![BlockDevice], NotFollowed),
        ] {
            assert_eq!(when_nothing_follows(filesystem, options), ([reads, writes], trial));
        }
    }
}
