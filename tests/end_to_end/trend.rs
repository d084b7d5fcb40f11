//! `--label`, `trend`, and `compare` with more than two results.

use serde_json::{Value, json};

use crate::support::Scratch;

const PLAN: &str = r#"
name = "nightly"
accept = ["absorbed_writes"]

[[workload]]
name = "io"
kind = "stream"
ops = ["write"]
bytes_per_rank = "256KiB"
block_size = "64KiB"
"#;

/// A real result, as if it was made on that day of March and its repeats had written at these rates.
fn night(real: &Value, day: usize, rates: [f64; 3]) -> Value {
    let mut result = real.clone();
    result["run"]["id"] = format!("night-{day}").into();
    result["run"]["started_at"] = format!("2026-03-{day:02}T02:00:00Z").into();
    let io = &mut result["workloads"][0];
    io["metrics"]["write_throughput"]["value"] = rates[1].into();
    for (index, rate) in rates.into_iter().enumerate() {
        io["repeats"][index]["metrics"]["write_throughput"] = rate.into();
    }
    result
}

fn save(scratch: &Scratch, folder: &str, result: &Value) {
    std::fs::create_dir_all(scratch.path(folder)).unwrap();
    scratch.write(&format!("{folder}/result.json"), result.to_string());
}

#[test]
fn labels_reach_every_report_and_stay_text() {
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch.run("--local 1 --keep --label firmware=4.2 --label note==<b>x");
    assert_eq!(result["run"]["labels"], json!({"firmware": "4.2", "note": "=<b>x"}));
    for (format, text) in [
        ("text", "; firmware=4.2, note==<b>x"),
        ("html", "note==&#60;b&#62;x"),
        ("markdown", "firmware=4.2"),
        ("csv", ",label.firmware,label.note\n"),
        ("csv-nodes", ",4.2,'=<b>x\n"),
        ("junit", r#"name="label.firmware" value="4.2""#),
        ("prometheus", r#"key="firmware",value="4.2"} 1"#),
        ("hlog", "#firmware=4.2"),
    ] {
        scratch.stallbench(&format!("report out --format {format}")).exits(0).says(text);
    }
    scratch.stallbench("size out --gpus 8 --model llama3-8b").exits(0).says("firmware=4.2");
    scratch.stallbench("verify out --local 1").exits(0).says("; firmware=4.2, note==<b>x");
    let verified = scratch.stallbench("verify out --local 1 --json").exits(0).json();
    assert_eq!(verified["labels"], result["run"]["labels"]);
    scratch
        .start("--local 1 --sweep io.ranks_per_node=1,2 --label a=b")
        .wait()
        .exits(0)
        .says("a=b");
    scratch.stallbench("report out --format csv").exits(0).says(",label.a\n");
    for (label, cause) in [("a", "not KEY=VALUE"), ("a=", "1 to 256"), ("a=1 --label a=2", "twice")]
    {
        scratch.start(&format!("--local 1 --label {label}")).wait().exits(2).says(cause);
    }
}

#[test]
fn a_trend_names_the_run_at_which_a_figure_changed_and_what_changed_with_it() {
    let scratch = Scratch::with_plan(PLAN);
    let real = scratch.run("--local 1 --repeat 3 --label firmware=4.2");
    for day in 1..=20 {
        let rate = [100e6, 101e6, 99e6][day % 3] * if day < 13 { 1.0 } else { 0.8 };
        let mut result = night(&real, day, [rate; 3]);
        match day {
            3 => result["plan"]["workload"][0]["block_size"] = 4096.into(),
            5 => result["status"] = "interrupted".into(),
            13.. => result["run"]["labels"]["firmware"] = "4.3".into(),
            _ => {}
        }
        // Neither the folders' order nor a copy counts.
        save(&scratch, &format!("all/{}", 21 - day), &result);
        save(&scratch, &format!("all/copies/{day}"), &result);
    }
    save(&scratch, "all/damaged", &json!({}));
    let trend = scratch.stallbench("trend all --json").exits(0).json();
    assert_eq!(trend["runs"].as_array().unwrap().len(), 20);
    let figure = &trend["figures"][0];
    assert!(figure["values"][2].is_null() && figure["values"][4].is_null());
    let [change] = &figure["changes"].as_array().unwrap()[..] else { panic!("{figure}") };
    assert_eq!([&change["run"], &change["is_worse"]], [&json!(12), &json!(true)]);
    let ratio = change["after"].as_f64().unwrap() / change["before"].as_f64().unwrap();
    assert!((ratio - 0.8).abs() < 0.005);

    (scratch.stallbench("trend all").exits(0))
        .says("2026-03-13T02:00:00Z, all/8/result.json")
        .says("changed with it: label firmware from 4.2 to 4.3")
        .says("the newest run has another io.block_size")
        .says("io.write_p99 of all/1/result.json")
        .says("1 of 1 figure changed, and 1 is worse than at first; 1 more had too few runs")
        .says("1 result could not be read");
    scratch.stallbench("trend all --label firmware=4.3").exits(0).says("no change of 5.0% or more");
    scratch.stallbench("trend all --html").exits(0).says("guide alarm");

    let mut other = night(&real, 9, [1e6; 3]);
    other["run"]["id"] = "other".into();
    other["plan"]["target"]["main"]["path"] = "/other".into();
    save(&scratch, "all/other", &other);
    scratch.stallbench("trend all").exits(2).says("the runs take turns on");
    scratch.stallbench("trend all --target /other").exits(0).says("no figure has the 5 runs");
    other["plan"]["name"] = "weekly".into();
    save(&scratch, "all/other", &other);
    scratch.stallbench("trend all").exits(2).says("nightly, weekly; choose one with --plan");
    scratch.stallbench("trend all --plan nightly").exits(0).says("20 runs");
}

#[test]
fn several_results_are_compared_with_the_first_and_corrected_together() {
    let scratch = Scratch::with_plan(PLAN);
    let real = scratch.run("--local 1 --repeat 3");
    // Alone, b's loss of 3% has a p-value of 0.02.
    for (name, center) in [("a", 100e6), ("b", 97e6), ("same", 100e6), ("slow", 50e6)] {
        save(&scratch, name, &night(&real, 1, [center - 1e6, center, center + 1e6]));
    }
    let verdicts = |names: &str| {
        let all = scratch.stallbench(&format!("compare a {names} --json")).exits(0).json();
        let each = all["comparisons"].as_array().cloned().unwrap_or(vec![all]);
        Vec::from_iter(each.iter().map(|pair| pair["metrics"][0]["verdict"].clone()))
    };
    assert_eq!(verdicts("b"), ["a"]);
    assert_eq!(verdicts("b same same slow"), ["inconclusive", "inconclusive", "inconclusive", "a"]);
    (scratch.stallbench("compare a same slow").exits(0))
        .says("c against a: a is better in 1 of 2 headline metrics, c in none")
        .says("corrected for 2 tests in all");
    scratch.stallbench("compare a same slow --html").exits(0).says("How many times better C is");
    scratch
        .stallbench("compare a same slow --fail-on-regression 10%")
        .exits(1)
        .says("FAILED: c regressed");
}
