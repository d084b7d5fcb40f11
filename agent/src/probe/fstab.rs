//! Finds a mount point that is configured but not mounted, so that a run doesn't measure the disk
//! below it by mistake.

use std::fs::{read_dir, read_to_string};
use std::path::{Path, PathBuf};

use super::mount::unescape;

/// A mount point above `path`, which is canonical and in fact lies on the mount at `mounted`.
pub fn unmounted_above(path: &Path, mounted: &Path) -> Option<PathBuf> {
    let entries = read_dir("/etc/systemd/system").into_iter().flatten().flatten().map(|e| e.path());
    let units = entries.filter(|file| file.extension().is_some_and(|ending| ending == "mount"));
    let units: String = units.filter_map(|unit| Some(read_to_string(unit).ok()? + "\n")).collect();
    let fstab = std::fs::read("/etc/fstab").unwrap_or_default();
    // Only this path's own ancestors are compared: resolving any other could hang on a dead server.
    configured(&String::from_utf8_lossy(&fstab), &units)
        .find(|point| path.starts_with(point) && !mounted.starts_with(point))
}

/// The mount points of fstab, and of systemd's mount units.
fn configured(fstab: &str, units: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fstab.lines().filter(|line| !line.trim_start().starts_with('#'));
    let of_fstab = entries.filter_map(|line| line.split_whitespace().nth(1).map(unescape));
    let of_units = units.lines().filter_map(|line| line.trim().strip_prefix("Where="));
    let points = of_fstab.chain(of_units.map(|point| point.trim().into())).map(PathBuf::from);
    points.filter(|point| point.is_absolute())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_swap_and_escapes_are_read_as_mount_reads_them() {
        let fstab = "# a:/ /old nfs defaults\r\n\r\n/dev/sda2\tnone swap sw\r\n  a:/ /mnt/my\\040fs/ nfs noauto\r\n";
        let points = Vec::from_iter(configured(fstab, "[Mount]\nWhat=b:/\nWhere=/data\n"));
        assert_eq!(points, [Path::new("/mnt/my fs"), Path::new("/data")]);
    }
}
