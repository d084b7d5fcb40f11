//! Applies each system call to the calling thread's descriptors and open files.

use std::cell::RefCell;
use std::rc::Rc;

use stallbench_common::witness::Direction::{self, Read, Write};

use super::access_log::FileAccessLog;
use super::data_loader::PipeMessages;
use super::mappings::Mappings;
use super::open_file::{FinishedAccesses, OpenFile};
use super::paths;
use super::period::Period;
use super::syntax::{Call, Descriptor, field, number, string};
use super::tasks::{FdEntry, Task};

/// The system calls that `profile` asks strace for.
pub const TRACED_SYSCALLS: &str = "open openat openat2 creat close close_range dup dup2 dup3 fcntl fcntl64 \
                         read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 \
                         sendfile sendfile64 copy_file_range splice lseek _llseek fstat fstat64 \
                         newfstatat fstatat64 statx fsync fdatasync mmap mmap2 io_uring_setup \
                         io_setup chdir fchdir rename renameat renameat2 clone clone3 fork vfork \
                         execve execveat fadvise64";

/// Linux transfers at most this much in one call (`MAX_RW_COUNT`).
const MAX_TRANSFER_BYTES: u64 = 0x7fff_f000;

/// Byte totals of the whole trace, and signs of I/O that a trace can't show.
#[derive(Default)]
pub struct IoTotals {
    pub read: u64,
    pub written: u64,
    /// Transferred to or from libraries, logs and other files that aren't the job's data.
    pub non_data: u64,
    /// The part of `non_data` whose paths are relative, and so may really be below `--under`.
    pub unresolved_path: u64,
    /// Transferred through descriptors that the trace doesn't show being opened.
    pub unknown_descriptor: u64,
    /// Bytes of data files that were mapped with mmap, and that no workload imitates.
    pub mapped: u64,
    pub largest_mapping: Option<(u64, Rc<str>)>,
    pub uses_io_uring: bool,
    pub uses_aio: bool,
    /// The trace was made with `-X raw`.
    pub has_raw_flags: bool,
}

impl IoTotals {
    pub fn add_unseen_mapping(&mut self, bytes: u64, path: &str) {
        self.mapped = self.mapped.saturating_add(bytes);
        self.largest_mapping = self.largest_mapping.take().max(Some((bytes, path.into())));
    }
}

pub struct CallHandler {
    pub access_log: FileAccessLog,
    pub totals: IoTotals,
    pub mappings: Mappings,
    pub messages: PipeMessages,
    under: Vec<String>,
    finished: FinishedAccesses,
}

type SharedFile = Rc<RefCell<OpenFile>>;

impl CallHandler {
    pub fn new(under: Vec<String>) -> Self {
        Self {
            access_log: FileAccessLog::default(),
            totals: IoTotals::default(),
            mappings: Mappings::default(),
            messages: PipeMessages::default(),
            under,
            finished: Rc::default(),
        }
    }

    pub fn record_finished_accesses(&mut self) {
        for (info, access) in self.finished.borrow_mut().drain(..) {
            self.access_log.record(&info, &access);
        }
    }

    /// None if the call is impossible, which means that its line is garbled.
    pub fn call(&mut self, task: &mut Task, call: &Call, period: Period) -> Option<()> {
        // Linux frees the descriptor even when close fails.
        if call.name == "close" {
            let mut table = task.descriptors.borrow_mut();
            if let Some(entry) = number(call.arg(0)).and_then(|number| table.remove(&number)) {
                entry.file.borrow_mut().extend_write_period(task.ids.thread, period);
            }
            return Some(());
        }
        let Some(result) = number::<u64>(call.returned) else { return Some(()) };
        // For each file of the call: the direction, and the argument indexes of its descriptor and
        // offset.
        let endpoints: &[(Direction, usize, Option<usize>)] = match call.name {
            "read" | "readv" => &[(Read, 0, None)],
            "pread64" | "pread" | "preadv" | "preadv2" => &[(Read, 0, Some(3))],
            "write" | "writev" => &[(Write, 0, None)],
            "pwrite64" | "pwrite" | "pwritev" | "pwritev2" => &[(Write, 0, Some(3))],
            "sendfile" | "sendfile64" => &[(Read, 1, Some(2)), (Write, 0, None)],
            "copy_file_range" | "splice" => &[(Read, 0, Some(1)), (Write, 2, Some(3))],
            _ => {
                self.non_transfer_call(task, call, result, period);
                return Some(());
            }
        };
        for (direction, descriptor, offset) in endpoints.iter().filter(|_| result > 0) {
            let offset = offset.and_then(|index| number(call.arg(index).trim_start_matches('[')));
            let extent = (result <= MAX_TRANSFER_BYTES).then_some((offset, result))?;
            let descriptor = call.arg(*descriptor);
            if descriptor.contains("<pipe:[") && number::<u32>(descriptor) > Some(2) {
                self.messages.record(task.ids, *direction, result, period);
            }
            self.transfer(task, (call.name, descriptor), *direction, extent, period);
        }
        Some(())
    }

    fn transfer(
        &mut self,
        task: &Task,
        (call, descriptor): (&str, &str),
        direction: Direction,
        extent @ (_, bytes): (Option<u64>, u64),
        period: Period,
    ) {
        let Some(file) = self.file(task, descriptor) else {
            let is_plain = descriptor.parse::<u32>().is_ok_and(|number| number > 2);
            self.totals.unknown_descriptor += if is_plain { bytes } else { 0 };
            return;
        };
        let (mut file, totals) = (file.borrow_mut(), &mut self.totals);
        if file.is_data {
            file.info.signature.transfer(call);
            file.transfer(task.ids, direction, extent, period);
            *(if direction == Read { &mut totals.read } else { &mut totals.written }) += bytes;
        } else {
            totals.non_data += bytes;
            let path = &file.info.path;
            if !path.starts_with('/') && !self.under.is_empty() && paths::is_data(path, &[]) {
                totals.unresolved_path += bytes;
            }
        }
    }

    /// Handles a call that transfers no data. None if it concerns no tracked file.
    fn non_transfer_call(
        &mut self,
        task: &mut Task,
        call: &Call,
        result: u64,
        period: Period,
    ) -> Option<()> {
        let arg = |index| call.arg(index);
        match call.name {
            "open" => self.open(task, call, "AT_FDCWD", arg(0), arg(1))?,
            "creat" => self.open(task, call, "AT_FDCWD", arg(0), "O_WRONLY")?,
            "openat" | "openat2" => self.open(task, call, arg(0), arg(1), arg(2))?,
            "dup" | "dup2" | "dup3" => self.duplicate(task, call, arg(2))?,
            "fcntl" | "fcntl64" if arg(1).contains("F_DUPFD") => {
                self.duplicate(task, call, arg(1))?
            }
            "fcntl" | "fcntl64" if arg(1).contains("F_SETFL") => {
                self.file(task, arg(0))?.borrow_mut().info.direct = has(arg(2), "O_DIRECT");
            }
            "fcntl" | "fcntl64" | "ioctl" => {
                let closes = match arg(1) {
                    "FIOCLEX" => true,
                    "FIONCLEX" => false,
                    command => command.contains("F_SETFD").then(|| has(arg(2), "FD_CLOEXEC"))?,
                };
                task.descriptors.borrow_mut().get_mut(&number(arg(0))?)?.closes_on_exec = closes;
            }
            "close_range" => close_range(task, call)?,
            "lseek" | "_llseek" => {
                let (file, long) = (self.file(task, arg(0))?, call.name == "_llseek");
                let mut file = file.borrow_mut();
                file.position = if long { field(arg(2), "[")? } else { result };
                file.info.signature.seek(arg(1), call.args.last()?);
                if arg(1) == "0" && call.args.last()?.contains("SEEK_END") {
                    file.info.size = file.position;
                }
            }
            "fstat" | "fstat64" => self.stat(task, arg(0), arg(1))?,
            "newfstatat" | "fstatat64" if arg(1) == "\"\"" => self.stat(task, arg(0), arg(2))?,
            "statx" if arg(1) == "\"\"" => self.stat(task, arg(0), arg(4))?,
            "fsync" | "fdatasync" => {
                let file = self.file(task, arg(0))?;
                file.borrow_mut().info.syncs += 1;
                file.borrow_mut().extend_write_period(task.ids.thread, period);
            }
            "fadvise64" if arg(3) == "POSIX_FADV_WILLNEED" => {
                self.file(task, arg(0))?.borrow_mut().info.signature.will_need(number(arg(2))?);
            }
            "mmap" | "mmap2" => self.map(task, call, period)?,
            "io_uring_setup" | "io_uring_enter" => self.totals.uses_io_uring = true,
            "io_setup" | "io_submit" => self.totals.uses_aio = true,
            "chdir" | "getcwd" => {
                drop(task.folder.replace(self.resolve_path(task, "AT_FDCWD", arg(0))?))
            }
            "fchdir" => drop(task.folder.replace(self.resolve_path(task, arg(0), "\".\"")?)),
            "rename" => self.rename(task, ["AT_FDCWD", arg(0), "AT_FDCWD", arg(1)])?,
            "renameat" | "renameat2" => self.rename(task, [0, 1, 2, 3].map(arg))?,
            "execve" | "execveat" => task.exec(),
            // If close isn't traced, these calls are the only sign that a descriptor was reused.
            "socket" | "accept" | "accept4" | "eventfd2" | "memfd_create" => {
                task.descriptors.borrow_mut().remove(&number(call.returned)?);
            }
            _ => {}
        }
        Some(())
    }

    fn new_file(&self, task: &Task, path: &str, is_data: bool) -> OpenFile {
        OpenFile::new(path.into(), is_data, task.ids.thread, self.finished.clone())
    }

    /// The file behind a descriptor. A path that `strace -y` printed overrides the descriptor
    /// table.
    fn file(&self, task: &Task, descriptor: &str) -> Option<SharedFile> {
        let Descriptor { number, annotation } = Descriptor::parse(descriptor);
        let (number, mut table) = (number?, task.descriptors.borrow_mut());
        let known = table.get(&number).map(|entry| entry.file.clone());
        let Some(annotation) = annotation else { return known };
        if known.as_ref().is_some_and(|file| *file.borrow().real_path == *annotation) {
            return known;
        }
        table.remove(&number);
        let path = paths::join("", &annotation).filter(|path| path.starts_with('/'))?;
        // Standard output or error that was redirected before the trace began is a log, not data.
        let is_data = !matches!(number, 1 | 2) && paths::is_data(&path, &self.under);
        let file = Rc::new(RefCell::new(self.new_file(task, &path, is_data)));
        table.insert(number, FdEntry { file: file.clone(), closes_on_exec: false });
        Some(file)
    }

    /// Resolves the quoted argument `name` against the folder descriptor `folder`, as `openat`
    /// does.
    fn resolve_path(&self, task: &Task, folder: &str, name: &str) -> Option<String> {
        let name = string(name)?;
        if !folder.contains("AT_FDCWD") && !name.starts_with('/') {
            let unknown_descriptor = || format!("(descriptor {folder})").into();
            let base = self
                .file(task, folder)
                .map_or_else(unknown_descriptor, |f| f.borrow().info.path.clone());
            return paths::join(&base, &name);
        }
        if let Descriptor { number: None, annotation: Some(annotation) } = Descriptor::parse(folder)
        {
            task.folder.replace(annotation.into());
        }
        paths::join(&task.folder.borrow(), &name)
    }

    fn open(&mut self, task: &Task, call: &Call, at: &str, name: &str, flags: &str) -> Option<()> {
        self.totals.has_raw_flags |= flags.starts_with('0') && !flags.contains("O_");
        let Descriptor { number, annotation } = Descriptor::parse(call.returned);
        let given = self.resolve_path(task, at, name);
        task.descriptors.borrow_mut().remove(&number?);
        // With symbolic links, either the given path or the resolved one may be below `--under`.
        let names = || annotation.as_deref().into_iter().chain(given.as_deref());
        let is_data = |path: &&str| paths::is_data(path, &self.under);
        let real_path = names().next()?;
        let data = match self.under.is_empty() {
            // Hugging Face's cache links each name to a blob, and only the name shows the format.
            true => (names().find(|path| paths::split(path).1.contains('.')).or(Some(real_path)))
                .filter(|_| names().all(|path| is_data(&path))),
            false => given.as_deref().into_iter().chain([real_path]).find(is_data),
        };
        let is_file = annotation.as_ref().is_none_or(|annotation| annotation.starts_with('/'));
        let path = paths::join("", data.unwrap_or(real_path))?;
        let mut file = self.new_file(task, &path, is_file && data.is_some());
        file.real_path = real_path.into();
        file.info.direct = has(flags, "O_DIRECT");
        file.info.appends = has(flags, "O_APPEND");
        file.info.syncs_each_write = has(flags, "O_SYNC") || has(flags, "O_DSYNC");
        let entry = FdEntry { file: Rc::new(file.into()), closes_on_exec: has(flags, "O_CLOEXEC") };
        task.descriptors.borrow_mut().insert(number?, entry);
        Some(())
    }

    fn map(&mut self, task: &Task, call: &Call, period: Period) -> Option<()> {
        let file = self.file(task, call.arg(4)).filter(|file| file.borrow().is_data)?;
        let (file, length) = (file.borrow(), number::<u64>(call.arg(1))?);
        let can_write = has(call.arg(2), "PROT_WRITE") && call.arg(3).contains("MAP_SHARED");
        // LMDB maps far more than its file holds, and others map a file piece by piece.
        let size = if file.info.size > 0 { file.info.size } else { length };
        let names = [&*file.info.path, &*file.real_path];
        if can_write || !self.mappings.map(task.ids.process, names, size, period) {
            self.totals.add_unseen_mapping(length, &file.info.path);
        }
        Some(())
    }

    fn duplicate(&self, task: &Task, call: &Call, flags: &str) -> Option<()> {
        let (file, new) = (self.file(task, call.arg(0)), number(call.returned)?);
        let mut table = task.descriptors.borrow_mut();
        match file {
            _ if number(call.arg(0)) == Some(new) => None,
            Some(file) => {
                table.insert(new, FdEntry { file, closes_on_exec: flags.contains("CLOEXEC") })
            }
            None => table.remove(&new),
        };
        Some(())
    }

    fn stat(&self, task: &Task, descriptor: &str, status: &str) -> Option<()> {
        let file = self.file(task, descriptor)?;
        let mut file = file.borrow_mut();
        file.is_data &=
            !["S_IFCHR", "S_IFIFO", "S_IFSOCK"].iter().any(|kind| status.contains(kind));
        file.info.size = field(status, "st_size=").or_else(|| field(status, "stx_size="))?;
        Some(())
    }

    fn rename(&mut self, task: &Task, [from_at, from, to_at, to]: [&str; 4]) -> Option<()> {
        let (from, to) =
            (self.resolve_path(task, from_at, from)?, self.resolve_path(task, to_at, to)?);
        paths::is_data(&from, &self.under).then(|| self.access_log.rename(&from, &to))
    }
}

fn has(flags: &str, flag: &str) -> bool {
    flags.split(['|', ' ', '=', ',']).any(|word| word == flag)
}

fn close_range(task: &mut Task, call: &Call) -> Option<()> {
    let range = number(call.arg(0))?..=number(call.arg(1)).unwrap_or(u32::MAX);
    if has(call.arg(2), "CLOSE_RANGE_UNSHARE") {
        task.unshare_descriptors();
    }
    let only_on_exec = has(call.arg(2), "CLOSE_RANGE_CLOEXEC");
    task.descriptors.borrow_mut().retain(|number, entry| {
        entry.closes_on_exec |= range.contains(number);
        only_on_exec || !range.contains(number)
    });
    Some(())
}
