//! Rounds and clamps traced values to what a plan accepts.

use std::time::Duration;

use stallbench_common::text::counted;
use stallbench_common::units::format_bytes;

use super::file_group::GroupUsage;
use crate::plan_builder::Table;

pub const MAX_RANKS: u64 = 4096;
pub const MAX_REPETITIONS: u64 = 100_000;
const MAX_BLOCK_BYTES: u64 = 1 << 30;
const DIRECT_ALIGNMENT: u64 = 512;

/// Rounds to three significant digits, which is more precision than a traced time has.
pub fn rounded_duration(seconds: f64) -> Duration {
    let micros = (seconds.clamp(0.0, 1e7) * 1e6).round() as u64;
    let unit = 10u64.pow(micros.max(100).ilog10() - 2);
    Duration::from_micros((micros + unit / 2) / unit * unit)
}

pub fn set_block(table: &mut Table, block: u64, direct: bool, reason: &str) -> u64 {
    let block = block.clamp(1, MAX_BLOCK_BYTES);
    let block = if direct { block.next_multiple_of(DIRECT_ALIGNMENT) } else { block };
    table.size("block_size", block).comment(reason);
    if direct {
        table.set("direct", true);
    }
    block
}

/// Returns the block size.
pub fn set_transfers(table: &mut Table, usage: &GroupUsage, verb: &str) -> u64 {
    let transfers = &usage.io.transfers;
    let in_one_call = transfers.calls <= usage.accesses + usage.accesses / 10;
    let block = if in_one_call { transfers.largest() } else { transfers.typical() };
    let reason = format!(
        "{} of {} on average",
        counted(transfers.calls, verb),
        format_bytes(transfers.mean())
    );
    set_block(table, block, usage.direct_bytes > usage.bytes() / 2, &reason)
}
