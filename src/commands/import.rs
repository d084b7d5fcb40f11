//! `stallbench import`

use std::path::PathBuf;

use anyhow::Context;
use stallbench_common::text::{printable, read_file};
use stallbench_import::{self as import, PlanBuilder, Ranks};

use super::profile::{TraceArgs, translate_trace};
use crate::emit;
use crate::exit::Exit;

const MAX_JOB_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    source: Source,
    /// Leaves out, with a warning, the options that can't be translated
    #[arg(long, global = true)]
    lenient: bool,
}

#[derive(clap::Subcommand)]
enum Source {
    /// From a fio job file
    Fio {
        /// The job file
        file: PathBuf,
    },
    /// From an ior command line
    Ior(CommandArgs),
    /// From an mdtest command line
    Mdtest(CommandArgs),
    /// From a DLIO or MLPerf Storage workload file
    Dlio {
        /// The workload file, in YAML
        file: PathBuf,
        #[command(flatten)]
        ranks: RankArgs,
    },
    /// From a trace of a real job, made with `strace -f`
    Strace(TraceArgs),
}

#[derive(clap::Args)]
struct CommandArgs {
    #[command(flatten)]
    ranks: RankArgs,
    /// The flags, or the whole command with its mpirun or srun
    #[arg(last = true, required = true)]
    flags: Vec<String>,
}

#[derive(clap::Args)]
struct RankArgs {
    /// The job's MPI ranks, on all nodes together
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    ranks: Option<u64>,
    /// How many nodes they run on
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    nodes: Option<u64>,
}

impl From<RankArgs> for Ranks {
    fn from(args: RankArgs) -> Self {
        Self { total: args.ranks, nodes: args.nodes, per_node: None }
    }
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let read = |file: &PathBuf| {
        read_file(file, MAX_JOB_BYTES).with_context(|| format!("can't read {file:?}"))
    };
    let builder = match args.source {
        Source::Fio { file } => {
            import::fio::translate(&file, &read(&file)?, &|name| std::env::var(name).ok())?
        }
        Source::Ior(CommandArgs { ranks, flags }) => {
            import::ior::translate(&flags, ranks.into(), &|script| {
                read_file(script, MAX_JOB_BYTES)
            })?
        }
        Source::Mdtest(CommandArgs { ranks, flags }) => {
            import::mdtest::translate(&flags, ranks.into())?
        }
        Source::Dlio { file, ranks } => {
            import::dlio::translate(&file, &read(&file)?, ranks.into())?
        }
        Source::Strace(trace) => translate_trace(trace)?,
    };
    print_plan(builder, args.lenient)
}

pub fn print_plan(builder: PlanBuilder, lenient: bool) -> anyhow::Result<Exit> {
    let imported = builder.finish(lenient)?;
    imported.warnings.iter().for_each(|warning| tracing::warn!("{}", printable(warning)));
    emit(&imported.plan)?;
    Ok(Exit::Success)
}
