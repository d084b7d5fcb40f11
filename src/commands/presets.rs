//! `stallbench presets`

use anyhow::bail;
use stallbench_common::plan::presets;
use stallbench_common::text::suggest;
use stallbench_results::report::plain::columns;

use crate::exit::Exit;
use crate::output::emit;

#[derive(clap::Args)]
pub struct Args {
    /// The preset to print
    name: Option<String>,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let rows: Vec<_> = presets::all()
        .iter()
        .map(|preset| [preset.name.clone(), preset.summary().into()])
        .collect();
    match args.name.map(|name| presets::find(&name).ok_or(name)) {
        None => emit(&(columns(&rows).join("\n") + "\n"))?,
        Some(Ok(preset)) => emit(&preset.text)?,
        Some(Err(name)) => {
            let names: Vec<_> = rows.iter().map(|[name, _]| name).collect();
            bail!("there is no preset `{name}`; {}", suggest(&name, &names));
        }
    }
    Ok(Exit::Success)
}
