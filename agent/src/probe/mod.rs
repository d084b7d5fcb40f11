//! Finding out about the host, its filesystems and its page cache.

pub mod fstab;
pub mod holes;
pub mod host;
pub mod mount;
pub mod residency;
pub mod stripes;
pub mod witness;
