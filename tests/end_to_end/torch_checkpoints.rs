//! Checkpoints that imitate PyTorch. `imitations.sh` in the lab checks their calls and times.

use crate::support::{Scratch, metric, verdict, warns};

fn with_keys(keys: &str) -> Scratch {
    Scratch::with_plan(&format!(
        "[[workload]]\nname = 'save'\nkind = 'checkpoint'\nbytes_per_rank = 400_000\nrestore = true\n{keys}"
    ))
}

#[test]
fn a_distributed_checkpoint_is_written_by_tensor_and_committed_by_its_metadata() {
    let scratch =
        with_keys("imitate = 'torch-dcp'\ntensor_sizes = [[3000, 2], [98_500, 4]]\nverify = true");
    let result = scratch.run("--local 2 --keep");
    assert_eq!(metric(&result, "save", "write_ops"), (3 * 2 * (2 + 4 * 3)) as f64);
    assert_eq!(metric(&result, "save", "read_bytes"), 2_400_000.0);
    assert_eq!(result["plan"]["workload"][0]["commit"], "metadata");
    let parts = ["open", "write", "fsync", "close", "commit", "serialize", "harness"];
    let sum: f64 = parts.iter().map(|part| metric(&result, "save", &format!("stall_{part}"))).sum();
    assert!((sum - metric(&result, "save", "stall_mean")).abs() < 1e-6);

    let files = scratch.files();
    assert_eq!(Vec::from_iter(files.iter().map(|file| file.1)), [400_000; 4]);
    let metadata = files[0].0.with_file_name(".metadata");
    assert_eq!(metadata.metadata().unwrap().len(), 2 * 6 * 220);
    scratch.stallbench("verify out --local 1").exits(0);
    std::fs::remove_file(metadata).unwrap();
    scratch.stallbench("verify out --local 1").exits(3).says(".metadata");
}

#[test]
fn without_fsync_the_stall_ends_first_and_the_throughput_includes_the_sync() {
    let limits = "[limits]\n'save.stall_max' = '< 1h'\n'save.time_to_safe_max' = '< 1h'\n'save.write_p50' = '< 1h'";
    let scratch = with_keys(&format!(
        "imitate = 'torch-save'\ntensor_sizes = [[1, 20], [95, 4]]\nverify = true\n{limits}"
    ));
    let ended = scratch.start("--local 2 --keep").wait().exits(1);
    ended.says("without fsync").says("safe after").says("; WITHOUT FSYNC: save.stall_max\n");
    let result = scratch.result();
    let of = |name| metric(&result, "save", name);
    assert!(warns(&result, "unsynced_checkpoint"));
    assert_eq!(
        ["stall_max", "time_to_safe_max", "write_p50"].map(|name| verdict(&result, name)),
        ["met", "met", "unproven"]
    );
    assert_eq!([of("stall_fsync"), of("fsync_ops")], [0.0, 6.0]);
    assert!(of("stall_mean") < of("time_to_safe_mean"));
    assert!(800_000.0 / of("write_throughput") > of("stall_mean"));
    scratch.stallbench("verify out --local 1").exits(0);

    let synced = "--local 1 --set save.fsync=true";
    scratch.start(synced).wait().exits(2).says("`stage_on` or `fsync = false`");
}

#[test]
fn a_restore_onto_other_ranks_reads_every_overlapping_file_whole() {
    let scratch = with_keys("count = 1\nverify = true");
    // Through the page cache, a node fetches a file once. Direct reads fetch it for every rank.
    for (readers, direct, files) in
        [(1, false, 2), (3, false, 3), (3, true, 4), (4, false, 2), (4, true, 4)]
    {
        let options =
            format!("--local 2 --set save.restore_ranks={readers} --set save.direct={direct}");
        let read = metric(&scratch.run(&options), "save", "read_bytes");
        assert_eq!(read, f64::from(files) * 400_000.0, "{options}");
    }
}

#[test]
fn training_pauses_for_a_checkpoint_without_fsync() {
    let epoch = "[[workload]]\nname = 'train'\nkind = 'epoch'\nfiles = 12\nsample_size = 4096\ncompute = '5ms'\ncheckpoint = 'save'\ncheckpoint_every = 2";
    let result = with_keys(&format!("imitate = 'torch-save'\n{epoch}")).run("--local 2");
    assert!(metric(&result, "save", "checkpoints") >= 2.0);
    assert!(metric(&result, "train", "checkpoint_stall_total") > 0.0);
}

#[test]
fn keys_that_cannot_go_together_are_refused() {
    for (keys, cause) in [
        ("imitate = 'torch-dcp'\ndirect = true", "can't move tensors"),
        ("zip = 'per-tensor'", "needs `tensors_per_file`"),
        ("tensor_sizes = [[0, 1]]", "`tensor_sizes` must list"),
        ("restore_ranks = 2\n[target.main]\nshared = false", "needs a shared target"),
        ("imitate = 'torch-save'\n[target.main]\npath = 's3://bench'", "no meaning in a bucket"),
    ] {
        with_keys(keys).stallbench("plan plan.toml --nodes 2").exits(2).says(cause);
    }
}
