//! Normalizes and classifies paths as text, without touching the filesystem.

use std::hash::{DefaultHasher, Hash, Hasher};

/// Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 4096;

const SYSTEM_FOLDERS: [&str; 26] = [
    "/bin",
    "/dev",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/proc",
    "/run/systemd",
    "/run/udev",
    "/sbin",
    "/sys",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/local/bin",
    "/usr/local/cuda",
    "/usr/local/include",
    "/usr/local/lib",
    "/usr/local/share",
    "/usr/sbin",
    "/usr/share",
    "/var/lib/sss",
    "/var/log",
];
const SOFTWARE_FOLDERS: [&str; 8] = [
    "site-packages",
    "dist-packages",
    "__pycache__",
    "node_modules",
    "conda-meta",
    ".git",
    ".nv",
    ".triton",
];
const SOFTWARE_AND_LOG_EXTENSIONS: [&str; 7] = ["so", "py", "pyc", "sh", "jar", "log", "wandb"];

pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Joins `path` to `base` and removes `.` and `..`. An empty `base` is an unknown working folder.
pub fn join(base: &str, path: &str) -> Option<String> {
    let base = if path.starts_with('/') { "/" } else { base };
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let root = if base.starts_with('/') { "/" } else { "" };
    Some(root.to_owned() + &parts.join("/")).filter(|path| path.len() <= MAX_PATH_BYTES)
}

/// Splits a path into its folder, with a trailing slash, and its name.
pub fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub fn depth(path: &str) -> usize {
    path.bytes().filter(|byte| *byte == b'/').count()
}

/// The deepest folder that holds both paths, with a trailing slash.
pub fn common_folder<'a>(a: &'a str, b: &str) -> &'a str {
    let same = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    &a[..a.as_bytes()[..same].iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1)]
}

/// Replaces each number with `#`, so that `step-9` and `step-10` are equal.
pub fn mask_numbers(path: &str) -> String {
    let mut pattern = String::with_capacity(path.len());
    for c in path.chars() {
        match c.is_ascii_digit() {
            true if pattern.ends_with('#') => {}
            true => pattern.push('#'),
            false => pattern.push(c),
        }
    }
    pattern
}

/// A name's extension or, if it has none, its first word.
pub fn file_type(name: &str) -> String {
    let is_word = |word: &&str| word.len() <= 12 && word.bytes().any(|b| b.is_ascii_alphabetic());
    let extension = name.rsplit_once('.').map(|(_, extension)| extension).filter(is_word);
    let first_word = || name.split_once(['-', '_', '.']).map(|(word, _)| word).filter(is_word);
    let is_alphabetic = |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphabetic());
    mask_numbers(extension.or_else(|| first_word().filter(is_alphabetic)).unwrap_or(""))
        .to_ascii_lowercase()
}

fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    match folder {
        "" => (!path.starts_with('/') && !path.starts_with("../")).then_some(path),
        _ => path.strip_prefix(folder.trim_end_matches('/'))?.strip_prefix('/'),
    }
}

/// True if a file is the job's data, and not software or a log. If `under` isn't empty, the file
/// must also be below one of its folders.
pub fn is_data(path: &str, under: &[String]) -> bool {
    let is_system = || SYSTEM_FOLDERS.iter().any(|folder| below(folder, path).is_some());
    let relative = match under {
        [] => Some(path).filter(|_| !is_system()),
        _ => under.iter().filter_map(|folder| below(folder, path)).min_by_key(|rest| rest.len()),
    };
    relative.map(split).is_some_and(|(folder, name)| {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        !(SOFTWARE_AND_LOG_EXTENSIONS.contains(&extension)
            || name.contains(".so.")
            || ["events.out.tfevents", "memfd:"].iter().any(|start| name.starts_with(start))
            || folder.contains("lib/python")
            || folder.split('/').any(|part| SOFTWARE_FOLDERS.contains(&part)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_joined_as_the_kernel_would_without_links() {
        for (base, path, joined) in [
            ("/a/b", "../c//./d", "/a/c/d"),
            ("/a", "/b", "/b"),
            ("", "./a/b", "a/b"),
            ("a", "../../b", "../b"),
        ] {
            assert_eq!(join(base, path).unwrap(), joined);
        }
    }

    #[test]
    fn software_is_not_data_and_under_overrides_the_system_folders() {
        for path in ["/opt/ml/input/1.jpg", "/usr/src/app/model.pth", "/library/1", "data/1"] {
            assert!(is_data(path, &[]), "{path}");
        }
        for path in ["/dev/shm/d/1", "/env/lib/libc.so.6", "/d/site-packages/a.bin", "/d/run.log"] {
            assert!(!is_data(path, &[]), "{path}");
        }
        let under = ["/dev/shm/d".to_owned()];
        assert!(is_data("/dev/shm/d/1", &under));
        assert!(!is_data("/dev/shm/d2/1", &under) && !is_data("/dev/shm/d/a.py", &under));
    }
}
