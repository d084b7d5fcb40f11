//! Frees an `--out` that holds only the record of a run that could not use its target.

use std::path::{Path, PathBuf};

use stallbench_results::result::{REPORT_FILE, RESULT_FILE, SWEEP_FILE};

use super::present::{COMPARISON_FILE, COMPARISON_PAGE, SWEEP_PAGE};

use crate::result_source;

/// Such a record is small, and a large result is not worth loading.
const MAX_RECORD_BYTES: u64 = 64 << 20;

/// Removes that run's files, so that the corrected command can have the same `--out`. If anything
/// was measured, or can't be read, all stays as it is.
pub fn free_if_nothing_ran(out: &Path) {
    let has_parts = [SWEEP_FILE, COMPARISON_FILE].iter().any(|file| out.join(file).exists());
    let folders: Vec<PathBuf> = match has_parts {
        true => out.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect(),
        false => vec![out.into()],
    };
    let results = Vec::from_iter(folders.iter().filter(|folder| folder.join(RESULT_FILE).exists()));
    if results.is_empty() || !results.iter().all(|folder| never_began(&folder.join(RESULT_FILE))) {
        return;
    }
    // A file that stays is reported when the new run claims its name.
    let remove = |folder: &Path, files: &[&str]| {
        files.iter().for_each(|file| drop(std::fs::remove_file(folder.join(file))))
    };
    for folder in results {
        remove(folder, &[RESULT_FILE, REPORT_FILE]);
        if has_parts {
            let _ = std::fs::remove_dir(folder);
        }
    }
    for files in [[SWEEP_FILE, SWEEP_PAGE], [COMPARISON_FILE, COMPARISON_PAGE]] {
        if out.join(files[0]).exists() {
            remove(out, &files);
        }
    }
}

fn never_began(file: &Path) -> bool {
    let is_small = file.symlink_metadata().is_ok_and(|f| f.is_file() && f.len() < MAX_RECORD_BYTES);
    is_small
        && result_source::load(file).is_ok_and(|result| {
            result.workloads.is_empty()
                && result.leftovers.is_empty()
                && !result.problems.is_empty()
                && result.problems.iter().all(|problem| problem.is_unusable_target())
        })
}
