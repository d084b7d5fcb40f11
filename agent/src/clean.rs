//! Removing what earlier runs left under a target.

use std::path::{Path, PathBuf};

use stallbench_common::layout::{DATASET_PREFIX, FOLDER_PREFIX};

use crate::folder::Folder;
use crate::lease::{self, Sighting};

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
    /// A run is using it, or might be: any live run can be reading a kept dataset.
    InUse,
    KeptDataset,
    /// It has our prefix but not our marker.
    NotOurs,
    Failed(String),
}

/// Looks only at the folders directly under `target`.
pub fn clean(target: &Path, options: CleanOptions) -> Result<Vec<Leftover>, String> {
    let target = Folder::open(target, &[]).map_err(|failure| failure.to_string())?;
    let mut names = Vec::new();
    for entry in target.entries().map_err(|failure| failure.to_string())? {
        let name = entry.map_err(|failure| failure.to_string())?.0;
        names.extend(name.into_string().ok().filter(|name| name.starts_with(FOLDER_PREFIX)));
    }
    names.sort();

    let look = |name: &String| {
        target
            .child(name)
            .ok()
            .filter(|folder| folder.is_marked(name))
            .map(|folder| lease::look(&folder))
    };
    let before: Vec<_> = names.iter().map(look).collect();
    if before.iter().any(|sighting| matches!(sighting, Some(Sighting::Counter(_)))) {
        tracing::info!("watching for {:?} whether a run is still alive", lease::EXPIRY);
        std::thread::sleep(lease::EXPIRY);
    }
    let alive = |(name, before): (&String, Option<Sighting>)| match (before?, look(name)?) {
        (_, Sighting::Absent) => Some(false),
        (before, now) => Some(now == Sighting::Locked || now != before),
    };
    let alive: Vec<_> = names.iter().zip(before).map(alive).collect();
    let any_alive = alive.contains(&Some(true));

    let judge = |(name, alive): (&String, &Option<bool>)| {
        let is_dataset = name.starts_with(DATASET_PREFIX);
        let verdict = match alive {
            None => Verdict::NotOurs,
            Some(_) if is_dataset && options.keep_datasets => Verdict::KeptDataset,
            Some(alive) if *alive || (is_dataset && any_alive) => Verdict::InUse,
            Some(_) if options.dry_run => Verdict::WouldRemove,
            Some(_) => match target.remove_tree(name, &mut || Ok(())) {
                Ok(()) => Verdict::Removed,
                Err(failure) => Verdict::Failed(failure.to_string()),
            },
        };
        Leftover { path: target.path.join(name), verdict }
    };
    Ok(names.iter().zip(&alive).map(judge).collect())
}
