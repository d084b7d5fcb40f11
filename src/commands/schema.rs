//! `stallbench schema`

use stallbench_results::schema;

use crate::exit::Exit;
use crate::output::emit;

#[derive(clap::Args)]
pub struct Args {
    /// The kind of file to describe
    #[arg(value_name = "FILE_KIND", ignore_case = true)]
    subject: Subject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    /// A plan file
    Plan,
    /// The result.json of a run
    Result,
    /// The sweep.json of a run with --sweep or --find-max
    Sweep,
    /// The comparison.json of a run with --versus, or `compare --json` for two results
    Comparison,
    /// The output of `compare --json` for more than two results
    Comparisons,
    /// The output of `trend --json`
    Trend,
    /// The output of `size --json`
    Sizing,
    /// The output of `verify --json`
    Verification,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let schema = match args.subject {
        Subject::Plan => schema::of_plan(),
        Subject::Result => schema::of_result(),
        Subject::Sweep => schema::of_sweep(),
        Subject::Comparison => schema::of_comparison(),
        Subject::Comparisons => schema::of_comparisons(),
        Subject::Trend => schema::of_trend(),
        Subject::Sizing => schema::of_sizing(),
        Subject::Verification => schema::of_verification(),
    };
    emit(&format!("{schema:#}\n"))?;
    Ok(Exit::Success)
}
