//! The other tools whose command lines `import` and `run` take.

use std::path::Path;

use stallbench_import::{self as import, FileKind, PlanBuilder, Ranks, read_job};

use crate::watchdog::{LOOKUP_LIMIT, Watchdog};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Tool {
    Fio,
    Ior,
    Mdtest,
}

impl Tool {
    pub fn named(name: &str) -> Option<Self> {
        clap::ValueEnum::from_str(name, true).ok()
    }

    pub fn translate(self, flags: &[String], ranks: Ranks) -> anyhow::Result<PlanBuilder> {
        let read_script = |script: &Path| read_job(script, FileKind::IorScript);
        Ok(watching_job(|| match self {
            Self::Fio => {
                let nodes = ranks.nodes.or(ranks.available).unwrap_or(1);
                import::fio::translate_command(flags, nodes, &variable)
            }
            Self::Ior => import::ior::translate(flags, ranks, &read_script),
            Self::Mdtest => import::mdtest::translate(flags, ranks),
        })?)
    }
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// The importers look at the folders and files that a job names.
pub fn watching_job<T>(translate: impl FnOnce() -> T) -> T {
    let _watchdog = Watchdog::start("a path that the job names".into(), LOOKUP_LIMIT);
    translate()
}
