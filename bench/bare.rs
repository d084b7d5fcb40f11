//! The upper bound: loops of plain system calls that measure and record nothing.

use std::ffi::CString;
use std::fs::File;
use std::hint::black_box;
use std::io::{IsTerminal, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::ptr;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::fs::{Advice, AtFlags, Mode, OFlags};
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::thread::{CpuSet, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};
use stallbench_agent::Content;
use stallbench_common::permutation::Permutation;

fn pin(cpu: usize) -> Result<()> {
    let mut cpus = CpuSet::new();
    cpus.set(cpu);
    Ok(sched_setaffinity(None, &cpus)?)
}

/// The CPU that `peers::ONE_CORE` also uses.
pub fn on_one_core<T: Send>(work: impl Fn() -> Result<T> + Sync) -> Result<T> {
    Ok(in_parallel(0..1, |cpu| pin(cpu).and_then(|()| work()))?.remove(0))
}

/// Runs each part on its own thread.
pub fn in_parallel<P: Send, T: Send>(
    parts: impl Iterator<Item = P>,
    work: impl Fn(P) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let work = &work;
    std::thread::scope(|scope| {
        let threads: Vec<_> = parts.map(|part| scope.spawn(move || work(part))).collect();
        threads.into_iter().map(|thread| thread.join().expect("no loop panics")).collect()
    })
}

/// Returns the creates, stats and removes per second of two ranks with `files` files each.
pub fn metadata(folder: &Path, files: u64) -> Result<[f64; 3]> {
    let homes = [tempfile::tempdir_in(folder)?, tempfile::tempdir_in(folder)?];
    let names: Vec<_> =
        (0..files).map(|file| CString::new(format!("file.0.{file}"))).collect::<Result<_, _>>()?;
    let rate = |operate: fn(&File, &CString) -> rustix::io::Result<()>| {
        let began = Instant::now();
        in_parallel(homes.iter().enumerate(), |(cpu, home)| {
            let home = pin(cpu).and_then(|()| Ok(File::open(home)?))?;
            Ok(names.iter().try_for_each(|name| operate(&home, name))?)
        })?;
        anyhow::Ok(2.0 * files as f64 / began.elapsed().as_secs_f64())
    };
    Ok([
        rate(|home, name| {
            rustix::fs::openat(
                home,
                name,
                OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL,
                Mode::RUSR,
            )
            .map(drop)
        })?,
        rate(|home, name| rustix::fs::statat(home, name, AtFlags::SYMLINK_NOFOLLOW).map(drop))?,
        rate(|home, name| rustix::fs::unlinkat(home, name, AtFlags::empty()))?,
    ])
}

/// Page-aligned, as every contender's buffer is.
fn aligned(memory: &mut Vec<u8>, len: usize) -> &mut [u8] {
    memory.resize(len + 4096, 1);
    let skip = memory.as_ptr().align_offset(4096);
    &mut memory[skip..][..len]
}

/// Writes a file as stallbench prepares its own, so that the page cache holds both alike.
pub fn make_file(path: &Path, size: u64) -> Result<()> {
    let (file, mut block) = (File::create(path)?, vec![0; size.min(4 << 20) as usize]);
    for offset in (0..size).step_by(block.len()) {
        Content::new(size).fill(&mut block, offset);
        file.write_all_at(&block[..block.len().min((size - offset) as usize)], offset)?;
    }
    Ok(())
}

/// Returns the calls of `read` per second, each with a buffer and an offset. Like stallbench and fio,
/// it visits every block once a pass. Drawing blocks with replacement would find some of them in the
/// CPU's cache.
fn random_passes(
    file: &File,
    block_size: usize,
    duration: Duration,
    read: impl Fn(&mut [u8], u64) -> std::io::Result<()>,
) -> Result<f64> {
    let mut memory = Vec::new();
    let (blocks, block) =
        (file.metadata()?.len() / block_size as u64, aligned(&mut memory, block_size));
    let shuffle = Permutation::new(blocks, 1);
    let order: Vec<_> = (0..blocks).map(|index| shuffle.at(index) * block_size as u64).collect();
    let (mut batches, began, mut count) = (order.chunks(1024).cycle(), Instant::now(), 0);
    while let Some(batch) = batches.next().filter(|_| began.elapsed() < duration) {
        batch.iter().try_for_each(|offset| read(block, *offset))?;
        count += batch.len();
    }
    Ok(count as f64 / began.elapsed().as_secs_f64())
}

/// Returns reads of 4 KiB per second.
pub fn random_reads(path: &Path, duration: Duration) -> Result<f64> {
    let file = File::open(path)?;
    random_passes(&file, 4096, duration, |block, offset| file.read_exact_at(block, offset))
}

/// Returns the bytes per second that are copied out of a new mapping.
pub fn mapped_reads(path: &Path, block_size: usize, duration: Duration) -> Result<f64> {
    let file = File::open(path)?;
    let len = file.metadata()?.len() as usize;
    // SAFETY: the kernel picks an unused address, and nothing changes the file meanwhile.
    let mapped = unsafe {
        let start = mm::mmap(ptr::null_mut(), len, ProtFlags::READ, MapFlags::SHARED, &file, 0)?;
        mm::madvise(start, len, mm::Advice::Random)?;
        std::slice::from_raw_parts(start.cast::<u8>(), len)
    };
    let rate = random_passes(&file, block_size, duration, |block, offset| {
        black_box(block).copy_from_slice(&mapped[offset as usize..][..block_size]);
        Ok(())
    });
    // SAFETY: it is the mapping from above, which is not used again.
    unsafe { mm::munmap(mapped.as_ptr().cast_mut().cast(), len) }?;
    Ok(rate? * block_size as f64)
}

/// Stores prefixes of so many chunks of a size. Returns the bytes per second of fetching them all
/// `rounds` times, with the calls that LMCache makes.
pub fn fetch_prefixes(
    parent: &Path,
    [prefixes, chunks, size]: [usize; 3],
    rounds: usize,
) -> Result<f64> {
    let home = tempfile::tempdir_in(parent)?;
    let names = Vec::from_iter((0..prefixes * chunks).map(|chunk| format!("prefix-{chunk}.data")));
    names.iter().try_for_each(|name| make_file(&home.path().join(name), size as u64))?;
    let (folder, mut memory) = (File::open(&home)?, Vec::new());
    let (block, began) = (aligned(&mut memory, size), Instant::now());
    for prefix in names.chunks(chunks).cycle().take(prefixes * rounds) {
        for name in prefix {
            rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        for name in prefix {
            let mut file =
                File::from(rustix::fs::openat(&folder, name, OFlags::RDONLY, Mode::empty())?);
            black_box((file.metadata()?, file.is_terminal(), file.stream_position()?));
            file.read_exact_at(block, 0)?;
        }
    }
    Ok((names.len() * size * rounds) as f64 / began.elapsed().as_secs_f64())
}

/// Returns the bytes written per second, from one buffer that never changes.
pub fn writes(path: &Path, size: u64, block_size: usize) -> Result<f64> {
    let mut memory = Vec::new();
    let (block, began, file) =
        (aligned(&mut memory, block_size), Instant::now(), File::create(path)?);
    (0..size).step_by(block_size).try_for_each(|offset| file.write_all_at(block, offset))?;
    file.sync_all()?;
    let rate = size as f64 / began.elapsed().as_secs_f64();
    std::fs::remove_file(path)?;
    Ok(rate)
}

/// Opens, reads and closes each file. Returns the seconds that passed, and those on the CPU.
pub fn read_files(folder: &Path, names: &[CString], size: u64, evict: bool) -> Result<(f64, f64)> {
    let cpu = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let (folder, mut memory) = (File::open(folder)?, Vec::new());
    let block = aligned(&mut memory, size.min(4 << 20) as usize);
    let (began, cpu_before) = (Instant::now(), cpu());
    for name in names {
        let file = File::from(rustix::fs::openat(&folder, name, OFlags::RDONLY, Mode::empty())?);
        (0..size)
            .step_by(block.len())
            .try_for_each(|offset| file.read_at(block, offset).map(drop))?;
        if evict {
            rustix::fs::fadvise(&file, 0, None, Advice::DontNeed)?;
        }
    }
    Ok((began.elapsed().as_secs_f64(), (cpu() - cpu_before).as_secs_f64()))
}

/// Returns the bytes per second that the data generator fills, and that it verifies.
pub fn generator() -> Result<[f64; 2]> {
    const PASSES: u64 = 1024;
    let (mut memory, content) = (Vec::new(), Content::new(1));
    let block = aligned(&mut memory, 4 << 20);
    let began = Instant::now();
    (0..PASSES).rev().for_each(|pass| content.fill(black_box(&mut *block), pass << 22));
    let filling = began.elapsed();
    anyhow::ensure!((0..PASSES).all(|_| content.mismatch(black_box(block), 0).is_none()));
    Ok([filling, began.elapsed() - filling].map(|time| (PASSES << 22) as f64 / time.as_secs_f64()))
}
