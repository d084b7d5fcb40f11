//! `stallbench clean`

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use stallbench_agent::{CleanOptions, Leftover, Verdict};
use stallbench_common::clock::SystemClock;

use crate::exit::Exit;
use crate::output::emit;
use crate::watchdog::Watchdog;

/// How long one operation may take. Removing a huge file can take minutes.
const STALL_LIMIT: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Args {
    /// The folder or s3://BUCKET/PREFIX that earlier runs had as their target, or the folder of one
    /// run in it
    target: PathBuf,
    /// Only lists what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Leaves kept datasets in place
    #[arg(long)]
    keep_datasets: bool,
    /// Also removes the files of runs that show no sign of life but are not proven to have ended.
    /// First make sure that no run is merely suspended or cut off
    #[arg(long)]
    force: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let Args { dry_run, keep_datasets, force, .. } = args;
    let options = CleanOptions { dry_run, keep_datasets, force };
    let watchdog = Watchdog::start(format!("{:?}", args.target), STALL_LIMIT);
    let leftovers = stallbench_agent::clean(&args.target, options, Arc::new(SystemClock), &|| {
        watchdog.note_progress()
    })
    .map_err(anyhow::Error::msg)?;
    drop(watchdog);
    if leftovers.is_empty() {
        emit(&format!("nothing to remove in {:?}\n", args.target))?;
    }
    for Leftover { path, verdict } in &leftovers {
        emit(&match verdict {
            Verdict::Removed => format!("removed {path:?}\n"),
            Verdict::WouldRemove => format!("would remove {path:?}\n"),
            Verdict::InUse => format!("spared {path:?}: a run is still alive\n"),
            Verdict::MayBeAlive => format!(
                "spared {path:?}: its run is silent, but may be alive or suspended; run `clean` on \
                 the run's first node, or pass --force if the run is over\n"
            ),
            Verdict::MayBeRead => format!(
                "spared {path:?}: a run that can't be seen from here may be reading it; pass \
                 --force if none is\n"
            ),
            Verdict::KeptDataset => format!("spared {path:?}: a kept dataset\n"),
            Verdict::NotOurs => format!("spared {path:?}: not marked as a run's folder\n"),
            Verdict::Failed(cause) => format!("failed: {cause}\n"),
        })?;
    }
    let failed = leftovers.iter().any(|leftover| {
        matches!(leftover.verdict, Verdict::Failed(_) | Verdict::MayBeAlive | Verdict::MayBeRead)
    });
    Ok(if failed { Exit::Invalid } else { Exit::Success })
}
