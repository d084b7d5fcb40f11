//! Samples that are fetched one at a time: whole files, or random ones of packed files.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use stallbench_common::op::Op;
use stallbench_common::plan::Fadvise;

use super::files::{OpenFile, Source};
use super::turns::Turns;
use super::{Loader, read_ahead};
use crate::failure::Outcome;
use crate::probe::residency::{Residency, SMALL_FOLIO, largest_folio, whole_folios};
use crate::worker::Worker;
use crate::workloads::cpu_work::CpuWork;

/// Samples of at least this size are all probed for cache residency. Of smaller ones, only one in
/// `PROBE_EVERY` is, to keep the probe's cost negligible.
const ALWAYS_PROBED: u64 = 1 << 20;
const PROBE_EVERY: u64 = 16;
/// For a mount that doesn't state how far it reads ahead.
const ASSUMED_READ_AHEAD: u64 = 4 << 20;

impl Loader<'_> {
    /// Reads samples of `ranks` until the epoch ends. It takes the next that is not `claimed`, or
    /// without that counter those whose turn it is.
    pub fn fetch_samples(
        &self,
        worker: &mut Worker,
        ranks: Range<u64>,
        claimed: Option<&AtomicU64>,
        reader: u64,
    ) -> Outcome {
        let (batch, per_file) = (self.spec.batch, self.spec.samples_per_file);
        let per_step = (ranks.end - ranks.start) * batch;
        let total = self.steps * per_step;
        let probes_all = match self.files.source {
            // Read-around differs from sample to sample, and this probe is cheap beside it.
            _ if per_file > 1
                && self.spec.read_ahead
                && worker.rules.residency == Residency::Cachestat =>
            {
                true
            }
            Source::Generated(shape) => shape.sample_size >= ALWAYS_PROBED,
            // Users' files differ too much in size and history to sample them.
            Source::UserFiles(_) => per_file == 1,
        };
        let mut previous: Option<(OpenFile, _)> = None;
        let mut turns = Turns::new(self.spec, reader).positions(total);
        let mut decoding = CpuWork::default();
        loop {
            let position = match claimed {
                Some(claimed) => claimed.fetch_add(1, Relaxed),
                None => turns.next().unwrap_or(total),
            };
            let step = position / per_step;
            if position >= total || !self.schedule.admit(worker, step)? {
                return Ok(());
            }
            let first = (step * self.total_ranks + ranks.start) * batch;
            let sample = self.shuffle.at(first + position % per_step);
            // How many samples this one's probe represents.
            let stands_for = match probes_all {
                true => 1,
                false if position.is_multiple_of(PROBE_EVERY) => PROBE_EVERY.min(total - position),
                false => 0,
            };
            let open = self.files.open(worker, sample / per_file)?;
            let (reading, fetched) = match per_file {
                1 => (self.read_whole(worker, &open, stands_for)?, None),
                _ => self.read_row(worker, &open, sample, stands_for)?,
            };
            worker.record(Op::Sample, open.opening + reading, 0);
            self.deliver(worker, step, &mut decoding)?;
            // Pages that were still being read ahead could not be evicted with their sample.
            if let Some((earlier, fetched)) = previous.take() {
                earlier.finish(worker, fetched)?;
            }
            if open.is_kept && self.spec.read_ahead {
                worker.evict(&open.file, fetched.clone());
                previous = Some((open, fetched));
            } else {
                open.finish(worker, fetched)?;
            }
        }
    }

    /// Returns the nanoseconds that the reads took.
    #[inline(always)]
    fn read_whole(&self, worker: &mut Worker, open: &OpenFile, stands_for: u64) -> Outcome<i64> {
        let size = open.facts.size;
        if stands_for > 0 {
            open.probe(worker, 0..size, size * stands_for);
        }
        Ok(self.sequence(worker, open, 0..size)?.read_to(worker, open, size)?.unwrap_or(0))
    }

    /// Also returns the range that the reads may have brought into the cache.
    fn read_row(
        &self,
        worker: &mut Worker,
        open: &OpenFile,
        sample: u64,
        stands_for: u64,
    ) -> Outcome<(i64, Option<Range<u64>>)> {
        let (spec, row_size) = (self.spec, open.facts.sample_size);
        let row = sample % spec.samples_per_file;
        let values = || spec.column_pieces(row..row + 1, row_size);
        let (mut reading, window) = self.read_pieces(worker, open, values, stands_for)?;
        // A loader needs them first. This order takes as long, and leaves a nearby row cold.
        if spec.row_offsets && self.known_offsets.misses(sample - row + spec.group_of(row).start) {
            let offsets = || spec.offset_pieces(row, row_size);
            let (more, around_offsets) = self.read_pieces(worker, open, offsets, 1)?;
            worker.evict(&open.file, Some(around_offsets));
            reading += more;
        }
        Ok((reading, Some(window)))
    }

    fn read_pieces<Pieces: Iterator<Item = Range<u64>>>(
        &self,
        worker: &mut Worker,
        open: &OpenFile,
        pieces: impl Fn() -> Pieces,
        stands_for: u64,
    ) -> Outcome<(i64, Range<u64>)> {
        let reach = if worker.rules.direct { 0 } else { self.reach() };
        let span = pieces().reduce(|first, last| first.start..last.end).unwrap_or_default();
        // Evicting more would drop pages that other readers have fetched but not yet copied.
        let folio = reach.next_power_of_two().clamp(SMALL_FOLIO, largest_folio());
        let window = whole_folios(span.start.saturating_sub(reach)..span.end + 2 * reach, folio);
        let mut cached_before = None;
        if stands_for > 0 {
            for piece in pieces() {
                open.probe(worker, piece.clone(), (piece.end - piece.start) * stands_for);
            }
            cached_before =
                (reach > 0).then(|| open.cached_bytes(worker, window.clone())).flatten();
        }
        let read_before = worker.bytes().0;
        let reading = open.read_all(worker, pieces())?;
        let is_blind = !open.facts.shows_cache && !worker.rules.direct;
        if stands_for > 0 && open.file.descriptor().is_some() && (reach > 0 || is_blind) {
            // A page fault always reads around, but a random read call doesn't.
            let around = if open.file.mapping().is_some() { reach } else { 0 };
            let fetched = match cached_before.zip(open.cached_bytes(worker, window.clone())) {
                // More than that is what other readers fetched meanwhile.
                Some((before, after)) => {
                    after.saturating_sub(before).min(read_ahead::at_most(pieces(), reach))
                }
                None => read_ahead::likely(pieces(), around).min(open.facts.size),
            };
            let unused = fetched.saturating_sub(worker.bytes().0 - read_before);
            worker.totals.unused_read_ahead_bytes += unused * stands_for;
        }
        Ok((reading, window))
    }

    /// How far from a random read the kernel may fetch.
    fn reach(&self) -> u64 {
        let usual = self.read_ahead.unwrap_or(ASSUMED_READ_AHEAD);
        match (self.spec.read_ahead, self.spec.fadvise) {
            (false, _) => 0,
            (true, Fadvise::Sequential) => 2 * usual,
            (true, _) => usual,
        }
    }
}
