//! `compare`, `run --versus` and `run RESULT`.

use serde_json::Value;

use crate::support::{Scratch, files_below, metric};

const PLAN: &str = r#"
[[workload]]
name = "io"
kind = "stream"
ops = ["write"]
bytes_per_rank = "256KiB"
block_size = "64KiB"
"#;

fn read(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(scratch.path(name)).unwrap()).unwrap()
}

/// Saves `result` as if its repeats had written at these rates, with a steady latency.
fn rewrite(scratch: &Scratch, name: &str, result: &Value, rates: [f64; 3]) {
    let mut result = result.clone();
    // A few buffered writes can't prove a p99.
    result["plan"]["accept"] = ["few_operations", "absorbed_writes"].as_slice().into();
    let io = &mut result["workloads"][0];
    for (metric, values) in [("write_throughput", rates), ("write_p99", [0.01; 3])] {
        io["metrics"][metric]["value"] = values[1].into();
        for (index, value) in values.into_iter().enumerate() {
            io["repeats"][index]["metrics"][metric] = value.into();
        }
    }
    scratch.write(name, result.to_string());
}

#[test]
fn a_regression_gets_a_verdict_and_fails_the_gate() {
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch.run("--local 1 --repeat 3");
    rewrite(&scratch, "old.json", &result, [99e6, 100e6, 101e6]);
    rewrite(&scratch, "new.json", &result, [79e6, 80e6, 81e6]);
    let comparison = scratch.stallbench("compare old.json new.json --json").exits(0).json();
    let row = &comparison["metrics"][0];
    assert_eq!(
        [&row["workload"], &row["metric"], &row["verdict"]],
        ["io", "write_throughput", "a"]
    );
    assert_eq!([&row["a"], &row["b"], &row["ratio"]], [100e6, 80e6, 0.8]);
    assert!(row["low"].as_f64() > Some(0.77) && row["high"].as_f64() < Some(0.83), "{row}");
    assert!(comparison["metrics"][2]["verdict"].is_null());

    let gate = |rest: &str| scratch.stallbench(&format!("compare --fail-on-regression {rest}"));
    gate("10% old.json new.json").exits(1).says("io.write_throughput is 20.0% worse");
    gate("10% old.json new.json --html").exits(1).says("FAILED: b regressed");
    gate("25% old.json new.json").exits(0).says("PASSED");
    gate("20% old.json new.json").exits(3).says("so near the tolerance");
    let undecided = gate("21% old.json new.json --json").exits(3);
    let repeats = &undecided.json()["gate"]["repeats_needed"];
    assert!(repeats.as_u64() > Some(3), "{repeats}");
    undecided.says(&format!("can't be ruled out; run both sides with --repeat {repeats}"));
    gate("10% new.json old.json").exits(0).says("b is better in 1 of 2");
    gate("NaN% old.json new.json").exits(2).says("give a plain number");
    gate("0.05 old.json new.json").exits(2).says("a percentage with its sign");
}

#[test]
fn a_replay_is_comparable_but_one_run_a_side_decides_nothing() {
    let scratch = Scratch::with_plan(PLAN);
    let first = scratch.run("--local 1 --set io.bytes_per_rank=128KiB");
    std::fs::create_dir(scratch.path("other")).unwrap();
    scratch.stallbench("run out --local 1 --target other --out again").exits(0);
    let again = read(&scratch, "again/result.json");
    assert_eq!(again["plan"]["workload"], first["plan"]["workload"]);
    assert_eq!(metric(&again, "io", "write_bytes"), 131_072.0);
    scratch.stallbench("compare out again").exits(0).says("path of main").says("--repeat 3");
    scratch.stallbench("compare out again --fail-on-regression 99%").exits(3).says("UNDECIDED");
    scratch.stallbench("run out --local 1 --target missing --out invalid").exits(3);
    scratch.stallbench("compare out invalid").exits(3).says("run b is invalid");
}

#[test]
fn different_work_is_refused_and_a_different_method_gets_no_verdict() {
    let scratch = Scratch::with_plan(PLAN);
    let mut result = scratch.run("--local 1 --repeat 3");
    for (out, options, difference) in [
        ("wider", "--local 2", "node count (1 against 2)"),
        ("unsynced", "--local 1 --set io.fsync=false", "io.fsync (true against false)"),
    ] {
        scratch.stallbench(&format!("run out --repeat 3 --out {out} {options}")).exits(0);
        scratch.stallbench(&format!("compare out {out}")).exits(2).says(difference).says("--force");
        let forced = scratch.stallbench(&format!("compare out {out} --force")).exits(0);
        let text = forced.says("withheld: the runs differ").stdout;
        assert!(text.find("parameters").unwrap() < text.find("io.write_throughput").unwrap());
    }
    rewrite(&scratch, "old.json", &result, [99e6, 100e6, 101e6]);
    result["run"]["version"] = "99.0.0".into();
    rewrite(&scratch, "new.json", &result, [9e6, 10e6, 11e6]);
    let comparison = scratch.stallbench("compare old.json new.json --json").exits(0).json();
    assert_eq!(comparison["differences"][0]["what"], "stallbench version");
    assert_eq!(comparison["metrics"][0]["verdict"], "withheld");
}

#[test]
fn versus_takes_turns_on_two_targets_and_overwrites_nothing() {
    let scratch = Scratch::with_plan(PLAN);
    std::fs::create_dir(scratch.path("other")).unwrap();
    let run = "run plan.toml --local 2 --target data --versus other --repeat 2 --keep --out out";
    scratch.stallbench(run).exits(0).says("95% interval");
    let [a, b] = ["a", "b"].map(|side| read(&scratch, &format!("out/{side}/result.json")));
    assert_eq!(a["nodes"][1]["address"], b["nodes"][1]["address"]);
    let [of_a, of_b] = ["data", "other"].map(|target| files_below(&scratch.path(target)));
    assert_eq!((of_a.len(), of_b.len()), (2, 2));
    // The files kept are the second repeat's, in which b went first.
    let written = |file: &std::path::Path| file.metadata().unwrap().modified().unwrap();
    assert!(written(&of_b[0].0) < written(&of_a[0].0));
    let again = scratch.stallbench("compare out --json").exits(0).json();
    assert_eq!(read(&scratch, "out/comparison.json"), again);
    let page = scratch.stallbench("compare out/a out/b --html").exits(0).says("</html>").stdout;
    assert!(page.contains("write_throughput"));
    for page in ["comparison.html", "a/report.html", "b/report.html"] {
        assert!(
            std::fs::read_to_string(scratch.path("out").join(page)).unwrap().contains("</html>")
        );
    }

    scratch.stallbench(run).exits(2).says("never overwritten");
    scratch.stallbench("run plan.toml --versus mian=other").exits(2).says("did you mean `main`");
    scratch.stallbench("run plan.toml --versus other --versus data").exits(2).says("only two");
}

#[test]
fn versus_reads_each_systems_own_copy_of_a_dataset() {
    let plan =
        "[[workload]]\nname = 'train'\nkind = 'epoch'\ndataset = 'here'\nbatch = 1\ncompute = '0s'";
    let scratch = Scratch::with_plan(plan);
    for file in 0..4 {
        scratch.write(&format!("here/{file}"), [1; 1000]);
        scratch.write(&format!("there/{file}"), [1; 3000]);
    }
    let run =
        |versus: &str| scratch.stallbench(&format!("run plan.toml --local 1 --versus {versus}"));
    run("there").exits(2).says("dataset:train");
    run("dataset:train=there --out there/out").exits(2).says("inside the dataset");
    run("dataset:train=there --out out").exits(0).says("train.read_bytes");
    assert_eq!(metric(&read(&scratch, "out/b/result.json"), "train", "read_bytes"), 12_000.0);
    scratch.stallbench("compare out/a out/b").exits(2).says("did different work");
}
