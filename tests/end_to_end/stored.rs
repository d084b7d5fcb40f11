//! What users stored with a release opens in every later one. Never change a file under `stored/`:
//! each release gets a folder of its own.

use std::process::Command;

use serde_json::Value;

use crate::support::{Scratch, files_below, metric, workload};

/// With a copy of that folder's files in it.
fn release(folder: &str) -> Scratch {
    let scratch = Scratch::new();
    let stored = format!("{}/tests/end_to_end/stored/{folder}/.", env!("CARGO_MANIFEST_DIR"));
    scratch.spawn_command(Command::new("cp").args(["-r", &stored, "."])).wait().exits(0);
    std::fs::create_dir(scratch.path("nvme")).unwrap();
    scratch
}

/// With the files of release 0.1 in it.
pub fn format_1() -> Scratch {
    release("format-1")
}

fn release_0_2() -> Scratch {
    release("release-0.2")
}

/// Each file called `name` of every release, with the folder that holds it.
fn each_stored(name: &str, check: impl Fn(&Scratch, &str)) {
    for scratch in [format_1(), release_0_2()] {
        let paths = all_named(&scratch, name);
        assert!(!paths.is_empty());
        paths.iter().for_each(|path| check(&scratch, path));
    }
}

pub fn stored(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(scratch.path(name)).unwrap()).unwrap()
}

/// The paths, within `scratch`, of the files called `name`.
pub fn all_named(scratch: &Scratch, name: &str) -> Vec<String> {
    let root = scratch.path("");
    let paths = files_below(&root).into_iter().map(|(path, _)| path).filter(|p| p.ends_with(name));
    paths.map(|path| path.strip_prefix(&root).unwrap().display().to_string()).collect()
}

#[test]
fn every_result_opens_with_every_figure() {
    each_stored("result.json", |scratch, path| {
        let csv = scratch.stallbench(&format!("report {path} --format csv")).exits(0).stdout;
        let rows: Vec<Vec<_>> = csv.lines().map(|line| line.split(',').collect()).collect();
        for workload in stored(scratch, path)["workloads"].as_array().unwrap() {
            for (name, metric) in workload["metrics"].as_object().unwrap() {
                let row = rows.iter().find(|row| workload["name"] == row[3] && name == row[5]);
                let value = row.map(|row| row[6].parse().unwrap());
                assert_eq!(value, metric["value"].as_f64(), "{path}: {name}");
            }
        }
        for format in ["text", "markdown", "html", "junit", "prometheus"] {
            scratch.stallbench(&format!("report {path} --format {format}")).exits(0);
        }
    });
}

#[test]
fn every_sweep_opens_with_every_figure() {
    each_stored("sweep.json", |scratch, path| {
        let csv = scratch.stallbench(&format!("report {path} --format csv")).exits(0).stdout;
        let cells: Vec<f64> = csv.split([',', '\n']).filter_map(|cell| cell.parse().ok()).collect();
        for curve in stored(scratch, path)["curves"].as_array().unwrap() {
            for reading in curve["readings"].as_array().unwrap() {
                assert!(
                    cells.contains(&reading["measured"].as_f64().unwrap()),
                    "{path}: {reading}"
                );
            }
        }
        for format in ["text", "markdown", "html"] {
            scratch.stallbench(&format!("report {path} --format {format}")).exits(0);
        }
    });
}

#[test]
fn a_result_of_format_1_serves_every_command() {
    let scratch = format_1();
    for format in ["text", "markdown", "html", "junit", "prometheus"] {
        scratch.stallbench(&format!("report result.json --format {format}")).exits(0).says("save");
    }
    scratch.write("limits.toml", "[limits]\n'save.time_to_safe_max' = '< 1us'\n");
    scratch.stallbench("check result.json --limits limits.toml").exits(1);
    scratch.stallbench("compare result.json result.json --json").exits(0);
    scratch.stallbench("size result.json --gpus 8").exits(0);
    scratch.stallbench("report sweep.json --format csv").exits(0).says("970101.4726140355");
}

#[test]
fn a_plan_of_format_1_means_what_it_meant() {
    let scratch = format_1();
    // Whether this machine meets the plan's limits is beside the point.
    let ended = scratch.start("--local 2 --target nvme=nvme").wait();
    assert!(matches!(ended.code, Some(0 | 1)), "{}", ended.stderr);
    let (then, now) = (stored(&scratch, "result.json"), scratch.result());
    let has_all_of = |now: &Value, then: &Value, same: bool| {
        for (key, value) in then.as_object().unwrap() {
            assert!(now.get(key).is_some_and(|now| !same || now == value), "{key}");
        }
    };
    has_all_of(&now, &then, false);
    for (index, planned) in then["plan"]["workload"].as_array().unwrap().iter().enumerate() {
        has_all_of(&now["plan"]["workload"][index], planned, true);
    }
    has_all_of(workload(&now, "train"), workload(&then, "train"), false);
    for (name, figure) in
        [("storm", "create_ops"), ("weights", "read_bytes"), ("copy", "write_bytes")]
    {
        assert_eq!(metric(&now, name, figure), metric(&then, name, figure));
    }
    scratch.stallbench("plan result.json --nodes 2").exits(0);
}

#[test]
fn a_dataset_kept_in_format_1_is_found_and_verifies() {
    let scratch = format_1();
    scratch.stallbench("run dataset.toml --local 1 --target kept --out out").exits(0);
    let result = scratch.result();
    assert_eq!(workload(&result, "epoch")["reused_dataset"], true);
    assert_eq!(metric(&result, "epoch", "read_bytes"), 400.0);
}

#[test]
fn a_plan_of_release_0_2_means_what_it_meant() {
    let scratch = release_0_2();
    ["nvme/a", "nvme/b"].iter().for_each(|path| std::fs::create_dir(scratch.path(path)).unwrap());
    // One mount can't prove the limit on locks.
    scratch.start("--local 2").wait().exits(1);
    let (then, now) = (stored(&scratch, "result.json"), scratch.result());
    for (index, planned) in then["plan"]["workload"].as_array().unwrap().iter().enumerate() {
        for (key, value) in planned.as_object().unwrap() {
            assert_eq!(&now["plan"]["workload"][index][key], value, "{key}");
        }
    }
    for (name, figure) in [
        ("train", "read_bytes"),
        ("save", "write_bytes"),
        ("mapped", "read_bytes"),
        ("walk", "files_found"),
        ("kv", "read_bytes"),
        ("imports", "read_bytes"),
    ] {
        assert_eq!(metric(&now, name, figure), metric(&then, name, figure), "{name}");
    }
}

#[test]
fn the_dataset_and_the_run_that_release_0_2_kept_are_found_and_verify() {
    let scratch = release_0_2();
    scratch.stallbench("run dataset.toml --local 1 --target kept --out out").exits(0);
    assert_eq!(workload(&scratch.result(), "epoch")["reused_dataset"], true);
    let verify = "verify kept-run --local 1 --target kept";
    scratch.stallbench(verify).exits(0).says("800 B");
    let (file, _) = files_below(&scratch.path("kept"))
        .into_iter()
        .find(|(path, _)| path.ends_with("flow/rank-0"))
        .unwrap();
    std::fs::write(file, [7; 300]).unwrap();
    scratch.stallbench(verify).exits(3).says("flow/rank-0");
}
