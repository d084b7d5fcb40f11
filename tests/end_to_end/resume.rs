//! `run --only` and `run --resume`.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Scratch, eventually, metric, warns, workload};

const TIERS: &str = r#"
[target.local]
path = "local"

[[workload]]
name = "save"
kind = "checkpoint"
bytes_per_rank = "64KiB"
count = 2

[[workload]]
name = "copy"
kind = "stage"
to = "local"
files = 16
bytes = "64KiB"

[[workload]]
name = "train"
kind = "epoch"
staged_by = "copy"
compute = "1ms"

[[workload]]
name = "flow"
kind = "stream"
alongside = "train"
ops = ["write"]
bytes_per_rank = "64KiB"
block_size = "16KiB"
throughput_limit = "64KiB/s"

[limits]
"save.stall_max" = "<= 1h"
"train.steps" = ">= 1"
"#;

fn tiers() -> Scratch {
    let scratch = Scratch::with_plan(TIERS);
    std::fs::create_dir(scratch.path("local")).unwrap();
    scratch
}

fn names(result: &Value) -> Vec<&str> {
    result["workloads"].as_array().unwrap().iter().map(|w| w["name"].as_str().unwrap()).collect()
}

fn read(scratch: &Scratch, folder: &str) -> Value {
    let path = scratch.path(folder).join("result.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Ends the run while `flow` writes in the repeat whose folder is `folder`.
fn stop_in(scratch: &Scratch, options: &str, folder: &str, signal: Signal) -> Value {
    let run = scratch.start(&format!("--local 2 {options}"));
    eventually("the repeat's first write", || {
        let files = scratch.files();
        files.iter().any(|(path, size)| *size > 0 && path.iter().any(|part| part == folder))
    });
    run.signal(signal);
    run.wait();
    scratch.result()
}

#[test]
fn only_runs_what_is_needed_and_lists_the_other_limits() {
    let scratch = tiers();
    let ended = scratch.start("--local 2 --only flow").wait();
    let result = scratch.result();
    assert_eq!(names(&result), ["copy", "train", "flow"]);
    assert_eq!(result["limits_not_run"], json!(["save.stall_max"]));
    assert_eq!(result["limits_checked"], 1);
    ended.says("not run").says("NOT RUN: save, with 1 limit");
    scratch.stallbench("report out --format junit").exits(0).says("<skipped");

    // A limit that is asked for afterwards is not excused.
    scratch.write("limits.toml", "[limits]\n'save.stall_max' = '<= 1h'");
    scratch.stallbench("check out --limits limits.toml").exits(1).says("UNPROVEN");
    scratch.start("--only sav").wait().exits(2).says("no workload `sav`");

    // A target that only the others use need not exist.
    std::fs::remove_dir(scratch.path("local")).unwrap();
    scratch.start("--local 2 --only save").wait().says("NOT RUN: copy, train, flow");
    assert_eq!(names(&scratch.result()), ["save"]);
}

#[test]
fn a_run_that_leaves_out_every_limit_does_not_pass() {
    let free = "[[workload]]\nname = 'free'\nkind = 'metadata'\nfiles_per_rank = 1";
    let scratch = Scratch::with_plan(&format!("{TIERS}{free}"));
    let ended = scratch.start("--local 1 --only free").wait().exits(1);
    ended.says("UNPROVEN: 2 of 2 limits").says("its workload was not run");
    assert_eq!(names(&scratch.result()), ["free"]);
    scratch.stallbench("check out").exits(1);
    scratch.stallbench("report out --format junit").exits(0).says("failures=\"2\"");
}

#[test]
fn resume_keeps_finished_repeats_and_merges_them_exactly() {
    let scratch = tiers();
    let earlier = stop_in(&scratch, "--repeat 3", "flow.2", Signal::INT);
    let untouched = std::fs::read(scratch.path("out/result.json")).unwrap();
    let ended = scratch.stallbench("run --resume out --local 2 --out next");
    assert!(matches!(ended.code, Some(0 | 1)), "{}{}", ended.stdout, ended.stderr);
    ended.says("RESUMED: it ran in 2 parts").says("interrupted by a signal");
    assert_eq!(std::fs::read(scratch.path("out/result.json")).unwrap(), untouched);

    let result = read(&scratch, "next");
    assert!(warns(&result, "resumed"));
    let part = &result["earlier_parts"][0];
    assert_eq!(part["run"], earlier["run"]);
    for (name, kept) in part["finished_repeats"].as_object().unwrap() {
        let (before, now) = (workload(&earlier, name), workload(&result, name));
        assert_eq!((&now["complete"], now["repeats"].as_array().unwrap().len()), (&json!(true), 3));
        assert!(now.get("resume_state").is_none());
        for index in 0..kept.as_u64().unwrap() as usize {
            assert_eq!(now["repeats"][index]["rounds"], before["repeats"][index]["rounds"]);
        }
    }
    assert_eq!(part["finished_repeats"]["save"], 2);
    assert_eq!(metric(&result, "flow", "write_bytes"), 2.0 * 65_536.0);
    assert_eq!(metric(&result, "train", "samples"), 16.0);

    // The overall figures are those of all six checkpoints.
    let repeats = workload(&result, "save")["repeats"].as_array().unwrap();
    let rounds = repeats.iter().flat_map(|repeat| repeat["rounds"].as_array().unwrap());
    let saves = Vec::from_iter(rounds.filter(|round| round["phase"] == "checkpoint"));
    let of_saves =
        |name: &'static str| saves.iter().map(move |r| r["metrics"][name].as_f64().unwrap());
    let seconds: f64 = saves.iter().map(|round| round["duration"].as_f64().unwrap()).sum();
    for (name, expected) in [
        ("write_throughput", 6.0 * 2.0 * 65_536.0 / seconds),
        ("stall_mean", of_saves("stall_mean").sum::<f64>() / 6.0),
        ("write_max", of_saves("write_max").fold(0.0, f64::max)),
    ] {
        assert!((metric(&result, "save", name) / expected - 1.0).abs() < 1e-9, "{name}");
    }
    scratch.stallbench("report next").exits(0);
    let log = scratch.stallbench("report next --format hlog").exits(0).stdout;
    let starts = log.lines().filter_map(|line| line.strip_prefix("Tag=save.write,"));
    let last: f64 =
        starts.filter_map(|line| line.split(',').next()?.parse().ok()).next_back().unwrap();
    assert!(last > earlier["run"]["duration"].as_f64().unwrap() - 1.0, "{log}");
    scratch.stallbench("run --resume next --local 2").exits(2).says("has finished");
}

#[test]
fn resume_refuses_what_would_mix_two_systems_or_hide_a_fault() {
    let scratch = tiers();
    let mut earlier = stop_in(&scratch, "", "flow", Signal::TERM);
    for (options, cause) in [
        ("--local 3", "that run had 2 nodes"),
        ("--local 2 --set save.count=1", "`save` has finished repeats"),
        ("--local 2 --target local", "`save` has finished repeats"),
        ("--local 2 --set seed=5", "own keys"),
        ("--local 2 --set duration=4s", "own keys"),
    ] {
        scratch.stallbench(&format!("run --resume out --out next {options}")).exits(2).says(cause);
    }

    let mut edited = |folder: &str, edit: &dyn Fn(&mut Value)| {
        let original = earlier.clone();
        edit(&mut earlier);
        let text = std::mem::replace(&mut earlier, original).to_string();
        scratch.write(&format!("{folder}/result.json"), text);
        format!("run --resume {folder} --local 2 --out {folder}-next")
    };
    let moved = edited("moved", &|r| r["nodes"][1]["targets"]["main"]["filesystem"] = json!("nfs"));
    scratch.stallbench(&moved).exits(3).says("was on nfs");
    // The refused run's own result must be no way around the refusal.
    scratch.stallbench("run --resume moved-next --local 2 --out again").exits(3).says("was on nfs");
}

#[test]
fn a_stall_before_the_interruption_still_misses_its_limit() {
    let scratch = Scratch::with_plan(
        "[[workload]]\nname = 'save'\nkind = 'checkpoint'\nbytes_per_rank = 1\ncount = 2\n\
         interval = '10m'\n[limits]\n'save.stall_max' = '<= 1m'",
    );
    let run = scratch.start("--local 1");
    eventually("the first checkpoint is saved", || {
        let saved = std::fs::read_to_string(scratch.path("out/result.json"));
        saved.is_ok_and(|text| text.contains("\"stall_mean\""))
    });
    run.signal(Signal::KILL);
    run.wait();
    let mut earlier = scratch.result();
    earlier["workloads"][0]["metrics"]["stall_max"]["value"] = json!(90.0);
    scratch.write("out/result.json", earlier.to_string());
    scratch.stallbench("run --resume out --local 1 --set save.interval=0s --out next").exits(1);
    let result = read(&scratch, "next");
    assert_eq!(
        (&result["limits"][0]["verdict"], &result["limits"][0]["measured"]),
        (&json!("missed"), &json!(90.0))
    );
    assert_eq!(result["leftovers"], earlier["leftovers"]);
}

#[test]
fn a_run_that_lost_files_cannot_be_resumed() {
    let scratch = Scratch::with_plan(
        "workload = [{ kind = 'epoch', files = 8, sample_size = 100, compute = '20ms', duration = '10m' }]",
    );
    let run = scratch.start("--local 1");
    eventually("the first epoch is saved", || {
        let saved = std::fs::read_to_string(scratch.path("out/result.json"));
        saved.is_ok_and(|text| text.contains("\"epoch_max\""))
    });
    let mut files = scratch.files().into_iter().map(|(path, _)| path);
    let sample = files.find(|path| path.to_string_lossy().contains("/sample-")).unwrap();
    std::fs::remove_file(scratch.path("data").join(sample)).unwrap();
    run.wait().exits(3);
    assert_eq!(scratch.result()["problems"][0]["flaw"], "missing");
    scratch.stallbench("run --resume out --local 1 --out next").exits(2).says("corrupt data");
}
