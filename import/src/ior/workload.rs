//! Translates one ior test into a `stream` workload.

use std::time::Duration;

use stallbench_common::plan::KindName;

use crate::command_line::{IO500_STONEWALL_SECONDS, Options};
use crate::{ImportError, PlanBuilder, Ranks};

const TRANSFER_CAP: &str = "stoneWallingWearOutIterations";
const WEAR_OUT: &str = "stoneWallingWearOut";

pub fn add_test(
    test: &Options,
    mut ranks: Ranks,
    builder: &mut PlanBuilder,
) -> Result<(), ImportError> {
    test.report_untranslated(builder);
    if let Some(tasks) = test.count("-N")?.filter(|tasks| *tasks > 0) {
        ranks = ranks.limited_to(tasks);
    }
    let placement = ranks.place(builder);
    let region = Region::from_options(test, builder)?;
    let phases = Phases::from_options(test, builder)?;
    let random = is_random(test, &region, builder)?;
    if test.is_on("-c") && test.text("-a").is_some_and(|api| !api.eq_ignore_ascii_case("posix")) {
        test.refuse("-c", "each rank does its own I/O, with no collective buffering", builder);
    }
    if test.is_on("-k") {
        builder.note("-k: `run --keep` leaves the files in place.");
    }

    let name = builder.unique_name("ior");
    let table = builder.workload(&name, KindName::Stream);
    placement.write(table);
    table.set("ops", phases.ops.clone());
    if test.is_on("-W") {
        table.comment("the first read is -W's check, which ior doesn't time");
    }
    table.size("block_size", region.transfer).comment("-t");
    table.size("bytes_per_rank", region.bytes).comment("-b times -s");
    if test.is_on("-F") {
        table.set("layout", "file-per-rank").comment("-F");
    } else {
        table.set("layout", "shared-file").comment("no -F").count("segments", region.segments);
    }
    if random {
        table.set("pattern", "random").comment("-z");
    }
    if let Some((key, seconds)) = phases.time_limit {
        table.duration(key, Duration::from_secs(seconds));
    }
    if phases.wears_out {
        table.set("wear_out", true);
    }
    if test.is_on("-R") || test.is_on("-W") {
        table.set("verify", true);
    }
    let why = if test.is_on("-e") { "-e" } else { "no -e: writes may end in the cache" };
    table.set("fsync", test.is_on("-e")).comment(why);
    let shifts = test.is_on("-Z") || (test.is_on("-C") && test.count("-Q")? != Some(0));
    let why = if shifts { "-C or -Z" } else { "a rank reads what it wrote" };
    table.set("shift", shifts).comment(why);
    if test.is_on("-B") {
        table.set("direct", true);
    } else if phases.is_read_only {
        table.set("cache", "evict").comment("ior reads an earlier run's files; these start cold");
    } else {
        table.set("cache", "ignore").comment("as in ior; \"evict\" makes reads reach the storage");
    }
    Ok(())
}

/// The bytes that one rank covers, in ior's terms.
struct Region {
    transfer: u64,
    block: u64,
    segments: u64,
    bytes: u64,
}

impl Region {
    fn from_options(test: &Options, builder: &mut PlanBuilder) -> Result<Self, ImportError> {
        let size = |key, default| match test.size(key)?.unwrap_or(default) {
            0 => Err(test.invalid(key, "must be above zero")),
            size => Ok(size),
        };
        let (transfer, block) = (size("-t", 256 << 10)?, size("-b", 1 << 20)?);
        if !block.is_multiple_of(transfer) {
            let cause =
                format!("is {block} bytes, which must be a multiple of -t, {transfer} bytes");
            return Err(test.invalid("-b", &cause));
        }
        let mut bytes = block.saturating_mul(size("-s", 1)?);
        let cap = test.count(TRANSFER_CAP)?.unwrap_or(0).saturating_mul(transfer);
        if (1..bytes).contains(&cap) {
            match test.is_on("-F") || cap.is_multiple_of(block) {
                true => bytes = cap,
                false => test.refuse(TRANSFER_CAP, "ends inside a shared file's segment", builder),
            }
        }
        Ok(Self { transfer, block, segments: bytes.div_ceil(block), bytes })
    }
}

fn is_random(
    test: &Options,
    region: &Region,
    builder: &mut PlanBuilder,
) -> Result<bool, ImportError> {
    match test.count("-z")?.unwrap_or(0) {
        0 => return Ok(false),
        1 if region.segments == 1 && test.is_on("-F") => {}
        1 => test.warn(
            "-z",
            "the plan shuffles a rank's whole region, whereas ior shuffles each segment",
            builder,
        ),
        _ if region.block == region.transfer => {
            test.warn(
                "-z",
                "the plan transfers each block once, whereas ior may pick a block again",
                builder,
            );
        }
        _ => test.refuse("-z", "given twice it shuffles whole blocks; make -b equal -t", builder),
    }
    Ok(true)
}

/// A test's phases and its time limit.
struct Phases {
    ops: Vec<&'static str>,
    /// The plan key (`duration` or `stonewall`), and its value in seconds.
    time_limit: Option<(&'static str, u64)>,
    wears_out: bool,
    is_read_only: bool,
}

impl Phases {
    fn from_options(test: &Options, builder: &mut PlanBuilder) -> Result<Self, ImportError> {
        let by_default = !["-w", "-r", "-W", "-R"].iter().any(|key| test.is_on(key));
        let writes = by_default || test.is_on("-w");
        let reads = by_default || test.is_on("-r") || test.is_on("-R");
        let all = [(writes, "write"), (test.is_on("-W"), "read"), (reads, "read")];
        let mut ops: Vec<_> = all.iter().filter(|op| op.0).map(|op| op.1).collect();
        if writes && test.is_on("-E") {
            test.warn("-E", "new files are written, where ior reuses any that it finds", builder);
        }

        let seconds = |key| Ok::<_, ImportError>(test.count(key)?.filter(|seconds| *seconds > 0));
        let (mut deadline, min_duration) = (seconds("-D")?, seconds("minTimeDuration")?);
        let mut wears_out = test.is_on(WEAR_OUT);
        if !writes && test.is_on("stoneWallingStatusFile") {
            let seconds = *deadline.get_or_insert(IO500_STONEWALL_SECONDS);
            let how = format!(
                "the amount to read comes from an earlier run, so the plan first writes for \
                 {seconds} s; `stonewall` sets that time"
            );
            test.warn("stoneWallingStatusFile", &how, builder);
            ops.insert(0, "write");
            wears_out = true;
        }
        if wears_out && deadline.is_none() {
            return Err(test.invalid(WEAR_OUT, "needs a deadline; add -D SECONDS"));
        }
        if min_duration.is_some()
            && (wears_out || deadline.is_some_and(|d| Some(d) != min_duration))
        {
            let cause =
                "can't be combined with stoneWallingWearOut, or with a -D of a different length";
            test.refuse("minTimeDuration", cause, builder);
        } else if min_duration.is_some() && deadline.is_none() {
            test.warn(
                "minTimeDuration",
                "the plan stops when the time is up, whereas ior finishes its last pass",
                builder,
            );
        }
        let time_limit = match (deadline, min_duration) {
            (_, Some(min_duration)) if !wears_out => Some(("duration", min_duration)),
            _ => deadline.map(|seconds| ("stonewall", seconds)),
        };
        Ok(Self { ops, time_limit, wears_out, is_read_only: !writes })
    }
}
