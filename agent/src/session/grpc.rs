//! Serves a coordinator over gRPC, and joins again after each run if the agent stays.

use std::time::Duration;

use stallbench_proto::wire::CoordinatorMessage;
use stallbench_proto::wire::coordinator_client::CoordinatorClient;
use stallbench_proto::{MAX_MESSAGE_BYTES, ToAgent, ToCoordinator};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use tonic::{Code, Streaming};

use super::run::{Joined, run};
use super::{AgentError, AgentOptions, Environment, dial};

/// The pause before joining again, after a run or a failed attempt.
const REJOIN_PAUSE: Duration = Duration::from_secs(1);
const WELCOME_TIMEOUT: Duration = Duration::from_secs(30);

type GrpcJoined = Joined<Streaming<CoordinatorMessage>>;

/// Serves one run or, with `stay`, every run until `shutdown`.
pub async fn serve(options: &AgentOptions, shutdown: &CancellationToken) -> Result<(), AgentError> {
    let mut last_refusal = String::new();
    loop {
        match serve_one_run(options, shutdown).await {
            outcome if !options.stay || shutdown.is_cancelled() => return outcome,
            Ok(()) => {
                tracing::info!("the run is over; waiting for the next");
                last_refusal.clear();
            }
            Err(AgentError::Unreachable { .. }) => {}
            // The same refusal recurs every second while that run lasts, so log it only once.
            Err(error @ (AgentError::Refused(_) | AgentError::WrongToken { .. })) => {
                if std::mem::replace(&mut last_refusal, error.to_string()) != last_refusal {
                    tracing::warn!("{error}");
                }
            }
            Err(error) => tracing::warn!("{error}"),
        }
        shutdown.run_until_cancelled(sleep(REJOIN_PAUSE)).await;
    }
}

async fn serve_one_run(
    options: &AgentOptions,
    shutdown: &CancellationToken,
) -> Result<(), AgentError> {
    let joined = shutdown.run_until_cancelled(join(options)).await;
    let (Joined { outgoing, incoming, welcome }, environment) =
        joined.ok_or(AgentError::Interrupted)??;
    tracing::info!("joined as {}", options.name);
    let incoming = incoming.map_while(Result::ok).map(ToAgent::try_from);
    run(Joined { outgoing, incoming, welcome }, environment, shutdown).await
}

/// Retries, because a coordinator that is overloaded or just exiting may drop a connection that it
/// had accepted.
async fn join(options: &AgentOptions) -> Result<(GrpcJoined, Environment), AgentError> {
    let deadline = Instant::now() + options.join_timeout;
    loop {
        let channel = dial::connect(options, deadline).await?;
        let environment = Environment::system(options.name.clone(), options.roots.clone());
        match send_hello(options, channel, environment.hello()).await {
            Err(AgentError::Unreachable { .. }) if Instant::now() < deadline => {
                sleep(REJOIN_PAUSE).await
            }
            outcome => return outcome.map(|joined| (joined, environment)),
        }
    }
}

/// Opens the stream with `hello`, and waits for the coordinator's welcome.
async fn send_hello(
    options: &AgentOptions,
    channel: Channel,
    hello: ToCoordinator,
) -> Result<GrpcJoined, AgentError> {
    let mut client = CoordinatorClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let (outgoing, queued) = mpsc::unbounded_channel();
    outgoing.send(hello).expect("the receiver is still here");
    let first_message = async {
        let queued = UnboundedReceiverStream::new(queued).map(Into::into);
        let mut incoming = client.join(queued).await?.into_inner();
        Ok::<_, tonic::Status>((incoming.message().await?.map(ToAgent::try_from), incoming))
    };
    match timeout(WELCOME_TIMEOUT, first_message).await {
        Ok(Ok((Some(Ok(ToAgent::Welcome(welcome))), incoming))) => {
            Ok(Joined { outgoing, incoming, welcome })
        }
        Ok(Err(status)) if status.code() == Code::FailedPrecondition => {
            Err(AgentError::Refused(status.message().into()))
        }
        _ => Err(AgentError::Unreachable {
            address: options.join.join(" or "),
            cause: "it sent no welcome".into(),
        }),
    }
}
