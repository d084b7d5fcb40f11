//! Removing what earlier runs left under a target.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stallbench_common::layout::{DATASET_PREFIX, FOLDER_PREFIX};
use stallbench_common::place::Place;

use crate::clock::AgentClock;
use crate::failure::{Outcome, bad_job};
use crate::storage::{Directory, LEASE_EXPIRY, LeaseState, Places};

#[derive(Clone, Copy, Debug, Default)]
pub struct CleanOptions {
    pub dry_run: bool,
    pub keep_datasets: bool,
}

#[derive(Debug)]
pub struct Leftover {
    pub path: PathBuf,
    pub verdict: Verdict,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Removed,
    WouldRemove,
    /// A live run owns it, or it is a kept dataset that a live run may be reading.
    InUse,
    KeptDataset,
    /// It is named like a run's folder, but lacks the marker.
    NotOurs,
    Failed(String),
}

/// Removes dead runs' folders directly under `target`, or `target` itself if it is a run's folder.
pub fn clean(
    target: &Path,
    options: CleanOptions,
    clock: Arc<dyn AgentClock>,
) -> Result<Vec<Leftover>, String> {
    let places = Places::new(Vec::new(), clock.clone(), Default::default());
    let place = Place::Target { path: target.into(), shared: true };
    let attempt = || {
        let root = places.open(&place, Arc::new(|| false))?;
        let target = root.into_directory().ok_or_else(|| bad_job("its target has no folders"))?;
        remove_leftovers(target, options, &*clock)
    };
    attempt().map_err(|failure| failure.to_string())
}

fn remove_leftovers(
    mut target: Box<dyn Directory>,
    options: CleanOptions,
    clock: &dyn AgentClock,
) -> Outcome<Vec<Leftover>> {
    let only = match target.path().file_name().and_then(|name| name.to_str()) {
        Some(name) if target.is_marked(name)? || target.is_unmarked_run_folder(name) => {
            Some(name.to_owned())
        }
        _ => None,
    };
    if only.is_some() {
        target = target.parent()?;
    }
    let mut names = target.names(FOLDER_PREFIX)?;
    names.sort();

    let before: Vec<_> = names.iter().map(|name| lease_state(&*target, name)).collect();
    if before.iter().any(|state| matches!(state, Ok(Some(LeaseState::Counter(_))))) {
        tracing::info!("waiting {LEASE_EXPIRY:?} to see whether a run is still alive");
        clock.sleep(LEASE_EXPIRY);
    }
    let is_alive = |(name, before): (&String, Outcome<Option<LeaseState>>)| {
        Ok(before?.zip(lease_state(&*target, name)?).map(|(before, now)| {
            now == LeaseState::Locked || (now != LeaseState::Absent && now != before)
        }))
    };
    let alive: Vec<Outcome<_>> = names.iter().zip(before).map(is_alive).collect();
    let any_alive = alive.iter().any(|alive| matches!(alive, Ok(Some(true)) | Err(_)));

    let judge = |(name, alive): (&String, Outcome<Option<bool>>)| {
        let is_dataset = name.starts_with(DATASET_PREFIX);
        let verdict = alive.and_then(|alive| match alive {
            None => Ok(Verdict::NotOurs),
            Some(_) if is_dataset && options.keep_datasets => Ok(Verdict::KeptDataset),
            Some(alive) if alive || (is_dataset && any_alive) => Ok(Verdict::InUse),
            Some(_) if options.dry_run => Ok(Verdict::WouldRemove),
            Some(_) => target.remove_tree(name, &mut || Ok(())).map(|()| Verdict::Removed),
        });
        let verdict = verdict.unwrap_or_else(|failure| Verdict::Failed(failure.to_string()));
        Leftover { path: target.path().join(name), verdict }
    };
    let is_selected = |name: &String| only.as_ref().is_none_or(|only| only == name);
    Ok(names.iter().zip(alive).filter(|(name, _)| is_selected(name)).map(judge).collect())
}

/// Returns `None` if `name` is not a stallbench folder.
fn lease_state(target: &dyn Directory, name: &str) -> Outcome<Option<LeaseState>> {
    match target.child(name) {
        Ok(folder) if folder.is_marked(name)? => folder.lease_state().map(Some),
        // A run may be creating this folder right now, so wait and see whether a lease appears.
        Ok(folder) if folder.is_unmarked_run_folder(name) => {
            Ok(Some(match folder.lease_state()? {
                LeaseState::Absent => LeaseState::Counter(String::new()),
                state => state,
            }))
        }
        Ok(_) => Ok(None),
        Err(failure) if failure.is(ErrorKind::NotFound) || failure.is(ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(failure) => Err(failure),
    }
}
