//! `stallbench trend`

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::{Context, bail};
use rayon::prelude::*;
use stallbench_common::text::{abridge, grouped, suggest};
use stallbench_results::analysis::trend::{MOST_RUNS, Reference, Trend, TrendRun};
use stallbench_results::report::{html, trend};
use stallbench_results::result::{Labels, RESULT_FILE, ResultHead, RunResult, SWEEP_FILE, to_json};
use walkdir::WalkDir;

use super::format::{Format, FormatArgs};
use super::quantities::percentage;
use crate::accept::AcceptArgs;
use crate::exit::Exit;
use crate::output::emit;
use crate::result_source;

const DEEPEST: usize = 8;
const MOST_ENTRIES: usize = 1_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// Results, or folders that are searched for results at any depth
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// Takes only the results of the plan with this name
    #[arg(long, value_name = "NAME")]
    plan: Option<String>,
    /// Takes only the results whose target had this path
    #[arg(long, value_name = "DIR")]
    target: Option<PathBuf>,
    /// Takes only the results that have this label. May be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    label: Vec<String>,
    /// Lists only changes of at least this size
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = percentage)]
    min_change: f64,
    #[command(flatten)]
    accept: AcceptArgs,
    #[command(flatten)]
    format: FormatArgs,
}

type Found = (PathBuf, ResultHead);

/// A change still exits 0, because judging is the job of `compare` and `check`.
pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let (mut found, mut unreadable) = (Vec::new(), Vec::new());
    let files = result_files(&args.folders, &mut unreadable)?;
    let heads: Vec<_> =
        files.into_par_iter().map(|file| (result_source::load_head(&file), file)).collect();
    for (head, file) in heads {
        match head {
            Ok(head) => found.push((file, head)),
            Err(error) => unreadable.push(error.to_string()),
        }
    }
    if found.is_empty() {
        let cause = unreadable.first().map_or("the points of sweeps don't count", String::as_str);
        bail!("there is no result in or below {:?}; {cause}", args.folders[0]);
    }
    let found = args.select(found)?;
    let load = |file: &PathBuf| -> anyhow::Result<RunResult> {
        let mut result = result_source::load(file)?;
        args.accept.add_to_result(&mut result).with_context(|| format!("{file:?}"))?;
        Ok(result)
    };
    let mut valid = found.iter().rev().filter(|(_, head)| head.status.is_valid()).peekable();
    let newest =
        valid.peek().map(|(file, _)| file).context("every run was invalid or interrupted")?;
    let reference =
        load(newest).or_else(|error| valid.find_map(|(file, _)| load(file).ok()).ok_or(error))?;
    let reference = Reference::new(reference);
    let read =
        |(file, _): &Found| Ok(TrendRun::of(file.display().to_string(), &load(file)?, &reference));
    let (mut runs, mut files) = (Vec::new(), Vec::new());
    let all: Vec<anyhow::Result<_>> = found.par_iter().map(read).collect();
    for (run, (file, _)) in all.into_iter().zip(&found) {
        files.extend(run.is_ok().then_some(file));
        runs.extend(run.map_err(|error| unreadable.push(format!("{error:#}"))));
    }
    let mut trend = Trend { unreadable, ..Trend::new(&reference, runs, args.min_change) };
    trend.explain(|run| result_source::load(files[run]))?;
    emit(&match args.format.chosen() {
        Format::Json => to_json(&trend),
        Format::Html => html::trend(&trend),
        Format::Text => trend::text(&trend),
    })?;
    Ok(Exit::Success)
}

/// A sweep's points did different work, so its folder is not entered.
fn result_files(folders: &[PathBuf], unreadable: &mut Vec<String>) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for folder in folders {
        folder.metadata().with_context(|| format!("can't read {folder:?}"))?;
        let entries = WalkDir::new(folder).follow_links(true).max_depth(DEEPEST).into_iter();
        let is_sweep = |entry: &walkdir::DirEntry| {
            entry.file_type().is_dir() && entry.path().join(SWEEP_FILE).exists()
        };
        for (count, entry) in entries.filter_entry(|entry| !is_sweep(entry)).enumerate() {
            match entry {
                Ok(entry)
                    if entry.file_type().is_file()
                        && (entry.depth() == 0 || entry.file_name() == RESULT_FILE) =>
                {
                    files.push(entry.into_path());
                }
                Err(error) if error.loop_ancestor().is_none() => unreadable.push(error.to_string()),
                _ => {}
            }
            if files.len() > MOST_RUNS || count > MOST_ENTRIES {
                bail!(
                    "{folder:?} takes it past the limit of {} results among {} names; give fewer folders",
                    grouped(MOST_RUNS as u64),
                    grouped(MOST_ENTRIES as u64)
                );
            }
        }
    }
    Ok(files)
}

impl Args {
    /// The runs of one plan on one system, each once, and the oldest first.
    fn select(&self, mut found: Vec<Found>) -> anyhow::Result<Vec<Found>> {
        let names = |found: &[Found]| {
            Vec::from_iter(BTreeSet::from_iter(
                found.iter().map(|(_, head)| head.plan.name.clone()),
            ))
        };
        if let Some(name) = self.plan.as_ref().filter(|name| !names(&found).contains(name)) {
            bail!("no result is of the plan `{name}`; {}", suggest(name, &names(&found)));
        }
        let labels = Labels::parse(&self.label).context("--label")?;
        let target = self
            .target
            .as_ref()
            .map(|path| [path.clone(), path.canonicalize().unwrap_or_default()]);
        found.retain(|(_, ResultHead { run, plan, .. })| {
            let uses = |paths: &[PathBuf; 2]| {
                plan.used_paths().iter().any(|used| paths.contains(&used.into()))
            };
            self.plan.as_ref().is_none_or(|name| *name == plan.name)
                && run.labels.includes(&labels)
                && target.as_ref().is_none_or(uses)
        });
        match &names(&found)[..] {
            [] => bail!("no result has that --label and --target"),
            [_] => {}
            several => bail!(
                "these are results of the plans {}; choose one with --plan",
                abridge(several, 6)
            ),
        }
        found.sort_by_cached_key(|(file, head)| (head.run.started_at.clone(), file.clone()));
        let mut seen = HashSet::new();
        found.retain(|(_, head)| seen.insert(head.run.id.clone()));

        // A move to another system is a change worth finding. Two in turns would look like noise.
        let valid = found.iter().filter(|(_, head)| head.status.is_valid());
        let mut systems = Vec::from_iter(valid.map(|(_, head)| head.plan.used_paths().join(" + ")));
        systems.dedup();
        let distinct = Vec::from_iter(BTreeSet::from_iter(&systems));
        if distinct.len() < systems.len() {
            bail!(
                "the runs take turns on {}; choose one with --target or --label",
                abridge(&distinct, 4)
            );
        }
        Ok(found)
    }
}
