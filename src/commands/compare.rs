//! `stallbench compare`

use std::path::PathBuf;

use anyhow::bail;
use stallbench_common::text::abridge;
use stallbench_results::analysis::compare::gate::{Outcome, gate};
use stallbench_results::analysis::compare::{Aspect, Comparison, MOST_RESULTS, compare_each};
use stallbench_results::report::{comparison_text, html};
use stallbench_results::result::to_json;

use super::format::{Format, FormatArgs};
use super::quantities::percentage;
use crate::accept::AcceptArgs;
use crate::exit::Exit;
use crate::output::{emit, print_error};
use crate::result_source;

#[derive(clap::Args)]
pub struct Args {
    /// The baseline: a result.json, or the folder that holds it. The folder of a run with --versus
    /// holds both sides, and needs no B
    a: PathBuf,
    /// The results to compare with the baseline. The significance tests are corrected for the
    /// number of results
    #[arg(value_name = "B")]
    others: Vec<PathBuf>,
    /// Lists every metric, not only the headline ones
    #[arg(long, conflicts_with_all = ["json", "html"])]
    all: bool,
    #[command(flatten)]
    accept: AcceptArgs,
    #[command(flatten)]
    format: FormatArgs,
    /// Shows the ratios even if the workloads' keys or the node counts differ. A workload that
    /// differs gets no verdict
    #[arg(long)]
    force: bool,
    /// Turns the comparison into a gate, which B passes only if the runs show that no headline
    /// metric is worse than A's by more than this, as in 5%
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_on_regression: Option<f64>,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let paths = match args.others.len() {
        0 if args.a.join("b").is_dir() => vec![args.a.join("a"), args.a.join("b")],
        0 => bail!("give two results, or the folder of a run with --versus"),
        MOST_RESULTS.. => bail!(
            "at most {MOST_RESULTS} results can be compared; `stallbench trend` shows any number over time"
        ),
        _ => [std::slice::from_ref(&args.a), &args.others].concat(),
    };
    let mut results =
        paths.iter().map(|path| result_source::load(path)).collect::<Result<Vec<_>, _>>()?;
    results.iter_mut().try_for_each(|result| args.accept.add_to_result(result))?;
    let format = args.format.chosen();
    let mut all = compare_each(&results[0], &results[1..]);
    for (comparison, path) in all.comparisons.iter_mut().zip(&paths[1..]) {
        if comparison.is_mismatched() && !args.force {
            if format == Format::Text {
                emit(&comparison_text::differences(comparison))?;
            }
            let which =
                if paths.len() > 2 { format!(" {:?} and {path:?}", paths[0]) } else { "".into() };
            bail!(
                "the runs{which} did different work: {}. Replay the same plan with `stallbench run {} \
                 --target DIR` on as many nodes, or pass --force to see the ratios",
                mismatches(comparison),
                shlex::try_quote(&paths[0].to_string_lossy())?
            );
        }
        comparison.gate = args.fail_on_regression.map(|tolerance| gate(comparison, tolerance));
    }
    emit(&match (&all.comparisons[..], format) {
        ([only], Format::Json) => to_json(only),
        ([only], Format::Html) => html::comparison(only, &results[0], &results[1]),
        ([only], Format::Text) if args.all => comparison_text::render(only),
        ([only], Format::Text) => comparison_text::summary(only),
        (_, Format::Json) => to_json(&all),
        (_, Format::Html) => html::comparisons(&all, &results),
        (_, Format::Text) => comparison_text::several(&all, args.all),
    })?;
    let outcome = |comparison: &Comparison| comparison.gate.as_ref().map(|gate| gate.outcome);
    // With JSON or HTML output, standard error must still say why the gate failed.
    let failed = all.comparisons.iter().filter(|each| outcome(each) > Some(Outcome::Passed));
    for comparison in failed.filter(|_| format != Format::Text) {
        print_error(&comparison_text::gate(comparison).join("\n"));
    }
    Ok(match all.comparisons.iter().filter_map(outcome).max() {
        _ if results.iter().any(|result| !result.status.is_valid()) => Exit::Invalid,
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
