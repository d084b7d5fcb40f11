//! Checkpoints, against the files on disk.

use std::collections::HashSet;
use std::io::Write;

use crate::support::{Scratch, metric, warns, workload};

const PLAN: &str = r#"
[[workload]]
name = "save"
kind = "checkpoint"
ranks_per_node = 2
bytes_per_rank = 1_000_003
block_size = "256KiB"
count = 3
restore = true
verify = true
"#;

#[test]
fn the_figures_match_the_retained_files_and_each_other() {
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch.run("--local 3 --keep --set save.interval=300ms");
    let value = |name| metric(&result, "save", name);

    let files = scratch.files();
    assert_eq!(files.iter().map(|file| file.1).collect::<Vec<_>>(), [1_000_003; 12]);
    let folders: HashSet<_> =
        files.iter().map(|file| file.0.parent().unwrap().file_name().unwrap()).collect();
    assert_eq!(
        folders,
        HashSet::from(["checkpoint-000001".as_ref(), "checkpoint-000002".as_ref()])
    );
    assert_eq!((value("write_bytes"), value("read_bytes")), (18_000_054.0, 18_000_054.0));
    assert_eq!((value("write_ops"), value("fsync_ops"), value("remove_ops")), (72.0, 18.0, 6.0));

    let stall = value("stall_mean");
    let parts = [
        "stall_open",
        "stall_write",
        "stall_fsync",
        "stall_close",
        "stall_commit",
        "stall_harness",
    ];
    assert!((parts.map(value).iter().sum::<f64>() - stall).abs() < 1e-6);
    assert!((value("idle_fraction") - stall / (stall + 0.3)).abs() < 1e-6);
    // Making the folder is in the stall, as a part of opening, but before the window.
    let before = stall - value("stall_commit") - 6_000_018.0 / value("write_throughput");
    assert!((-1e-9..=value("stall_open")).contains(&before), "{before}");

    let repeat = &workload(&result, "save")["repeats"][0];
    let series = repeat["series"]["write_bytes"].as_array().unwrap();
    assert_eq!(series.iter().map(|bytes| bytes.as_u64().unwrap()).sum::<u64>(), 18_000_054);
    let saves: Vec<_> = repeat["rounds"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|r| r["phase"] == "checkpoint")
        .collect();
    for pair in saves.windows(2) {
        let of = |name: &str| pair[0]["metrics"][name].as_f64().unwrap();
        let end = pair[0]["start"].as_f64().unwrap()
            + pair[0]["duration"].as_f64().unwrap()
            + of("stall_commit");
        assert!(pair[1]["start"].as_f64().unwrap() - end > 0.3 - 1e-6);
    }
}

#[test]
fn a_restore_at_once_is_cold_unless_the_plan_keeps_the_cache() {
    let scratch = Scratch::with_plan(PLAN);
    let evicted = scratch.run("--local 2");
    assert!(metric(&evicted, "save", "cached_fraction") < 0.05);
    assert_eq!(workload(&evicted, "save")["cache"]["state"], "cold");
    assert!(scratch.target_is_empty());

    let kept = scratch.run("--local 2 --set save.cache=keep");
    assert!(metric(&kept, "save", "cached_fraction") > 0.9 && warns(&kept, "cached_reads"));
}

#[test]
fn reads_from_tmpfs_are_flagged_and_pass_no_limit() {
    let scratch = Scratch::within("/dev/shm");
    scratch.write("plan.toml", format!("{PLAN}[limits]\n'save.restore_max' = '<= 1h'"));
    scratch.start("--local 2").wait().exits(1).says("CACHED").says("the filesystem itself is RAM");
    assert_eq!(metric(&scratch.result(), "save", "cached_fraction"), 1.0);
}

#[test]
fn direct_io_with_odd_sizes_is_exact() {
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch
        .run("--local 2 --keep --set save.direct=true --set save.writers=3 --set save.count=1");
    assert_eq!(scratch.files().iter().map(|file| file.1).collect::<Vec<_>>(), [1_000_003; 4]);
    assert_eq!(metric(&result, "save", "write_bytes"), 4_000_012.0);
    assert_eq!(metric(&result, "save", "read_bytes"), 4_000_012.0);
    assert_eq!(result["nodes"][1]["targets"]["main"]["direct_effective"], true);
}

#[test]
fn written_data_neither_compresses_nor_repeats() {
    let scratch = Scratch::with_plan(PLAN);
    for _ in 0..2 {
        scratch.run("--local 2 --keep --set save.bytes_per_rank=1MiB");
    }
    let all: Vec<u8> =
        scratch.files().iter().flat_map(|file| std::fs::read(&file.0).unwrap()).collect();
    assert_eq!(all.len(), 16 << 20);
    assert_eq!(all.chunks(512).collect::<HashSet<_>>().len(), all.len() / 512);
    let mut compressor = zstd::Encoder::new(Vec::new(), 9).unwrap();
    compressor.long_distance_matching(true).unwrap();
    compressor.window_log(27).unwrap();
    compressor.write_all(&all).unwrap();
    assert!(compressor.finish().unwrap().len() > all.len() / 100 * 99);
}

#[test]
fn a_shared_file_holds_every_rank() {
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch.run("--local 2 --keep --set save.layout=shared-file --set save.retain=1");
    assert_eq!(scratch.files().iter().map(|file| file.1).collect::<Vec<_>>(), [4_000_012]);
    assert_eq!(metric(&result, "save", "read_bytes"), 3.0 * 4_000_012.0);
}

#[test]
fn a_scaled_model_writes_its_uneven_files() {
    let scratch = Scratch::new();
    let options =
        "--set save.subset=true --set save.scale=0.00001 --set save.count=1 --set save.verify=true";
    scratch
        .stallbench(&format!("run llama3-405b --local 1 --target data --out out --keep {options}"))
        .exits(0);
    // The first pipeline stage: the embedding, four layers and the optimizer, on each of eight ranks.
    let sizes: Vec<_> = scratch.files().iter().map(|file| file.1).collect();
    assert_eq!(sizes, [5253, 7970, 7970, 7970, 7970, 95_132].repeat(8));
    assert_eq!(metric(&scratch.result(), "save", "read_bytes"), sizes.iter().sum::<u64>() as f64);
}

#[test]
fn node_local_targets_are_committed_and_restored_on_each_node() {
    let scratch = Scratch::with_plan(&format!("[target.main]\nshared = false\n{PLAN}"));
    let result = scratch.run("--local 2 --keep");
    assert_eq!(std::fs::read_dir(scratch.path("data")).unwrap().count(), 2);
    assert_eq!((scratch.files().len(), metric(&result, "save", "read_bytes")), (8, 12_000_036.0));
}
