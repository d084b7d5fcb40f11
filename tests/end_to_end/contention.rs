//! Workloads at the same time, and training that pauses for checkpoints.

use serde_json::Value;

use crate::support::{Scratch, metric, workload};

const READER: &str = "[[workload]]\nname = 'train'\nkind = 'epoch'\nfiles = 120\nsample_size = \
                      '8KiB'\ncompute = '20ms'\n";
const WRITER: &str = "[[workload]]\nname = 'save'\nkind = 'checkpoint'\nbytes_per_rank = '1MiB'\n";

/// The start and end of each round of a phase, from the start of the run.
fn rounds(result: &Value, name: &str, phase: &str) -> Vec<(f64, f64)> {
    let repeat = &workload(result, name)["repeats"][0];
    let number = |value: &Value| value.as_f64().unwrap();
    let span = |round: &Value| {
        let start = number(&repeat["origin"]) + number(&round["start"]);
        (start, start + number(&round["duration"]))
    };
    repeat["rounds"].as_array().unwrap().iter().filter(|r| r["phase"] == phase).map(span).collect()
}

#[test]
fn a_neighbours_bursts_split_a_readers_figures_without_loss() {
    let scratch = Scratch::with_plan(&format!(
        "{READER}nodes = 'local-[0-1]'\n{WRITER}alongside = 'train'\ndelay = '300ms'\ninterval = \
         '200ms'\ncount = 2\nnodes = 'local-[1-2]'\n"
    ));
    let result = scratch.run("--local 3");
    let (epoch, saves) =
        (rounds(&result, "train", "epoch")[0], rounds(&result, "save", "checkpoint"));
    assert!(epoch.0 < saves[0].0 && saves[0].0 < epoch.1, "{epoch:?} {saves:?}");
    assert_eq!(metric(&result, "save", "write_bytes"), 4.0 * 1048576.0);
    let of = |name: &str| metric(&result, "train", name);
    for (name, total) in [("read_bytes", 120.0 * 8192.0), ("sample_ops", 120.0)] {
        let parts = of(&format!("contended_{name}")) + of(&format!("quiet_{name}"));
        assert_eq!((parts, of(name)), (total, total));
    }
    assert!(of("contended_fraction") > 0.0 && of("contended_fraction") < 1.0);
    assert!(scratch.target_is_empty());
    scratch.stallbench("report out --format html").exits(0).says("other workloads active");
    scratch
        .stallbench("run out --target data --out again --local 3")
        .exits(0)
        .says("alongside train");
}

#[test]
fn training_pauses_for_a_checkpoint_every_so_many_steps_across_epochs() {
    let scratch = Scratch::with_plan(&format!(
        "{READER}batch = 3\nepochs = 2\ncheckpoint = 'save'\ncheckpoint_every = 8\n{WRITER}retain \
         = 9\n"
    ));
    for sync_every in [1, 3] {
        let result = scratch.run(&format!("--local 2 --keep --set train.sync_every={sync_every}"));
        // Two epochs of 20 steps: after steps 8, 16, 24, 32 and, at the very end, 40.
        assert_eq!(metric(&result, "save", "checkpoints"), 5.0);
        let of = |name: &str| metric(&result, "train", name);
        assert!(workload(&result, "train")["metrics"]["quiet_utilization"].is_null());
        let stalled = 5.0 * metric(&result, "save", "stall_mean");
        assert!((of("checkpoint_stall_total") - stalled).abs() < 1e-6);
        assert!(of("stall_total") >= stalled - 1e-6);
        let whole = 2.0 * of("epoch_mean");
        assert!(
            (whole - (40.0 * 0.02 + of("stall_total") + 2.0 * of("first_step_mean"))).abs() < 1e-6
        );
        assert!((of("lost_fraction") - (1.0 - 40.0 * 0.02 / whole)).abs() < 1e-6);
        let first =
            rounds(&result, "save", "checkpoint")[0].0 - rounds(&result, "train", "epoch")[0].0;
        assert!(first >= 8.0 * 0.02, "it came after {first} s");
    }
    let shards = scratch.files().into_iter().filter(|(_, size)| *size == 1 << 20).count();
    assert_eq!(shards, 2 * 5 * 2);
}

#[test]
fn references_that_lead_nowhere_are_refused_with_their_line() {
    for (reader, writer, message) in [
        (
            "",
            "alongside = 'trian'",
            "line 12: `alongside` names no other workload; did you mean `train`?",
        ),
        ("", "alongside = 'save'", "`alongside` names no other workload"),
        ("", "[limits]\n'train.quiet_utilization' = '>= 1%'", "measured only with `alongside`"),
        ("", "delay = '1s'", "`delay` needs `alongside`"),
        ("checkpoint_every = 5", "", "`checkpoint_every` needs `checkpoint`"),
        ("checkpoint = 'train'\ncheckpoint_every = 5", "", "names no checkpoint workload"),
        ("checkpoint = 'save'\ncheckpoint_every = 5", "interval = '1s'", "`train` sets the times"),
        ("checkpoint = 'save'\ncheckpoint_every = 500", "", "have only 30 steps"),
    ] {
        let scratch = Scratch::with_plan(&format!("{READER}{reader}\n{WRITER}{writer}\n"));
        scratch.start("").wait().exits(2).says(message);
        assert!(scratch.target_is_empty());
    }
}

#[test]
fn a_star_sets_a_key_wherever_it_applies_and_a_group_shares_the_limit_on_threads() {
    let scratch = Scratch::with_plan(&format!("{READER}{WRITER}alongside = 'train'"));
    let plan = |options: &str| scratch.stallbench(&format!("plan plan.toml --nodes 1 {options}"));
    let planned = plan("--json --set *.ranks_per_node=3 --set *.batch=4").exits(0).json();
    let [train, save] = [0, 1].map(|index| &planned["workloads"][index]);
    assert_eq!([&train["ranks"], &save["ranks"], &train["steps"]], [3, 3, 10]);
    plan("--set duration=90s").exits(0).says("90s").says("together they need");
    plan("--set *.bacth=4").exits(2).says("no workload has the key `bacth`; did you mean `batch`");
    plan("--set *.ranks_per_node=100 --set *.readers=100").exits(0);
    plan("--set *.ranks_per_node=100 --set *.readers=100 --set *.writers=100")
        .exits(2)
        .says("20000 threads");
}

#[test]
fn a_workload_whose_neighbour_differs_gets_no_verdict() {
    let scratch = Scratch::with_plan(&format!("{READER}batch = 30\n{WRITER}alongside = 'train'"));
    scratch.run("--local 1");
    scratch.stallbench("run out --local 1 --set save.count=1 --out calmer").exits(0);
    let comparison = scratch.stallbench("compare out calmer --force --json").exits(0).json();
    let first = &comparison["metrics"][0];
    assert_eq!([&first["workload"], &first["reason"]], ["train", "the runs differ in save.count"]);
}
