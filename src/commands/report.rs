//! `stallbench report`

use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("this command is not built yet")
}
