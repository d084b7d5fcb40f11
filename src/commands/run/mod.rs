//! `stallbench run`

mod args;
mod folders;
mod pasted;
mod present;
mod reuse;
mod runtime;
mod sweep;
mod sweep_args;

use std::sync::Arc;

use anyhow::Context;
use stallbench_coordinator::run::{self, OutputFolder, Request, System};
use stallbench_results::result::{REPORT_FILE, RESULT_FILE, SWEEP_FILE};

use crate::exit::Exit;
use crate::plan_source::versus_plan;
use crate::progress::Display;
pub use args::{Args, timeout};
use folders::check_outside_datasets;
use present::{COMPARISON_FILE, COMPARISON_PAGE, present, present_comparison};
pub use runtime::run_with_progress;

const MAX_REPEATS: u32 = 1000;

pub fn execute(mut args: Args, display: &Display) -> anyhow::Result<Exit> {
    pasted::import(&args.pasted, &mut args.plan, &mut args.launch, &mut args.repeat)?;
    if args.sweep.is_given() {
        display.serve_metrics(&args.metrics, args.labels()?)?;
        return sweep::execute(args, display);
    }
    let (plan, earlier) = args.load()?;
    display.serve_metrics(&args.metrics, args.labels()?)?;
    let earlier = earlier.map(Arc::new);
    let (plans, comparison_folder) = match args.versus.is_empty() {
        true => {
            let out = args.check_and_choose_folder(&[&plan])?;
            (vec![(plan, out)], None)
        }
        false => {
            let plan_b = versus_plan(&plan, &args.versus).context("--versus")?;
            let out = args.check_and_choose_folder(&[&plan, &plan_b])?;
            let (a, b) = (out.join("a"), out.join("b"));
            [&a, &b]
                .into_iter()
                .try_for_each(|folder| check_outside_datasets(&[&plan, &plan_b], folder))?;
            let folder = OutputFolder::claim(&out, &[COMPARISON_FILE, COMPARISON_PAGE])?;
            (vec![(plan, a), (plan_b, b)], Some(folder))
        }
    };
    let mut systems = Vec::new();
    for (plan, out) in plans {
        let out = OutputFolder::claim(&out, &[RESULT_FILE, REPORT_FILE, SWEEP_FILE])?;
        systems.push(System { plan, out, earlier: earlier.clone() });
    }
    let request = Request { systems, settings: args.settings()?, agents: args.launch.agents()? };
    let mut finished = run_with_progress(display, |environment| run::run(request, environment))?;
    let exit = finished.iter_mut().map(present).fold(Exit::Success, Exit::max);
    if let (Some(folder), [a, b]) = (comparison_folder, &finished[..]) {
        present_comparison(folder, &a.result, &b.result);
    }
    Ok(exit)
}
