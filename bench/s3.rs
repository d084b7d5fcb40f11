//! The client's CPU time for each byte that goes to or from a bucket. `bench/s3.sh` starts a store for it.

use std::path::Path;

use anyhow::{Context, Result};

use crate::bare;
use crate::harness::{Bench, Row, metric, output};
use crate::peers::children_cpu;
use crate::race::race;

pub const ROWS: &[Row] = &[("transfers", transfers)];

const SIZE: u64 = 1 << 30;

/// One object, in parts of 8 MiB with four in flight.
fn transfers(bench: &Bench) -> Result<()> {
    let endpoint = std::env::var("AWS_ENDPOINT_URL").context("run bench/s3.sh instead")?;
    let per_gigabyte = |seconds: f64| seconds * 1e9 / SIZE as f64;
    let file = bench.tmpfs().join("object");
    bare::make_file(&file, SIZE)?;
    let ours = || {
        let cpu = |ops: &str| {
            let keys = format!(
                "kind='stream'; ops={ops}; bytes_per_rank={SIZE}; block_size='8MiB'; queue_depth=4"
            );
            children_cpu(|| bench.stallbench("", &keys, Path::new("s3://bench/ours"), "--local 1"))
        };
        // A read needs a write before it, so its cost is the difference.
        let ((put, _), (both, result)) = (cpu("['write']")?, cpu("['write', 'read']")?);
        anyhow::ensure!(metric(&result, "read_bytes")? == SIZE as f64);
        Ok([put, put, both - put].map(per_gigabyte))
    };
    let (s5cmd, parts) =
        (format!("s5cmd --endpoint-url {endpoint}"), "--concurrency 4 --part-size 8");
    let upload = format!("{s5cmd} cp {parts} {file:?} s3://bench/theirs");
    let download = format!("sh -c '{s5cmd} cat {parts} s3://bench/theirs >/dev/null'");
    let hashing = share_of_hashing(bench, &upload)?;
    let theirs = || {
        let (put, get) =
            (children_cpu(|| output(&upload))?.0, children_cpu(|| output(&download))?.0);
        Ok([put, put * (1.0 - hashing), get].map(per_gigabyte))
    };
    race(
        ["PUT, CPU seconds a GB", "the same without the time spent on checksums", "GET"],
        &[("ours", &ours), ("s5cmd", &theirs)],
    )
}

/// s5cmd can't be told to leave out MD5 and SHA-256, which stallbench doesn't compute. So this
/// samples their share of its CPU time.
fn share_of_hashing(bench: &Bench, line: &str) -> Result<f64> {
    let profile = bench.tmpfs().join("profile");
    output(&format!("perf record -q -e cpu-clock -o {profile:?} -- {line}"))?;
    let samples = output(&format!("perf script -F ip,sym -i {profile:?}"))?;
    let hashing = samples.lines().filter(|line| line.contains("md5") || line.contains("sha256"));
    let share = hashing.count() as f64 / samples.lines().count() as f64;
    anyhow::ensure!(share > 0.0, "perf found no checksum routine; does s5cmd have its symbols?");
    Ok(share)
}
