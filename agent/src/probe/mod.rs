//! Finding out about the host, its filesystems and its page cache.

pub mod host;
pub mod inspect;
mod mount;
pub mod residency;
mod stripes;
