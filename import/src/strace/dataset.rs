//! The epoch that imitates the reading of a dataset.

use stallbench_common::plan::MAX_THREADS_PER_NODE;
use stallbench_common::text::grouped;
use stallbench_common::units::{format_bytes, three_digits};

use super::family::{Family, Sizes};
use super::paths::depth;
use super::roles::MANY_FILES;
use super::workloads::{MOST_RANKS, MOST_ROUNDS, set_transfers, span};
use crate::sketch::Table;

/// Shorter steps would measure the barrier between nodes.
const SHORTEST_STEP: f64 = 0.05;
const LARGEST_BATCH: u64 = 4096;

pub struct Dataset<'a> {
    family: &'a Family,
    sizes: Sizes,
    samples_per_file: u64,
    /// Samples are picked from inside the files.
    at_random: bool,
    passes: f64,
    ranks: u64,
    readers: u64,
    batch: u64,
    /// Seconds a step. Zero if the trace doesn't tell.
    pub compute: f64,
}

impl<'a> Dataset<'a> {
    /// `seconds` is how long the job spent on it.
    pub fn new(family: &'a Family, seconds: f64) -> Self {
        let (usage, flow) = (&family.reading, &family.reading.flow);
        let (bytes, visits) = (usage.bytes() as f64, usage.visits as f64);
        let reached = family.sizes(|file| file.was_read.then_some(file.reach));
        // Reading an archive takes a few seeks too, but then all of it is read.
        let takes_parts = bytes / visits < 0.6 * reached.mean;
        let jumps_about = flow.steps_back as f64 >= (8.0 * visits).max(flow.runs as f64 / 4.0);
        // Some loaders, such as NumPy's, read a file twice over. That is no second epoch.
        let is_one_pass_a_visit =
            reached.files >= MANY_FILES && usage.is_file_by_file() && !jumps_about;
        let counted = if is_one_pass_a_visit { usage.fresh_bytes as f64 } else { bytes };
        let (at_random, typical) = (takes_parts || jumps_about, flow.transfers.typical() as f64);
        let (sizes, sample) = if at_random {
            // Now and then chance puts one sample right after another.
            let run = bytes / flow.runs as f64;
            let sample = if (run / typical - 1.0).abs() < 0.1 { typical } else { run };
            (family.sizes(|file| file.was_read.then_some(file.size)), sample)
        } else {
            // So few files, each taken for a sample, would make too few steps.
            (reached, if reached.files < MANY_FILES { typical } else { reached.mean })
        };
        let samples_per_file = (sizes.mean / sample).round().clamp(1.0, 1e8) as u64;
        let (passes, samples) =
            (counted / sizes.total(), sizes.files.saturating_mul(samples_per_file));
        let ranks = usage.at_once(|worker| worker.owner).min(samples).min(MOST_RANKS);
        let readers = usage.at_once(|worker| worker.thread).div_ceil(ranks);
        let readers = readers.min(MAX_THREADS_PER_NODE / ranks).min(1024);
        let pace = seconds * ranks as f64 / (passes * samples as f64);
        let batch = batch(samples / ranks, readers, pace);
        let compute = (pace * batch as f64).min(3000.0);
        let compute = if compute < 1e-6 { 0.0 } else { compute };
        Self { family, sizes, samples_per_file, at_random, passes, ranks, readers, batch, compute }
    }

    fn epochs(&self) -> u64 {
        (self.passes.round() as u64).clamp(1, MOST_ROUNDS)
    }

    /// Over all epochs.
    pub fn steps(&self) -> u64 {
        let samples = self.sizes.files.saturating_mul(self.samples_per_file);
        (samples / self.ranks / self.batch).saturating_mul(self.epochs())
    }

    pub fn write(&self, table: &mut Table) {
        self.write_files(table);
        self.write_reading(table);
        table.count("batch", self.batch).because("guess: a trace doesn't show batches");
        if self.readers > 2 * self.batch {
            let prefetch = self.readers.div_ceil(self.batch);
            table.count("prefetch", prefetch).because("guess: enough to keep every reader busy");
        }
        if self.compute > 0.0 {
            let rate = three_digits((self.batch * self.ranks) as f64 / self.compute);
            let reason = format!("guess: the traced job's pace of {rate} samples a second");
            table.span("compute", span(self.compute)).because(&reason);
        } else {
            table.note("The trace doesn't show the job's pace, so this reads flat out.");
        }
    }

    fn write_files(&self, table: &mut Table) {
        let (Self { family, sizes, .. }, per_file) = (self, self.samples_per_file as f64);
        let [least, median, most] =
            [sizes.least, sizes.median, sizes.most].map(|size| format_bytes(size as f64));
        let depth = family.depth - depth(&family.root);
        let folders = family.folders.count().clamp(1, sizes.files);
        table.note(&format!("From {}", family.place()));
        table.note(&format!("Sizes: least {least}, median {median}, most {most}."));
        if family.is_written() {
            table.note("The job wrote these files itself. Here they are prepared untimed.");
        }
        table.count("files", sizes.files).because(&match family.files.weight() {
            1 => "those that were read".into(),
            weight => format!("estimated from one in {} of those read", grouped(weight)),
        });
        table.count("subfolders", folders).because(&format!("depth {depth} in the job, 1 here"));
        if self.samples_per_file > 1 {
            let (order, reason) = match self.at_random {
                true => ("random", "guess: a sample is what was read between two seeks"),
                false => ("sequential", "guess: a sample is one read"),
            };
            table.count("samples_per_file", self.samples_per_file).because(reason);
            table.set("pattern", order);
        }
        let (size, stdev) =
            ((sizes.mean / per_file).round().max(1.0), (sizes.stdev / per_file).round());
        table.size("sample_size", size as u64).because(&format!("mean, {}", format_bytes(size)));
        if stdev > 0.0 {
            table.size("sample_stdev", stdev.min(size) as u64);
        }
        if stdev > size / 2.0 {
            let wide = format_bytes(stdev);
            table.because(&format!("{wide} in the job; here no size is over twice the mean"));
        }
    }

    fn write_reading(&self, table: &mut Table) {
        let family = self.family;
        set_transfers(table, &family.reading, "read");
        let again = family.reading.bytes() as f64 / (self.passes * self.sizes.total()) - 1.0;
        if again > 0.05 {
            let percent = 100.0 * again;
            table.note(&format!("Left out: {percent:.0}% more, read again while a file was open."));
        }
        let moves = family.ascents + family.descents;
        if self.samples_per_file == 1 && moves >= 8 {
            table.note(match family.descents * 10 <= moves {
                true => {
                    "The job read its files in the order of their names. Here they are shuffled."
                }
                false => "The job read its files in no order of name. Here they are shuffled too.",
            });
        }
        table.count("ranks_per_node", self.ranks).because("guess: the processes that had readers");
        table.count("readers", self.readers).because("threads or processes at work at one time");
        let passes = three_digits(self.passes);
        table.count("epochs", self.epochs()).because(&format!("the job made {passes} passes"));
    }
}

/// One that keeps the readers busy, makes steps long enough to time, and drops few samples.
fn batch(samples: u64, readers: u64, pace: f64) -> u64 {
    let for_timing = if pace > 0.0 { (SHORTEST_STEP / pace).ceil() as u64 } else { 1 };
    let largest = (samples / 10).clamp(1, LARGEST_BATCH);
    let wanted = for_timing.max(readers).min(largest);
    let near = wanted.div_ceil(2)..=(2 * wanted).min(largest);
    near.min_by_key(|batch| (samples % batch, batch.abs_diff(wanted))).unwrap_or(1)
}
