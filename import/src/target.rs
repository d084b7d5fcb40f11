//! Turns another tool's path into a plan's target. A run works in a new subfolder of its target, so
//! it never opens the other tool's files.

use std::path::Path;

use super::PlanBuilder;

/// True below /dev, /proc and /sys, except for /dev/shm, which holds ordinary files.
pub fn is_kernel_path(path: &Path) -> bool {
    ["/dev", "/proc", "/sys"].iter().any(|root| path.starts_with(root))
        && !path.starts_with("/dev/shm")
}

/// The target path for a tool that works in `folder`. None leaves the plan's default, the current
/// folder.
pub fn usable_path(folder: &str, origin: &str, builder: &mut PlanBuilder) -> Option<String> {
    let path = Path::new(folder);
    let obstacle = if folder.contains(['$', '`']) || folder.starts_with('~') {
        "has `$`, `~` or a backquote, which the importer doesn't expand"
    } else if folder.split('/').next().is_some_and(|first| first.contains(':')) {
        "names a driver or a service instead of a folder"
    } else if is_kernel_path(path) {
        "leads to a device, and stallbench works only on filesystems"
    } else {
        // A missing relative path falls back to its nearest parent. A missing absolute path is
        // kept, because it may be a mount that only the nodes have.
        let usable = path.ancestors().find(|path| path.is_absolute() || path.is_dir())?;
        return usable.to_str().filter(|usable| *usable != ".").map(Into::into);
    };
    builder.untranslated(origin, &format!("{obstacle}; give the folder with `run --target`"));
    None
}

pub fn set_main_target(path: Option<&str>, source: &str, builder: &mut PlanBuilder) {
    if let Some(path) = path {
        let reason = format!("from {source}; `run --target` overrides it");
        builder.target("main").set("path", path).comment(&reason);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_folders_become_targets() {
        let target = |folder: &str| usable_path(folder, "", &mut PlanBuilder::default());
        for kept in ["/no/such/mount", "/dev/shm/x", "/devel", "src/fio"] {
            assert_eq!(target(kept).as_deref(), Some(kept));
        }
        assert_eq!(target("src/not/made/yet").as_deref(), Some("src"));
        for dropped in
            ["", ".", "./out", "/dev", "//dev/mapper", "null:", "s3://b", "$SCRATCH/x", "~/x"]
        {
            assert_eq!(target(dropped), None, "{dropped}");
        }
    }
}
