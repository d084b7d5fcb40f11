//! Is the agent ever the bottleneck? Each row sets it beside its peers and a bare loop.

use std::ffi::CString;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use stallbench_common::permutation::Permutation;

use crate::bare::{self, on_one_core};
use crate::harness::{Bench, Row, metric, output};
use crate::peers::{MIB, ONE_CORE, children_cpu, figure, fio, number};
use crate::process::agent_peaks;
use crate::race::{race, race_with_baseline};

pub const ROWS: &[Row] = &[
    ("cached-reads", cached_reads),
    ("direct-reads", direct_reads),
    ("writes", writes),
    ("generator", |_| {
        race(
            ["generate, GB/s", "verify, GB/s"],
            &[("library", &|| Ok(on_one_core(bare::generator)?.map(|rate| rate / 1e9)))],
        )
    }),
    ("epoch", epoch),
    ("metadata", metadata),
    ("mapped-reads", mapped_reads),
    ("kv-fetches", kv_fetches),
    ("unet3d", unet3d),
    ("steps", steps),
    ("threads", threads),
];

const RANDOM_READS: &str = "kind='stream'; ops=['read']; pattern='random'; block_size='4KiB'; \
                            bytes_per_rank='256MiB'; duration='1s'";
const FIO_RANDOM_READS: &str = "--rw=randread --bs=4k --size=256m --time_based --runtime=1";

fn cached_reads(bench: &Bench) -> Result<()> {
    let file = bench.disk().join("file");
    bare::make_file(&file, 256 << 20)?;
    output(&format!("sync {file:?}"))?;
    let ours = || {
        bench.stallbench(
            ONE_CORE,
            &format!("{RANDOM_READS}; cache='keep'"),
            bench.disk(),
            "--local 1",
        )
    };
    let elbencho = || {
        output(&format!(
            "{ONE_CORE} elbencho -r --rand -b 4k --lat --lathisto --infloop --timelimit 1 \
             --nolive {file:?}"
        ))
    };
    race_with_baseline(
        ["thousand reads a second"],
        &[
            ("ours", &|| Ok([metric(&ours()?, "read_rate")? / 1e3])),
            ("bare", &|| {
                Ok([on_one_core(|| bare::random_reads(&file, Duration::from_secs(1)))? / 1e3])
            }),
            ("fio", &|| {
                Ok([number(
                    &fio(&format!("{FIO_RANDOM_READS} --invalidate=0 --filename={file:?}"))?["read"]
                        ["iops"],
                )? / 1e3])
            }),
            ("elbencho", &|| Ok([figure(&elbencho()?, "IOPS", 0, -1)? / 1e3])),
        ],
    )
}

fn direct_reads(bench: &Bench) -> Result<()> {
    let file = bench.disk().join("file");
    bare::make_file(&file, 256 << 20)?;
    output(&format!("sync {file:?}"))?;
    let ours = || {
        let result = bench.stallbench(
            ONE_CORE,
            &format!("{RANDOM_READS}; direct=true; queue_depth=32"),
            bench.disk(),
            "--local 1",
        )?;
        let rate = metric(&result, "read_rate")?;
        Ok([rate / 1e3, metric(&result, "client_cpu_fraction")? / rate * 1e6])
    };
    let with_fio = || {
        let job = fio(&format!(
            "{FIO_RANDOM_READS} --direct=1 --ioengine=io_uring --iodepth=32 --filename={file:?}"
        ))?;
        let rate = number(&job["read"]["iops"])?;
        Ok([rate / 1e3, (number(&job["usr_cpu"])? + number(&job["sys_cpu"])?) / 100.0 / rate * 1e6])
    };
    let elbencho = || {
        let line = format!(
            "{ONE_CORE} elbencho -r --rand -b 4k --direct --iodepth 32 --lat --lathisto --infloop \
             --timelimit 1 --nolive {file:?}"
        );
        let (cpu, text) = children_cpu(|| output(&line))?;
        let rate = figure(&text, "IOPS", 0, -1)?;
        Ok([rate / 1e3, cpu / rate * 1e6])
    };
    race_with_baseline(
        ["thousand reads a second", "CPU µs a read"],
        &[("ours", &ours), ("fio", &with_fio), ("elbencho", &elbencho)],
    )
}

fn writes(bench: &Bench) -> Result<()> {
    let file = bench.tmpfs().join("file");
    for mib in [1, 4] {
        let keys =
            format!("kind='stream'; ops=['write']; bytes_per_rank='512MiB'; block_size='{mib}MiB'");
        let with_fio = || {
            fio(&format!(
                "--rw=write --bs={mib}m --size=512m --refill_buffers=1 --fallocate=none --unlink=1 \
                 --filename={file:?}"
            ))
        };
        let ior =
            || output(&format!("{ONE_CORE} ior -w -e -l random -t {mib}m -b 512m -o {file:?}"));
        let elbencho = || {
            let text = output(&format!(
                "{ONE_CORE} elbencho -w -s 512m -b {mib}m --blockvarpct 100 --lat --lathisto \
                 --nolive {file:?}"
            ))?;
            std::fs::remove_file(&file)?;
            Ok([figure(&text, "Throughput MiB/s", 0, -1)? * MIB / 1e9])
        };
        race_with_baseline(
            [&format!("{mib} MiB blocks, GB/s")],
            &[
                (
                    "ours",
                    &(|| {
                        Ok([metric(
                            &bench.stallbench(ONE_CORE, &keys, bench.tmpfs(), "--local 1")?,
                            "write_throughput",
                        )? / 1e9])
                    }) as &dyn Fn() -> _,
                ),
                ("bare", &|| {
                    Ok([on_one_core(|| bare::writes(&file, 512 << 20, mib << 20))? / 1e9])
                }),
                ("fio", &|| Ok([number(&with_fio()?["write"]["bw_bytes"])? / 1e9])),
                ("ior", &|| Ok([figure(&ior()?, "write  ", 0, 0)? * MIB / 1e9])),
                ("elbencho", &elbencho),
            ][..bench.tmpfs_contenders(5)],
        )?;
    }
    Ok(())
}

/// Links a kept dataset's files, shuffled, under the names that `name` gives, so that every
/// contender reads the very same pages. Returns their own paths, in that order.
fn link_dataset(folder: &Path, name: impl Fn(u64) -> String) -> Result<Vec<CString>> {
    let listing = output(&format!("find {folder:?} -name 'sample-*'"))?;
    let files: Vec<_> = listing.lines().collect();
    let shuffle = Permutation::new(files.len() as u64, 1);
    let link = |index| {
        let path = folder.join(name(index));
        std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let file = Path::new(files[shuffle.at(index) as usize]);
        std::fs::hard_link(file, path)?;
        Ok(CString::new(file.strip_prefix(folder)?.as_os_str().as_encoded_bytes())?)
    };
    (0..files.len() as u64).map(link).collect()
}

fn epoch(bench: &Bench) -> Result<()> {
    const FILES: u64 = 16_000;
    const EPOCHS: usize = 3;
    let folder = bench.disk();
    let keys = format!(
        "kind='epoch'; files={FILES}; sample_size='128KiB'; readers=1; epochs={EPOCHS}; \
         cache='keep'; keep_dataset=true"
    );
    let ours = || metric(&bench.stallbench(ONE_CORE, &keys, folder, "--local 1")?, "sample_rate");
    ours()?;
    link_dataset(folder, |index| format!("f.0.{index}"))?;
    let names = link_dataset(folder, |index| format!("r0/d{}/r0-f{}", index / 250, index % 250))?;
    let names = vec![names; EPOCHS].concat();
    let bare = || on_one_core(|| bare::read_files(folder, &names, 128 << 10, false));
    let with_fio = || {
        fio(&format!(
            "--rw=read --bs=128k --filesize=128k --nrfiles={FILES} --openfiles=1 \
             --file_service_type=sequential --invalidate=0 --fadvise_hint=0 --loops={EPOCHS} \
             --directory={folder:?}"
        ))
    };
    let elbencho = || {
        output(&format!(
            "{ONE_CORE} elbencho -r -n {} -N 250 -s 128k -b 128k --lat --lathisto --nolive -i \
             {EPOCHS} {folder:?}",
            FILES / 250
        ))
    };
    race_with_baseline(
        ["thousand files a second"],
        &[
            ("ours", &|| Ok([ours()? / 1e3])),
            ("bare", &|| Ok([names.len() as f64 / bare()?.0 / 1e3])),
            ("fio", &|| Ok([number(&with_fio()?["read"]["iops"])? / 1e3])),
            ("elbencho", &|| Ok([figure(&elbencho()?, "Files/s", EPOCHS - 1, -1)? / 1e3])),
        ],
    )
}

fn metadata(bench: &Bench) -> Result<()> {
    let folder = bench.tmpfs();
    let thousands = |rates: [Result<f64>; 3]| {
        let [create, stat, remove] = rates;
        Ok([create? / 1e3, stat? / 1e3, remove? / 1e3])
    };
    let ours = || {
        let keys = "kind='metadata'; ranks_per_node=2; files_per_rank=100_000; ops=['create', \
                    'stat', 'remove']; pin='cpu'";
        let result = bench.stallbench("", keys, folder, "--local 1")?;
        thousands(["create_rate", "stat_rate", "remove_rate"].map(|name| metric(&result, name)))
    };
    let mdtest = || {
        let text = output(&format!(
            "mpirun --oversubscribe -n 2 mdtest -F -u -C -T -r -n 100000 -d {folder:?}/md"
        ))?;
        thousands(
            ["File creation", "File stat", "File removal"].map(|label| figure(&text, label, 0, 0)),
        )
    };
    let bare = || thousands(bare::metadata(folder, 100_000)?.map(Ok));
    let elbencho = || {
        let text = output(&format!(
            "elbencho -t 2 -n 1 -N 100000 -s 0 -d -w --stat -F -D --cores 0,1 --lat --lathisto \
             --nolive {folder:?}"
        ))?;
        thousands([0, 1, 2].map(|phase| figure(&text, "Files/s", phase, -1)))
    };
    race_with_baseline(
        ["thousand creates a second", "stats", "removes"],
        &[
            ("ours", &ours as &dyn Fn() -> _),
            ("bare", &bare),
            ("mdtest", &mdtest),
            ("elbencho", &elbencho),
        ][..bench.tmpfs_contenders(4)],
    )
}

fn mapped_reads(bench: &Bench) -> Result<()> {
    let file = bench.disk().join("file");
    bare::make_file(&file, 256 << 20)?;
    output(&format!("sync {file:?}"))?;
    for kib in [4, 1024] {
        let keys =
            RANDOM_READS.replace("4KiB", &format!("{kib}KiB")) + "; cache='keep'; engine='mmap'";
        let ours = || bench.stallbench(ONE_CORE, &keys, bench.disk(), "--local 1");
        let bare = || bare::mapped_reads(&file, kib << 10, Duration::from_secs(1));
        race(
            [&format!("{kib} KiB blocks, GB/s")],
            &[
                ("ours", &|| Ok([metric(&ours()?, "read_throughput")? / 1e9])),
                ("bare", &|| Ok([on_one_core(bare)? / 1e9])),
            ],
        )?;
    }
    Ok(())
}

/// Prefixes of 16 chunks of 1 MiB. A chunk of the smallest real model is larger.
fn kv_fetches(bench: &Bench) -> Result<()> {
    const ROUNDS: usize = 8;
    let keys = format!(
        "kind='kv-cache'; bytes_per_token=4096; hit_rate=1; threads_per_user=1; \
         capacity='512MiB'; count={ROUNDS}; cache='keep'"
    );
    let ours = || bench.stallbench(ONE_CORE, &keys, bench.tmpfs(), "--local 1");
    let bare = || bare::fetch_prefixes(bench.tmpfs(), [32, 16, 1 << 20], ROUNDS);
    race(
        ["GB/s"],
        &[
            ("ours", &|| Ok([metric(&ours()?, "read_throughput")? / 1e9])),
            ("bare", &|| Ok([on_one_core(bare)? / 1e9])),
        ],
    )
}

/// Both sides read from the disk and evict what they read.
fn unet3d(bench: &Bench) -> Result<()> {
    const FILES: u64 = 21;
    const SIZE: u64 = 146_600_628;
    let keys = format!(
        "kind='epoch'; files={FILES}; sample_size={SIZE}; batch=7; compute='323ms'; prefetch=4; \
         keep_dataset=true"
    );
    let command = || bench.command(&keys, bench.disk(), "--local 1");
    output(&command()?)?;
    let names = link_dataset(bench.disk(), |index| format!("file-{index}"))?;
    let ours = || Ok([children_cpu(|| output(&command()?))?.0]);
    race_with_baseline(
        ["CPU seconds, coordinator included"],
        &[
            ("ours", &ours),
            ("bare, also with 4 readers", &|| {
                let read = |part: &[CString]| bare::read_files(bench.disk(), part, SIZE, true);
                let parts = names.chunks(names.len().div_ceil(4));
                Ok([bare::in_parallel(parts, read)?.iter().map(|times| times.1).sum()])
            }),
        ],
    )?;
    println!("  agent's peak MiB: {:.1}", agent_peaks(&command()?)?[0]);
    Ok(())
}

fn steps(bench: &Bench) -> Result<()> {
    let keys = "kind='epoch'; files=1200; sample_size='128KiB'; compute='3.5ms'; cache='keep'; \
                keep_dataset=true";
    let utilization =
        || metric(&bench.stallbench("", keys, bench.disk(), "--local 2")?, "utilization");
    race(["utilization, %"], &[("ours", &|| Ok([100.0 * utilization()?]))])
}

fn threads(bench: &Bench) -> Result<()> {
    let keys = "kind='epoch'; ranks_per_node=8; readers=16; files=4096; sample_size='128KiB'; \
                batch=32; compute='100ms'";
    let [memory, threads] = agent_peaks(&bench.command(keys, bench.tmpfs(), "--local 1")?)?;
    println!("  8 ranks of 16 readers: {threads} threads, {memory:.1} MiB");
    Ok(())
}
