//! Epochs, on generated datasets and on the user's own.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, symlink};

use rustix::process::Signal;

use crate::support::{Scratch, eventually, files_below, metric, warns, workload};

const PLAN: &str = r#"
[[workload]]
name = "train"
kind = "epoch"
files = 96
sample_size = 20_001
sample_stdev = 5000
batch = 4
compute = "5ms"
verify = true
"#;

fn samples(scratch: &Scratch) -> Vec<(std::path::PathBuf, u64)> {
    scratch.files().into_iter().filter(|file| !file.0.ends_with("manifest.json")).collect()
}

#[test]
fn each_of_three_epochs_reads_the_whole_dataset_cold() {
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch.run("--local 2 --keep --set train.epochs=3 --set train.ranks_per_node=2");
    let files = samples(&scratch);
    assert_eq!(files.len(), 96);
    assert!(files.iter().map(|file| file.1).collect::<HashSet<_>>().len() > 80);
    assert_eq!(files.iter().map(|file| file.0.parent()).collect::<HashSet<_>>().len(), 16);

    let rounds = workload(&result, "train")["repeats"][0]["rounds"].as_array().unwrap();
    assert_eq!(rounds.len(), 3);
    for figures in rounds.iter().map(|round| &round["metrics"]) {
        assert_eq!(figures["read_bytes"], files.iter().map(|file| file.1).sum::<u64>() as f64);
        assert_eq!((&figures["samples"], &figures["cached_fraction"]), (&96.0.into(), &0.0.into()));
    }
    assert!(warns(&result, "few_steps"));
    // Five of each epoch's six steps count.
    let (computing, stalled) = (3.0 * 5.0 * 0.005, metric(&result, "train", "stall_total"));
    assert!(
        (metric(&result, "train", "utilization") - computing / (computing + stalled)).abs() < 1e-9
    );
}

#[test]
fn leftover_samples_are_dropped_and_too_few_are_refused() {
    let scratch = Scratch::with_plan(PLAN);
    let options = "--local 1 --set train.ranks_per_node=7 --set train.batch=3";
    let result = scratch.run(&format!("{options} --set train.files=100"));
    assert_eq!(
        ["steps", "samples", "samples_dropped"].map(|name| metric(&result, "train", name)),
        [4.0, 84.0, 16.0]
    );

    scratch
        .start(&format!("{options} --set train.files=6"))
        .wait()
        .exits(2)
        .says("can't fill one step of 7 ranks");
    assert!(scratch.target_is_empty() && !scratch.path("out").exists());
}

#[test]
fn packed_shards_are_streamed_in_blocks_or_sampled_one_by_one() {
    let scratch = Scratch::with_plan(PLAN);
    let packed = "--local 2 --set train.files=8 --set train.samples_per_file=50 --set \
                  train.sample_stdev=0 --set train.readers=2 --set train.block_size=256KiB";
    for direct in [false, true] {
        let figures = |order: &str| {
            let result = scratch
                .run(&format!("{packed} --set train.direct={direct} --set train.pattern={order}"));
            ["samples", "read_bytes", "open_ops", "read_ops"]
                .map(|name| metric(&result, "train", name))
        };
        assert_eq!(figures("sequential"), [400.0, 8_000_400.0, 8.0, 32.0]);
        assert_eq!(figures("random"), [400.0, 8_000_400.0, 400.0, 400.0]);
    }
}

#[test]
fn steps_take_their_time_with_any_barrier_and_flat_out_has_no_utilization() {
    let scratch = Scratch::with_plan(PLAN);
    for sync_every in [1, 5, 100] {
        let result = scratch.run(&format!(
            "--local 2 --set train.compute=30ms --set train.sync_every={sync_every}"
        ));
        let round = &workload(&result, "train")["repeats"][0]["rounds"][0];
        assert!(round["duration"].as_f64().unwrap() >= 12.0 * 0.03);
        assert_eq!(warns(&result, "loose_barrier"), sync_every > 1);
    }
    let result = scratch.run("--local 2 --set train.compute=0s");
    assert!(workload(&result, "train")["metrics"]["utilization"].is_null());
    assert!(warns(&scratch.run("--local 2 --set train.compute=1us"), "slow_barrier"));
}

#[test]
fn a_kept_dataset_is_reused_and_damage_to_it_is_found() {
    let scratch = Scratch::with_plan(PLAN);
    let first = scratch.run("--local 2 --set train.keep_dataset=true");
    let files = samples(&scratch);
    let changed =
        || files[0].0.metadata().map(|metadata| (metadata.ino(), metadata.mtime_nsec())).unwrap();
    let before = changed();
    let second = scratch.run("--local 3");
    assert_eq!(
        [first, second].map(|result| workload(&result, "train")["reused_dataset"].clone()),
        [false, true]
    );
    assert_eq!((samples(&scratch), changed()), (files.clone(), before));

    let file = std::fs::File::options().read(true).write(true).open(&files[5].0).unwrap();
    let (name, mut byte) = (files[5].0.file_name().unwrap().to_str().unwrap(), [0]);
    file.read_exact_at(&mut byte, 777).unwrap();
    file.write_all_at(&[!byte[0]], 777).unwrap();
    scratch.start("--local 2").wait().exits(3).says(name).says("corrupt data at offset 777");
    file.set_len(10).unwrap();
    scratch
        .start("--local 2")
        .wait()
        .exits(3)
        .says(name)
        .says("is damaged")
        .says("stallbench clean");

    scratch.stallbench("clean data --keep-datasets").exits(0).says("a kept dataset");
    scratch.stallbench("clean data").exits(0);
    assert!(scratch.target_is_empty());
}

#[test]
fn a_half_made_dataset_is_never_taken_for_complete() {
    let scratch = Scratch::with_plan(PLAN);
    let options =
        "--local 1 --set train.keep_dataset=true --set train.files=3000 --set train.compute=0s";
    let killed = scratch.start(options);
    eventually("some samples", || samples(&scratch).len() > 10);
    killed.signal(Signal::KILL);
    killed.wait();
    assert_eq!(scratch.result()["status"], "invalid");
    assert!(samples(&scratch).len() < 3000, "it was killed too late to prove anything");

    let result = scratch.run(options);
    assert_eq!(workload(&result, "train")["reused_dataset"], false);
    assert_eq!(metric(&result, "train", "read_bytes"), 3000.0 * 20_001.0);
}

#[test]
fn a_users_folder_is_read_once_and_never_written() {
    let scratch =
        Scratch::with_plan("[[workload]]\nkind = 'epoch'\ndataset = 'mine'\nblock_size = 4096");
    for (name, size) in [
        ("a b/ü.jpg", 10_000),
        ("a b/deep/-rf", 1),
        ("line\nbreak", 4096),
        ("empty", 0),
        (".hidden", 7),
    ] {
        scratch.write(&format!("mine/{name}"), vec![1; size]);
    }
    std::fs::write(scratch.path("mine").join(OsStr::from_bytes(b"\xff\xfe")), [1; 100]).unwrap();
    symlink("..", scratch.path("mine/loop")).unwrap();
    symlink("nowhere", scratch.path("mine/dangling")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, scratch.path("mine/pipe"), rustix::fs::Mode::RUSR)
        .unwrap();
    let state = || {
        (
            files_below(&scratch.path("mine")),
            scratch.path("mine").metadata().unwrap().modified().unwrap(),
        )
    };
    let before = state();

    let result = scratch.run("--local 2");
    assert_eq!(
        ["samples", "read_bytes"].map(|name| metric(&result, "epoch", name)),
        [6.0, 14_204.0]
    );
    assert!(warns(&result, "files_skipped") && scratch.target_is_empty());
    assert_eq!(state(), before);
    let planned = scratch.stallbench("plan plan.toml --nodes 2 --json").exits(0).json();
    assert_eq!(
        ["bytes", "files", "steps"].map(|key| planned["workloads"][0][key].clone()),
        [14_204, 6, 3]
    );
    scratch.stallbench("run plan.toml --out mine/results").exits(2).says("never written to");
}

#[test]
fn a_dataset_of_holes_passes_no_limit() {
    let plan =
        "[[workload]]\nkind = 'epoch'\ndataset = 'holes'\n[limits]\n'epoch.sample_rate' = '> 0'";
    let scratch = Scratch::with_plan(plan);
    scratch.write("holes/sample", "");
    std::fs::File::create(scratch.path("holes/sample")).unwrap().set_len(1 << 20).unwrap();
    scratch.start("--local 1").wait().exits(1).says("largely holes");
}
