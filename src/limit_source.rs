//! `--limits` and `--gpus`, which several commands take.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use stallbench_common::plan::{
    LimitFile, MAX_GPUS, MAX_PLAN_BYTES, Plan, parse_limits, shipped_limits,
};
use stallbench_common::text::{read_file, suggest};
use stallbench_import::{FileKind, refuse_other_kind};

#[derive(clap::Args)]
pub struct LimitArgs {
    /// Takes limits from this file, or from the built-in file of this name (see `stallbench
    /// limits`). May be repeated
    #[arg(long, value_name = "FILE")]
    limits: Vec<PathBuf>,
    /// The number of GPUs in the whole cluster, for limits that grow with that number
    #[arg(long, value_name = "N", requires = "limits", value_parser = clap::value_parser!(u64).range(1..=MAX_GPUS))]
    gpus: Option<u64>,
}

impl LimitArgs {
    pub fn is_given(&self) -> bool {
        !self.limits.is_empty()
    }

    /// A file's limit replaces the plan's of the same name, but never another file's.
    pub fn add_to(&self, plan: &mut Plan) -> anyhow::Result<()> {
        let (mut given, mut scales) = (BTreeMap::new(), false);
        for file in &self.limits {
            let (source, text) = read(file)?;
            let LimitFile { limits, scaled_limits } =
                parse_limits(&source, &text, plan, self.gpus)?;
            for (name, limit) in limits {
                if let Some(earlier) = given.insert(name.clone(), file) {
                    bail!("the limit `{name}` is in both {earlier:?} and {file:?}; keep one");
                }
                plan.scaled_limits.remove(&name);
                plan.limits.insert(name, limit);
            }
            scales |= !scaled_limits.is_empty();
            plan.scaled_limits.extend(scaled_limits);
        }
        if self.gpus.is_some() && !scales {
            tracing::warn!("--gpus changes nothing, since none of these limits depends on it");
        }
        Ok(())
    }
}

/// The name for messages and results, and the text. A file wins over a shipped one of its name.
fn read(path: &Path) -> anyhow::Result<(String, String)> {
    let name = path.to_string_lossy();
    let source = match shipped_limits::find(&name) {
        Some(shipped) if !path.is_file() => return Ok((shipped.name, shipped.text)),
        // A report must not present the user's file as the shipped one.
        Some(_) => format!("./{name}"),
        None if !name.contains(['/', '.']) && !path.exists() => {
            let names = Vec::from_iter(shipped_limits::all().into_iter().map(|file| file.name));
            bail!("there is no file of limits `{name}`; {}", suggest(&name, &names))
        }
        None => name.into(),
    };
    refuse_other_kind(path, &[FileKind::Limits])?;
    let text = read_file(path, MAX_PLAN_BYTES)
        .with_context(|| format!("can't read the limits {path:?}"))?;
    Ok((source, text))
}
