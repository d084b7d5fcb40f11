//! `stallbench run`

mod folders;
mod sweep;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use stallbench_common::clock::SystemClock;
use stallbench_common::plan::Plan;
use stallbench_common::units::Span;
use stallbench_coordinator::run::{
    self, Environment, Finished, Refusal, Request, Settings, System,
};
use stallbench_results::analysis::compare::compare;
use stallbench_results::report;
use stallbench_results::result::{
    OutputFolder, REPORT_FILE, RESULT_FILE, RunResult, SWEEP_FILE, StoreError, to_json,
};

use super::launch::LaunchArgs;
use crate::exit::Exit;
use crate::plan_source::{PlanArgs, rival};
use crate::progress::Display;
use crate::{complain, emit, signals};
use folders::{fresh_folder, spare_datasets};
use sweep::SweepArgs;

const COMPARISON_FILE: &str = "comparison.json";
const COMPARISON_PAGE: &str = "comparison.html";
const MOST_THREADS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    /// Where results go; an earlier one is never overwritten [default: stallbench-results/NAME-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Runs the plan N times, which gives each metric a spread
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeat: u32,
    /// Alternates with a second storage system on the same agents, and compares the two; may be repeated, as --target
    #[arg(long, value_name = "[NAME=]DIR")]
    versus: Vec<String>,
    #[command(flatten)]
    sweep: SweepArgs,
    /// Leaves the written data in place
    #[arg(long)]
    keep: bool,
    /// Lets the plan's events run their commands, on this machine
    #[arg(long)]
    allow_commands: bool,
    /// Ends the run when one operation takes this long
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = timeout)]
    stall_timeout: Duration,
    #[command(flatten)]
    launch: LaunchArgs,
    /// How long to wait for all agents to join
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = timeout)]
    join_timeout: Duration,
    /// A node that is silent for this long is lost
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = timeout)]
    node_timeout: Duration,
}

fn timeout(text: &str) -> Result<Duration, String> {
    let Span(span) = text.parse()?;
    if span < Duration::from_secs(1) { Err("it must be at least 1s".into()) } else { Ok(span) }
}

impl Args {
    /// Refuses what these plans may not do, and says where their results go.
    fn admit(&self, plans: &[&Plan]) -> anyhow::Result<PathBuf> {
        let mut commands = plans.iter().flat_map(|plan| plan.commands());
        if let Some(command) = commands.next().filter(|_| !self.allow_commands) {
            bail!(
                "the plan's events run commands on this machine, such as {command:?}; read them \
                 all, and pass --allow-commands"
            );
        }
        let out = self.out.clone().unwrap_or_else(|| fresh_folder(&plans[0].name));
        spare_datasets(plans, &out)?;
        Ok(out)
    }

    fn settings(&self) -> anyhow::Result<Settings> {
        let words: Vec<_> =
            std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
        Ok(Settings {
            repeats: self.repeat,
            keep: self.keep,
            command: format!("stallbench {}", shlex::try_join(words.iter().map(String::as_str))?),
            join_timeout: self.join_timeout,
            node_timeout: self.node_timeout,
            stall_timeout: self.stall_timeout,
        })
    }
}

pub fn execute(args: Args, display: &Display) -> anyhow::Result<Exit> {
    if args.sweep.is_given() {
        return sweep::execute(args, display);
    }
    let plan = args.plan.load()?;
    let (sides, comparison_folder) = match args.versus.is_empty() {
        true => {
            let out = args.admit(&[&plan])?;
            (vec![(plan, out)], None)
        }
        false => {
            let rival = rival(&plan, &args.versus).context("--versus")?;
            let out = args.admit(&[&plan, &rival])?;
            let (a, b) = (out.join("a"), out.join("b"));
            [&a, &b].into_iter().try_for_each(|side| spare_datasets(&[&plan, &rival], side))?;
            let folder = OutputFolder::claim(&out, &[COMPARISON_FILE, COMPARISON_PAGE])?;
            (vec![(plan, a), (rival, b)], Some(folder))
        }
    };
    let mut systems = Vec::new();
    for (plan, out) in sides {
        let out = OutputFolder::claim(&out, &[RESULT_FILE, REPORT_FILE, SWEEP_FILE])?;
        systems.push(System { plan, out });
    }
    let request = Request { systems, settings: args.settings()?, agents: args.launch.agents()? };
    let mut finished = conduct(display, |environment| run::run(request, environment))?;
    let exit = finished.iter_mut().map(present).fold(Exit::Success, Exit::max);
    Ok(match (comparison_folder, &finished[..]) {
        (Some(folder), [a, b]) => exit.max(present_comparison(folder, &a.result, &b.result)),
        _ => exit,
    })
}

/// Shows the progress of `work`, and passes signals on to it.
fn conduct<T, F: Future<Output = Result<T, Refusal>>>(
    display: &Display,
    work: impl FnOnce(Environment) -> F,
) -> anyhow::Result<T> {
    let threads =
        std::thread::available_parallelism().map_or(1, |cpus| cpus.get().min(MOST_THREADS));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let finished = runtime.block_on(async {
        let environment = Environment::new(Arc::new(SystemClock), signals::watch()?);
        tokio::spawn(display.clone().follow(environment.live.clone()));
        Ok(work(environment).await?)
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    display.clear();
    finished
}

fn present(Finished { result, out, unsaved }: &mut Finished) -> Exit {
    let saved = match unsaved.take() {
        Some(error) => Err(error),
        None => out.write(REPORT_FILE, report::html::render(result).as_bytes()),
    };
    let exit = conclude(report::text::render(result), out, saved);
    // Where the summary goes to a file, the log must still say what went wrong.
    if !std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        report::text::problems(&result.problems)
            .iter()
            .for_each(|line| complain(line.trim_start_matches("problem: ")));
    }
    exit.max(result.status.into())
}

fn present_comparison(mut out: OutputFolder, a: &RunResult, b: &RunResult) -> Exit {
    let comparison = compare(a, b);
    let page = report::html::comparison(&comparison, a, b);
    let saved = out
        .write(COMPARISON_FILE, to_json(&comparison).as_bytes())
        .and_then(|()| out.write(COMPARISON_PAGE, page.as_bytes()));
    conclude(format!("\n{}", report::comparison_text::summary(&comparison)), &out, saved)
}

/// Prints a summary, and where it was saved or why it wasn't.
fn conclude(mut summary: String, out: &OutputFolder, saved: Result<(), StoreError>) -> Exit {
    if saved.is_ok() {
        summary += &format!("saved in {}\n", out.path.display());
    }
    if let Err(error) = emit(&summary) {
        complain(&format!("can't print the summary: {error}"));
    }
    saved
        .inspect_err(|error| complain(&error.to_string()))
        .map_or(Exit::Invalid, |()| Exit::Success)
}
