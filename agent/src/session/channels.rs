//! Serves a coordinator in the same process, through a pair of channels.

use stallbench_proto::{ToAgent, ToCoordinator};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;

use super::run::{Joined, run};
use super::{AgentError, Environment};

/// Serves one run. The first message on `outgoing` is the agent's `Hello`.
pub async fn serve_channels(
    environment: Environment,
    outgoing: UnboundedSender<ToCoordinator>,
    mut incoming: UnboundedReceiver<ToAgent>,
    shutdown: &CancellationToken,
) -> Result<(), AgentError> {
    // If the coordinator is gone, that shows as a missing welcome.
    let _ = outgoing.send(environment.hello());
    let first = shutdown.run_until_cancelled(incoming.recv()).await;
    let Some(ToAgent::Welcome(welcome)) = first.ok_or(AgentError::Interrupted)? else {
        return Err(AgentError::Refused("it sent no welcome".into()));
    };
    let incoming = UnboundedReceiverStream::new(incoming).map(Ok);
    run(Joined { outgoing, incoming, welcome }, environment, shutdown).await
}
