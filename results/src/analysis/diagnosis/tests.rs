//! Evidence that neither the simulation nor the lab can plant: real links, RDMA, NFS and OSTs.

use stallbench_common::facts::TargetFacts;
use stallbench_common::plan::Kind;
use stallbench_common::units::ByteRate;
use stallbench_common::usage::{CpuUsage, FileUsage, LinkUsage, PaceSample, WorkerUsage};

use super::*;
use crate::fixture;
use crate::result::{FileVisit, NodeUsage, PhaseUsage};

/// Eight idle nodes read 1 GB/s each for 10 s, over links of 100 Gb/s, with long queues.
fn eight_nodes(change: impl Fn(&mut RunResult, &mut PhaseUsage)) -> RunResult {
    let mut result = fixture::result(&[("io", "read_throughput", &[8e9])]);
    let (host, figures) = (result.nodes[0].clone(), result.workloads[0].nodes[0].clone());
    (result.nodes, result.workloads[0].nodes) = (vec![host; 8], vec![figures; 8]);
    for (at, node) in result.nodes.iter_mut().enumerate() {
        (node.name, node.host.boot_id, node.host.hostname) =
            [(); 3].map(|()| format!("n{at}")).into();
        let mount = TargetFacts {
            source: "filer:/a".into(),
            mount_options: "rw,nconnect=8".into(),
            ..Default::default()
        };
        node.targets.insert(result.plan.workloads[0].common.target.clone(), mount);
        result.workloads[0].nodes[at].name.clone_from(&node.name);
    }
    let link = LinkUsage {
        name: "ib0".into(),
        speed: Some(12_500_000_000),
        received: 10_100_000_000,
        sent: 0,
    };
    let node = NodeUsage {
        seconds: 10.0,
        work_time: 10.0,
        link_seconds: 10.0,
        busiest_worker: 10.0,
        work: 10_000_000_000,
        read_bytes: 10_000_000_000,
        pace: vec![PaceSample { time: 8.0, work: 500_000_000 }; 20],
        workers: WorkerUsage {
            transfers: 10_000,
            transfer_time: 160.0,
            data_time: 160.0,
            ..Default::default()
        },
        fastest_transfer: Some(0.001),
        cpu: CpuUsage { seconds: 10.0, capacity: 640.0, busy: 20.0, ..Default::default() },
        links: vec![link],
        ..Default::default()
    };
    let mut phase = PhaseUsage {
        name: "read".into(),
        rounds: 1,
        seconds: 10.0,
        nodes: vec![node; 8],
        files: Vec::new(),
    };
    change(&mut result, &mut phase);
    result.workloads[0].observations.phases.push(phase);
    diagnose(&mut result);
    result
}

fn diagnosed(change: impl Fn(&mut RunResult, &mut PhaseUsage)) -> Bottleneck {
    eight_nodes(change).workloads.remove(0).bottleneck.unwrap()
}

fn on_every_node(change: impl Fn(&mut NodeUsage)) -> (Cause, Vec<Cause>) {
    let found = diagnosed(|_, phase| phase.nodes.iter_mut().for_each(&change));
    assert!(found.nodes.is_empty() && !found.evidence.is_empty() && !found.advice.is_empty());
    (found.cause, found.candidates)
}

fn slow_down(node: &mut NodeUsage) {
    node.work_time *= 1.3;
    node.pace.iter_mut().for_each(|sample| sample.time *= 1.3);
}

#[test]
fn a_links_speed_tells_the_link_from_the_storage() {
    use Cause::*;
    assert_eq!(on_every_node(|_| {}).0, Storage);
    assert_eq!(on_every_node(|node| node.links[0].speed = Some(1_100_000_000)).0, ClientLink);
    for speed in [None, Some(1_500_000_000)] {
        assert_eq!(
            on_every_node(|node| node.links[0].speed = speed),
            (Unknown, vec![Storage, ClientLink])
        );
    }
    // The bytes took a path that no counter sees.
    assert_eq!(on_every_node(|node| node.links[0].received = 1000).0, Unknown);
}

#[test]
fn busy_cpus_never_give_the_storage_the_blame() {
    use Cause::*;
    assert_eq!(on_every_node(|node| node.cpu.busy = 630.0), (Unknown, vec![Storage, ClientCpu]));
    assert_eq!(on_every_node(|node| node.cpu.busiest_daemon_thread = 9.9).0, Unknown);
    assert_eq!(
        on_every_node(|node| (node.cpu.busy, node.cpu.daemon) = (630.0, 600.0)).0,
        ClientCpu
    );
    assert_eq!(on_every_node(|node| node.cpu.busiest_interrupts = 9.8).0, ClientCpu);
    let starved = diagnosed(|_, phase| {
        slow_down(&mut phase.nodes[3]);
        phase.nodes[3].workers.cpu_wait = 60.0;
    });
    assert_eq!((starved.cause, starved.nodes), (ClientCpu, vec!["n3".into()]));
}

#[test]
fn errors_count_only_where_they_cost_time() {
    let nfs = |node: &mut NodeUsage| {
        (node.network.nfs_calls, node.network.nfs_retransmitted) = (10_000, 50)
    };
    assert_eq!(on_every_node(nfs).0, Cause::NetworkErrors);
    assert_eq!(diagnosed(|_, phase| nfs(&mut phase.nodes[2])).cause, Cause::Storage);
    let found = diagnosed(|_, phase| {
        slow_down(&mut phase.nodes[2]);
        (phase.nodes[2].network.rdma_packets, phase.nodes[2].network.rdma_errors) =
            (1_000_000, 900);
    });
    assert_eq!((found.cause, found.nodes), (Cause::NetworkErrors, vec!["n2".into()]));
}

#[test]
fn a_node_that_was_given_less_work_is_not_slow() {
    let changes: [fn(&mut NodeUsage); 2] =
        [|node| node.busiest_worker = 2.0, |node| (node.seconds, node.work_time) = (5.0, 5.0)];
    for change in changes {
        let found = diagnosed(|_, phase| {
            phase.nodes[5].work /= 4;
            change(&mut phase.nodes[5]);
        });
        assert_eq!(found.cause, Cause::Storage);
    }
}

#[test]
fn slow_nodes_are_grouped_by_what_the_others_lack() {
    let found = diagnosed(|result, phase| {
        [1, 4, 6].into_iter().for_each(|at| slow_down(&mut phase.nodes[at]));
        for at in [1, 4] {
            result.nodes[at].targets.values_mut().for_each(|view| view.mount_options = "rw".into());
        }
        phase.nodes[6].links[0].speed = Some(3_125_000_000);
        // A sound node has this kernel too.
        [1, 2].into_iter().for_each(|at| result.nodes[at].host.kernel = "5.4".into());
    });
    assert_eq!((found.cause, found.nodes.join(" ")), (Cause::SlowNodes, "n1 n4 n6".into()));
    let groups = "Unlike the others, n1, n4 share no mount option nconnect. Unlike the others, n6 has the link speed 25 Gb/s (against 100 Gb/s).";
    assert!(found.evidence.ends_with(groups), "{}", found.evidence);
}

#[test]
fn slow_files_that_cost_little_hide_no_slow_opens() {
    let found = diagnosed(|_, phase| {
        phase.nodes.iter_mut().for_each(|node| node.workers.metadata_time = 1000.0);
        let visit = |at: usize| {
            let (path, time) = (format!("/f{at}"), if at % 7 >= 5 { 0.1 } else { 0.01 });
            let file = FileUsage { path, time, bytes: 1, is_sampled: true, ..Default::default() };
            FileVisit { node: at % 8, round: 0, file }
        };
        phase.files = (0..96).map(visit).collect();
    });
    assert_eq!(found.cause, Cause::Metadata);
}

#[test]
fn files_that_were_read_once_are_traced_to_their_ost() {
    let with_osts = |osts: &'static dyn Fn(usize) -> Vec<usize>| {
        diagnosed(|_, phase| {
            let visit = |at: usize| {
                let servers = osts(at).iter().map(|ost| format!("fs-OST{ost:04x}")).collect();
                let time = if at % 7 >= 5 { 0.1 } else { 0.01 };
                let file = FileUsage {
                    path: format!("/f{at}"),
                    time,
                    bytes: 1000,
                    transfers: 1,
                    is_sampled: true,
                    servers,
                };
                FileVisit { node: at % 8, round: 0, file }
            };
            phase.files = (0..96).map(visit).collect();
        })
    };
    // Each file has two stripes, so the slow OST's neighbours hold slow files too.
    let found = with_osts(&|at| vec![at % 7, (at + 1) % 7]);
    assert_eq!((found.cause, found.servers), (Cause::SlowFiles, vec!["fs-OST0006".into()]));
    for unrelated in
        [with_osts(&|at| vec![at % 5]), with_osts(&|at| vec![at]), with_osts(&|_| vec![])]
    {
        assert_eq!(unrelated.candidates, [Cause::SlowFiles, Cause::Storage]);
    }
}

#[test]
fn a_low_demand_explains_a_rate_but_no_latency() {
    let result = eight_nodes(|result, _| {
        let Kind::Stream(spec) = &mut result.plan.workloads[0].kind else { panic!() };
        spec.throughput_limit = Some(ByteRate(8_000_000_000));
    });
    let cause = |metric| bottleneck_of(&result, &result.workloads[0], metric).unwrap().cause;
    assert_eq!(["read_throughput", "read_p50"].map(cause), [Cause::Demand, Cause::Unknown]);
}

#[test]
fn the_evidence_counts_time_in_close_and_the_advice_fits_nodes_that_take_turns() {
    let closing = diagnosed(|_, phase| {
        for node in &mut phase.nodes {
            (node.write_bytes, node.read_bytes, node.links) = (node.read_bytes, 0, Vec::new());
            (node.workers.data_time, node.workers.close_time) = (1.0, 9.0);
        }
    });
    assert!(closing.evidence.contains("90.0% of its I/O time in fsync and close"), "{closing:?}");
    let in_turns = diagnosed(|result, phase| {
        let Kind::Stream(spec) = &mut result.plan.workloads[0].kind else { panic!() };
        (spec.one_at_a_time, spec.queue_depth) = (true, 16);
        phase.nodes.iter_mut().for_each(|node| node.links.clear());
    });
    assert!(format!("{in_turns:?}").contains("on all nodes at once"), "{in_turns:?}");
}
