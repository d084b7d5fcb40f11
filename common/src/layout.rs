//! The names of everything that is written under a target.
//!
//! ```text
//! stallbench-RUN/             one run; stallbench-RUN-NODE on a node-local target
//!   .stallbench               the marker: only marked folders are ever removed
//!   .alive                    rewritten while the run lasts
//!   WORKLOAD/...
//! stallbench-dataset-SHAPE/   a kept dataset, marked likewise
//! ```

pub const FOLDER_PREFIX: &str = "stallbench-";
pub const DATASET_PREFIX: &str = "stallbench-dataset-";
pub const MARKER: &str = ".stallbench";
/// How every marker starts. The folder's own name follows, so a renamed copy is not ours.
pub const MARKER_TEXT: &str = "This folder holds benchmark data. `stallbench clean` removes it.\n";
pub const LEASE: &str = ".alive";
pub const MANIFEST: &str = "manifest.json";

/// `node` is given for node-local targets, which agents on one host might still share.
pub fn run_folder(run_id: &str, node: Option<u32>) -> String {
    match node {
        None => format!("{FOLDER_PREFIX}{run_id}"),
        Some(node) => format!("{FOLDER_PREFIX}{run_id}-{node}"),
    }
}

/// A checkpoint is written under its pending name and committed by renaming it.
pub fn checkpoint_folder(index: u64, committed: bool) -> String {
    format!("checkpoint-{index:06}{}", if committed { "" } else { ".pending" })
}
