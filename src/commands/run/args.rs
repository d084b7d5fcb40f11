//! The options of `stallbench run`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use stallbench_common::plan::Plan;
use stallbench_common::units::Span;
use stallbench_coordinator::run::Settings;
use stallbench_results::analysis::resume::Resumption;
use stallbench_results::result::Labels;

use super::MAX_REPEATS;
use super::folders::{check_outside_datasets, fresh_folder};
use super::pasted::PastedArgs;
use super::reuse::free_if_nothing_ran;
use super::sweep_args::SweepArgs;
use crate::commands::launch::LaunchArgs;
use crate::metrics::MetricsArgs;
use crate::plan_source::{Original, PlanArgs};
use crate::result_source;
use crate::watchdog::watching;

#[derive(clap::Args)]
#[command(mut_arg("plan", |plan| {
    plan.required(false)
        .index(1)
        .required_unless_present("resume")
        .help("A plan file, the name of a preset, or a saved result whose plan is used again. It may also be fio, ior or mdtest, with that tool's flags after --")
}))]
pub struct Args {
    #[command(flatten)]
    pub(super) plan: PlanArgs,
    /// The folder in which the result is saved. An earlier result is never overwritten [default:
    /// stallbench-results/NAME-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Saves a label with the result, as in firmware=4.2. Every report shows it. May be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    label: Vec<String>,
    /// Those of the result that is resumed.
    #[arg(skip)]
    earlier_labels: Labels,
    /// Runs the plan N times, which shows how much each metric varies
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_REPEATS)))]
    pub(super) repeat: u32,
    /// Runs only these workloads, and the ones that they depend on. The limits on the other
    /// workloads are listed as not run
    #[arg(long, value_name = "W1,W2", value_delimiter = ',', conflicts_with = "find_max")]
    only: Vec<String>,
    /// Runs what the result in DIR left unfinished, and saves a new result that holds both parts.
    /// Use the same agents as before
    #[arg(long, value_name = "DIR", conflicts_with_all = ["plan", "repeat", "only", "versus", "sweep", "find_max"])]
    resume: Option<PathBuf>,
    /// Compares the target with this second storage system, by running the plan on each in turn
    /// with the same agents. Takes the same values as --target. May be repeated
    #[arg(long, value_name = "[NAME=]DIR")]
    pub(super) versus: Vec<String>,
    #[command(flatten)]
    pub(super) sweep: SweepArgs,
    /// Leaves the data that the run wrote on the target
    #[arg(long)]
    keep: bool,
    /// Allows the plan's events to run their commands on this machine
    #[arg(long)]
    allow_commands: bool,
    #[command(flatten)]
    pub(super) metrics: MetricsArgs,
    /// Ends the run as invalid if a single operation takes this long
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = timeout)]
    stall_timeout: Duration,
    #[command(flatten)]
    pub(super) launch: LaunchArgs,
    /// How long to wait for all agents to join
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = timeout)]
    join_timeout: Duration,
    /// Counts a node as lost when it has been silent for this long
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = timeout)]
    node_timeout: Duration,
    #[command(flatten)]
    pub(super) pasted: PastedArgs,
}

pub fn timeout(text: &str) -> Result<Duration, String> {
    let Span(span) = text.parse()?;
    if span < Duration::from_secs(1) { Err("it must be at least 1s".into()) } else { Ok(span) }
}

impl Args {
    /// The plan, and with `--resume` the result that it comes from.
    pub(super) fn load(&mut self) -> anyhow::Result<(Plan, Option<Resumption>)> {
        let Some(path) = &self.resume else { return Ok((self.plan.load()?, None)) };
        let earlier = result_source::load(path)?;
        let source = path.to_string_lossy().into();
        let plan =
            self.plan.apply_to(&Original::Saved { source, plan: earlier.plan.clone().into() })?;
        (self.repeat, self.earlier_labels) = (earlier.run.repeats, earlier.run.labels.clone());
        let resumption = Resumption::new(earlier, &plan)?;
        Ok((plan, Some(resumption)))
    }

    fn only(&self) -> Vec<String> {
        self.only.iter().map(|name| name.trim().into()).collect()
    }

    /// Refuses commands that were not allowed and writes into a dataset. Returns the folder for the
    /// results.
    pub(super) fn check_and_choose_folder(&self, plans: &[&Plan]) -> anyhow::Result<PathBuf> {
        let mut commands = plans.iter().flat_map(|plan| plan.commands());
        if let Some(command) = commands.next().filter(|_| !self.allow_commands) {
            bail!(
                "the plan's events run commands on this machine, such as {command:?}; read them \
                 all, and pass --allow-commands"
            );
        }
        plans[0].needed_for(&self.only()).context("--only")?;
        let out = self.out.clone().unwrap_or_else(|| fresh_folder(&plans[0].name));
        check_outside_datasets(plans, &out)?;
        watching(&out, || free_if_nothing_ran(&out));
        Ok(out)
    }

    /// With those of a resumed result, once `load` has opened it.
    pub(super) fn labels(&self) -> anyhow::Result<Labels> {
        let mut labels = self.earlier_labels.clone();
        labels.0.extend(Labels::parse(&self.label).context("--label")?.0);
        Ok(labels)
    }

    pub(super) fn settings(&self) -> anyhow::Result<Settings> {
        let words: Vec<_> =
            std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
        Ok(Settings {
            labels: self.labels()?,
            repeats: self.repeat,
            only: self.only(),
            keep: self.keep,
            command: format!("stallbench {}", shlex::try_join(words.iter().map(String::as_str))?),
            join_timeout: self.join_timeout,
            node_timeout: self.node_timeout,
            stall_timeout: self.stall_timeout,
        })
    }
}
