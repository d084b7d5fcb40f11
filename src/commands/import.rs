//! `stallbench import`

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use stallbench_common::text::printable;
use stallbench_import::{
    self as import, FileKind, PlanBuilder, Ranks, read_job, refuse_other_kind,
};

use super::launch::node_count;
use crate::exit::Exit;
use crate::output::emit;
use crate::tool::{Tool, variable, watching_job};
use crate::watchdog::watching;

const TRACE_BUFFER_BYTES: usize = 256 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    source: Source,
    /// Leaves out the options that can't be translated, and warns about each
    #[arg(long, global = true)]
    lenient: bool,
}

#[derive(clap::Subcommand)]
enum Source {
    /// Translates a fio job file or command line
    Fio {
        /// The job file
        #[arg(required_unless_present = "flags", conflicts_with = "flags")]
        file: Option<PathBuf>,
        /// How many nodes run the job
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = node_count)]
        nodes: usize,
        /// fio's flags and job files, or the whole command
        #[arg(last = true)]
        flags: Vec<String>,
    },
    /// Translates an ior command line
    Ior(CommandArgs),
    /// Translates an mdtest command line
    Mdtest(CommandArgs),
    /// Translates a configuration file of the IO500
    Io500 {
        /// The io500.ini
        file: PathBuf,
        #[command(flatten)]
        ranks: RankArgs,
    },
    /// Translates a workload file of DLIO or MLPerf Storage
    Dlio {
        /// The workload file, in YAML
        file: PathBuf,
        #[command(flatten)]
        ranks: RankArgs,
    },
    /// Translates a command line of MLPerf Storage's kv-cache.py
    KvCache(CommandArgs),
    /// Makes a plan from a trace of a real job, recorded with `strace -f`
    Strace(TraceArgs),
}

#[derive(clap::Args)]
struct CommandArgs {
    #[command(flatten)]
    ranks: RankArgs,
    /// The tool's flags, or its whole command line, which may start with mpirun or srun
    #[arg(last = true, required = true)]
    flags: Vec<String>,
}

#[derive(clap::Args)]
struct RankArgs {
    /// The number of MPI ranks in the job, on all nodes together
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    ranks: Option<u64>,
    /// The number of nodes that the job runs on
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    nodes: Option<u64>,
}

impl From<RankArgs> for Ranks {
    fn from(args: RankArgs) -> Self {
        Self { total: args.ranks, nodes: args.nodes, ..Self::default() }
    }
}

#[derive(clap::Args)]
struct TraceArgs {
    /// The trace, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    filter: TraceFilter,
}

#[derive(clap::Args)]
pub struct TraceFilter {
    /// Counts only the files below this folder. May be repeated
    #[arg(long, value_name = "DIR")]
    pub under: Vec<PathBuf>,
}

impl TraceFilter {
    /// Each `--under` folder as typed, as an absolute path and with links resolved, since a trace
    /// may use any of them.
    pub fn spellings(&self) -> Vec<PathBuf> {
        let spellings = |dir: &PathBuf| {
            [Ok(dir.clone()), std::path::absolute(dir), watching(dir, || dir.canonicalize())]
        };
        self.under.iter().flat_map(spellings).flatten().collect()
    }

    pub fn translate(&self, trace: impl Read, name: &str) -> anyhow::Result<PlanBuilder> {
        let trace = BufReader::with_capacity(TRACE_BUFFER_BYTES, trace);
        import::strace::translate(trace, &self.spellings())
            .map_err(|error| anyhow!("{name} {error}"))
    }
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let builder = match args.source {
        Source::Fio { file: Some(file), nodes, .. } => {
            let job = read_job(&file, FileKind::Fio)?;
            watching_job(|| import::fio::translate_file(&file, &job, nodes as u64, &variable))?
        }
        Source::Fio { file: None, nodes, flags } => {
            Tool::Fio.translate(&flags, Ranks { nodes: Some(nodes as u64), ..Ranks::default() })?
        }
        Source::Ior(CommandArgs { ranks, flags }) => Tool::Ior.translate(&flags, ranks.into())?,
        Source::Mdtest(CommandArgs { ranks, flags }) => {
            Tool::Mdtest.translate(&flags, ranks.into())?
        }
        Source::Io500 { file, ranks } => {
            let job = read_job(&file, FileKind::Io500)?;
            watching_job(|| import::io500::translate(&file, &job, ranks.into()))?
        }
        Source::Dlio { file, ranks } => {
            let job = read_job(&file, FileKind::Dlio)?;
            watching_job(|| import::dlio::translate(&file, &job, ranks.into()))?
        }
        Source::KvCache(CommandArgs { ranks, flags }) => {
            let read = |file: &Path| read_job(file, FileKind::KvCacheConfig);
            watching_job(|| import::kv_cache::translate(&flags, ranks.into(), &read))?
        }
        Source::Strace(trace) => translate_trace(trace)?,
    };
    print_plan(builder, args.lenient)
}

fn translate_trace(TraceArgs { file, filter }: TraceArgs) -> anyhow::Result<PlanBuilder> {
    if file == Path::new("-") {
        return filter.translate(io::stdin(), "standard input");
    }
    refuse_other_kind(&file, &[FileKind::Trace, FileKind::TraceSummary])?;
    let trace = File::open(&file).with_context(|| format!("can't read {file:?}"))?;
    filter.translate(trace, &format!("{file:?}"))
}

pub fn print_plan(builder: PlanBuilder, lenient: bool) -> anyhow::Result<Exit> {
    emit(&finish(builder, lenient)?)?;
    Ok(Exit::Success)
}

/// Returns the plan's text, and logs its warnings.
pub fn finish(builder: PlanBuilder, lenient: bool) -> anyhow::Result<String> {
    let imported = builder.finish(lenient)?;
    imported.warnings.iter().for_each(|warning| tracing::warn!("{}", printable(warning)));
    imported.guesses.iter().for_each(|guess| tracing::warn!("guessed {}", printable(guess)));
    Ok(imported.plan)
}
