//! Witnesses, and the limits that pass only with one. The kernel's counters here are real.

use serde_json::Value;

use crate::support::{Scratch, metric, workload};

const STREAM: &str = r#"
[[workload]]
name = "io"
kind = "stream"
bytes_per_rank = "4MiB"
block_size = "64KiB"
"#;

/// The verdict and the code of one limit on the saved result.
fn judged(scratch: &Scratch, name: &str, limit: &str) -> (String, Value) {
    scratch.write("limits.toml", format!("[limits]\n'{name}' = '{limit}'"));
    let limit = &scratch.stallbench("check out --limits limits.toml --json").json()["limits"][0];
    (limit["verdict"].as_str().unwrap().into(), limit["code"].clone())
}

#[track_caller]
fn assert_met(scratch: &Scratch, name: &str, limit: &str) {
    assert_eq!(judged(scratch, name, limit), ("met".into(), Value::Null), "{name}");
}

#[track_caller]
fn assert_unproven(scratch: &Scratch, name: &str, limit: &str, code: &str) {
    assert_eq!(judged(scratch, name, limit), ("unproven".into(), code.into()), "{name}");
}

#[test]
fn the_witness_sees_every_byte_of_an_honest_run() {
    let scratch = Scratch::with_plan(STREAM);
    for direct in [false, true] {
        let result = scratch.run(&format!("--local 2 --set io.direct={direct}"));
        assert!(workload(&result, "io")["witness"].as_str().unwrap().contains("process_io"));
        for direction in ["read", "write"] {
            let seen = metric(&result, "io", &format!("witnessed_{direction}_bytes"));
            assert!((1.0..1.1).contains(&(seen / (8 << 20) as f64)), "{direction}: {seen}");
            assert_eq!(metric(&result, "io", &format!("proven_{direction}_fraction")), 1.0);
            assert_met(&scratch, &format!("io.{direction}_bytes"), "> 0");
        }
    }
}

#[test]
fn a_throughput_is_judged_on_the_bytes_that_reached_storage() {
    // Two agents read the same weights through one page cache, so storage serves half of the bytes.
    let scratch = Scratch::with_plan("[[workload]]\nkind = 'load'\nbytes = '32MiB'");
    let result = scratch.run("--local 2");
    let seen = metric(&result, "load", "witnessed_read_bytes") / (32 << 20) as f64;
    assert!((1.0..1.1).contains(&seen), "{seen}");
    assert_eq!(metric(&result, "load", "estimated_cached_fraction"), 0.5);

    let at_least =
        |share| format!(">= {:.0}B/s", share * metric(&result, "load", "read_throughput"));
    assert_met(&scratch, "load.read_throughput", &at_least(0.45));
    assert_unproven(&scratch, "load.read_throughput", &at_least(0.6), "partly_cached_reads");
    assert_eq!(judged(&scratch, "load.read_throughput", &at_least(1.1)).0, "missed");
    assert_unproven(&scratch, "load.load_max", "< 1h", "partly_cached_reads");
    assert_eq!(judged(&scratch, "load.load_max", "< 1ns").0, "missed");
}

#[test]
fn a_cache_that_is_ignored_excuses_nothing_and_one_that_is_kept_does() {
    let scratch = Scratch::with_plan(STREAM);
    let result = scratch.run("--local 1 --set io.cache=ignore");
    assert!(metric(&result, "io", "proven_read_fraction") < 0.05);
    assert_unproven(&scratch, "io.read_max", "< 1h", "cached_reads");
    assert_met(&scratch, "io.write_throughput", "> 1B/s");
    scratch.run("--local 1 --set io.cache=keep");
    assert_met(&scratch, "io.read_max", "< 1h");
}

#[test]
fn a_single_write_passes_only_if_the_client_did_not_absorb_it() {
    let scratch = Scratch::with_plan(STREAM);
    scratch.run("--local 1");
    assert_unproven(&scratch, "io.write_max", "< 1h", "absorbed_writes");
    assert_unproven(&scratch, "io.first_finisher_write_throughput", "> 1B/s", "absorbed_writes");
    scratch.run("--local 1 --set accept=absorbed_writes");
    assert_met(&scratch, "io.write_max", "< 1h");
}

#[test]
fn a_percentile_needs_enough_operations_on_whatever_it_judges() {
    let scratch = Scratch::with_plan(STREAM);
    scratch.run(
        "--local 2 --set io.bytes_per_rank=600KiB --set io.block_size=4KiB --set io.direct=true",
    );
    assert_met(&scratch, "io.read_p99", "< 1h");
    assert_unproven(&scratch, "io.worst_node.read_p99", "< 1h", "few_operations");
    assert_unproven(&scratch, "io.read_p999", "< 1h", "few_operations");
    // Nor does so small a sample prove a miss.
    assert_unproven(&scratch, "io.read_p999", "< 1ns", "few_operations");
}

#[test]
fn reads_within_the_servers_cache_are_unproven() {
    let scratch = Scratch::with_plan(STREAM);
    scratch.run("--local 1 --set target.main.server_cache=4MiB");
    assert_unproven(&scratch, "io.read_throughput", "> 1B/s", "fits_server_cache");
    scratch.run("--local 1 --set target.main.server_cache=3MiB");
    assert_met(&scratch, "io.read_throughput", "> 1B/s");
    // The second phase finds in the cache the part that the first one read.
    let twice = "--set io.ops=read,read --set io.volume_per_rank=1MiB";
    scratch.run(&format!("--local 1 --set target.main.server_cache=3MiB {twice}"));
    assert_unproven(&scratch, "io.read_throughput", "> 1B/s", "fits_server_cache");
}

#[test]
fn training_is_unproven_if_the_checkpoints_that_it_pauses_for_went_to_ram() {
    let plan = r#"
        [[workload]]
        name = "train"
        kind = "epoch"
        files = 24
        sample_size = "16KiB"
        compute = "1ms"
        checkpoint = "save"
        checkpoint_every = 12

        [[workload]]
        name = "save"
        kind = "checkpoint"
        target = "ram"
        bytes_per_rank = "64KiB"
    "#;
    let (scratch, ram) = (Scratch::with_plan(plan), Scratch::within("/dev/shm"));
    scratch.run(&format!("--local 1 --target ram={}", ram.path("data").display()));
    assert_unproven(&scratch, "save.stall_max", "< 1h", "ram_filesystem");
    assert_unproven(&scratch, "train.epoch_max", "< 1h", "ram_filesystem");
    assert_met(&scratch, "train.read_throughput", "> 1B/s");

    scratch.run("--local 1 --target ram=null:");
    assert_unproven(&scratch, "train.epoch_max", "< 1h", "simulated");
    assert_unproven(&scratch, "train.steps", "> 0", "simulated");
}

#[test]
fn a_dataset_of_empty_files_is_unproven_behind_links_too() {
    let scratch =
        Scratch::with_plan("[[workload]]\nkind = 'epoch'\ndataset = 'mine'\ndirect = true");
    (0..8).for_each(|number| scratch.write(&format!("mine/{number}"), ""));
    scratch.run("--local 1");
    assert_unproven(&scratch, "epoch.sample_rate", "> 0", "sparse_dataset");

    std::fs::rename(scratch.path("mine"), scratch.path("class")).unwrap();
    (0..30).for_each(|number| scratch.write(&format!("mine/label-{number}"), "cat\n"));
    std::os::unix::fs::symlink("../class", scratch.path("mine/cat")).unwrap();
    scratch.run("--local 1");
    assert_unproven(&scratch, "epoch.sample_rate", "> 0", "sparse_dataset");
}

#[test]
fn small_transfers_count_as_the_storages_only_if_no_cache_merged_them() {
    let scratch = Scratch::with_plan(STREAM);
    let limits = [("io.write_rate", "> 0"), ("io.read_rate", "> 0"), ("io.read_p50", "< 1h")];
    // Disks differ in how far they read ahead, and beyond a block that hides its latency.
    let settings = &scratch.run("--local 1")["nodes"][0]["targets"]["main"]["settings"];
    let stated = settings["read_ahead_kb"].as_str();
    let reads_far = stated.is_none_or(|kib| kib.parse::<u64>().unwrap() > 1024);
    for (keys, merged) in [
        ("direct=false", [true, true, true]),
        ("pattern=random", [true, false, false]),
        ("block_size=1MiB --set io.bytes_per_rank=8MiB", [false, false, reads_far]),
        (
            "block_size=1MiB --set io.bytes_per_rank=8MiB --set io.think_time=1ms",
            [false, false, true],
        ),
        ("direct=true", [false, false, false]),
    ] {
        scratch.run(&format!("--local 1 --set io.{keys}"));
        let codes = limits.map(|(name, limit)| judged(&scratch, name, limit).1);
        assert_eq!(codes, merged.map(|is| Value::from(is.then_some("merged_transfers"))), "{keys}");
    }
}

#[test]
fn totals_and_opens_need_the_proof_of_the_bytes_that_set_their_pace() {
    let scratch = Scratch::with_plan(STREAM);
    scratch.run("--local 1 --set io.ops=write --set io.fsync=false");
    for name in ["io.write_bytes", "io.write_ops", "io.open_rate"] {
        assert_unproven(&scratch, name, "> 0", "unsynced_writes");
    }
}

#[test]
fn contention_is_unproven_beside_a_neighbour_that_never_reached_storage() {
    let neighbour = "duration = '300ms'\nops = ['read']\ndirect = true
        [[workload]]
        kind = 'stream'
        alongside = 'io'
        target = 'other'
        ops = ['write']
        bytes_per_rank = '1MiB'
        duration = '300ms'
        throughput_limit = '100MB/s'";
    let scratch = Scratch::with_plan(&format!("{STREAM}{neighbour}"));
    scratch.run("--local 1 --target other=null:");
    assert_unproven(&scratch, "io.contended_read_max", "< 1h", "unwitnessed_neighbour");
}

#[test]
fn an_epoch_that_leaves_many_samples_unread_proves_no_epoch_time() {
    let plan = "[[workload]]\nkind = 'epoch'\nfiles = 19\nbatch = 10\nsample_size = '16KiB'";
    let scratch = Scratch::with_plan(plan);
    scratch.run("--local 1");
    assert_unproven(&scratch, "epoch.epoch_max", "< 1h", "dropped_samples");
    scratch.run("--local 1 --set epoch.files=20");
    assert_met(&scratch, "epoch.epoch_max", "< 1h");
}

#[test]
fn read_ahead_hides_the_latency_of_large_reads_while_an_epoch_pauses() {
    let scratch = Scratch::with_plan(
        "[[workload]]\nname = 'train'\nkind = 'epoch'\nfiles = 1\nsamples_per_file = 8
         sample_size = '1MiB'\nblock_size = '1MiB'\nreaders = 1\ndecode_time = '5ms'",
    );
    scratch.run("--local 1");
    assert_unproven(&scratch, "train.read_p50", "< 1h", "merged_transfers");
    scratch.run("--local 1 --set train.direct=true");
    assert_met(&scratch, "train.read_p50", "< 1h");
}
