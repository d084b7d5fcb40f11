//! Translates the options that ior and mdtest have in common.

use super::options::Options;
use crate::{ImportError, PlanBuilder, target};

/// How long the IO500's write phases last. Its read commands depend on what those wrote.
pub const IO500_STONEWALL_SECONDS: u64 = 300;

/// Sets the target from the back end that `-a` names, and from the folders of `path_flag`.
pub fn set_target(
    options: &Options,
    path_flag: &str,
    folder_of: fn(&str) -> &str,
    builder: &mut PlanBuilder,
) {
    match options.text("-a").map(str::to_uppercase).as_deref() {
        None | Some("POSIX") => {}
        Some("DUMMY") => return target::set_main_target(Some("null:"), "-a DUMMY", builder),
        Some(_) => options.refuse("-a", "stallbench makes only POSIX calls", builder),
    }
    let mut folders = options.text(path_flag).unwrap_or("").split('@').map(folder_of);
    let first = folders.next().unwrap_or("");
    if folders.any(|other| other != first) {
        options.refuse(path_flag, "names several folders, and a workload has one target", builder);
    }
    let path = target::usable_path(first, options.origin(path_flag), builder);
    target::set_main_target(path.as_deref(), path_flag, builder);
}

/// A plan has no key for `-i`, so the user is told to pass `run --repeat`.
pub fn warn_of_repetitions(
    options: &Options,
    builder: &mut PlanBuilder,
) -> Result<(), ImportError> {
    if let Some(repeats @ 2..) = options.count("-i")? {
        let origin = options.origin("-i");
        builder
            .warn(format!("{origin}: the plan is one repetition; run it with --repeat {repeats}"));
    }
    Ok(())
}
