//! How long a job runs, how fast, and when it syncs.

use std::time::Duration;

use stallbench_common::units::MAX_BYTES;

use super::job::{Job, Read, Remarks, Value};
use super::transfers::Transfers;
use crate::sketch::Table;

pub const SECOND: Duration = Duration::from_secs(1);
const MICROSECOND: Duration = Duration::from_micros(1);
/// The most for a clone's rate, so that thousands of them stay within a plan's limit.
const MAX_RATE: u64 = MAX_BYTES >> 14;

pub struct Pace {
    pub runtime: Option<Duration>,
    pub is_time_based: bool,
    ramp: Duration,
    /// Bytes a second, of one clone.
    rate: Option<u64>,
    /// The pause, and the transfers between two.
    think: Option<(Duration, u64)>,
    sync_every: Option<u64>,
    syncs_at_end: bool,
    syncs_data_only: bool,
}

impl Pace {
    /// Rates and pauses overrule the mix and the depth of `transfers`, as they do in fio.
    pub fn of(job: &Job, transfers: &mut Transfers, remarks: &mut Remarks) -> Read<Self> {
        let runtime = job.time("runtime", SECOND)?.map(|(_, span)| span);
        let time_based = job.flag("time_based")?;
        if let Some(value) = time_based.filter(|_| runtime.is_none()) {
            remarks.warn(value, "has no effect without `runtime`, as in fio");
        }
        let closing_sync = job.flag("end_fsync")?.or(job.flag("fsync_on_close")?);
        let mut pace = Self {
            runtime,
            is_time_based: time_based.is_some() && runtime.is_some(),
            ramp: Duration::ZERO,
            rate: rate(job, transfers, remarks)?,
            think: None,
            sync_every: None,
            syncs_at_end: closing_sync.is_some(),
            syncs_data_only: false,
        };
        match job.time("ramp_time", SECOND)? {
            Some((_, span)) if pace.is_time_based => pace.ramp = span,
            Some((value, _)) => remarks.refuse(value, "needs `time_based` and `runtime` here"),
            None => {}
        }
        match job.time("thinktime", MICROSECOND)? {
            Some((value, _)) if pace.rate.is_some() => {
                remarks.refuse(value, "can't be combined with a rate here; keep one of them")
            }
            Some((_, pause)) => {
                let every = job.amount("thinktime_blocks", u32::MAX.into())?.map_or(1, |(_, n)| n);
                if every < transfers.depth {
                    transfers.depth = every;
                    transfers.depth_note = Some("fio empties its queue before each pause");
                }
                pace.think = Some((pause, every));
            }
            None => {}
        }
        if transfers.writes {
            pace.set_syncs(job, transfers.reads, remarks)?;
        }
        if let Some(value) =
            closing_sync.filter(|_| pace.is_time_based && transfers.writes && !transfers.direct)
        {
            let text = "also syncs between passes here; fio's later passes may overwrite its \
                        earlier ones in RAM, and look faster";
            remarks.warn(value, text);
        }
        Ok(pace)
    }

    fn set_syncs(&mut self, job: &Job, reads: bool, remarks: &mut Remarks) -> Read<()> {
        let mut wishes: Vec<(&Value, u64, bool)> = Vec::new();
        if let Some(value) = job.get("sync") {
            match value.word().as_str() {
                "0" | "none" => {}
                mode @ ("" | "1" | "sync" | "dsync") => {
                    let text = "becomes a sync after each write, whose time is reported apart \
                                from the write's";
                    remarks.warn(value, text);
                    wishes.push((value, 1, mode == "dsync"));
                }
                _ => return Err(value.line.error("must be 0, 1, none, sync or dsync")),
            }
        }
        for (key, data_only) in [("fsync", false), ("fdatasync", true)] {
            let given = job.amount(key, u32::MAX.into())?;
            if let Some((value, _)) = given.filter(|_| reads) {
                remarks.warn(
                    value,
                    "counts only writes here; fio also syncs after the reads that follow",
                );
            }
            wishes.extend(given.map(|(value, every)| (value, every, data_only)));
        }
        if let Some((_, every, data_only)) = wishes.first() {
            (self.sync_every, self.syncs_data_only) = (Some(*every), *data_only);
        }
        for (value, ..) in wishes.iter().skip(1) {
            remarks.refuse(value, "is a second way to sync; keep one of sync, fsync and fdatasync");
        }
        Ok(())
    }

    pub fn is_flat_out(&self) -> bool {
        self.rate.is_none() && self.think.is_none()
    }

    /// How long it takes, if that doesn't depend on the storage.
    pub fn length(&self) -> Option<Duration> {
        self.runtime.filter(|_| self.is_time_based).map(|runtime| runtime + self.ramp)
    }

    pub fn write(&self, table: &mut Table, clones: u64, writes: bool) {
        match self.runtime {
            Some(span) if self.is_time_based => _ = table.span("duration", span),
            Some(span) => _ = table.span("stonewall", span).because("runtime, without time_based"),
            None => {}
        }
        if !self.ramp.is_zero() {
            table.span("ramp_up", self.ramp);
        }
        if let Some(rate) = self.rate {
            table.count("throughput_limit", rate * clones).because(&format!(
                "bytes a second, {rate} for each rank: raise it with the nodes or ranks"
            ));
        }
        if let Some((pause, every)) = self.think {
            table.span("think_time", pause).count("think_every", every);
        }
        if let Some(every) = self.sync_every {
            table.count("fsync_every", every);
        }
        if self.syncs_data_only {
            table.set("fdatasync", true);
        }
        if writes && !self.syncs_at_end {
            table.set("fsync", false).because("fio ends without one, unless end_fsync=1");
        }
    }
}

/// A clone's bytes a second, reads and writes together.
fn rate(job: &Job, transfers: &mut Transfers, remarks: &mut Remarks) -> Read<Option<u64>> {
    let sizes = transfers.mean_sizes();
    let directions = [("read", transfers.reads), ("write", transfers.writes)];
    let mut rates = Vec::new();
    for ((direction, applies), size) in directions.into_iter().zip(sizes) {
        let in_bytes = job.amount(&format!("rate.{direction}"), MAX_RATE)?;
        let in_transfers = job.amount(&format!("rate_iops.{direction}"), u32::MAX.into())?;
        if let Some(((value, _), _)) = in_transfers.zip(in_bytes) {
            return Err(value.line.error("can't be given with `rate`, in fio or here"));
        }
        let in_transfers = in_transfers.map(|(value, n)| (value, (n as f64 * size) as u64));
        rates.extend(
            applies.then_some(in_bytes.or(in_transfers).map(|(v, n)| (v, n.min(MAX_RATE)))),
        );
    }
    Ok(match rates[..] {
        [Some((_, rate))] => Some(rate),
        [Some((value, reads)), Some((_, writes))] => {
            let counts = [reads as f64 / sizes[0], writes as f64 / sizes[1]];
            let fraction = counts[0] / (counts[0] + counts[1]);
            if (fraction - transfers.read_fraction).abs() > 0.01 {
                remarks.warn(value, "holds for reads and writes apart, so it sets the mix in fio");
            }
            transfers.read_fraction = fraction;
            Some(reads + writes)
        }
        [Some((value, _)), None] | [None, Some((value, _))] => {
            remarks.refuse(value, "limits one direction of a mixed job; make it two jobs");
            None
        }
        _ => None,
    })
}
