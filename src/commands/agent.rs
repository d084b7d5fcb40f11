//! `stallbench agent`

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use stallbench_agent::{AgentError, AgentOptions};
use stallbench_common::layout::bucket_url;
use stallbench_common::plan::check_url;
use stallbench_common::token::Token;
use stallbench_common::units::Span;

use crate::exit::Exit;
use crate::output::print_error;
use crate::watchdog::watching;
use crate::{signals, token_source};

#[derive(clap::Args)]
pub struct Args {
    /// The coordinator's address. If you list several with commas, they are tried in turn
    #[arg(long, value_name = "HOST:PORT", required = true, value_delimiter = ',', value_parser = host_and_port)]
    join: Vec<String>,
    /// This node's name in results [default: the host name]
    #[arg(long)]
    name: Option<String>,
    /// Confines the agent to this folder or s3://BUCKET/PREFIX. May be repeated
    #[arg(long, value_name = "DIR")]
    root: Vec<PathBuf>,
    /// Waits for the next run after each one, and does not exit. Needs --root
    #[arg(long, requires = "root")]
    stay: bool,
    /// Reads the token from a file instead of STALLBENCH_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Reads the token from standard input, and exits when standard input closes
    #[arg(long, conflicts_with_all = ["token_file", "stay"])]
    attached: bool,
    /// How long to keep trying to reach the coordinator
    #[arg(long, value_name = "TIME", default_value = "5m")]
    join_timeout: Span,
    /// For launchers: the address that this node was reached from, tried first if --join has it
    #[arg(long, value_name = "IP", hide = true)]
    prefer: Option<String>,
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(text.into()),
        _ => Err("write HOST:PORT, as in login1:7447 or [fd00::1]:7447"),
    }
}

/// Moves the `preferred` address to the front. ssh and Slurm pass an empty one if they don't know
/// it.
fn in_order(mut join: Vec<String>, preferred: Option<&str>) -> Vec<String> {
    if let Some(preferred) = preferred.and_then(|text| text.parse::<IpAddr>().ok()) {
        let is_preferred = |address: SocketAddr| address.ip() == preferred.to_canonical();
        join.sort_by_key(|address| !address.parse().is_ok_and(is_preferred));
    }
    join
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let canonical = |root: &PathBuf| match bucket_url(root) {
        Some(url) => {
            check_url(url).map(|()| root.clone()).map_err(|cause| anyhow!("--root: {cause}"))
        }
        None => watching(root, || root.canonicalize())
            .with_context(|| format!("can't use --root {root:?}")),
    };
    let options = AgentOptions {
        roots: args.root.iter().map(canonical).collect::<Result<_, _>>()?,
        token: if args.attached {
            token_from_stdin()?
        } else {
            token_source::read(args.token_file.as_deref())?
        },
        join: in_order(args.join, args.prefer.as_deref()),
        name: args.name.unwrap_or_else(stallbench_agent::hostname),
        stay: args.stay,
        join_timeout: args.join_timeout.0,
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let shutdown = signals::watch()?;
        if args.attached {
            let shutdown = shutdown.clone();
            std::thread::Builder::new().spawn(move || {
                let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
                shutdown.cancel();
            })?;
        }
        anyhow::Ok(stallbench_agent::serve(&options, &shutdown).await)
    })?;
    // Don't wait for a name lookup that is still running.
    runtime.shutdown_background();
    Ok(match outcome {
        Ok(()) => Exit::Success,
        Err(AgentError::Interrupted) => Exit::Interrupted,
        Err(error) => {
            print_error(&error.to_string());
            Exit::Invalid
        }
    })
}

fn token_from_stdin() -> anyhow::Result<Token> {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line).context("can't read the token from standard input")?;
    line.parse().map_err(|cause| anyhow!("standard input: {cause}"))
}
