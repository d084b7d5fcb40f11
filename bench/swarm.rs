//! Many agents in one process, each with its own TLS connection: `swarm ADDRESS FIRST COUNT`.

use std::time::Duration;

use anyhow::{Result, bail};
use stallbench_agent::AgentOptions;
use stallbench_common::token::{TOKEN_VARIABLE, Token};
use tokio::task::JoinSet;

/// Real agents have CPUs of their own. These share one thread, and if all joined at once, the first
/// would fall silent behind the others' handshakes.
const JOIN_SPACING: Duration = Duration::from_millis(3);

pub fn serve(arguments: &[String]) -> Result<()> {
    let [address, first, count] = arguments else { bail!("swarm ADDRESS FIRST COUNT") };
    let token: Token = std::env::var(TOKEN_VARIABLE)?.parse().map_err(anyhow::Error::msg)?;
    let numbers = (first.parse::<usize>()?..).take(count.parse()?);
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut agents = JoinSet::new();
        for number in numbers {
            let options = AgentOptions {
                join: vec![address.clone()],
                name: format!("n{number}"),
                token: token.clone(),
                roots: Vec::new(),
                stay: false,
                join_timeout: Duration::from_secs(60),
            };
            agents.spawn(async move {
                tokio::time::sleep(JOIN_SPACING * number as u32).await;
                stallbench_agent::serve(&options, &Default::default()).await
            });
        }
        Ok(agents.join_all().await.into_iter().collect::<Result<(), _>>()?)
    })
}
