//! The one open port: TLS handshakes, the gRPC service, and a task that listens to each agent.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use stallbench_common::clock::JOINING_PROBES;
use stallbench_common::token::Token;
use stallbench_proto::wire::coordinator_server::{Coordinator, CoordinatorServer};
use stallbench_proto::wire::{AgentMessage, CoordinatorMessage};
use stallbench_proto::{MAX_MESSAGE_BYTES, ToAgent, ToCoordinator, Welcome};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::codegen::BoxStream;
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};
use tonic::{Request, Response, Status, Streaming};

use super::now;
use super::roster::{Member, Roster};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
const BACKLOG: u32 = 8192;
/// Strangers' handshakes in progress beyond the agents', so that they can't use up our descriptors.
const SPARE_HANDSHAKES: usize = 128;

/// Stops serving when dropped.
pub struct Server {
    pub address: SocketAddr,
    _tasks: JoinSet<()>,
}

impl Server {
    pub fn start(
        address: SocketAddr,
        token: &Token,
        roster: Arc<Roster>,
        silence_limit: Duration,
    ) -> io::Result<Self> {
        let tls = TlsAcceptor::from(Arc::new(token.server_config().map_err(io::Error::other)?));
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        let address = listener.local_addr()?;

        let (connections, incoming) = mpsc::unbounded_channel();
        let mut tasks = JoinSet::new();
        tasks.spawn(accept(listener, tls, roster.clone(), connections));
        let service = CoordinatorServer::new(Service { roster, silence_limit })
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        tasks.spawn(async {
            let incoming = UnboundedReceiverStream::new(incoming);
            if let Err(error) =
                tonic::transport::Server::builder().serve_with_incoming(service, incoming).await
            {
                tracing::error!("the control port failed: {error}");
            }
        });
        Ok(Self { address, _tasks: tasks })
    }
}

async fn accept(
    listener: TcpListener,
    tls: TlsAcceptor,
    roster: Arc<Roster>,
    connections: UnboundedSender<io::Result<TlsStream<TcpStream>>>,
) {
    let mut handshakes = std::collections::VecDeque::<tokio::task::JoinHandle<()>>::new();
    loop {
        let Ok((tcp, peer)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        // The oldest gives way, so that idle strangers can't keep an agent out either.
        let room = SPARE_HANDSHAKES + if roster.is_closed() { 0 } else { roster.expected.count() };
        if handshakes.len() >= room {
            handshakes.retain(|handshake| !handshake.is_finished());
            handshakes
                .drain(..(handshakes.len() + 1).saturating_sub(room))
                .for_each(|oldest| oldest.abort());
        }
        let (tls, roster, connections) = (tls.clone(), roster.clone(), connections.clone());
        handshakes.push_back(tokio::spawn(async move {
            let _ = tcp.set_nodelay(true);
            match timeout(HANDSHAKE_TIMEOUT, tls.accept(tcp)).await {
                Ok(Ok(stream)) => drop(connections.send(Ok(stream))),
                Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => roster
                    .note_refusal(format!(
                        "refused a client at {}, which doesn't have this run's token",
                        peer.ip().to_canonical()
                    )),
                _ => {}
            }
        }));
    }
}

struct Service {
    roster: Arc<Roster>,
    silence_limit: Duration,
}

#[tonic::async_trait]
impl Coordinator for Service {
    type JoinStream = BoxStream<CoordinatorMessage>;

    async fn join(
        &self,
        request: Request<Streaming<AgentMessage>>,
    ) -> Result<Response<Self::JoinStream>, Status> {
        let connection = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>();
        let peer = connection.and_then(|connection| connection.get_ref().remote_addr());
        let address =
            peer.map_or(IpAddr::V4(Ipv4Addr::UNSPECIFIED), |peer| peer.ip().to_canonical());
        let mut inbound = request.into_inner();
        let first = timeout(HANDSHAKE_TIMEOUT, inbound.message()).await.unwrap_or(Ok(None))?;
        let Some(Ok(ToCoordinator::Hello(hello))) = first.map(TryInto::try_into) else {
            return Err(Status::failed_precondition("the first message must be a hello"));
        };

        let (name, (outbox, outgoing)) = (hello.name.clone(), mpsc::unbounded_channel());
        let member = self.roster.admit(hello, address, outbox).map_err(|reason| {
            self.roster
                .note_refusal(format!("refused the agent {name:.80} at {address}: {reason}"));
            Status::failed_precondition(reason)
        })?;
        let usual =
            Duration::from_millis(if self.roster.expected.count() <= 128 { 500 } else { 1000 });
        member.send(ToAgent::Welcome(Welcome {
            silence_limit: self.silence_limit,
            heartbeat: usual.min(self.silence_limit / 4),
        }));
        let (roster, silence_limit) = (self.roster.clone(), self.silence_limit);
        tokio::spawn(async move {
            roster.note_gone(&member, listen(&roster, &member, inbound, silence_limit).await)
        });
        let outgoing = UnboundedReceiverStream::new(outgoing).map(|message| Ok(message.into()));
        Ok(Response::new(Box::pin(outgoing)))
    }
}

/// Returns why the agent is gone.
async fn listen(
    roster: &Roster,
    member: &Member,
    mut inbound: Streaming<AgentMessage>,
    silence_limit: Duration,
) -> String {
    let mut probes = 0u64;
    loop {
        let message = match timeout(silence_limit, inbound.message()).await {
            Ok(Ok(Some(message))) => message,
            Ok(_) => {
                return "lost: its connection closed, so the agent died or was killed; see its \
                        log, and its node's"
                    .into();
            }
            Err(_) => {
                return format!(
                    "lost: silent for {silence_limit:?}, so the node is down, suspended or cut \
                     off; check it, or raise --node-timeout"
                );
            }
        };
        match ToCoordinator::try_from(message) {
            Ok(ToCoordinator::ClockQuery { asked }) => {
                member.send(ToAgent::ClockReply { asked, answered: now() });
                probes += 1;
                if probes == u64::from(JOINING_PROBES) {
                    roster.note_synchronized(member);
                }
            }
            Ok(ToCoordinator::InPhase { phase, event }) => roster.route(member, phase, event),
            Ok(ToCoordinator::Hello(_)) => return "lost: it sent a second hello".into(),
            Err(flaw) => return format!("lost: it sent a malformed message: {flaw}"),
        }
    }
}
