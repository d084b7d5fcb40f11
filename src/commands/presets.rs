//! `stallbench presets` and `stallbench limits`

use anyhow::bail;
use stallbench_common::plan::presets::Preset;
use stallbench_common::text::suggest;
use stallbench_results::report::plain::columns;

use crate::exit::Exit;
use crate::output::emit;

#[derive(clap::Args)]
pub struct Args {
    /// The name of the one to print. Without a name, all are listed
    name: Option<String>,
}

/// Lists `files`, or prints one. `noun` is what one of them is called.
pub fn execute(args: Args, files: &[Preset], noun: &str) -> anyhow::Result<Exit> {
    let Some(name) = args.name else {
        let rows = files.iter().map(|file| [file.name.clone(), file.summary().into()]);
        emit(&(columns(&Vec::from_iter(rows)).join("\n") + "\n"))?;
        return Ok(Exit::Success);
    };
    let Some(file) = files.iter().find(|file| file.name.eq_ignore_ascii_case(&name)) else {
        let names = Vec::from_iter(files.iter().map(|file| &file.name));
        bail!("there is no {noun} `{name}`; {}", suggest(&name, &names));
    };
    emit(&file.text)?;
    Ok(Exit::Success)
}
