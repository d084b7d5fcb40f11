//! Witnesses: counters of the kernel's that show how many bytes really reached storage.
//!
//! All are read without root. Other traffic can only add to one, so a shortfall disproves a
//! figure and a surplus proves nothing more.

mod choose;
mod parse;
mod source;
mod watch;

pub use choose::{Witness, choose};
pub use parse::{mount_section, protocol_counter};
pub(super) use source::{INTERFACES, MOUNTS, NETSTAT, Source, entries, name_of};
pub use stallbench_common::witness::TRIAL_BYTES;
pub use watch::Watch;
