//! A suspended coordinator or agent is not blamed on the storage.

use std::time::Duration;

use rustix::process::Signal;

use super::{await_flow, endless, start_pair};
use crate::support::{Running, Scratch, eventually, verdict, warns, workload};

fn suspend(process: &Running, seconds: u64) {
    process.signal(Signal::STOP);
    std::thread::sleep(Duration::from_secs(seconds));
    process.signal(Signal::CONT);
}

#[test]
fn the_wait_for_a_suspended_coordinator_misses_no_limit() {
    let scratch = Scratch::with_plan(
        r#"
        accept = ["cached_reads", "partly_cached_reads", "unwitnessed_reads", "no_witness"]
        [[workload]]
        name = "train"
        kind = "epoch"
        files = 400
        sample_size = "4KiB"
        compute = "50ms"
        [limits]
        "train.utilization" = ">= 90%"
        "train.step_stall_max" = "<= 1h"
        "#,
    );
    let (run, _agents) = start_pair(&scratch, "--node-timeout 60s");
    eventually("the first steps", || {
        let saved = std::fs::read_to_string(scratch.path("out/result.json"));
        saved.is_ok_and(|text| text.contains("\"first_step_mean\""))
    });
    suspend(&run, 3);
    run.wait().exits(1).says("UNPROVEN").says("the coordinator was suspended");
    let result = scratch.result();
    let [longest_wait, utilization] = [0, 1].map(|index| &result["limits"][index]);
    assert!(warns(&result, "coordinator_paused"));
    assert!(utilization["measured"].as_f64().unwrap() < 0.9);
    assert_eq!(utilization["verdict"], "unproven");
    assert_eq!(utilization["code"], "coordinator_paused");
    assert_eq!(longest_wait["verdict"], "met");
}

#[test]
fn a_suspended_agent_misses_no_limit() {
    let scratch = endless();
    scratch.write("limits.toml", "[limits]\n'flow.write_throughput' = '>= 1TB/s'");
    let options = "--node-timeout 60s --set flow.duration=8s --limits limits.toml";
    let (run, [n1, _n2]) = start_pair(&scratch, options);
    await_flow(&scratch);
    suspend(&n1, 3);
    run.wait().exits(1).says("UNPROVEN").says("was suspended or had no CPU");
    let result = scratch.result();
    assert_eq!(verdict(&result, "write_throughput"), "unproven");
    assert_eq!(result["limits"][0]["code"], "agent_paused");
    let paused = workload(&result, "flow")["observations"]["agent_pauses"]["n1"].as_f64();
    assert!(paused > Some(2.5), "{paused:?}");
}

/// Resumes the suspended coordinator once its agents have given it up.
fn blames_itself(run: Running, agents: [Running; 2], exit_code: i32) {
    for agent in agents {
        agent.wait().exits(3).says("lost the coordinator");
    }
    run.signal(Signal::CONT);
    let ended = run.wait().exits(exit_code).says("gave up on the coordinator, which was suspended");
    assert!(
        !ended.stdout.contains("is down") && !ended.stdout.contains("died"),
        "{}",
        ended.stdout
    );
}

#[test]
fn nodes_that_give_up_on_a_suspended_coordinator_are_not_called_down() {
    let scratch = endless();
    let (run, agents) = start_pair(&scratch, "--node-timeout 3s");
    await_flow(&scratch);
    run.signal(Signal::STOP);
    blames_itself(run, agents, 3);
}

#[test]
fn nor_are_those_that_give_up_while_it_cleans_up() {
    let scratch = Scratch::with_plan(
        r#"
        [[workload]]
        kind = "stream"
        bytes_per_rank = "64KiB"
        throughput_limit = "1MB/s"
        duration = "10m"
        [[event]]
        at = "0s"
        command = "touch fired"
        undo = "touch undoing; while test -e undoing; do sleep 0.05; done"
        undo_after = "1h"
        "#,
    );
    let (run, agents) = start_pair(&scratch, "--node-timeout 3s --allow-commands");
    eventually("the event", || scratch.path("fired").exists());
    run.signal(Signal::TERM);
    // The undo is the first step of cleaning up, and lasts until its file is gone.
    eventually("the undo", || scratch.path("undoing").exists());
    run.signal(Signal::STOP);
    std::fs::remove_file(scratch.path("undoing")).unwrap();
    blames_itself(run, agents, 130);
}
