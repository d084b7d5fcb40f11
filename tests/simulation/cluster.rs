//! Runs a plan with the real coordinator and real agents, in this process and in simulated time.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use stallbench_agent::storage::Backend;
use stallbench_common::facts::HostFacts;
use stallbench_common::plan::Draft;
use stallbench_coordinator::launch::{AgentChannel, Agents};
use stallbench_coordinator::run::{Environment, OutputFolder, Request, Settings, System, run};
use stallbench_results::result::{RunResult, Status};
use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use crate::device::{Device, Quirk, Speed, TARGET};
use crate::files::Files;
use crate::time::Time;

pub static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// A run that hangs fails after this much simulated time.
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// Runs `workloads`, given as TOML, on nodes `n0`, `n1` and so on, each with its own speed.
/// Returns the result and the simulated time that the run took.
pub fn simulate(workloads: &str, nodes: &[Speed]) -> (RunResult, Duration) {
    let nodes = Vec::from_iter(nodes.iter().map(|speed| (*speed, Quirk::None)));
    let (result, elapsed) = simulate_quirks(workloads, &nodes);
    assert_eq!(result.status, Status::Passed, "{:?}", result.problems);
    (result, elapsed)
}

/// Like `simulate`, but the run may end with any status.
pub fn simulate_quirks(workloads: &str, nodes: &[(Speed, Quirk)]) -> (RunResult, Duration) {
    let _exclusive = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let text = format!("name = 'simulated'\ntarget.main.path = '{TARGET}'\n{workloads}");
    let plan = Draft::from_toml("plan", &text).and_then(|draft| draft.finish(&[])).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let out = OutputFolder::claim(folder.path(), &[]).unwrap();

    let (time, runtime) = Time::start();
    let result = runtime.block_on(async {
        let files = Arc::new(Files::default());
        let start = |(node, path): (usize, &(_, _))| start_agent(&time, node, path.clone(), &files);
        let (channels, agents): (_, Vec<_>) = nodes.iter().enumerate().map(start).unzip();
        let systems = vec![System { plan, out, earlier: None }];
        let request =
            Request { systems, agents: Agents::InProcess(channels), settings: settings() };
        let running = run(request, Environment::new(time.clock(0), CancellationToken::new()));
        let finished = tokio::time::timeout(TIME_LIMIT, running).await.expect("the run ends");
        let result = finished.unwrap().remove(0).result;
        for agent in agents {
            agent.await.unwrap();
        }
        result
    });
    (result, time.elapsed())
}

pub fn settings() -> Settings {
    Settings {
        repeats: 1,
        only: Vec::new(),
        keep: false,
        command: String::new(),
        labels: Default::default(),
        join_timeout: Duration::from_secs(60),
        node_timeout: Duration::from_secs(10),
        stall_timeout: Duration::from_secs(60),
    }
}

fn start_agent(
    time: &Arc<Time>,
    node: usize,
    (speed, quirk): (Speed, Quirk),
    files: &Arc<Files>,
) -> (AgentChannel, tokio::task::JoinHandle<()>) {
    let (name, clock) = (format!("n{node}"), time.clock(node + 1));
    let device: Arc<dyn Backend> =
        Arc::new(Device::new(speed, quirk, files.clone(), clock.clone()));
    let host = HostFacts {
        hostname: name.clone(),
        boot_id: name.clone(),
        cpus: 64,
        memory: 1 << 40,
        ..HostFacts::default()
    };
    let backends = [(TARGET.into(), device)].into();
    let environment =
        stallbench_agent::Environment { name, host, clock, roots: Vec::new(), backends };
    let ((outgoing, from_agent), (to_agent, incoming)) = (unbounded_channel(), unbounded_channel());
    let agent = tokio::spawn(async move {
        let shutdown = CancellationToken::new();
        stallbench_agent::serve_channels(environment, outgoing, incoming, &shutdown).await.unwrap()
    });
    (AgentChannel { from_agent, to_agent }, agent)
}
