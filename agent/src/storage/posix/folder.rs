//! An open folder. Everything below it is opened relative to its descriptor, without following
//! symbolic links.

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;
use stallbench_common::layout::{LEASE, MARKER, is_run_folder_name, marker_text};
use stallbench_common::op::Op;

use crate::failure::{Failure, Outcome, ignore_error};
use crate::storage::directory::{OnProgress, SMALL_FILE_LIMIT};

pub const FILE_MODE: Mode = Mode::from_raw_mode(0o666);
pub const FOLDER_MODE: Mode = Mode::from_raw_mode(0o777);
const FOLDER_FLAGS: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
/// A node that is still stopping can add files to a folder while it is being removed.
const REMOVAL_ATTEMPTS: usize = 5;

#[derive(Debug)]
pub struct Folder {
    fd: OwnedFd,
    /// Canonical.
    pub path: PathBuf,
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Folder {
    /// Opens `path`, following links. Fails if there are `roots` and the folder lies outside them.
    pub fn open(path: &Path, roots: &[PathBuf]) -> Outcome<Self> {
        let confine = |real: PathBuf| match roots.is_empty()
            || roots.iter().any(|root| real.starts_with(root))
        {
            true => Ok(real),
            false => Err(Failure::unusable(
                path,
                format!(
                    "{path:?} leads outside this agent's --root {roots:?}; choose a folder inside"
                ),
            )),
        };
        let fail = |error: std::io::Error| match error.kind() {
            ErrorKind::NotFound => Failure::unusable(
                path,
                format!(
                    "the folder {path:?} doesn't exist; create or mount it, or correct the path"
                ),
            ),
            _ => Failure::io(Op::Open, path, error),
        };
        let real = match path.canonicalize() {
            Ok(real) => confine(real)?,
            Err(error) => {
                // The error must not reveal whether a path outside the roots exists.
                path.ancestors()
                    .find_map(|part| part.canonicalize().ok())
                    .map(confine)
                    .transpose()?;
                return Err(fail(error));
            }
        };
        let fd =
            fs::open(&real, FOLDER_FLAGS, Mode::empty()).map_err(|errno| fail(errno.into()))?;
        if !roots.is_empty() {
            // A link may have been swapped in since the path was resolved.
            confine(
                std::fs::read_link(format!("/proc/self/fd/{}", fd.as_raw_fd())).map_err(fail)?,
            )?;
        }
        Ok(Self { fd, path: real })
    }

    pub fn child(&self, name: impl AsRef<Path>) -> Outcome<Self> {
        let path = self.path.join(&name);
        match fs::openat(self, name.as_ref(), FOLDER_FLAGS, Mode::empty()) {
            Ok(fd) => Ok(Self { fd, path }),
            Err(errno) => Err(Failure::io(Op::Open, path, errno)),
        }
    }

    pub fn make_child(&self, name: &str) -> Outcome<Self> {
        fs::mkdirat(self, name, FOLDER_MODE)
            .map_err(|e| Failure::io(Op::Create, self.path.join(name), e))?;
        self.child(name)
    }

    pub fn file(&self, name: impl AsRef<Path>, flags: OFlags) -> Outcome<File> {
        let fd =
            fs::openat(self, name.as_ref(), flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, FILE_MODE);
        let op = if flags.contains(OFlags::CREATE) { Op::Create } else { Op::Open };
        fd.map(File::from).map_err(|errno| Failure::io(op, self.path.join(name), errno))
    }

    pub fn read_text(&self, name: &str) -> Outcome<String> {
        let mut text = String::new();
        // Without NONBLOCK, opening a FIFO of that name would block forever.
        let file = self.file(name, OFlags::RDONLY | OFlags::NONBLOCK)?;
        let read = file.take(SMALL_FILE_LIMIT).read_to_string(&mut text);
        read.map(|_| text).map_err(|error| Failure::io(Op::Read, self.path.join(name), error))
    }

    /// Creates a file that must not exist yet, and makes it durable.
    pub fn write_new(&self, name: &str, bytes: &[u8]) -> Outcome<File> {
        let mut file = self.file(name, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)?;
        let written = file.write_all(bytes).and_then(|()| file.sync_all());
        written.map(|()| file).map_err(|error| Failure::io(Op::Write, self.path.join(name), error))
    }

    pub fn is_marked(&self, name: &str) -> bool {
        self.read_text(MARKER).is_ok_and(|text| text == marker_text(name))
    }

    pub fn is_unmarked_run_folder(&self, name: &str) -> bool {
        let is_bookkeeping = |entry: Outcome<(CString, bool)>| match entry {
            Ok((entry, false)) if entry.to_bytes() == MARKER.as_bytes() => {
                self.read_text(MARKER).is_ok_and(|text| text.is_empty())
            }
            Ok((entry, false)) => entry.to_bytes() == LEASE.as_bytes(),
            _ => false,
        };
        is_run_folder_name(name) && self.entries().is_ok_and(|mut all| all.all(is_bookkeeping))
    }

    /// Yields each entry's name, and whether the entry is a folder.
    pub fn entries(&self) -> Outcome<impl Iterator<Item = Outcome<(CString, bool)>>> {
        let fail = |errno| Failure::io(Op::List, &self.path, errno);
        Ok(Dir::read_from(self).map_err(fail)?.filter_map(move |entry| match entry {
            Ok(entry) if [c".", c".."].contains(&entry.file_name()) => None,
            Ok(entry) => {
                Some(Ok((entry.file_name().into(), entry.file_type() == FileType::Directory)))
            }
            Err(errno) => Some(Err(fail(errno))),
        }))
    }

    pub fn remove_file(&self, name: impl AsRef<Path>) -> Outcome {
        match fs::unlinkat(self, name.as_ref(), AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => Ok(()),
            Err(errno) => Err(Failure::io(Op::Remove, self.path.join(name), errno)),
        }
    }

    pub fn remove_entries(
        &self,
        chosen: &dyn Fn(&[u8]) -> bool,
        on_progress: OnProgress,
    ) -> Outcome {
        for entry in self.entries()? {
            let (name, is_folder) = entry?;
            on_progress()?;
            if chosen(name.to_bytes()) {
                let name = Path::new(OsStr::from_bytes(name.to_bytes()));
                match (!is_folder).then(|| self.remove_file(name)) {
                    // Some filesystems don't tell an entry's type, so it may be a folder after all.
                    Some(outcome)
                        if !outcome.as_ref().is_err_and(|f| f.is(ErrorKind::IsADirectory)) =>
                    {
                        outcome?
                    }
                    _ => self.remove_tree(name, on_progress)?,
                }
            }
        }
        Ok(())
    }

    pub fn remove_tree(&self, name: impl AsRef<Path>, on_progress: OnProgress) -> Outcome {
        let name = name.as_ref();
        let attempt = |on_progress: OnProgress| {
            let folder = self.child(name)?;
            if folder.device()? != self.device()? {
                return Err(Failure::unusable(
                    &folder.path,
                    format!("{:?} is a mount point; unmount it first", folder.path),
                ));
            }
            folder.remove_entries(&|entry| entry != MARKER.as_bytes(), on_progress)?;
            let remove = || fs::unlinkat(self, name, AtFlags::REMOVEDIR);
            let mut removed = remove();
            if removed == Err(Errno::NOTEMPTY) && folder.entries()?.count() == 1 {
                folder.remove_file(MARKER)?;
                removed = remove();
            }
            removed.map_err(|errno| Failure::io(Op::Remove, &folder.path, errno))
        };
        for _ in 1..REMOVAL_ATTEMPTS {
            match attempt(on_progress) {
                Err(failure) if failure.is(ErrorKind::DirectoryNotEmpty) => {}
                outcome => return ignore_error(ErrorKind::NotFound, outcome),
            }
        }
        ignore_error(ErrorKind::NotFound, attempt(on_progress))
    }

    pub fn device(&self) -> Outcome<u64> {
        fs::fstat(self)
            .map(|stat| stat.st_dev)
            .map_err(|errno| Failure::io(Op::DirStat, &self.path, errno))
    }
}
