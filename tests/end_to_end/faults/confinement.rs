//! Where a run may and may not write.

use std::os::unix::fs::symlink;

use super::SHORT;
use crate::support::{Ended, Scratch, files_below, free_address};

/// Runs `plan` on an agent whose root is `data`.
fn confined(scratch: &Scratch, plan: &str, target: &str) -> Ended {
    let address = free_address();
    scratch.write("plan.toml", plan);
    let _ = std::fs::remove_dir_all(scratch.path("out"));
    let _agent = scratch.spawn(&format!("agent --join {address} --root data"));
    scratch.stallbench(&format!(
        "run plan.toml --out out --target {target} --listen {address} --agents 1"
    ))
}

fn reading(dataset: &str) -> String {
    format!(
        "[[workload]]\nname = 'train'\nkind = 'epoch'\ndataset = '{dataset}'\nbatch = 1\ncompute \
         = '1ms'"
    )
}

#[test]
fn a_plan_cant_reach_outside_the_root() {
    let scratch = Scratch::new();
    scratch.write("data-private/secret", "not for the benchmark");
    symlink("../data-private", scratch.path("data/link")).unwrap();
    for path in ["data-private", "data/../data-private", "data/link", "data/link/missing"] {
        confined(&scratch, SHORT, path).exits(3).says("outside this agent's --root");
        confined(&scratch, &reading(path), "data").exits(3).says("outside this agent's --root");
    }
    assert_eq!(std::fs::read_dir(scratch.path("data-private")).unwrap().count(), 1);

    scratch.write("data/corpus/sample", "12345");
    symlink("../../data-private", scratch.path("data/corpus/folder")).unwrap();
    symlink("../../data-private/secret", scratch.path("data/corpus/file")).unwrap();
    confined(&scratch, &reading("data/corpus"), "data").exits(0);
    assert_eq!(crate::support::metric(&scratch.result(), "train", "read_bytes"), 5.0);
}

#[test]
fn a_missing_target_is_named_and_not_made() {
    let scratch = Scratch::with_plan(SHORT);
    let run = scratch.stallbench("run plan.toml --target data/typo --out out --local 2 --keep");
    run.exits(3).says("data/typo\" doesn't exist; create or mount it");
    assert_eq!(scratch.result()["leftovers"], serde_json::json!([]));
    assert!(scratch.target_is_empty());
}

#[test]
fn an_earlier_result_is_never_overwritten() {
    let scratch = Scratch::with_plan(SHORT);
    scratch.write("out/result.json", "precious");
    scratch.stallbench("run plan.toml --target data --out out").exits(2).says("never overwritten");
    assert_eq!(files_below(&scratch.path("out")), [(scratch.path("out/result.json"), 8)]);
    assert!(scratch.target_is_empty());
}
