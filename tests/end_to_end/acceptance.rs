//! Limits, `check`, and the results that they read.

use serde_json::{Value, json};

use crate::support::{Scratch, metric, workload};

const PLAN: &str = r#"
[[workload]]
name = "io"
kind = "stream"
bytes_per_rank = "256KiB"
block_size = "64KiB"
direct = true
"#;

fn limits(scratch: &Scratch, lines: &str) {
    scratch.write("limits.toml", format!("[limits]\n{lines}\n"));
}

#[test]
fn a_run_fails_a_limit_and_check_judges_it_anew_without_touching_it() {
    let scratch = Scratch::with_plan(&format!("{PLAN}[limits]\n'io.write_bytes' = '>= 1MiB'"));
    scratch.start("--local 2 --repeat 3").wait().exits(1).says("-50.0%").says("FAILED: 1 of 1");
    let (result, saved) =
        (scratch.result(), std::fs::read(scratch.path("out/result.json")).unwrap());
    scratch.stallbench("check out").exits(1).says("io.write_bytes");

    limits(&scratch, "'io.write_throughput' = '>= 1B/s'\nio.worst_node.write_max = '< 1h'");
    let check =
        scratch.stallbench("check out/result.json --limits limits.toml --json").exits(0).json();
    assert_eq!((&check["status"], &check["limits_checked"]), (&json!("passed"), &json!(2)));
    let io = workload(&result, "io");
    assert_eq!(check["limits"][1]["measured"], io["metrics"]["write_throughput"]["spread"]["min"]);
    let mut nodes = io["nodes"].as_array().unwrap().iter();
    let worst = nodes.find(|node| node["name"] == check["limits"][0]["node"]).unwrap();
    assert!(
        worst["metrics"]["write_max"].as_f64().unwrap()
            >= 0.99 * metric(&result, "io", "write_max")
    );

    limits(&scratch, "'io.read_p99.9' = '< 1h'\n'io.remove_rate' = '> 0'");
    scratch
        .stallbench("check out --limits limits.toml")
        .exits(2)
        .says("has no metric `remove_rate`");
    assert_eq!(std::fs::read(scratch.path("out/result.json")).unwrap(), saved);
}

#[test]
fn a_wrong_limit_is_refused_before_the_run() {
    let scratch = Scratch::with_plan(PLAN);
    for (limit, complaint) in [
        ("'io.write_thruput' = '>= 1GB/s'", "did you mean `write_throughput`"),
        ("'oi.write_p99' = '<= 1s'", "no workload `oi`"),
        ("'io.write_throughput' = '>= 83'", "wrong unit"),
        ("'io.write_throughput' = '>= 10Gb/s'", "ambiguous"),
        ("'io.write_p99' = '<= 5GB'", "no unit of time"),
        ("'io.cached_fraction' = '<= 90'", "90%"),
        ("'io.write_p99' = '5ms'", "must start with"),
        ("'io.worst_node.start_skew' = '< 1s'", "whole cluster"),
    ] {
        limits(&scratch, limit);
        scratch.start("--limits limits.toml").wait().exits(2).says("line 2").says(complaint);
    }
    limits(&scratch, "'io.write_p99' = '<= 1s'");
    scratch.start("--limits limits.toml --limits limits.toml").wait().exits(2).says("keep one");
    assert!(scratch.target_is_empty() && !scratch.path("out").exists());
}

#[test]
fn what_says_nothing_about_the_storage_never_passes() {
    let (scratch, ram) = (Scratch::with_plan(PLAN), Scratch::within("/dev/shm"));
    limits(&scratch, "'io.read_throughput' = '>= 1B/s'");
    let in_ram = format!("--target {}", ram.path("data").display());
    for (number, (options, code, reason)) in [
        ("--target null:", 1, "it ran on null:"),
        (&in_ram, 1, "clients' RAM"),
        ("--target missing", 3, "the run is invalid"),
    ]
    .into_iter()
    .enumerate()
    {
        let run = format!("run plan.toml --local 1 --limits limits.toml --out {number} {options}");
        scratch.stallbench(&run).exits(code).says(reason);
        let page = std::fs::read_to_string(scratch.path(&format!("{number}/report.html"))).unwrap();
        assert!(page.contains("read_throughput"), "{options}");
        scratch.stallbench(&format!("check {number}")).exits(code).says(reason);
    }
    let mut result = scratch.run("--local 1");
    scratch.stallbench("check out").exits(2).says("has no limits");
    result["status"] = "interrupted".into();
    scratch.write("cut.json", result.to_string());
    scratch.stallbench("check cut.json --limits limits.toml").exits(3).says("was interrupted");
}

#[test]
fn an_earlier_report_is_never_overwritten() {
    let scratch = Scratch::with_plan(PLAN);
    scratch.write("out/report.html", "mine");
    scratch.stallbench("run plan.toml --target data --out out").exits(2).says("report.html");
    assert_eq!(std::fs::read(scratch.path("out/report.html")).unwrap(), b"mine");
}

#[test]
fn a_damaged_result_gets_a_clear_error() {
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch.run("--local 1 --repeat 2");
    let text = result.to_string();
    for (bytes, complaint) in [
        (&text[..text.len() / 2], "cut short"),
        ("", "cut short"),
        (PLAN, "not a stallbench result"),
    ] {
        scratch.write("bad.json", bytes);
        scratch.stallbench("check bad.json").exits(2).says(complaint);
    }
    for (pointer, value, complaint) in [
        ("/format", json!(2), "use a newer one"),
        ("/status", json!("failed"), "contradicts"),
        ("/problems", json!([{"message": "lost"}]), "lists problems"),
        ("/plan/workload/0/segments", json!(0), "`segments`"),
        ("/workloads/0/name", json!("other"), "not in the plan"),
        ("/workloads/0/ranks", json!(u64::MAX), "`ranks`"),
        ("/workloads/0/repeats", json!([]), "marked complete"),
        ("/workloads/0/metrics/read_p99/value", json!(-1), "no run can measure"),
        ("/workloads/0/metrics/read_p99/unit", json!("B"), "wrong unit"),
        ("/workloads/0/repeats/0/series/ops", json!([]), "differ in length"),
        ("/workloads/0/histograms/read", json!("AAAA"), "not a stallbench result"),
    ] {
        let mut edited = result.clone();
        *edited.pointer_mut(pointer).unwrap() = value;
        scratch.write("bad.json", edited.to_string());
        for command in ["check bad.json", "compare out bad.json", "run bad.json"] {
            scratch.stallbench(command).exits(2).says(complaint);
        }
    }
}

#[test]
fn the_schemas_know_every_key_that_a_run_saves() {
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch.run("--local 1");
    let knows = |schema: &Value, table: &Value| {
        table.as_object().unwrap().keys().all(|key| schema["properties"].get(key).is_some())
    };
    let schema = scratch.stallbench("schema result").exits(0).json();
    assert!(knows(&schema, &result) && knows(&schema["$defs"]["Node"], &result["nodes"][0]));

    for (name, command) in
        [("comparison", "compare out out"), ("sizing", "size out --gpus 8 --read-per-gpu 1GB/s")]
    {
        let schema = scratch.stallbench(&format!("schema {name}")).exits(0).json();
        assert!(knows(&schema, &scratch.stallbench(&format!("{command} --json")).json()), "{name}");
    }
    let sweep = serde_json::from_str(include_str!("stored/format-1/sweep.json")).unwrap();
    assert!(knows(&scratch.stallbench("schema sweep").exits(0).json(), &sweep));

    let schema = scratch.stallbench("schema plan").exits(0).json();
    let kinds = schema["$defs"]["Workload"]["oneOf"].as_array().unwrap();
    let fitting = kinds.iter().filter(|kind| knows(kind, &result["plan"]["workload"][0]));
    let names: Vec<_> = fitting.map(|kind| &kind["properties"]["kind"]["const"]).collect();
    assert_eq!(names, ["stream"]);
    for table in kinds.iter().chain([&schema, &schema["$defs"]["Target"]]) {
        assert_eq!(table["additionalProperties"], false);
    }
}

#[test]
fn a_slip_in_a_limit_is_pointed_out_before_the_run() {
    let scratch = Scratch::new();
    for (limit, code, message) in [
        ("'latency.read_iops' = '>= 5000'", 2, "did you mean `read_rate`"),
        ("'latency.read_ops' = '>= 5000 IOPS'", 2, "ends in `_rate`"),
        ("'metadata.delete_rate' = '>= 5000'", 2, "did you mean `remove_rate`"),
        ("'save.restore_throughput' = '>= 1GB/s'", 2, "did you mean `read_throughput`"),
        ("'bandwidth.write_throughput' = '>= 1GB/s'", 2, "only with \"write\" in `ops`"),
        ("'metadata.mkdir_rate' = '>= 5000'", 2, "only with `folders_per_rank`"),
        ("'save.stall_max' = '>= 100ms'", 0, "REVERSED?"),
    ] {
        scratch.write("limits.toml", format!("[limits]\n{limit}"));
        let plan = "plan acceptance --node-memory 8GiB --limits limits.toml";
        scratch.stallbench(plan).exits(code).says(message);
    }
}
