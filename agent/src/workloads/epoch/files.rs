//! Opens a dataset's files for an epoch's readers, and keeps packed ones open for them all.

use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};

use rustix::fs::{Advice, fstat};
use rustix::process::{Resource, Uid, geteuid, getrlimit};
use stallbench_common::dataset::DatasetShape;
use stallbench_common::listing::Listing;
use stallbench_common::op::Op;
use stallbench_common::plan::{Epoch, Fadvise};

use crate::content::Content;
use crate::engine::read_range;
use crate::failure::{Failure, Outcome, bad_job};
use crate::phase::Phase;
use crate::probe::residency;
use crate::storage::{Access, File, MapMode, SharedFile, Storage};
use crate::worker::Worker;
use crate::workloads::dataset::name_file;

/// Linux allows a process 65,530 memory maps, of which threads may need three quarters.
const MOST_KEPT: u64 = 16_000;

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Generated(&'a DatasetShape),
    UserFiles(&'a Listing),
}

impl Source<'_> {
    pub fn files(self) -> u64 {
        match self {
            Self::Generated(shape) => shape.files,
            Self::UserFiles(listing) => listing.files(),
        }
    }

    pub fn largest_read(self, spec: &Epoch) -> u64 {
        match self {
            Self::Generated(shape) if spec.is_streamed() => {
                shape.largest_sample() * shape.samples_per_file
            }
            Self::Generated(shape) => shape.largest_sample(),
            Self::UserFiles(_) => u64::MAX,
        }
    }
}

/// What is known of an open file.
#[derive(Clone, Copy)]
pub struct FileFacts {
    pub size: u64,
    /// A user's file may have a few bytes more than its samples.
    pub sample_size: u64,
    pub content: Content,
    /// Linux shows this user which of its pages are cached.
    pub shows_cache: bool,
    /// The size of the buffer that Python gives it, if it is read through one.
    pub python_buffer: Option<u64>,
}

pub struct OpenFile {
    pub file: File,
    pub facts: FileFacts,
    /// The nanoseconds that opening it took.
    pub opening: i64,
    pub is_kept: bool,
}

impl OpenFile {
    pub fn probe(&self, worker: &mut Worker, range: Range<u64>, weight: u64) {
        match self.facts.shows_cache || worker.rules.needs_no_probe() {
            true => worker.probe(&self.file, range, weight),
            false => worker.totals.blind_bytes += weight,
        }
    }

    pub fn cached_bytes(&self, worker: &mut Worker, range: Range<u64>) -> Option<u64> {
        self.facts.shows_cache.then(|| worker.cached_bytes(&self.file, range))?
    }

    /// Returns the nanoseconds that the reads took.
    #[inline]
    pub fn read_all(
        &self,
        worker: &mut Worker,
        ranges: impl IntoIterator<Item = Range<u64>>,
    ) -> Outcome<i64> {
        ranges
            .into_iter()
            .map(|range| read_range(worker, &self.file, range, self.facts.content))
            .sum()
    }

    /// Evicts `range`, or all of the file, and closes it unless it stays open.
    #[inline(always)]
    pub fn finish(self, worker: &mut Worker, range: Option<Range<u64>>) -> Outcome {
        worker.evict(&self.file, range);
        if self.is_kept { Ok(()) } else { worker.close(self.file) }
    }
}

pub struct DatasetFiles<'a> {
    spec: &'a Epoch,
    pub source: Source<'a>,
    content: Content,
    user: Uid,
    /// The first files, which stay open. In a shuffle no other choice would save more opens.
    kept: Vec<OnceLock<(Arc<SharedFile>, FileFacts)>>,
}

impl<'a> DatasetFiles<'a> {
    pub fn new(
        spec: &'a Epoch,
        source: Source<'a>,
        content: Content,
        storage: &dyn Storage,
    ) -> Self {
        let count = match spec.keep_open && storage.has_descriptors() {
            true => source.files().min(MOST_KEPT).min(spare_descriptors()),
            false => 0,
        };
        let kept = (0..count).map(|_| OnceLock::new()).collect();
        Self { spec, source, content, user: geteuid(), kept }
    }

    /// Opens one thread's share of the files that stay open. Loaders do that before they start.
    pub fn open_kept(&self, worker: &mut Worker, thread: u64, threads: u64) -> Outcome {
        for (number, slot) in (0..).zip(&self.kept).skip(thread as usize).step_by(threads as usize)
        {
            let OpenFile { file, facts, .. } = self.open(worker, number)?;
            if self.spec.fadvise == Fadvise::Willneed && !self.spec.is_streamed() {
                self.announce_groups(worker, &file, facts.sample_size)?;
            }
            let shared = file.into_shared().ok_or_else(|| bad_job("a file has no descriptor"))?;
            slot.get_or_init(|| (shared, facts));
        }
        Ok(())
    }

    /// pyarrow asks for each record batch as it opens a mapped file.
    fn announce_groups(&self, worker: &mut Worker, file: &File, row_size: u64) -> Outcome {
        let mut row = 0;
        while row < self.spec.samples_per_file {
            let end = self.spec.group_of(row).end;
            worker.phase.check()?;
            worker.advise(file, Some(row * row_size..end * row_size), Advice::WillNeed);
            worker.charge(Op::Read);
            row = end;
        }
        Ok(())
    }

    /// Also drops what read-ahead has left of them, so that the next epoch starts cold.
    pub fn close_kept(self, phase: &Phase, evicts: bool) -> Outcome {
        for (shared, _) in self.kept.into_iter().filter_map(OnceLock::into_inner) {
            phase.note_progress(Op::Close)?;
            if evicts {
                shared.mapping.as_ref().inspect(|mapping| mapping.release(None));
                residency::evict(shared.descriptor.as_fd(), None);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn open(&self, worker: &mut Worker, number: u64) -> Outcome<OpenFile> {
        match self.source {
            Source::Generated(shape) => name_file(&mut worker.path, shape, number),
            Source::UserFiles(listing) => _ = worker.path.set(listing.path(number).to_bytes()),
        }
        if let Some((shared, facts)) = self.kept.get(number as usize).and_then(OnceLock::get) {
            let file = File::Shared(shared.clone());
            return Ok(OpenFile { file, facts: *facts, opening: 0, is_kept: true });
        }
        let began = worker.timestamp();
        if self.spec.footer_size.0 > 0 {
            worker.call(Op::Stat, |storage, path| storage.stat(path.as_c_str()))?;
        }
        let file = worker.open_for_engine(Access::Read, MapMode::Read)?;
        let facts = self.examine(worker, &file, number)?;
        let opening = worker.timestamp() - began;
        if self.spec.samples_per_file > 1 && !self.spec.is_streamed() && !self.spec.read_ahead {
            worker.expect_random_reads(&file);
        } else if self.spec.fadvise == Fadvise::Sequential {
            worker.advise(&file, None, Advice::Sequential);
        }
        Ok(OpenFile { file, facts, opening, is_kept: false })
    }

    /// Like a real loader, it gets the size of a user's file from the open file.
    #[inline(always)]
    fn examine(&self, worker: &mut Worker, file: &File, number: u64) -> Outcome<FileFacts> {
        let mut status = worker.opened.take();
        let is_buffered = !worker.rules.direct && file.mapping().is_none();
        let python_buffer = status.filter(|_| is_buffered).map(|status| status.st_blksize as u64);
        let fstats = match self.source {
            // pyarrow makes sure that it is no folder, and then asks for its size.
            _ if self.spec.footer_size.0 > 0 => 2,
            Source::UserFiles(_) if status.is_none() => 1,
            _ => 0,
        };
        for descriptor in (0..fstats).filter_map(|_| file.descriptor()) {
            status = Some(worker.call(Op::Stat, |_, _| Ok(fstat(descriptor)?))?);
        }
        let samples = self.spec.samples_per_file;
        let (size, sample_size, shows_cache) = match (self.source, status) {
            (Source::Generated(shape), _) => {
                let sample_size = shape.sample_size_in(number);
                (sample_size * samples, sample_size, true)
            }
            (Source::UserFiles(_), Some(status)) => {
                let size = status.st_size as u64;
                (size, size / samples, residency::is_visible(&status, self.user))
            }
            (Source::UserFiles(_), None) => {
                return Err(bad_job("a dataset must be on a filesystem"));
            }
        };
        if samples > 1
            && sample_size < self.spec.columns
            && matches!(self.source, Source::UserFiles(_))
        {
            let path = worker.full_path();
            let message = format!(
                "{path:?} has only {size} bytes, too few for {samples} samples; give a `dataset` \
                 folder that holds only the shards, or lower `samples_per_file`"
            );
            return Err(Failure::unusable(path, message));
        }
        let content = self.content.of(number);
        Ok(FileFacts { size, sample_size, content, shows_cache, python_buffer })
    }
}

/// A quarter of the limit, which leaves room for the readers and for workloads alongside.
fn spare_descriptors() -> u64 {
    getrlimit(Resource::Nofile).current.map_or(u64::MAX, |limit| limit / 4)
}
