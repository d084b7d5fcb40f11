//! `--metrics`: serves a run's live figures to Prometheus.

mod address;
mod page;
mod server;

use std::net::SocketAddr;

use anyhow::Context;
use stallbench_results::result::Labels;

pub use server::MetricsServer;

#[derive(clap::Args)]
pub struct MetricsArgs {
    /// Serves /metrics for Prometheus during the run. It listens on loopback unless you give a host
    #[arg(long, value_name = "[HOST:]PORT", value_parser = address::parse)]
    metrics: Option<SocketAddr>,
}

impl MetricsArgs {
    pub fn serve(&self, labels: Labels) -> anyhow::Result<Option<MetricsServer>> {
        let serve = |address| {
            MetricsServer::start(address, labels)
                .with_context(|| format!("--metrics: can't listen on {address}"))
        };
        self.metrics.map(serve).transpose()
    }
}
