//! What the coordinator needs from each workload kind.

use async_trait::async_trait;
use stallbench_common::node_report::DatasetScan;

use super::driver::Driver;
use crate::cluster::Fault;

#[async_trait(?Send)]
pub trait KindDriver {
    /// Runs the phases of one repeat. The workload's folders exist already.
    async fn run(&self, driver: &mut Driver<'_>) -> Result<(), Fault>;

    /// False if its files are on the target already, so that preflight asks for no free space.
    async fn needs_space(&self, _driver: &Driver<'_>) -> Result<bool, Fault> {
        Ok(true)
    }

    /// True if its files stay on the target after it ends, even without `--keep`.
    fn keeps_files(&self) -> bool {
        false
    }

    /// Checks the user's dataset, as preflight found it. The error says what is wrong with it.
    fn check_dataset(&self, _scan: DatasetScan, _ranks: u64) -> Result<(), String> {
        Ok(())
    }
}
