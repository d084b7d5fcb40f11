//! Streams and loads.

use crate::support::{Scratch, metric, warns, workload};

const PLAN: &str = r#"
[[workload]]
name = "io"
kind = "stream"
ranks_per_node = 2
bytes_per_rank = 1_000_003
block_size = "64KiB"
verify = true
"#;

#[test]
fn every_pattern_depth_and_mode_moves_exactly_the_files_bytes() {
    for (pattern, depth, direct) in [
        ("sequential", 1, true),
        ("random", 1, false),
        ("random", 8, true),
        ("sequential", 8, false),
    ] {
        let scratch = Scratch::with_plan(PLAN);
        let result = scratch.run(&format!(
            "--local 2 --keep --set io.pattern={pattern} --set io.queue_depth={depth} --set \
             io.direct={direct}"
        ));
        assert_eq!(scratch.files().iter().map(|file| file.1).collect::<Vec<_>>(), [1_000_003; 4]);
        let figures = ["write_bytes", "read_bytes", "write_ops", "read_ops", "cached_fraction"];
        assert_eq!(
            figures.map(|name| metric(&result, "io", name)),
            [4_000_012.0, 4_000_012.0, 64.0, 64.0, 0.0]
        );
        assert_eq!(workload(&result, "io")["engine"].is_string(), depth > 1);
        assert!(metric(&result, "io", "first_finisher_read_throughput") > 0.0);
    }
}

#[test]
fn a_paced_write_in_a_ring_leaves_its_generation_out_of_its_latency() {
    // One write, due after a second.
    let result = Scratch::with_plan(PLAN).run(
        "--local 1 --set io.ranks_per_node=1 --set io.ops=write --set io.queue_depth=2 --set \
         io.bytes_per_rank=32MB --set io.block_size=32MB --set io.throughput_limit=32MB/s --set \
         io.fsync=false",
    );
    let [latency, harness, throughput] =
        ["write_max", "harness_fraction", "write_throughput"].map(|m| metric(&result, "io", m));
    // Threads generate before it is due. A ring does so after, so both must fit in what is left.
    let share = if workload(&result, "io")["engine"] == "io_uring" { 1.0 - harness } else { 1.0 };
    let left = 32e6 / throughput - 1.0;
    assert!(latency / share <= left * 1.01, "{latency} s of {left} s, with {harness} for us");
}

#[test]
fn a_read_alone_prepares_its_files_untimed_and_mixed_splits_as_asked() {
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch.run("--local 2 --set io.ops=read");
    assert_eq!(metric(&result, "io", "read_bytes"), 4_000_012.0);
    assert!(workload(&result, "io")["metrics"]["write_bytes"].is_null());

    let result = scratch.run(
        "--local 2 --set io.ops=mixed,read --set io.read_fraction=0.75 --set io.block_size=1000",
    );
    let mixed = &workload(&result, "io")["repeats"][0]["rounds"][0]["metrics"];
    let [reads, writes] = ["read_ops", "write_ops"].map(|name| mixed[name].as_f64().unwrap());
    assert_eq!(reads + writes, 4004.0);
    assert!((reads / 4004.0 - 0.75).abs() < 0.03, "{reads}");
}

#[test]
fn a_looping_read_is_evicted_each_pass_or_counted_as_cached() {
    let scratch = Scratch::with_plan(PLAN);
    for depth in [1, 4] {
        let looping = format!(
            "--local 1 --set io.ops=read --set io.duration=1s --set io.queue_depth={depth}"
        );
        let evicted = scratch.run(&looping);
        assert!(metric(&evicted, "io", "read_bytes") > 3.0 * 2_000_006.0);
        assert!(metric(&evicted, "io", "cached_fraction") < 0.1);
        let kept = scratch.run(&format!("{looping} --set io.cache=keep"));
        assert!(metric(&kept, "io", "cached_fraction") > 0.6 && warns(&kept, "cached_reads"));
    }
}

#[test]
fn after_a_stonewall_only_what_was_written_is_read() {
    let stonewall = "--local 2 --keep --set io.bytes_per_rank=1GiB --set io.block_size=512 --set \
                     io.stonewall=30ms";
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch.run(&format!("{stonewall} --set io.wear_out=true"));
    let sizes: Vec<_> = scratch.files().iter().map(|file| file.1).collect();
    assert!(sizes == [sizes[0]; 4] && sizes[0] < 1 << 30, "{sizes:?}");
    assert_eq!(
        ["write_bytes", "read_bytes"].map(|name| metric(&result, "io", name)),
        [4.0 * sizes[0] as f64; 2]
    );

    // Verification would find any block that a random read took for written and that wasn't.
    let result = Scratch::with_plan(PLAN)
        .run(&format!("{stonewall} --set io.pattern=random --set io.queue_depth=4"));
    assert!(metric(&result, "io", "read_bytes") <= metric(&result, "io", "write_bytes"));
}

#[test]
fn a_throughput_limit_is_shared_and_latency_counts_from_the_intended_start() {
    let scratch = Scratch::with_plan(PLAN);
    for depth in [1, 4] {
        let paced = format!(
            "--local 2 --set io.ops=read --set io.queue_depth={depth} --set io.bytes_per_rank=1MiB"
        );
        let result = scratch.run(&format!("{paced} --set io.throughput_limit=8MB/s"));
        assert!(metric(&result, "io", "read_throughput") <= 8e6);

        // Under a limit that nothing can meet, all are due at once and the last waits for all the others.
        let result = scratch
            .run(&format!("{paced} --set io.throughput_limit=1PB/s --set io.block_size=512"));
        let window =
            workload(&result, "io")["repeats"][0]["rounds"][0]["duration"].as_f64().unwrap();
        assert!(metric(&result, "io", "read_max") > window / 4.0);
    }
}

#[test]
fn the_ramp_up_is_left_out_of_every_figure() {
    let scratch = Scratch::with_plan(PLAN);
    let result = scratch.run(
        "--local 1 --set io.ops=read --set io.bytes_per_rank=1MiB --set \
         io.throughput_limit=1MiB/s --set io.ramp_up=2s --set io.duration=1s",
    );
    let bytes = metric(&result, "io", "read_bytes") / f64::from(1 << 20);
    assert!((0.5..2.0).contains(&bytes), "{bytes} of the 3 MiB were counted");
}

#[test]
fn several_files_are_all_written_and_verified_however_many_are_open() {
    for (keys, opens) in [
        ("open_files = 2\nswitch_every = 3\nfile_pattern = 'random'", Some(40.0)),
        ("queue_depth = 4\npattern = 'random'\ndirect = true", None),
        ("queue_depth = 4\nopen_files = 1\nprepare = 'allocate'", None),
    ] {
        let scratch = Scratch::with_plan(&format!("{PLAN}files_per_rank = 5\n{keys}"));
        let result = scratch.run("--local 2 --keep --set io.bytes_per_rank=1000005");
        assert_eq!(Vec::from_iter(scratch.files().iter().map(|file| file.1)), [200_001; 20]);
        let figures = ["write_bytes", "read_bytes", "write_ops", "read_ops"];
        let figures = figures.map(|name| metric(&result, "io", name));
        assert_eq!(figures, [4_000_020.0, 4_000_020.0, 80.0, 80.0]);
        assert!(opens.is_none_or(|opens| metric(&result, "io", "open_ops") == opens));
    }
}

#[test]
fn a_volume_repeats_the_files_and_each_pass_is_evicted_or_counted_as_cached() {
    let scratch = Scratch::with_plan(&format!("{PLAN}ops = 'read'\nfiles_per_rank = 4"));
    let looping = "--local 1 --set io.bytes_per_rank=1MiB --set io.volume_per_rank=4MiB";
    for (cache, cached) in [("evict", 0.0), ("keep", 1.0)] {
        let result = scratch.run(&format!("{looping} --set io.cache={cache}"));
        assert_eq!(metric(&result, "io", "read_ops"), 128.0);
        assert!((metric(&result, "io", "cached_fraction") - cached).abs() < 0.1);
    }
    let partial = "--local 1 --set io.bytes_per_rank=8MiB --set io.volume_per_rank=1MiB";
    scratch.start(&format!("{partial} --set io.ops=write,read")).wait().exits(2).says("prepare");
}

#[test]
fn weighted_sizes_keep_their_mix_and_syncs_and_pauses_their_counts() {
    let scratch = Scratch::with_plan(
        r#"[[workload]]
        kind = "stream"
        ops = ["mixed"]
        bytes_per_rank = "560KiB"
        read_sizes = [[512, 1], ["1.5KiB", 1]]
        write_sizes = [["24KiB", 1]]
        read_fraction = 0.8
        think_time = "10ms"
        think_every = 10
        queue_depth = 4
        direct = true
        fsync = false"#,
    );
    let synced = scratch.run("--local 1 --set stream.fsync_every=4 --set stream.fdatasync=true");
    assert_eq!(metric(&synced, "stream", "fsync_ops"), 5.0);
    for result in [synced, scratch.run("--local 1")] {
        let figures = ["read_ops", "read_bytes", "write_ops", "write_bytes"];
        let figures = figures.map(|name| metric(&result, "stream", name));
        assert_eq!(figures, [80.0, 80.0 * 1024.0, 20.0, 480.0 * 1024.0]);
        assert!(metric(&result, "stream", "read_rate") <= 80.0 / 0.09);
    }
}

#[test]
fn blocks_that_a_page_cache_sees_twice_count_as_cached() {
    let scratch = Scratch::with_plan(&format!("{PLAN}ops = 'read'"));
    let shared = "--local 2 --keep --set io.verify=false --set io.layout=shared-file --set \
                  io.rank_stride=0 --set io.offset=100";
    let result = scratch.run(shared);
    assert_eq!(Vec::from_iter(scratch.files().iter().map(|file| file.1)), [1_000_103]);
    assert_eq!(metric(&result, "io", "read_bytes"), 4_000_012.0);
    assert!((metric(&result, "io", "cached_fraction") - 0.75).abs() < 0.01);

    let drawn = scratch.run(
        "--local 1 --set io.pattern=random --set io.with_replacement=true --set \
         io.bytes_per_rank=1MiB",
    );
    assert!((metric(&drawn, "io", "cached_fraction") - 0.37).abs() < 0.02);
}

#[test]
fn unsynced_buffered_writes_pass_no_limit() {
    let scratch = Scratch::with_plan(&format!(
        "{PLAN}fsync = false\n[limits]\n'io.write_throughput' = '>= 1B/s'"
    ));
    scratch.start("--local 1").wait().exits(1).says("without fsync");
}

#[test]
fn every_node_loads_all_the_weights_and_a_shared_page_cache_is_counted() {
    let scratch = Scratch::with_plan(
        "[[workload]]\nkind = 'load'\nbytes = 5_000_001\nfiles = 3\nblock_size = \
         '64KiB'\nranks_per_node = 2\ncount = 2\nverify = true",
    );
    let result = scratch.run("--local 3 --keep");
    assert_eq!(scratch.files().iter().map(|file| file.1).collect::<Vec<_>>(), [1_666_667; 3]);
    assert_eq!(metric(&result, "load", "read_bytes"), 6.0 * 5_000_001.0);
    assert!(metric(&result, "load", "load_max") >= metric(&result, "load", "load_mean"));
    assert!(
        metric(&result, "load", "cached_fraction") > 0.66 && warns(&result, "shared_page_cache")
    );
    assert_eq!(
        metric(&scratch.run("--local 3 --set load.direct=true"), "load", "cached_fraction"),
        0.0
    );
}

#[test]
fn a_buffered_write_syncs_each_file_once_a_pass() {
    for (options, syncs) in [
        ("", 10.0),
        ("--set io.queue_depth=4", 10.0),
        ("--set io.files_per_rank=2", 20.0),
        ("--set io.files_per_rank=2 --set io.open_files=1", 20.0),
        ("--set io.files_per_rank=2 --set io.fsync_every=16", 30.0),
        ("--set io.direct=true", 2.0),
    ] {
        let result = Scratch::with_plan(PLAN).run(&format!(
            "--local 1 --set io.bytes_per_rank=1MiB --set io.volume_per_rank=5MiB {options}"
        ));
        assert_eq!(metric(&result, "io", "fsync_ops"), syncs, "{options}");
    }
}

#[test]
fn transfers_that_meet_in_the_page_cache_pass_no_limit() {
    let limits = "[limits]\n'io.write_bytes' = '>= 1'\n'io.read_rate' = '>= 1/s'";
    let run = |options: &str| {
        let common = "--local 1 --set io.verify=false --set io.bytes_per_rank=1MiB";
        Scratch::with_plan(&format!("{PLAN}{limits}")).start(&format!("{common} {options}")).wait()
    };
    let shared = "--set io.layout=shared-file --set io.rank_stride=0";
    run(shared).exits(1).says("overwrote each other");
    run(&format!("{shared} --set io.direct=true")).exits(0);
    run("--set io.pattern=random --set io.block_size=512").exits(1).says("87.5% of the reads");
    run("--set io.pattern=random --set io.block_size=4KiB").exits(0);
}
