//! `run --sweep` and `run --find-max`.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Scratch, eventually, free_address, metric};

const STREAM: &str = r#"
[[workload]]
name = "io"
kind = "stream"
bytes_per_rank = "256KiB"
block_size = "64KiB"
"#;

/// Its limit is one that any storage meets.
const EPOCH: &str = r#"
[[workload]]
name = "train"
kind = "epoch"
files = 2
sample_size = "4KiB"
compute = "1ms"
readers = 1
prefetch = 1
direct = true

[limits]
"train.utilization" = "> 0%"
"#;

fn saved(scratch: &Scratch, file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(scratch.path("out").join(file)).unwrap()).unwrap()
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn agents_that_join_once_serve_every_point_and_each_is_an_ordinary_result() {
    let (scratch, address) = (Scratch::with_plan(STREAM), free_address());
    let run = scratch.start(&format!("--listen {address} --agents 2 --sweep nodes=2,1 --repeat 2"));
    let agents = ["n1", "n2"].map(|n| scratch.spawn(&format!("agent --join {address} --name {n}")));
    let printed = run.wait().exits(0).says("completed 2 points").stdout;
    agents.into_iter().for_each(|agent| drop(agent.wait().exits(0)));
    assert!(scratch.target_is_empty());

    let [one, two] = [1, 2].map(|nodes| saved(&scratch, &format!("nodes-{nodes}/result.json")));
    assert_eq!([&one, &two].map(|r| metric(r, "io", "write_bytes")), [262_144.0, 524_288.0]);
    let [one, two] = [&one, &two].map(|result| metric(result, "io", "write_throughput"));
    let sweep = saved(&scratch, "sweep.json");
    assert_eq!(each(&sweep["points"], "value"), json!(["2", "1"]));
    let readings = &sweep["curves"][0]["readings"];
    assert_eq!(each(readings, "measured"), json!([one, two]));
    assert_eq!(each(readings, "efficiency"), json!([1.0, two / (2.0 * one)]));

    let report = |format| scratch.stallbench(&format!("report out --format {format}"));
    assert_eq!(report("text").exits(0).stdout + "saved in out\n", printed);
    let page = std::fs::read_to_string(scratch.path("out/sweep.html")).unwrap();
    assert_eq!(report("html").exits(0).stdout, page);
    assert!(
        page.contains("scaling efficiency") && scratch.path("out/nodes-1/report.html").exists()
    );
    report("csv").exits(0).says(&format!("plan,nodes,2,2,io,write_throughput,{two},B/s"));
    report("markdown").exits(0).says("| nodes | write_throughput | efficiency |");
    report("junit").exits(2).says("one of its points");
    scratch.stallbench("compare out out").exits(2).says("is a sweep");
    scratch.stallbench("report out/nodes-1").exits(0).says("by 1 rank");
    scratch.stallbench("run plan.toml --out out").exits(2).says("never overwritten");
}

#[test]
fn one_bad_point_is_refused_before_any_is_run() {
    let scratch = Scratch::with_plan(STREAM);
    scratch.write("limits.toml", "[limits]\n'io.write_bytes' = '> 0'");
    for (options, cause) in [
        ("--sweep nodes=1,2,8", "nodes=8: workload `io`: `nodes` asks for 8 nodes"),
        ("--sweep io.block_size=4KiB,4G", "--sweep io.block_size=4G"),
        ("--sweep io.blok_size=1,2", "did you mean `block_size`"),
        ("--sweep io.block_size=1MiB,1024KiB", "give the same plan"),
        ("--sweep target.main.path=a,b", "check that --target doesn't override"),
        ("--sweep io.nodes=1,elsewhere --local 1", "no agent is named elsewhere"),
        ("--sweep nodes=1,2 --set io.nodes=50%", "chooses its own nodes"),
        ("--sweep nodes=1,,2", "a value is empty"),
        ("--sweep nodes=1", "give 2 to 256 values"),
        ("--sweep nodes=1,2 --versus data", "cannot be used with"),
        ("--sweep io.name=io,other --limits limits.toml", "there is no workload `io`"),
        ("--find-max", "a limit on its utilization"),
    ] {
        scratch.start(options).wait().exits(2).says(cause);
        assert!(scratch.target_is_empty() && !scratch.path("out/sweep.json").exists(), "{options}");
    }
}

#[test]
fn simulated_and_cached_points_make_no_knee() {
    let scratch = Scratch::with_plan(STREAM);
    let options = "run plan.toml --local 1 --out out --sweep io.ranks_per_node=1,2,4";
    for (place, cause) in [("null:", "null:"), ("data --set io.cache=keep", "clients' RAM")] {
        let _ = std::fs::remove_dir_all(scratch.path("out"));
        scratch.stallbench(&format!("{options} --target {place}")).exits(0).says("* not counted");
        let reads = &saved(&scratch, "sweep.json")["curves"][1];
        assert_eq!(
            (&reads["metric"], &reads["knee"]["outcome"]),
            (&json!("read_throughput"), &json!("undecided"))
        );
        assert_eq!(each(&reads["readings"], "efficiency"), json!([null, null, null]));
        assert!(reads["readings"][2]["excluded"].as_str().unwrap().contains(cause));
    }
}

#[test]
fn the_gravest_point_sets_the_exit_code_and_an_invalid_one_does_not_end_the_sweep() {
    let scratch = Scratch::with_plan(&format!("{STREAM}[limits]\n'io.write_bytes' = '>= 1MiB'"));
    let sweep = "--local 1 --sweep io.bytes_per_rank";
    scratch.start(&format!("{sweep}=1PiB,64KiB,1MiB")).wait().exits(3).says("1 of 3 points");
    let statuses = each(&saved(&scratch, "sweep.json")["points"], "status");
    assert_eq!(statuses, json!(["invalid", "failed", "passed"]));
    scratch.start(&format!("{sweep}=64KiB,1MiB --keep")).wait().exits(1).says("data left in");
    assert_eq!(scratch.files().iter().map(|(_, size)| size).sum::<u64>(), (1024 + 64) << 10);
}

#[test]
fn values_may_be_lists_and_stay_text() {
    let scratch = Scratch::with_plan(STREAM);
    scratch.start(r#"--local 1 --sweep 'io.ops=write, ["write","read"]'"#).wait().exits(0);
    let folders = each(&saved(&scratch, "sweep.json")["points"], "folder");
    assert_eq!(folders, json!(["io.ops-write", "io.ops-write-read"]));

    scratch.start("--local 1 --sweep 'name==<b>/..,<b>/..'").wait().exits(0);
    let folders = each(&saved(&scratch, "sweep.json")["points"], "folder");
    assert_eq!(folders, json!(["name-b-..", "name-b-..-2"]));
    assert!(!scratch.stallbench("report out --format html").stdout.contains("<b>"));
    scratch.stallbench("report out --format csv").says("name,'=<b>");
}

#[test]
fn a_signal_or_a_lost_node_ends_the_sweep_and_keeps_its_finished_points() {
    for (victim, signal, code) in [(0, Signal::INT, 130), (1, Signal::KILL, 3)] {
        let (scratch, address) = (Scratch::with_plan(STREAM), free_address());
        let run = scratch.start(&format!(
            "--listen {address} --agents 1 --set io.throughput_limit=10MB/s --sweep \
             io.duration=50ms,10m,1s"
        ));
        let processes = [run, scratch.spawn(&format!("agent --join {address}"))];
        eventually("the second point", || scratch.path("out/io.duration-10m/result.json").exists());
        assert_eq!(saved(&scratch, "sweep.json")["status"], "invalid", "until it ends");
        processes[victim].signal(signal);
        let [run, _agent] = processes;
        run.wait().exits(code).says("not run: 1s");
        assert_eq!(saved(&scratch, "sweep.json")["points"][0]["status"], "passed");
    }
}

#[test]
fn a_search_says_when_it_ran_out_of_nodes_or_found_nothing() {
    let scratch = Scratch::with_plan(EPOCH);
    let ended = scratch.start("--local 2 --find-max --max-ranks-per-node 3").wait().exits(0);
    ended.says("at least 6 accelerators").says("the nodes, not the storage");
    assert_eq!(each(&saved(&scratch, "sweep.json")["points"], "value"), json!(["2", "4", "6"]));
    let last = saved(&scratch, "accelerators-6/result.json");
    assert_eq!([metric(&last, "train", "steps"), metric(&last, "train", "samples")], [20.0, 120.0]);

    scratch.write("never.toml", "[limits]\n'train.utilization' = '> 100%'");
    scratch.start("--local 2 --find-max --limits never.toml").wait().exits(1).says("not even one");
    assert_eq!(each(&saved(&scratch, "sweep.json")["points"], "value"), json!(["2", "1"]));
    assert!(scratch.target_is_empty());
}

#[test]
fn a_search_in_ram_finds_no_maximum() {
    let scratch = Scratch::within("/dev/shm");
    scratch.write("plan.toml", EPOCH);
    let ended = scratch.start("--local 1 --find-max --set train.direct=false").wait().exits(3);
    ended.says("found no maximum").says("the filesystem itself is RAM");
}
