//! `stallbench schema`

use stallbench_coordinator::result::schema;

use crate::emit;
use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// Which kind of file to describe
    #[arg(value_name = "FILE_KIND", ignore_case = true)]
    subject: Subject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    Plan,
    Result,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let schema = match args.subject {
        Subject::Plan => schema::of_plan(),
        Subject::Result => schema::of_result(),
    };
    emit(&format!("{schema:#}\n"))?;
    Ok(Exit::Success)
}
