//! `stallbench clean`

use std::path::PathBuf;
use std::sync::Arc;

use stallbench_agent::{CleanOptions, Leftover, Verdict};
use stallbench_common::clock::SystemClock;

use crate::exit::Exit;
use crate::output::emit;

#[derive(clap::Args)]
pub struct Args {
    /// The folder or s3://BUCKET/PREFIX that runs had as their target, or one run's folder in it
    target: PathBuf,
    /// Only lists what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Leaves kept datasets in place
    #[arg(long)]
    keep_datasets: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let options = CleanOptions { dry_run: args.dry_run, keep_datasets: args.keep_datasets };
    let leftovers = stallbench_agent::clean(&args.target, options, Arc::new(SystemClock))
        .map_err(anyhow::Error::msg)?;
    if leftovers.is_empty() {
        emit(&format!("nothing to remove in {:?}\n", args.target))?;
    }
    for Leftover { path, verdict } in &leftovers {
        emit(&match verdict {
            Verdict::Removed => format!("removed {path:?}\n"),
            Verdict::WouldRemove => format!("would remove {path:?}\n"),
            Verdict::InUse => format!("spared {path:?}: a run is still alive\n"),
            Verdict::KeptDataset => format!("spared {path:?}: a kept dataset\n"),
            Verdict::NotOurs => format!("spared {path:?}: not marked as a run's folder\n"),
            Verdict::Failed(cause) => format!("failed: {cause}\n"),
        })?;
    }
    let failed = leftovers.iter().any(|leftover| matches!(leftover.verdict, Verdict::Failed(_)));
    Ok(if failed { Exit::Invalid } else { Exit::Success })
}
