//! Saves results without ever replacing another run's.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use stallbench_results::result::{RESULT_FILE, RunResult, write_json};

/// Each write may be a round trip to a file server.
const WRITE_BYTES: usize = 1 << 20;
const SPARE_PREFIX: &str = "rescued-stallbench-";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0:?} already exists and is never overwritten; choose another folder with --out")]
    Exists(PathBuf),
    #[error("can't write {0:?}: {1}; choose another folder with --out")]
    Write(PathBuf, io::Error),
    #[error("can't write to {0:?}: {1}; and neither TMPDIR, /var/tmp nor /tmp took the result")]
    Nowhere(PathBuf, String),
}

/// The folder that a run saves into.
#[derive(Clone, Debug)]
pub struct OutputFolder {
    pub path: PathBuf,
    /// The files that this run made, which are the only ones it may replace.
    ours: Vec<String>,
    /// Where a new folder can be made if this one fails, the best last.
    spare_parents: Vec<PathBuf>,
    /// The folder that was asked for, and what was wrong with it, once it has been left.
    left: Option<(PathBuf, String)>,
}

impl OutputFolder {
    /// Makes sure that none of `files` is there yet. Nothing is created before the first write.
    pub fn claim(path: &Path, files: &[&str]) -> Result<Self, StoreError> {
        match files.iter().map(|file| path.join(file)).find(|file| file.symlink_metadata().is_ok())
        {
            Some(file) => Err(StoreError::Exists(file)),
            None => {
                let (ours, spare_parents, left) = Default::default();
                Ok(Self { path: path.into(), ours, spare_parents, left })
            }
        }
    }

    /// From now on, a failed `save_as` moves to a new folder among the temporary files. Call
    /// it once there is something to lose: until then, a bad folder is the user's to correct.
    pub fn allow_moving(&mut self) {
        // /var/tmp outlives a reboot.
        let chosen = std::env::var_os("TMPDIR").filter(|path| !path.is_empty()).map(PathBuf::from);
        self.spare_parents = ["/tmp".into(), "/var/tmp".into()].into_iter().chain(chosen).collect();
    }

    /// Moves on to a new folder because of `cause`. Fails if none can be made.
    pub fn leave(&mut self, cause: String) -> Result<(), StoreError> {
        let (asked, cause) = self.left.take().unwrap_or((self.path.clone(), cause));
        self.left = Some((asked.clone(), cause.clone()));
        while let Some(parent) = self.spare_parents.pop() {
            if let Ok(folder) = tempfile::Builder::new().prefix(SPARE_PREFIX).tempdir_in(parent) {
                (self.path, self.ours) = (folder.keep(), Vec::new());
                return Ok(());
            }
        }
        Err(StoreError::Nowhere(asked, cause))
    }

    /// Says where the results went instead, and why, if they have moved.
    pub fn move_notice(&self) -> Option<String> {
        let (asked, cause) = self.left.as_ref().filter(|(asked, _)| *asked != self.path)?;
        Some(format!("can't write to {asked:?}: {cause}; saving in {:?} instead", self.path))
    }

    /// Writes `value` as JSON, and leaves this folder for another if it must and may.
    pub fn save_as(&mut self, name: &str, value: &impl Serialize) -> Result<(), StoreError> {
        loop {
            let cause = match self.write_with(name, |file| write_json(file, value)) {
                Err(error) if self.spare_parents.is_empty() && self.left.is_none() => {
                    return Err(error);
                }
                Err(StoreError::Write(_, error)) => error.to_string(),
                Err(_) => format!("another {name} has appeared there"),
                Ok(()) => return Ok(()),
            };
            self.leave(cause)?;
        }
    }

    pub fn write(&mut self, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
        self.write_with(name, |file| file.write_all(bytes))
    }

    /// A reader sees the old file or the new one, whole.
    fn write_with(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<(), StoreError> {
        let (path, is_ours) = (self.path.join(name), self.ours.iter().any(|ours| ours == name));
        let attempt = || {
            std::fs::create_dir_all(&self.path)?;
            let file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(&self.path)?;
            let mut buffered = BufWriter::with_capacity(WRITE_BYTES, file.as_file());
            fill(&mut buffered)?;
            buffered.into_inner()?.sync_all()?;
            if is_ours { file.persist(&path) } else { file.persist_noclobber(&path) }
                .map_err(io::Error::from)
        };
        match attempt() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && self.path.is_dir() => {
                Err(StoreError::Exists(path))
            }
            Err(error) => Err(StoreError::Write(path, error)),
            Ok(_) => {
                self.ours.extend((!is_ours).then(|| name.into()));
                Ok(())
            }
        }
    }

    pub fn save(&mut self, result: &RunResult) -> Result<(), StoreError> {
        self.save_as(RESULT_FILE, result)
    }

    /// Removes the files that this run wrote, for a run that was refused before it began.
    pub fn discard(&mut self) {
        for name in self.ours.drain(..) {
            let _ = std::fs::remove_file(self.path.join(name));
        }
    }
}
