//! From the command line's PLAN, `--set`, `--target` and `--limits` to one plan.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use stallbench_common::plan::{
    Draft, Kind, MAIN_TARGET, MAX_PLAN_BYTES, NULL_TARGET, Plan, parse_limits, presets,
};
use stallbench_common::text::{read_file, suggest};
use stallbench_coordinator::result;

#[derive(clap::Args)]
pub struct PlanArgs {
    /// A plan file, a preset's name, or a saved result whose plan to replay
    plan: PathBuf,
    /// Where the I/O goes: DIR, or NAME=DIR for a named target [default: the current folder]
    #[arg(long, value_name = "[NAME=]DIR")]
    target: Vec<String>,
    /// Overrides one plan value, as in --set save.count=10
    #[arg(long, value_name = "WORKLOAD.KEY=VALUE")]
    set: Vec<String>,
    /// Adds the limits in a file
    #[arg(long, value_name = "FILE")]
    limits: Vec<PathBuf>,
}

impl PlanArgs {
    /// Every target in use gets an absolute path, since agents have other working folders.
    pub fn load(&self) -> anyhow::Result<Plan> {
        let mut draft = self.draft()?;
        self.set.iter().try_for_each(|assignment| draft.set(assignment))?;
        let names: Vec<_> = self.target.iter().map(|text| split_target(text).0).collect();
        let mut plan = draft.finish(&names)?;
        if plan.name.is_empty() {
            plan.name = self.plan.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        self.limits.iter().try_for_each(|file| add_limits(&mut plan, file))?;
        plan.targets.entry(MAIN_TARGET.into()).or_default().path.get_or_insert(".".into());
        for workload in &mut plan.workloads {
            if let Kind::Epoch(stallbench_common::plan::Epoch { dataset: Some(path), .. }) =
                &mut workload.kind
            {
                *path = absolute(path)?;
            }
        }
        retarget(&mut plan, &self.target)?;
        Ok(plan)
    }

    fn draft(&self) -> anyhow::Result<Draft> {
        let (path, name) = (&self.plan, self.plan.to_string_lossy());
        let is_result = path.join(result::RESULT_FILE).is_file()
            || path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        // A folder of results may well bear the name of the preset that filled it.
        match presets::find(&name).filter(|_| !path.is_file()) {
            Some(preset) => Ok(Draft::from_toml(&format!("preset {}", preset.name), &preset.text)?),
            None if is_result => Ok(Draft::from_plan(&name, &result::load(path)?.plan)),
            None if path.exists() => {
                let text = read_file(path, MAX_PLAN_BYTES)
                    .with_context(|| format!("can't read the plan {path:?}"))?;
                Ok(Draft::from_toml(&name, &text)?)
            }
            None => {
                let names: Vec<_> = presets::all().into_iter().map(|preset| preset.name).collect();
                bail!("there is no plan file or preset `{name}`; {}", suggest(&name, &names))
            }
        }
    }
}

pub fn add_limits(plan: &mut Plan, file: &Path) -> anyhow::Result<()> {
    let text = read_file(file, MAX_PLAN_BYTES)
        .with_context(|| format!("can't read the limits {file:?}"))?;
    let limits = parse_limits(&file.to_string_lossy(), &text, plan)?;
    plan.limits.extend(limits);
    Ok(())
}

/// What stands before `=` is a name only if it isn't part of a path.
fn split_target(text: &str) -> (&str, &str) {
    text.split_once('=').filter(|(name, _)| !name.contains('/')).unwrap_or((MAIN_TARGET, text))
}

/// Applies `[NAME=]DIR` values, and makes every target's path absolute.
pub fn retarget(plan: &mut Plan, values: &[String]) -> anyhow::Result<()> {
    let used: Vec<_> = plan
        .workloads
        .iter()
        .filter(|w| w.dataset().is_none())
        .map(|w| w.common.target.clone())
        .collect();
    for (index, (name, path)) in values.iter().map(|text| split_target(text)).enumerate() {
        if values[..index].iter().any(|earlier| split_target(earlier).0 == name) {
            bail!("the target `{name}` is given twice; name a second one as NAME=DIR");
        }
        // Passing it over would silently measure some other folder.
        if !used.is_empty() && !used.iter().any(|used| used == name) {
            bail!("no workload uses the target `{name}`; {}", suggest(name, &used));
        }
        plan.targets.entry(name.into()).or_default().path = Some(path.into());
    }
    for (name, target) in &mut plan.targets {
        match &mut target.path {
            Some(path) if path.as_os_str() != NULL_TARGET => {
                *path = absolute(path).with_context(|| format!("target `{name}`"))?
            }
            None if used.contains(name) => {
                bail!("the target `{name}` has no `path`; give it one, or pass --target {name}=DIR")
            }
            _ => {}
        }
    }
    Ok(())
}

fn absolute(path: &Path) -> anyhow::Result<PathBuf> {
    match path.to_string_lossy() {
        text if text.contains("://") => {
            bail!("{path:?} is a URL, but only folders of mounted filesystems can be measured")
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
