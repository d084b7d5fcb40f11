//! Saving results without ever replacing another's, and opening them again.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::num::NonZeroU64;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::ser::{Formatter, PrettyFormatter};
use stallbench_common::plan::Plan;
use stallbench_common::text;
use stallbench_common::units::Bytes;

use super::migrate::migrate;
use super::validate::validate;
use super::{FORMAT, RunFacts, RunResult, Status};

pub const RESULT_FILE: &str = "result.json";
pub const REPORT_FILE: &str = "report.html";
pub const SWEEP_FILE: &str = "sweep.json";
const SPARE_PREFIX: &str = "rescued-stallbench-";
const MAX_RESULT_BYTES: u64 = 4 << 30;
const START_BYTES: u64 = 1024;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0:?} already exists and is never overwritten; choose another folder with --out")]
    Exists(PathBuf),
    #[error("can't write {0:?}: {1}; choose another folder with --out")]
    Write(PathBuf, io::Error),
    #[error("can't write to {0:?}: {1}; and neither TMPDIR, /var/tmp nor /tmp took the result")]
    Nowhere(PathBuf, String),
    #[error("can't read the result {0:?}: {1}")]
    Read(PathBuf, io::Error),
    #[error("{0:?} is cut short; copy it again from where the run saved it")]
    Truncated(PathBuf),
    #[error(
        "{0:?} has format {1}, but this stallbench reads formats up to {FORMAT}; use a newer one"
    )]
    Newer(PathBuf, u64),
    #[error("{0:?} is not a stallbench result: {1}")]
    Malformed(PathBuf, String),
    #[error("{0:?} was edited or damaged: {1}; copy it again from where the run saved it")]
    Damaged(PathBuf, String),
    #[error("{0:?} is a sweep, not one result; give the folder of one of its points")]
    Sweep(PathBuf),
    #[error(
        "{0:?} holds the two results of --versus; give its folder `a` or `b`, or pass it to `compare`"
    )]
    Pair(PathBuf),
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

    /// From now on, a failed `write_anywhere` moves to a new folder among the temporary files. Call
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

    /// Like `write`, but leaves this folder for another if it must and may.
    pub fn write_anywhere(&mut self, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
        loop {
            let cause = match self.write(name, bytes) {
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

    /// A reader sees the old file or the new one, whole.
    pub fn write(&mut self, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
        let (path, is_ours) = (self.path.join(name), self.ours.iter().any(|ours| ours == name));
        let attempt = || {
            std::fs::create_dir_all(&self.path)?;
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(&self.path)?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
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
        self.write_anywhere(RESULT_FILE, to_json(result).as_bytes())
    }

    /// Removes the files that this run wrote, for a run that was refused before it began.
    pub fn discard(&mut self) {
        for name in self.ours.drain(..) {
            let _ = std::fs::remove_file(self.path.join(name));
        }
    }
}

/// Opens a `result.json`, or the one in a folder.
pub fn load(path: &Path) -> Result<RunResult, StoreError> {
    if sweep_file(path).is_some() {
        return Err(StoreError::Sweep(path.into()));
    }
    if !path.join(RESULT_FILE).exists() && path.join("a").join(RESULT_FILE).exists() {
        return Err(StoreError::Pair(path.into()));
    }
    let path = if path.is_dir() { path.join(RESULT_FILE) } else { path.into() };
    let mut result = read(path.clone())?;
    migrate(&mut result);
    validate(&result).map_err(|flaw| StoreError::Damaged(path, flaw))?;
    Ok(result)
}

/// What tells a result from others. It is much quicker to read than the whole.
#[derive(Deserialize)]
pub struct ResultHead {
    pub status: Status,
    pub run: RunFacts,
    pub plan: Plan,
}

pub fn load_head(file: &Path) -> Result<ResultHead, StoreError> {
    read(file.into())
}

/// Opens a `sweep.json`, or the one in a folder. None if `path` is neither.
pub fn load_sweep<T: DeserializeOwned>(path: &Path) -> Option<Result<T, StoreError>> {
    sweep_file(path).map(read)
}

fn sweep_file(path: &Path) -> Option<PathBuf> {
    let file = if path.is_dir() { path.join(SWEEP_FILE) } else { path.into() };
    (file.ends_with(SWEEP_FILE) && file.exists()).then_some(file)
}

/// Refuses an archive or a checkpoint by its first bytes, before reading gigabytes of it.
fn read_text(path: &Path) -> Result<String, StoreError> {
    let unreadable = |error| StoreError::Read(path.into(), error);
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().is_ok_and(|file| file.len() > MAX_RESULT_BYTES) {
        let cause = format!("it is larger than the limit of {}", Bytes(MAX_RESULT_BYTES));
        return Err(StoreError::Malformed(path.into(), cause));
    }
    let mut start = Vec::new();
    (&file).take(START_BYTES).read_to_end(&mut start).map_err(unreadable)?;
    if text::decode(&start).0.trim_start().starts_with(|first| first != '{') {
        return Err(StoreError::Malformed(path.into(), "it is no JSON object".into()));
    }
    text::read(start.chain(file), MAX_RESULT_BYTES).map_err(unreadable)
}

fn read<T: DeserializeOwned>(path: PathBuf) -> Result<T, StoreError> {
    #[derive(Deserialize)]
    struct Head {
        format: NonZeroU64,
    }

    let text = read_text(&path)?;
    // A cut inside a number is reported as a bad number, not as the end of the text.
    let unclosed = text.starts_with('{') && !text.trim_end().ends_with('}');
    let unreadable = |error: serde_json::Error| match error.is_eof() || unclosed {
        true => StoreError::Truncated(path.clone()),
        false => StoreError::Malformed(path.clone(), error.to_string()),
    };
    let Head { format } = serde_json::from_str(&text).map_err(unreadable)?;
    if format.get() > FORMAT.into() {
        return Err(StoreError::Newer(path, format.get()));
    }
    serde_json::from_str(&text).map_err(unreadable)
}

/// Indented, but with each array on one line: a time series would otherwise take thousands.
pub fn to_json(value: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, FlatArrays::default());
    value.serialize(&mut serializer).expect("results hold only what JSON can");
    String::from_utf8_lossy(&bytes).into_owned() + "\n"
}

#[derive(Default)]
struct FlatArrays(PrettyFormatter<'static>);

impl Formatter for FlatArrays {
    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.0.begin_object(out)
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.0.end_object(out)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.0.begin_object_key(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.0.begin_object_value(out)
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.0.end_object_value(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_bytes_are_refused_by_their_start() {
        let error = load("/dev/zero".as_ref()).unwrap_err().to_string();
        assert!(error.ends_with("is not a stallbench result: it is no JSON object"), "{error}");
    }

    #[test]
    fn the_start_and_the_rest_are_one_text_in_either_encoding() {
        let json = format!("\r\n{{\"name\": \"{}\"}}", "é".repeat(START_BYTES as usize));
        let marked = format!("\u{feff}{json}");
        let utf16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
        for bytes in [json.as_bytes(), marked.as_bytes(), &utf16] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(read_text(file.path()).unwrap(), json);
        }
    }
}
