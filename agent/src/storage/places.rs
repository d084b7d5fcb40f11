//! The targets and datasets that a session works in: opening them, what preflight found out about
//! them, and the run folders that this node has claimed.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use stallbench_common::job::NodeAssignment;
use stallbench_common::layout::{bucket_url, run_folder};
use stallbench_common::place::Place;
use stallbench_common::plan::NULL_TARGET;

use super::lease::Lease;
use super::null::Null;
use super::posix::Posix;
use super::s3::S3;
use super::{Backend, Directory, OnProgress, PlaceInfo, Root};
use crate::clock::AgentClock;
use crate::failure::{Failure, Outcome, bad_job, ignore_error};
use crate::stop::StopSignal;

/// Back ends that replace the usual one for a target, by the target's path.
pub type BackendOverrides = BTreeMap<PathBuf, Arc<dyn Backend>>;

/// Tells whether a back end serves the target at a path.
type Serves = fn(&Path) -> bool;

struct Claimed {
    target: Box<dyn Directory>,
    lease: Lease,
}

pub struct Places {
    clock: Arc<dyn AgentClock>,
    overrides: BackendOverrides,
    /// Every back end for targets that aren't mounted folders.
    remote: Vec<(Serves, Box<dyn Backend>)>,
    posix: Posix,
    info: Mutex<BTreeMap<Place, PlaceInfo>>,
    /// By place and folder name.
    claimed: Mutex<BTreeMap<(Place, String), Claimed>>,
}

/// Rejects a folder name from the coordinator that could escape its parent folder.
pub fn plain_name(name: &str) -> Outcome<&str> {
    match name.is_empty() || name.starts_with('.') || name.contains(['/', '\0']) {
        true => Err(bad_job(format!("the folder name {name:?} is unsafe"))),
        false => Ok(name),
    }
}

pub fn run_folder_name(
    run_id: &str,
    place: &Place,
    assignment: &NodeAssignment,
) -> Outcome<String> {
    Ok(run_folder(plain_name(run_id)?, place.is_node_local().then_some(assignment.node)))
}

impl Places {
    /// If there are any `roots`, no place outside them can be opened.
    pub fn new(
        roots: Vec<PathBuf>,
        clock: Arc<dyn AgentClock>,
        overrides: BackendOverrides,
    ) -> Self {
        let remote: Vec<(Serves, Box<dyn Backend>)> = vec![(
            |path| bucket_url(path).is_some(),
            Box::new(S3::new(roots.clone(), clock.clone())),
        )];
        let posix = Posix { roots };
        Self { clock, overrides, remote, posix, info: Mutex::default(), claimed: Mutex::default() }
    }

    pub fn open(&self, place: &Place, stop: StopSignal) -> Outcome<Root> {
        match place {
            Place::Target { path, .. } => self.backend_for(path).open(path, stop),
            Place::Dataset { path } => self.posix.open(path, stop),
            Place::Null => Null.open(Path::new(NULL_TARGET), stop),
        }
    }

    fn backend_for(&self, target: &Path) -> &dyn Backend {
        if let Some(backend) = self.overrides.get(target) {
            return &**backend;
        }
        let remote = self.remote.iter().find(|(serves, _)| serves(target));
        remote.map_or(&self.posix, |(_, backend)| &**backend)
    }

    pub fn info(&self, place: &Place) -> PlaceInfo {
        self.info.lock().get(place).cloned().unwrap_or_default()
    }

    pub fn has_used(&self, place: &Place) -> bool {
        self.info.lock().contains_key(place)
            || self.claimed.lock().keys().any(|(claimed, _)| claimed == place)
    }

    pub fn set_info(&self, place: &Place, info: PlaceInfo) {
        self.info.lock().insert(place.clone(), info);
    }

    /// Creates the run's folder and holds its lease.
    pub fn claim(&self, place: &Place, target: Box<dyn Directory>, name: String) -> Outcome {
        let folder = target.make_child(&name)?;
        // The lease comes before the marker, so that `clean` never takes the folder for a dead
        // run's.
        let leased = target
            .child(&name)
            .and_then(Directory::create_lease)
            .and_then(|file| Lease::hold(folder.path(), file, self.clock.clone()))
            .and_then(|lease| folder.mark(&name).map(|()| lease));
        let lease = leased.inspect_err(|_| drop(target.remove_tree(&name, &mut || Ok(()))))?;
        self.claimed.lock().insert((place.clone(), name), Claimed { target, lease });
        Ok(())
    }

    /// Ends the lease and, unless `keep`, removes the run's folder. Any node may be asked to do
    /// this, since the node that claimed the folder may be lost.
    pub fn clean_up(
        &self,
        place: &Place,
        target: &dyn Directory,
        name: &str,
        keep: bool,
        on_progress: OnProgress,
    ) -> Outcome {
        let claimed = self.claimed.lock().remove(&(place.clone(), name.into()));
        if let Some(claimed) = claimed {
            claimed.lease.end();
        }
        let remove = |folder: Box<dyn Directory>| match folder.is_marked(name)?
            || folder.is_unmarked_run_folder(name)
        {
            true if keep => Ok(()),
            true => target.remove_tree(name, on_progress),
            false => Err(Failure::unusable(
                folder.path(),
                format!("{:?} has lost its marker, so it was not removed", folder.path()),
            )),
        };
        ignore_error(ErrorKind::NotFound, target.child(name).and_then(remove))
    }

    pub fn holds_folders(&self) -> bool {
        !self.claimed.lock().is_empty()
    }

    /// Ends the leases of folders that the coordinator never cleaned up, and removes the node-local
    /// folders among them.
    pub fn abandon(&self) {
        let claimed = std::mem::take(&mut *self.claimed.lock());
        for ((place, name), Claimed { target, lease }) in claimed {
            lease.end();
            if place.is_node_local()
                && let Err(failure) = target.remove_tree(&name, &mut || Ok(()))
            {
                tracing::warn!("{failure}");
            }
        }
    }
}
