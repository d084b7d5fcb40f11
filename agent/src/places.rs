//! What a session knows about the folders that it works in.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use stallbench_common::job::NodeAssignment;
use stallbench_common::layout::bucket_url;
use stallbench_common::layout::{BucketUrl, run_folder};
use stallbench_common::listing::Listing;
use stallbench_common::place::Place;

use crate::bucket::{Bucket, Prefix};
use crate::directory::{Directory, Pulse};
use crate::failure::{Failure, Outcome, malformed, unless};
use crate::folder::Folder;
use crate::lease::Lease;
use crate::probe::residency::Residency;
use crate::stop::Stop;

/// What preflight learned of a place.
#[derive(Clone, Default)]
pub struct Known {
    pub residency: Residency,
    pub listing: Option<Arc<Listing>>,
}

struct Claimed {
    target: Box<dyn Directory>,
    lease: Lease,
}

pub struct Places {
    roots: Vec<PathBuf>,
    known: Mutex<BTreeMap<Place, Known>>,
    /// By URL, once they have answered.
    buckets: Mutex<BTreeMap<String, Arc<Bucket>>>,
    /// By place and folder name.
    claimed: Mutex<BTreeMap<(Place, String), Claimed>>,
}

/// Rejects a name from the network that could lead out of its folder.
pub fn plain_name(name: &str) -> Outcome<&str> {
    match name.is_empty() || name.starts_with('.') || name.contains(['/', '\0']) {
        true => Err(malformed(format!("the folder name {name:?} is unsafe"))),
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
    pub fn new(roots: Vec<PathBuf>) -> Self {
        Self {
            roots,
            known: Mutex::default(),
            buckets: Mutex::default(),
            claimed: Mutex::default(),
        }
    }

    /// The target or the dataset itself. None for `null:`.
    pub fn open(&self, place: &Place, stop: Stop) -> Outcome<Option<Box<dyn Directory>>> {
        match place {
            Place::Target { path, .. } => self.open_target(path, stop).map(Some),
            Place::Dataset { path } => Ok(Some(Box::new(self.open_folder(path)?))),
            Place::Null => Ok(None),
        }
    }

    pub fn open_folder(&self, path: &Path) -> Outcome<Folder> {
        Folder::open(path, &self.roots)
    }

    pub fn open_target(&self, path: &Path, stop: Stop) -> Outcome<Box<dyn Directory>> {
        let Some(url) = bucket_url(path) else { return Ok(Box::new(self.open_folder(path)?)) };
        let BucketUrl { bucket, prefix } = BucketUrl::parse(url).map_err(malformed)?;
        if !self.roots.is_empty() && !self.roots.iter().any(|root| path.starts_with(root)) {
            return Err(Failure::unusable(
                path,
                format!(
                    "{url:?} lies outside this agent's --root {:?}; start it with --root {url}",
                    self.roots
                ),
            ));
        }
        if let Some(bucket) = self.buckets.lock().get(url) {
            return Ok(Box::new(Prefix::new(bucket.clone(), prefix, stop)));
        }
        let unset = |cause| Failure::unusable(path, format!("can't open {url:?}: {cause}"));
        let bucket = Arc::new(Bucket::from_environment(bucket).map_err(unset)?);
        let prefix = Prefix::new(bucket.clone(), prefix, stop);
        prefix.greet()?;
        self.buckets.lock().insert(url.into(), bucket);
        Ok(Box::new(prefix))
    }

    pub fn known(&self, place: &Place) -> Known {
        self.known.lock().get(place).cloned().unwrap_or_default()
    }

    pub fn has_used(&self, place: &Place) -> bool {
        self.known.lock().contains_key(place)
            || self.claimed.lock().keys().any(|(claimed, _)| claimed == place)
    }

    pub fn remember(&self, place: &Place, known: Known) {
        self.known.lock().insert(place.clone(), known);
    }

    pub fn claim(&self, place: &Place, target: Box<dyn Directory>, name: String) -> Outcome {
        let folder = target.make_child(&name)?;
        // Leased before it is marked, so that `clean` never sees it marked but without a holder.
        let leased = target
            .child(&name)
            .and_then(Directory::take_lease)
            .and_then(|lease| folder.mark(&name).map(|()| lease));
        let lease = leased.inspect_err(|_| drop(target.remove_tree(&name, &mut || Ok(()))))?;
        self.claimed.lock().insert((place.clone(), name), Claimed { target, lease });
        Ok(())
    }

    /// Any node may be asked to do this, since the one that claimed the folder may be lost.
    pub fn vacate(
        &self,
        place: &Place,
        target: &dyn Directory,
        name: &str,
        keep: bool,
        pulse: Pulse,
    ) -> Outcome {
        let claimed = self.claimed.lock().remove(&(place.clone(), name.into()));
        if let Some(claimed) = claimed {
            claimed.lease.end();
        }
        let remove =
            |folder: Box<dyn Directory>| match folder.is_marked(name)? || folder.is_husk(name) {
                true if keep => Ok(()),
                true => target.remove_tree(name, pulse),
                false => Err(Failure::unusable(
                    folder.path(),
                    format!("{:?} has lost its marker, so it stays", folder.path()),
                )),
            };
        unless(ErrorKind::NotFound, target.child(name).and_then(remove))
    }

    pub fn holds_folders(&self) -> bool {
        !self.claimed.lock().is_empty()
    }

    /// Gives up the folders that the coordinator never came back to.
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
