//! Finding out about the host, its filesystems and its page cache.

pub mod alignment;
pub mod fstab;
pub mod holes;
pub mod host;
pub mod limits;
pub mod mount;
pub mod residency;
pub mod settings;
pub mod stripes;
pub mod usage;
pub mod witness;

/// One of the kernel's files; empty if it can't be read. The name of any mount or process in it may
/// be no UTF-8, which must not hide the rest.
fn text(path: impl AsRef<std::path::Path>) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_in_another_encoding_hides_no_other_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"/mnt/caf\xe9\n/mnt/fs\n").unwrap();
        assert_eq!(super::text(&file).lines().last(), Some("/mnt/fs"));
    }
}
