//! The connection to the agents: opening the port, waiting for them to join, and disconnecting.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use stallbench_common::text::counted;

use super::environment::Environment;
use super::error::{EarlyExit, Refusal};
use super::request::Settings;
use crate::cluster::{
    AgentHandle, AgentRegistry, Cluster, ConnectionHandler, Fault, Server, fault,
};
use crate::launch::{Agents, Launcher, Processes};

/// Descriptors for everything but the agents: the runtime, the ports, the result, a child that is
/// being started, and the least room for handshakes.
const OWN_DESCRIPTORS: u64 = 32;
/// How many handshakes may be in progress beyond one for each agent. The limit keeps
/// unauthenticated clients from using up the descriptors.
const SPARE_HANDSHAKES: RangeInclusive<u64> = 4..=128;

pub struct Session<'a> {
    environment: &'a Environment,
    registry: Arc<AgentRegistry>,
    /// None if the agents run in this process.
    network: Option<Network>,
}

struct Network {
    launcher: Box<dyn Launcher>,
    server: Server,
    processes: Processes,
}

impl Network {
    fn listen(launcher: Box<dyn Launcher>, handler: ConnectionHandler) -> Result<Self, Refusal> {
        let agents = launcher.expected().count();
        let needed = agents as u64 * launcher.descriptors_per_agent() + OWN_DESCRIPTORS;
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        if let Some(limit) = limit.filter(|limit| *limit < needed) {
            return Err(Refusal::Descriptors { agents, needed, limit });
        }
        let unneeded = limit.map_or(u64::MAX, |limit| limit - needed);
        let spare = unneeded.clamp(*SPARE_HANDSHAKES.start(), *SPARE_HANDSHAKES.end()) as usize;
        let (token, address) = (launcher.token(), launcher.listen_address());
        let server = Server::start(address, &token, handler, spare)
            .map_err(|e| Refusal::Listen(address, e))?;
        Ok(Self { launcher, server, processes: Processes::new(token) })
    }

    /// Starts the agents. Returns only if that fails, or if one of their processes exits.
    async fn launch(&self) -> Fault {
        match self.launcher.start(self.server.address, &self.processes) {
            Ok(()) => self.processes.any_exit().await,
            Err(error) => fault(None, format!("can't start the agents: {error}")),
        }
    }
}

impl<'a> Session<'a> {
    /// Starts to accept agents, but launches none yet.
    pub fn open(
        agents: Agents,
        settings: &Settings,
        environment: &'a Environment,
    ) -> Result<Self, Refusal> {
        let registry = Arc::new(AgentRegistry::new(agents.expected()));
        let handler = ConnectionHandler {
            registry: registry.clone(),
            clock: environment.clock.clone(),
            silence_limit: settings.node_timeout,
        };
        let network = match agents {
            Agents::Launched(launcher) => Some(Network::listen(launcher, handler)?),
            Agents::InProcess(channels) => {
                channels.into_iter().for_each(|channel| handler.attach(channel));
                None
            }
        };
        Ok(Self { environment, registry, network })
    }

    /// Launches the agents, and waits until all have joined.
    pub async fn wait_for_agents(&self, timeout: Duration) -> Result<Cluster, EarlyExit> {
        let Environment { live, clock, interrupt, .. } = self.environment;
        let Some(agents) = interrupt.run_until_cancelled(self.launch_and_join(timeout)).await
        else {
            return Err(EarlyExit::Interrupted(fault(None, self.registry.join_status())));
        };
        let cluster = Cluster::new(self.registry.clone(), agents?, live.clone(), clock.clone());
        tracing::info!("{} joined", counted(cluster.agents.len() as u64, "agent"));
        interrupt.run_until_cancelled(cluster.synchronize_clocks()).await;
        Ok(cluster)
    }

    async fn launch_and_join(&self, timeout: Duration) -> Result<Vec<Arc<AgentHandle>>, Fault> {
        let Self { environment: Environment { live, .. }, registry, network } = self;
        let expected = registry.expected.count();
        let report =
            |joined| live.begin(format!("waiting for agents: {joined} of {expected} joined"));
        report(0);
        tokio::select! {
            biased;
            Some(failure) = async { Some(network.as_ref()?.launch().await) } => Err(failure),
            agents = registry.wait_for_all(report) => Ok(agents),
            // The timer starts when it is first polled, which is after the launch.
            () = async { tokio::time::sleep(timeout).await } => {
                let message = format!(
                    "after {}, {}; start the missing agents, or raise --join-timeout",
                    humantime::format_duration(timeout),
                    registry.join_status()
                );
                let exits = network.iter().flat_map(|network| network.processes.exits());
                Err(fault(None, message).into_iter().chain(exits).collect())
            }
        }
    }

    pub async fn close(self) {
        self.environment.live.begin("finishing".into());
        self.registry.disconnect_all().await;
        if let Some(network) = &self.network {
            network.processes.close().await;
        }
    }
}
