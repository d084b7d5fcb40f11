//! `stallbench size`

use std::path::PathBuf;

use anyhow::bail;
use clap::value_parser;
use stallbench_common::plan::Model;
use stallbench_common::text::suggest;
use stallbench_common::units::Span;
use stallbench_results::analysis::sizing::{Cluster, Offer, Source, size};
use stallbench_results::report::{html, sizing};
use stallbench_results::result::{RunResult, to_json};

use super::format::{Format, FormatArgs};
use super::quantities::{LARGEST, bytes, number, percentage, rate, seconds, share};
use crate::accept::AcceptArgs;
use crate::exit::Exit;
use crate::output::emit;
use crate::result_source;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// A result.json, or the folder that holds it. Without a result, only the cluster's needs are
    /// shown
    result: Option<PathBuf>,
    /// Uses only the figures of this workload. May be repeated [default: all workloads]
    #[arg(long, value_name = "NAME", requires = "result")]
    workload: Vec<String>,
    #[command(flatten)]
    accept: AcceptArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    offer: OfferArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The planned cluster")]
struct ClusterArgs {
    /// How many GPUs the cluster has
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=LARGEST))]
    gpus: u64,
    /// How many GPUs each node has
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u64).range(1..=LARGEST))]
    gpus_per_node: u64,
    /// The rate at which one GPU reads if it never waits, as in 1.5GB/s [default: as in the
    /// result's epoch]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    read_per_gpu: Option<f64>,
    /// How much to add to the read bandwidth and the open rate, to allow for bursts
    #[arg(long, value_name = "PERCENT", default_value = "50%", value_parser = percentage)]
    headroom: f64,
    /// How many bytes are read from each file that is opened, as in 150kB [default: as in the
    /// result's epoch]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    file_size: Option<f64>,
    /// The size of one checkpoint, as in 5TB
    #[arg(long, value_name = "SIZE", value_parser = bytes, group = "checkpoint")]
    checkpoint_size: Option<f64>,
    /// Takes the size of a checkpoint from this model's weights and optimizer state, as in
    /// llama3-70b
    #[arg(long, value_name = "NAME", value_parser = model, group = "checkpoint")]
    model: Option<Model>,
    /// How long one checkpoint may take, as in 60s
    #[arg(long, value_name = "TIME", value_parser = seconds, requires = "checkpoint")]
    checkpoint_window: Option<f64>,
    /// The training time between two checkpoints, as in 30m
    #[arg(long, value_name = "TIME", value_parser = seconds, requires = "checkpoint")]
    checkpoint_interval: Option<f64>,
    /// The whole job's mean time between failures, as in 8h. It is used to work out the best
    /// checkpoint interval and the work lost to failures
    #[arg(long, value_name = "TIME", value_parser = seconds, requires = "checkpoint")]
    mtbf: Option<f64>,
    /// The time from a failure until the job computes again, as in 10m [default: 0s]
    #[arg(long, value_name = "TIME", requires = "mtbf")]
    restart_time: Option<Span>,
    /// How many checkpoints are kept
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u64).range(1..=LARGEST), requires = "checkpoint")]
    retain: u64,
    /// The GPUs' utilization between checkpoints [default: what the read bandwidth allows]
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    utilization: Option<f64>,
    /// What one GPU costs for an hour, in any currency, as in 2.50
    #[arg(long, value_name = "PRICE", value_parser = number)]
    gpu_hour_price: Option<f64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "A data sheet's figures, in place of a result")]
#[group(conflicts_with = "result")]
struct OfferArgs {
    /// Read bandwidth, as in 80GB/s
    #[arg(long, value_name = "RATE", value_parser = rate)]
    offered_read: Option<f64>,
    /// File opens per second
    #[arg(long, value_name = "N", value_parser = number)]
    offered_opens: Option<f64>,
    /// Write bandwidth, as in 40GB/s
    #[arg(long, value_name = "RATE", value_parser = rate)]
    offered_write: Option<f64>,
    /// Usable space, as in 2PB
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    offered_capacity: Option<f64>,
}

/// A shortfall still exits 0, because judging is the job of `check`.
pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let mut result = args.result.as_deref().map(result_source::load).transpose()?;
    match &mut result {
        Some(result) => args.accept.add_to_result(result)?,
        None if args.accept.is_given() => bail!("--accept needs a result to apply to"),
        None => {}
    }
    let source = match &result {
        Some(result) => Source::Result(result, known_workloads(result, &args.workload)?),
        None => Source::Offer(args.offer.into()),
    };
    let sized = size(args.cluster.into(), &source);
    if sized.cluster.file_size.is_some() && sized.cluster.read_per_gpu.is_none() {
        bail!("--file-size needs --read-per-gpu, or a result with an epoch that has `compute`");
    }
    if sized.needs.is_empty() && sized.idle.is_none() {
        bail!(
            "there is nothing to size; give --read-per-gpu, --checkpoint-size, --model or --utilization, \
             or a result with an epoch that has `compute`"
        );
    }
    emit(&match args.format.chosen() {
        Format::Json => to_json(&sized),
        Format::Html => html::sizing(&sized),
        Format::Text => sizing::text(&sized),
    })?;
    let is_valid = result.is_none_or(|result| result.status.is_valid());
    Ok(if is_valid { Exit::Success } else { Exit::Invalid })
}

fn model(name: &str) -> Result<Model, serde_json::Error> {
    serde_json::from_value(name.trim().to_lowercase().into())
}

fn known_workloads<'a>(result: &RunResult, names: &'a [String]) -> anyhow::Result<&'a [String]> {
    let known = result.plan.workload_names();
    match names.iter().find(|name| !known.contains(name)) {
        Some(name) => bail!("the result has no workload `{name}`; {}", suggest(name, &known)),
        None => Ok(names),
    }
}

impl From<ClusterArgs> for Cluster {
    fn from(args: ClusterArgs) -> Self {
        let of_model = args.model.map(|model| model.shape().checkpoint_bytes() as f64);
        Self {
            gpus: args.gpus,
            gpus_per_node: args.gpus_per_node,
            read_per_gpu: args.read_per_gpu,
            headroom: args.headroom,
            file_size: args.file_size,
            checkpoint_size: args.checkpoint_size.or(of_model),
            mtbf: args.mtbf,
            restart_time: args.restart_time.unwrap_or_default().0.as_secs_f64(),
            checkpoint_window: args.checkpoint_window,
            checkpoint_interval: args.checkpoint_interval,
            retain: args.retain,
            utilization: args.utilization,
            gpu_hour_price: args.gpu_hour_price,
        }
    }
}

impl From<OfferArgs> for Offer {
    fn from(args: OfferArgs) -> Self {
        Self {
            read_throughput: args.offered_read,
            open_rate: args.offered_opens,
            write_throughput: args.offered_write,
            capacity: args.offered_capacity,
        }
    }
}
