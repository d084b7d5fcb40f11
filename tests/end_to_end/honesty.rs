//! Overdue transfers and lost data, on real files. `simulation/honesty.rs` has the exact figures.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::support::{Scratch, metric};

#[test]
fn every_transfer_that_was_due_is_made_or_overdue() {
    let scratch = Scratch::with_plan(
        "[[workload]]
        kind = 'stream'
        ops = ['mixed']
        bytes_per_rank = '4MB'
        block_size = '4kB'
        duration = '250ms'
        throughput_limit = '1TB/s'",
    );
    // Blocking calls, io_uring where it is allowed, and threads.
    for keys in ["queue_depth=1", "queue_depth=4", "queue_depth=4 --set stream.fsync_every=9999"] {
        let result = scratch.run(&format!("--local 1 --set stream.{keys}"));
        let [reads, writes, overdue, median] = ["read_ops", "write_ops", "overdue_ops", "read_p50"]
            .map(|name| metric(&result, "stream", name));
        assert_eq!(reads + writes + overdue, 0.25 * 1e12 / 4e3);
        assert_eq!(metric(&result, "stream", "read_bytes"), reads * 4e3);
        assert!(median > 0.12, "{median}");
    }
}

#[test]
fn the_utilization_floor_is_reported_only_without_a_barrier_at_every_step() {
    let scratch = Scratch::with_plan(
        "[[workload]]\nkind = 'epoch'\nfiles = 40\nsample_size = 999\ncompute = '1ms'",
    );
    let loose = scratch.run("--local 2 --set epoch.sync_every=8");
    let floor = metric(&loose, "epoch", "utilization_floor");
    assert!(floor > 0.0 && floor <= metric(&loose, "epoch", "utilization"));
    assert!(scratch.run("--local 2")["workloads"][0]["metrics"]["utilization_floor"].is_null());
}

#[test]
fn a_kept_dataset_with_holes_or_zeros_makes_the_run_invalid() {
    let scratch = Scratch::with_plan(
        "[[workload]]\nkind = 'epoch'\nfiles = 4\nsample_size = '256KiB'\nkeep_dataset = true",
    );
    scratch.run("--local 1");
    let (path, size) = scratch.files().pop().unwrap();
    let (name, bytes) =
        (path.file_name().unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());

    let file = File::create(&path).unwrap();
    file.write_all_at(&bytes[..65_536], 0).unwrap();
    file.set_len(size).unwrap();
    let ended = scratch.start("--local 1").wait().exits(3);
    ended.says(name).says("is damaged").says("holes in place of 196608 of its 262144 bytes");

    file.write_all_at(&vec![0; bytes.len()], 0).unwrap();
    scratch.start("--local 1").wait().exits(3).says(name).says("at offset 0").says("zeros");
}

#[test]
fn sound_storage_raises_no_alarm_whatever_the_blocks() {
    let streams = [
        "block_size = 1000\nduration = '30ms'\nops = ['write', 'mixed', 'read']",
        "block_size = 4096\nduration = '30ms'\nqueue_depth = 8\nops = ['mixed', 'read']\ncache = 'ignore'",
        "block_size = 4096\ndirect = true\nqueue_depth = 4",
        "block_size = 7\nstonewall = '2ms'\npattern = 'random'\nprepare = 'allocate'",
        "read_sizes = [[17, 1], [4096, 1]]\nwrite_sizes = [[999, 1]]\nops = ['write', 'mixed', 'read']",
        "read_sizes = [[9, 1], [4096, 1]]\nops = ['read']\noffset = 3",
        "block_size = 1000\nlayout = 'shared-file'\nrank_stride = 0",
        "block_size = 1000\npattern = 'random'\nwith_replacement = true\nprepare = 'fill'",
    ];
    let stream = |(number, keys)| {
        format!(
            "[[workload]]\nname = 's{number}'\nkind = 'stream'\nbytes_per_rank = 100_001\n{keys}\n"
        )
    };
    // Reads this large go to a buffer whose pages repeat.
    let load = "[[workload]]\nkind = 'load'\nbytes = 7_000_003\nreaders = 1";
    let streams = String::from_iter(streams.iter().enumerate().map(stream));
    Scratch::with_plan(&format!("{streams}{load}")).run("--local 2");
}
