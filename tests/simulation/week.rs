//! A run of days on 1,000 nodes. Real agents would send 600 million heartbeats, so scripted ones
//! speak to the real coordinator, and report every two hours.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use peak_alloc::PeakAlloc;
use stallbench_common::VERSION;
use stallbench_common::clock::{Clock, ClusterTime, PROBES_IN_A_ROW};
use stallbench_common::facts::HostFacts;
use stallbench_common::job::Task;
use stallbench_common::node_report::{NodeReport, Totals};
use stallbench_common::op::Op;
use stallbench_common::permutation::derive;
use stallbench_common::plan::{Draft, Kind};
use stallbench_common::progress::{Latencies, Progress, Slot};
use stallbench_coordinator::launch::{AgentChannel, Agents};
use stallbench_coordinator::run::{
    Environment, OutputFolder, Periods, Request, Settings, System, run,
};
use stallbench_proto::{
    Hello, PROTOCOL_VERSION, PhaseCommand, PhaseEvent, Prepare, ToAgent, ToCoordinator,
};
use stallbench_results::result::{RESULT_FILE, RunResult, Status};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cluster::{ONE_AT_A_TIME, settings};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const NODES: u64 = 1000;
const HOUR: Duration = Duration::from_secs(3600);
const REPORT_PERIOD: Duration = Duration::from_secs(7200);
const SLOTS_A_REPORT: u32 = 12;
const BLOCK: u64 = 1 << 20;

struct PausedClock(tokio::runtime::Handle, Instant);

impl Clock for PausedClock {
    fn now(&self) -> i64 {
        let _entered = self.0.enter();
        (HOUR + self.1.elapsed()).as_nanos() as i64
    }

    fn sleep(&self, _: Duration) {
        unreachable!("only agents' threads block")
    }
}

/// Reads one block in each slot of a stream, with latencies from 0.1 ms to 100 ms.
async fn stream(send: impl Fn(PhaseEvent), node: u64, release: ClusterTime, duration: Duration) {
    let reports = duration.as_secs() / REPORT_PERIOD.as_secs();
    for report in 0..reports as u32 {
        tokio::time::sleep(REPORT_PERIOD).await;
        let times = (report * SLOTS_A_REPORT..).take(SLOTS_A_REPORT as usize);
        let times = times.map(|slot| release + REPORT_PERIOD / SLOTS_A_REPORT * slot);
        let slot = |at| Slot { at, read_bytes: BLOCK, write_bytes: 0, ops: 1 };
        let latency = |at: ClusterTime| (100_000 + derive(node, at.0 as u64) % 100_000_000, 1);
        let counts = times.clone().map(latency).collect();
        let latencies = vec![Latencies { op: Op::Read, contended: false, counts }];
        let slots = times.map(slot).collect();
        send(PhaseEvent::Progress(Progress { slots, latencies, ..Progress::default() }));
    }
    let read_bytes = reports * u64::from(SLOTS_A_REPORT) * BLOCK;
    send(finished(duration, Totals { read_bytes, ..Totals::default() }));
}

fn finished(finish: Duration, totals: Totals) -> PhaseEvent {
    let outcome = Ok(Box::new(NodeReport { finish, totals, ..NodeReport::default() }));
    PhaseEvent::Finished { progress: Progress::default(), outcome }
}

fn scripted_agent(node: u64) -> AgentChannel {
    let ((outgoing, from_agent), (to_agent, mut incoming)) =
        (unbounded_channel(), unbounded_channel());
    let name = format!("n{node}");
    let host = HostFacts { boot_id: name.clone(), cpus: 64, memory: 1 << 40, ..Default::default() };
    let hello = Hello { protocol: PROTOCOL_VERSION, name, version: VERSION.into(), host };
    outgoing.send(ToCoordinator::Hello(hello)).unwrap();
    let probe = |outgoing: &UnboundedSender<_>| {
        (0..PROBES_IN_A_ROW)
            .for_each(|_| outgoing.send(ToCoordinator::ClockQuery { asked: 0 }).unwrap())
    };
    probe(&outgoing);
    let sender = |outgoing: &UnboundedSender<_>, phase| {
        let outgoing = outgoing.clone();
        move |event| drop(outgoing.send(ToCoordinator::InPhase { phase, event }))
    };
    tokio::spawn(async move {
        let mut duration = Duration::ZERO;
        while let Some(message) = incoming.recv().await {
            match message {
                ToAgent::Prepare(prepare) => {
                    let Prepare { settings, job, .. } = *prepare;
                    if let Task::Workload(task) = job.task
                        && let Kind::Stream(spec) = task.workload.kind
                    {
                        duration = spec.duration.unwrap().0;
                    }
                    sender(&outgoing, settings.phase)(match settings.timed {
                        true => PhaseEvent::Ready { clock_error: Duration::ZERO },
                        false => finished(Duration::ZERO, Totals::default()),
                    });
                }
                ToAgent::InPhase { phase, command: PhaseCommand::Release { at, .. } } => {
                    tokio::spawn(stream(sender(&outgoing, phase), node, at, duration));
                }
                ToAgent::Synchronize => probe(&outgoing),
                ToAgent::Goodbye => break,
                _ => {}
            }
        }
    });
    AgentChannel { from_agent, to_agent }
}

/// The result, its size on disk, and the most memory that the run took.
fn simulate_days(days: u32) -> (RunResult, u64, usize) {
    let text = format!(
        "target.main.path = 'null:'\n[[workload]]\nkind = 'stream'\nops = ['read']\n\
         bytes_per_rank = '1GiB'\nduration = '{}h'",
        24 * days
    );
    let plan = Draft::from_toml("plan", &text).and_then(|draft| draft.finish(&[])).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let out = OutputFolder::claim(folder.path(), &[]).unwrap();
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    let result = runtime.block_on(async {
        let clock = Arc::new(PausedClock(runtime.handle().clone(), Instant::now()));
        let mut environment = Environment::new(clock, CancellationToken::new());
        environment.periods = Periods { save: 22 * HOUR, pause_check: HOUR };
        let request = Request {
            systems: vec![System { plan, out, earlier: None }],
            agents: Agents::InProcess((0..NODES).map(scripted_agent).collect()),
            settings: Settings { node_timeout: 24 * HOUR, ..settings() },
        };
        run(request, environment).await.unwrap().remove(0).result
    });
    let size = folder.path().join(RESULT_FILE).metadata().unwrap().len();
    (result, size, HEAP.peak_usage() - before)
}

#[test]
fn a_week_on_a_thousand_nodes_takes_little_more_room_than_two_days() {
    let _exclusive = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let [(_, short_size, short_memory), (result, size, memory)] = [2, 7].map(simulate_days);
    println!("2 days: {short_size} B saved, {short_memory} B of heap; 7 days: {size}, {memory}");
    assert_eq!(result.status, Status::Passed, "{:?}", result.problems);
    let (workload, reads) = (&result.workloads[0], NODES * 7 * 24 * 6);
    assert_eq!(workload.histograms["read"].count(), reads);
    assert_eq!(workload.repeats[0].series.read_bytes.iter().sum::<u64>(), reads * BLOCK);
    // A series halves when it is full, so its length varies by a factor of two.
    assert!(size < 2 * short_size && size < 16 << 20, "{short_size}, then {size}");
    assert!(memory < 2 * short_memory && memory < 256 << 20, "{short_memory}, then {memory}");
}
