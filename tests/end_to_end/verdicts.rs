//! Met, missed and unproven limits, and `--accept`, in every command and format.

use serde_json::json;

use crate::support::Scratch;

/// One fsync is too few for any percentile.
const PLAN: &str = r#"
[[workload]]
name = "io"
kind = "stream"
ops = ["write"]
bytes_per_rank = "256KiB"
block_size = "64KiB"

[limits]
"io.write_throughput" = ">= 1B/s"
"io.fsync_p99" = "<= 1h"
"io.worst_node.fsync_p99" = "<= 1h"
"#;
const ACCEPT: &str = "--accept few_operations,io.absorbed_writes";

#[test]
fn an_unproven_limit_is_worded_apart_from_a_missed_one() {
    let scratch = Scratch::with_plan(PLAN);
    let run = scratch.start("--local 1").wait().exits(1).says("all of 256 KiB written");
    let text = run.says("UNPROVEN: 2 of 3 limits lack proof, and none was missed").stdout;
    assert!(!text.contains("FAILED") && !text.contains("MISSED"), "{text}");
    for (format, words) in [
        ("text", "`--accept few_operations` waives this"),
        ("markdown", "| UNPROVEN |"),
        ("markdown", "Witness: "),
        ("html", "class=\"verdict unproven\""),
        ("html", "Witness: "),
        ("junit", "type=\"unproven\""),
        ("prometheus", "limit_unproven{plan=\"plan\",limit=\"io.fsync_p99\"} 1"),
    ] {
        scratch.stallbench(&format!("report out --format {format}")).exits(0).says(words);
    }

    scratch.write("more.toml", "[limits]\n'io.write_max' = '<= 1ns'\n'io.fsync_p99' = '<= 1h'");
    let check = |rest| scratch.stallbench(&format!("check out --limits more.toml {rest}")).exits(1);
    check("").says("FAILED: 1 of 2 limits missed, 1 unproven");
    let judged = check("--json").json();
    assert_eq!([&judged["limits_met"], &judged["limits_unproven"]], [0, 1]);
    check(ACCEPT).says("FAILED: 1 of 2 limits missed; WAIVED: few_operations");
}

#[test]
fn a_witness_that_saw_too_little_shows_in_the_summary_and_the_limit() {
    let scratch = Scratch::with_plan(PLAN);
    let mut result = scratch.run(&format!("--local 1 {ACCEPT}"));
    let io = &mut result["workloads"][0];
    for (name, value) in [
        ("witnessed_write_bytes", 65_536.0),
        ("proven_write_fraction", 0.25),
        ("write_throughput", 400e6),
    ] {
        io["metrics"][name]["value"] = value.into();
        io["repeats"][0]["metrics"][name] = value.into();
    }
    scratch.write("short.json", result.to_string());
    scratch.stallbench("report short.json").says("64.0 KiB of 256 KiB written (25.0%)");
    scratch.write("rate.toml", "[limits]\n'io.write_throughput' = '>= 200MB/s'");
    let check = scratch.stallbench("check short.json --limits rate.toml").exits(1);
    check.says("400 MB/s, 100 MB/s proven").says("`--accept unwitnessed_writes`");
}

#[test]
fn every_report_says_what_was_waived() {
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch.run(&format!("--local 1 --set io.cache=keep {ACCEPT}"));
    assert_eq!(result["plan"]["accept"], json!(["few_operations", "io.absorbed_writes"]));
    scratch.write("own.toml", "[limits]\n'io.fsync_p99' = '<= 1h'");
    for (command, words) in [
        ("report out", "PASSED: 3 of 3 limits met; WAIVED: few_operations"),
        ("report out", "cache = \"keep\" in io"),
        ("report out --format markdown", "WAIVED: few_operations"),
        ("report out --format html", "WAIVED: few_operations"),
        ("report out --format csv", "accepted:few_operations cache_kept"),
        ("report out --format junit", "name=\"waived\""),
        ("report out --format prometheus", "waiver=\"accepted:few_operations\"} 1"),
        ("check out --limits own.toml", "WAIVED: few_operations"),
        ("compare out out", "WAIVED: few_operations"),
        ("compare out out --html", "WAIVED: few_operations"),
        ("size out --gpus 8 --read-per-gpu 1GB/s --accept no_witness", "no_witness, cache"),
    ] {
        scratch.stallbench(command).exits(0).says(words);
    }
}

#[test]
fn a_withheld_comparison_names_the_code_that_releases_it() {
    let scratch = Scratch::with_plan(PLAN.split("[limits]").next().unwrap());
    scratch.run("--local 1 --repeat 2 --set io.direct=true");
    let p99 = |options: &str| {
        scratch.stallbench(&format!("compare out out --json {options}")).json()["metrics"][1].take()
    };
    let withheld = p99("");
    assert_eq!([&withheld["metric"], &withheld["verdict"]], ["write_p99", "withheld"]);
    let code = withheld["code"].as_str().unwrap();
    scratch.stallbench("compare out out").exits(0).says(&format!("`--accept {code}` waives this"));
    assert_eq!(p99(ACCEPT)["verdict"], "inconclusive");
}

#[test]
fn a_sweep_tells_unproven_points_from_missed_ones() {
    let scratch = Scratch::with_plan(PLAN);
    let sweep =
        |rest| scratch.start(&format!("--local 1 --sweep io.ranks_per_node=1,2 {rest}")).wait();
    sweep("")
        .exits(1)
        .says("unproven io.fsync_p99")
        .says("UNPROVEN: a limit lacks proof at 2 of 2");
    sweep(ACCEPT).exits(0).says("met every limit; WAIVED: few_operations");
    scratch.stallbench("report out --format csv").says("accepted:few_operations");
}

#[test]
fn a_mistyped_code_is_refused_before_anything_runs() {
    let scratch = Scratch::with_plan(PLAN);
    scratch.run(&format!("--local 1 {ACCEPT}"));
    for command in [
        "run plan.toml --local 1 --out never",
        "run plan.toml --local 1 --out never --sweep seed=1,2",
        "plan plan.toml",
        "check out",
        "compare out out",
        "size out --gpus 8",
    ] {
        let refused = scratch.stallbench(&format!("{command} --accept few_operatons")).exits(2);
        refused.says("did you mean `few_operations`");
    }
    assert!(!scratch.path("never").exists());
    scratch.stallbench("check out --accept oi.few_operations").exits(2).says("no workload `oi`");
    scratch.write("typo.toml", format!("accept = ['few_operatons']\n{PLAN}"));
    scratch.stallbench("plan typo.toml").exits(2).says("no finding has this code");
}
