//! How a workload does its I/O.

use stallbench_common::plan::Common;

use crate::probe::residency::Residency;

#[derive(Clone, Copy, Debug)]
pub struct IoRules {
    pub block_size: u64,
    pub direct: bool,
    pub alignment: u64,
    pub evicts: bool,
    pub verify: bool,
    pub residency: Residency,
    pub in_bucket: bool,
}

impl IoRules {
    pub fn new(common: &Common, residency: Residency) -> Self {
        Self {
            block_size: common.block_size.0,
            direct: common.direct,
            alignment: common.alignment(),
            evicts: common.evicts(),
            verify: common.verify,
            residency,
            in_bucket: false,
        }
    }

    /// True if the cache is known to serve all reads (a RAM filesystem) or none (direct I/O).
    pub fn needs_no_probe(&self) -> bool {
        self.direct || self.residency == Residency::Always
    }
}
