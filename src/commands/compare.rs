//! `stallbench compare`

use std::path::PathBuf;

use anyhow::bail;
use stallbench_common::text::abridge;
use stallbench_results::analysis::compare::gate::{Outcome, gate};
use stallbench_results::analysis::compare::{Aspect, Comparison, compare};
use stallbench_results::report::{comparison_text, html};
use stallbench_results::result::{self, to_json};

use super::quantities::percentage;
use crate::accept::AcceptArgs;
use crate::exit::Exit;
use crate::output::{emit, print_error};

#[derive(clap::Args)]
pub struct Args {
    /// The baseline: a result.json, or the folder that holds it; or, without B, the folder of a run with --versus
    a: PathBuf,
    /// The result to compare with it
    b: Option<PathBuf>,
    /// Lists every metric, not only the headline ones
    #[arg(long, conflicts_with_all = ["json", "html"])]
    all: bool,
    #[command(flatten)]
    accept: AcceptArgs,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    /// Prints a self-contained HTML page
    #[arg(long, conflicts_with = "json")]
    html: bool,
    /// Shows the ratios even if workload parameters or node counts differ; what differs gets no verdict
    #[arg(long)]
    force: bool,
    /// Exits 0 only if no headline metric of B can be worse than A's by more than this, as in 5%; exits 1 if one is, and 3 if the runs can't tell
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_on_regression: Option<f64>,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let (baseline, other) = match &args.b {
        Some(b) => (args.a.clone(), b.clone()),
        None if args.a.join("b").is_dir() => (args.a.join("a"), args.a.join("b")),
        None => bail!("give two results, or the folder of a run with --versus"),
    };
    let (mut a, mut b) = (result::load(&baseline)?, result::load(&other)?);
    args.accept.add_to_result(&mut a)?;
    args.accept.add_to_result(&mut b)?;
    let mut comparison = compare(&a, &b);
    if comparison.is_mismatched() && !args.force {
        if !args.json && !args.html {
            emit(&comparison_text::differences(&comparison))?;
        }
        bail!(
            "the runs did different work: {}. Replay the same plan with `stallbench run {} \
             --target DIR` on as many nodes, or pass --force to see the ratios",
            mismatches(&comparison),
            shlex::try_quote(&baseline.to_string_lossy())?
        );
    }
    comparison.gate = args.fail_on_regression.map(|tolerance| gate(&comparison, tolerance));
    emit(&match args {
        Args { json: true, .. } => to_json(&comparison),
        Args { html: true, .. } => html::comparison(&comparison, &a, &b),
        Args { all: true, .. } => comparison_text::render(&comparison),
        _ => comparison_text::summary(&comparison),
    })?;
    // With JSON or HTML output, standard error must still say why the gate failed.
    let has_failed = comparison.gate.as_ref().is_some_and(|gate| gate.outcome != Outcome::Passed);
    if has_failed && (args.json || args.html) {
        print_error(&comparison_text::gate(&comparison).join("\n"));
    }
    Ok(match comparison.gate.map(|gate| gate.outcome) {
        _ if !a.status.is_valid() || !b.status.is_valid() => Exit::Invalid,
        None | Some(Outcome::Passed) => Exit::Success,
        Some(Outcome::Regressed) => Exit::Missed,
        Some(Outcome::Undecided) => Exit::Invalid,
    })
}

fn mismatches(comparison: &Comparison) -> String {
    let differences = comparison.differences.iter().filter(|d| d.aspect == Aspect::Parameters);
    let described = differences.map(|d| format!("{} ({} against {})", d.label(), d.a, d.b));
    abridge(&described.collect::<Vec<_>>(), 6)
}
