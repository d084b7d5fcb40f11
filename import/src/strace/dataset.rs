//! Derives an `epoch` workload from the way a job read its dataset.

use stallbench_common::plan::MAX_THREADS_PER_NODE;
use stallbench_common::text::grouped;
use stallbench_common::units::{format_bytes, three_digits};

use super::activities::MANY_FILES;
use super::file_group::{FileGroup, Sizes};
use super::paths::depth;
use super::plan_values::{MAX_RANKS, MAX_REPETITIONS, rounded_duration, set_transfers};
use crate::plan_builder::Table;

/// Shorter steps would mostly measure the barrier between nodes.
const MIN_STEP_SECONDS: f64 = 0.05;
const MAX_BATCH: u64 = 4096;

pub struct Dataset<'a> {
    group: &'a FileGroup,
    sizes: Sizes,
    samples_per_file: u64,
    /// True if samples are read from random offsets inside the files.
    at_random: bool,
    passes: f64,
    ranks: u64,
    readers: u64,
    batch: u64,
    /// Seconds for each step. Zero if the trace has no times.
    pub compute: f64,
}

impl<'a> Dataset<'a> {
    /// `seconds` is how long the job spent reading the dataset.
    pub fn new(group: &'a FileGroup, seconds: f64) -> Self {
        let (usage, io) = (&group.reading, &group.reading.io);
        let (bytes, accesses) = (usage.bytes() as f64, usage.accesses as f64);
        let accessed = group.sizes(|file| file.was_read.then_some(file.max_offset));
        // Reading an archive takes a few seeks too, so a few don't make the access random.
        let reads_partially = bytes / accesses < 0.6 * accessed.mean;
        let seeks_randomly =
            io.backward_seeks as f64 >= (8.0 * accesses).max(io.sequential_runs as f64 / 4.0);
        // Some loaders, such as NumPy's, read a file twice while it is open. That isn't a second
        // epoch.
        let is_one_pass_per_open =
            accessed.files >= MANY_FILES && usage.is_one_file_at_a_time() && !seeks_randomly;
        let counted = if is_one_pass_per_open { usage.unique_bytes as f64 } else { bytes };
        let (at_random, typical) =
            (reads_partially || seeks_randomly, io.transfers.typical() as f64);
        let (sizes, sample) = if at_random {
            // Random samples are sometimes adjacent, which makes the mean run a little too long.
            let run = bytes / io.sequential_runs as f64;
            let sample = if (run / typical - 1.0).abs() < 0.1 { typical } else { run };
            (group.sizes(|file| file.was_read.then_some(file.size)), sample)
        } else {
            // With few files, one sample for each would give too few steps, so a sample is one
            // read.
            (accessed, if accessed.files < MANY_FILES { typical } else { accessed.mean })
        };
        let samples_per_file = (sizes.mean / sample).round().clamp(1.0, 1e8) as u64;
        let (passes, samples) =
            (counted / sizes.total(), sizes.files.saturating_mul(samples_per_file));
        let ranks = usage.max_concurrent(|ids| ids.owner).min(samples).min(MAX_RANKS);
        let readers = usage.max_concurrent(|ids| ids.thread).div_ceil(ranks);
        let readers = readers.min(MAX_THREADS_PER_NODE / ranks).min(1024);
        let pace = seconds * ranks as f64 / (passes * samples as f64);
        let batch = batch(samples / ranks, readers, pace);
        let compute = (pace * batch as f64).min(3000.0);
        let compute = if compute < 1e-6 { 0.0 } else { compute };
        Self { group, sizes, samples_per_file, at_random, passes, ranks, readers, batch, compute }
    }

    fn epochs(&self) -> u64 {
        (self.passes.round() as u64).clamp(1, MAX_REPETITIONS)
    }

    /// The number of steps in all epochs together.
    pub fn steps(&self) -> u64 {
        let samples = self.sizes.files.saturating_mul(self.samples_per_file);
        (samples / self.ranks / self.batch).saturating_mul(self.epochs())
    }

    pub fn write(&self, table: &mut Table) {
        self.write_files(table);
        self.write_reading(table);
        table.count("batch", self.batch).comment("guess: a trace doesn't show batches");
        if self.readers > 2 * self.batch {
            let prefetch = self.readers.div_ceil(self.batch);
            table.count("prefetch", prefetch).comment("guess: enough to keep every reader busy");
        }
        if self.compute > 0.0 {
            let rate = three_digits((self.batch * self.ranks) as f64 / self.compute);
            let reason = format!("guess: the traced job's pace of {rate} samples a second");
            table.duration("compute", rounded_duration(self.compute)).comment(&reason);
        } else {
            table.note("The trace doesn't show the job's pace, so this reads flat out.");
        }
    }

    fn write_files(&self, table: &mut Table) {
        let (Self { group, sizes, .. }, per_file) = (self, self.samples_per_file as f64);
        let [min, median, max] =
            [sizes.min, sizes.median, sizes.max].map(|size| format_bytes(size as f64));
        let depth = group.depth - depth(&group.root);
        let folders = group.folders.count().clamp(1, sizes.files);
        table.note(&format!("From {}", group.location()));
        table.note(&format!("Sizes: min {min}, median {median}, max {max}."));
        if group.is_written() {
            table.note("The job wrote these files itself. The plan generates them untimed.");
        }
        table.count("files", sizes.files).comment(&match group.files.sampling_interval() {
            1 => "those that were read".into(),
            sampling_interval => {
                format!("estimated from one in {} of those read", grouped(sampling_interval))
            }
        });
        table
            .count("subfolders", folders)
            .comment(&format!("depth {depth} in the job, 1 in the plan"));
        if self.samples_per_file > 1 {
            let (order, reason) = match self.at_random {
                true => ("random", "guess: a sample is what was read between two seeks"),
                false => ("sequential", "guess: a sample is one read"),
            };
            table.count("samples_per_file", self.samples_per_file).comment(reason);
            table.set("pattern", order);
        }
        let (size, stdev) =
            ((sizes.mean / per_file).round().max(1.0), (sizes.stdev / per_file).round());
        table.size("sample_size", size as u64).comment(&format!("mean, {}", format_bytes(size)));
        if stdev > 0.0 {
            table.size("sample_stdev", stdev.min(size) as u64);
        }
        if stdev > size / 2.0 {
            let wide = format_bytes(stdev);
            table.comment(&format!("{wide} in the job; a plan's sizes are at most twice the mean"));
        }
    }

    fn write_reading(&self, table: &mut Table) {
        let group = self.group;
        set_transfers(table, &group.reading, "read");
        let again = group.reading.bytes() as f64 / (self.passes * self.sizes.total()) - 1.0;
        if again > 0.05 {
            let percent = 100.0 * again;
            table.note(&format!("Left out: {percent:.0}% more, read again while a file was open."));
        }
        let moves = group.name_order_steps + group.reverse_order_steps;
        if self.samples_per_file == 1 && moves >= 8 {
            table.note(match group.reverse_order_steps * 10 <= moves {
                true => "The job read its files in name order. The plan shuffles them.",
                false => "The job didn't read its files in name order. The plan shuffles them too.",
            });
        }
        table.count("ranks_per_node", self.ranks).comment("guess: the processes that had readers");
        table
            .count("readers", self.readers)
            .comment("the most threads or processes that read at once");
        let passes = three_digits(self.passes);
        table.count("epochs", self.epochs()).comment(&format!("the job made {passes} passes"));
    }
}

/// Picks a batch size that keeps the readers busy, makes steps long enough to time, and leaves few
/// samples over. `pace` is the seconds for each sample.
fn batch(samples: u64, readers: u64, pace: f64) -> u64 {
    let for_timing = if pace > 0.0 { (MIN_STEP_SECONDS / pace).ceil() as u64 } else { 1 };
    let largest = (samples / 10).clamp(1, MAX_BATCH);
    let wanted = for_timing.max(readers).min(largest);
    let near = wanted.div_ceil(2)..=(2 * wanted).min(largest);
    near.min_by_key(|batch| (samples % batch, batch.abs_diff(wanted))).unwrap_or(1)
}
