//! Builds one plan from the command line's PLAN, `--set`, `--target`, `--limits` and `--accept`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use stallbench_common::layout::bucket_url;
use stallbench_common::plan::{
    Draft, Epoch, Kind, MAIN_TARGET, MAX_PLAN_BYTES, NULL_TARGET, Plan, check_url, presets,
};
use stallbench_common::text::{read_file, suggest};
use stallbench_import::{FileKind, refuse_other_kind};
use stallbench_results::result;

use crate::accept::AcceptArgs;
use crate::limit_source::LimitArgs;
use crate::result_source;
use crate::tool::Tool;
use crate::watchdog::watching;

#[derive(clap::Args)]
pub struct PlanArgs {
    /// A plan file, the name of a preset, or a saved result whose plan is used again
    #[arg(required = true)]
    plan: Option<PathBuf>,
    /// The folder or s3://BUCKET/PREFIX in which the I/O is done. Put NAME= before it for a target
    /// other than `main`. May be repeated [default: the plan's path, or else the current folder]
    #[arg(long, value_name = "[NAME=]DIR")]
    target: Vec<String>,
    /// Overrides one key of the plan, as in `save.count=10`, `target.main.shared=false` or
    /// `seed=7`. `'*.direct=true'` sets a key in every workload that has it, and an empty value
    /// restores the default. May be repeated
    #[arg(long, value_name = "WORKLOAD.KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    accept: AcceptArgs,
    /// Stands in for the file or preset that `plan` would name.
    #[arg(skip)]
    given: Option<Original>,
}

/// A plan before any override. It is kept because a pipe can be read only once.
#[derive(Clone)]
pub enum Original {
    Text { source: String, text: String },
    Saved { source: String, plan: Box<Plan> },
}

impl PlanArgs {
    pub fn name(&self) -> String {
        self.plan.as_deref().unwrap_or("".as_ref()).to_string_lossy().into()
    }

    pub fn use_text(&mut self, source: String, text: String) {
        self.given = Some(Original::Text { source, text });
    }

    pub fn load(&self) -> anyhow::Result<Plan> {
        self.apply_to(&self.read()?)
    }

    pub fn apply_to(&self, original: &Original) -> anyhow::Result<Plan> {
        let mut plan = self.vary(original, &[])?;
        self.limits.add_to(&mut plan)?;
        Ok(plan)
    }

    /// Gives the plans of a sweep the limits of `--limits`.
    pub fn share_limits<'a>(
        &self,
        mut plans: impl Iterator<Item = &'a mut Plan>,
    ) -> anyhow::Result<()> {
        let Some(first) = plans.next() else { return Ok(()) };
        self.limits.add_to(first)?;
        for plan in plans {
            (plan.limits, plan.scaled_limits) = (first.limits.clone(), first.scaled_limits.clone());
        }
        Ok(())
    }

    /// The plan after `--set` and then `assignments`, without `--limits`. Every target in use gets
    /// an absolute path, since agents have other working folders.
    pub fn vary(&self, original: &Original, assignments: &[String]) -> anyhow::Result<Plan> {
        let mut draft = match original {
            Original::Text { source, text } => Draft::from_toml(source, text)?,
            Original::Saved { source, plan } => Draft::from_plan(source, plan),
        };
        self.set.iter().chain(assignments).try_for_each(|assignment| draft.set(assignment))?;
        let names: Vec<_> = self.target.iter().map(|text| split_target(text).0).collect();
        let mut plan = draft.finish(&names)?;
        if plan.name.is_empty() {
            let stem = self.plan.as_deref().and_then(Path::file_stem);
            plan.name = stem.unwrap_or_default().to_string_lossy().into();
        }
        let main = plan.targets.entry(MAIN_TARGET.into()).or_default();
        if main.all_paths().is_empty() {
            main.path = Some(".".into());
        }
        for workload in &mut plan.workloads {
            if let Kind::Epoch(Epoch { dataset: Some(path), .. }) = &mut workload.kind {
                *path = absolute(path)?;
            }
        }
        retarget(&mut plan, &self.target)?;
        self.accept.add_to_plan(&mut plan)?;
        Ok(plan)
    }

    pub fn read(&self) -> anyhow::Result<Original> {
        if let Some(given) = &self.given {
            return Ok(given.clone());
        }
        let path = self.plan.as_ref().context("give a plan")?;
        let name = path.to_string_lossy();
        let files = [result::RESULT_FILE, result::SWEEP_FILE];
        let is_result = watching(path, || files.iter().any(|file| path.join(file).is_file()))
            || path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        // A preset wins over a folder of the same name, which often holds that preset's results.
        match presets::find(&name).filter(|_| !path.is_file()) {
            Some(preset) => {
                Ok(Original::Text { source: format!("preset {}", preset.name), text: preset.text })
            }
            None if is_result => Ok(Original::Saved {
                source: name.into(),
                plan: result_source::load(path)?.plan.into(),
            }),
            None if Tool::named(&name).is_some() && !path.is_file() => {
                bail!("give {name}'s flags after `--`, as in `stallbench run {name} -- FLAGS`")
            }
            None if path.exists() => {
                refuse_other_kind(path, &[FileKind::Plan])?;
                let text = read_file(path, MAX_PLAN_BYTES)
                    .with_context(|| format!("can't read the plan {path:?}"))?;
                Ok(Original::Text { source: name.into(), text })
            }
            None => {
                let names: Vec<_> = presets::all().into_iter().map(|preset| preset.name).collect();
                bail!("there is no plan file or preset `{name}`; {}", suggest(&name, &names))
            }
        }
    }
}

/// The plan for the second system of `--versus`. Each value is written as for `--target`, or as
/// `dataset:WORKLOAD=DIR` for that system's copy of a user's dataset.
pub fn versus_plan(plan: &Plan, values: &[String]) -> anyhow::Result<Plan> {
    let places: Vec<_> = plan.workloads.iter().map(result::disclosure_key).collect();
    let moved: Vec<_> = values.iter().map(|text| split_target(text)).collect();
    for (index, (name, _)) in moved.iter().enumerate() {
        if !places.iter().any(|place| place == name) {
            bail!(
                "no workload uses `{name}`; write NAME=DIR, and for NAME {}",
                suggest(name, &places)
            );
        }
        if moved[..index].iter().any(|(earlier, _)| earlier == name) {
            bail!("`{name}` is given twice, but a run compares only two systems");
        }
    }
    let mut plan_b = plan.clone();
    for (workload, place) in plan_b.workloads.iter_mut().zip(&places) {
        match (moved.iter().find(|(name, _)| name == place), &mut workload.kind) {
            (Some((_, path)), Kind::Epoch(Epoch { dataset: Some(dataset), .. })) => {
                *dataset = absolute(path.as_ref())?
            }
            (Some((_, path)), _) => {
                plan_b.targets.entry(place.clone()).or_default().set_paths(vec![path.into()])
            }
            (None, _) => tracing::warn!(
                "{} uses the same storage on both sides; move it with --versus {place}=DIR",
                workload.common.name
            ),
        }
    }
    retarget(&mut plan_b, &[])?;
    Ok(plan_b)
}

/// Splits `[NAME=]DIR`. Text before `=` that contains a `/` is part of the path.
pub fn split_target(text: &str) -> (&str, &str) {
    text.split_once('=').filter(|(name, _)| !name.contains('/')).unwrap_or((MAIN_TARGET, text))
}

/// Applies `[NAME=]DIR` values, and makes every target's path absolute.
pub fn retarget(plan: &mut Plan, values: &[String]) -> anyhow::Result<()> {
    let used: Vec<String> =
        plan.workloads.iter().flat_map(|w| w.targets()).map(Into::into).collect();
    let mut given = BTreeMap::<_, Vec<PathBuf>>::new();
    for (name, path) in values.iter().map(|text| split_target(text)) {
        given.entry(name).or_default().push(path.into());
    }
    for (name, paths) in given {
        if paths.len() > 1 && plan.target(name).paths.is_empty() {
            bail!(
                "the target `{name}` is given twice; name a second one as NAME=DIR, or deal the \
                 ranks over both with --set target.{name}.paths=DIR,DIR"
            );
        }
        // Ignoring an unused name would silently measure some other folder.
        if !used.is_empty() && !used.iter().any(|used| used == name) {
            bail!("no workload uses the target `{name}`; {}", suggest(name, &used));
        }
        plan.targets.entry(name.into()).or_default().set_paths(paths);
    }
    for (name, target) in &mut plan.targets {
        if target.all_paths().is_empty() && used.contains(name) {
            bail!("the target `{name}` has no `path`; give it one, or pass --target {name}=DIR")
        }
        for path in target.path.iter_mut().chain(&mut target.paths) {
            if let Some(url) = bucket_url(path) {
                check_url(url)
                    .map_err(anyhow::Error::msg)
                    .with_context(|| format!("target `{name}`"))?;
            } else if path.as_os_str() != NULL_TARGET {
                *path = absolute(path).with_context(|| format!("target `{name}`"))?;
            }
        }
    }
    Ok(())
}

fn absolute(path: &Path) -> anyhow::Result<PathBuf> {
    match path.to_string_lossy() {
        text if text.contains("://") => {
            bail!(
                "{path:?} is a URL; a target is a folder or s3://BUCKET/PREFIX, and a dataset is \
                 a folder"
            )
        }
        text if text.starts_with('~') => {
            bail!("{path:?}: `~` is not expanded here; write the whole path")
        }
        _ => {}
    }
    let path = std::path::absolute(path).with_context(|| format!("can't use the path {path:?}"))?;
    path.to_str().with_context(|| {
        format!("{path:?} is not UTF-8; reach it through a link with a plain name")
    })?;
    Ok(path)
}
