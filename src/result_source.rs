//! Opens saved results and sweeps.

use std::io;
use std::path::{Path, PathBuf};

use stallbench_common::text::read_file;
use stallbench_common::units::Bytes;
use stallbench_results::analysis::sweep::Sweep;
use stallbench_results::result::{
    self, ParseError, RESULT_FILE, ResultHead, RunResult, SWEEP_FILE,
};

const MAX_RESULT_BYTES: u64 = 4 << 30;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("can't read the result {0:?}: {1}")]
    Read(PathBuf, io::Error),
    #[error("{0:?} {1}")]
    Parse(PathBuf, ParseError),
    #[error("{0:?} is a sweep, not one result; give the folder of one of its points")]
    Sweep(PathBuf),
    #[error(
        "{0:?} holds the two results of --versus; give its folder `a` or `b`, or pass it to `compare`"
    )]
    Pair(PathBuf),
}

/// Opens a `result.json`, or the one in a folder.
pub fn load(path: &Path) -> Result<RunResult, LoadError> {
    if sweep_file(path).is_some() {
        return Err(LoadError::Sweep(path.into()));
    }
    if !path.join(RESULT_FILE).exists() && path.join("a").join(RESULT_FILE).exists() {
        return Err(LoadError::Pair(path.into()));
    }
    read(if path.is_dir() { path.join(RESULT_FILE) } else { path.into() }, result::parse)
}

pub fn load_head(file: &Path) -> Result<ResultHead, LoadError> {
    read(file.into(), result::parse_head)
}

/// Opens a `sweep.json`, or the one in a folder. None if `path` is neither.
pub fn load_sweep(path: &Path) -> Option<Result<Sweep, LoadError>> {
    sweep_file(path).map(|file| read(file, result::from_json))
}

fn sweep_file(path: &Path) -> Option<PathBuf> {
    let file = if path.is_dir() { path.join(SWEEP_FILE) } else { path.into() };
    (file.ends_with(SWEEP_FILE) && file.exists()).then_some(file)
}

fn read<T>(path: PathBuf, parse: fn(&str) -> Result<T, ParseError>) -> Result<T, LoadError> {
    if path.metadata().is_ok_and(|file| file.len() > MAX_RESULT_BYTES) {
        let cause = format!("it is larger than the limit of {}", Bytes(MAX_RESULT_BYTES));
        return Err(LoadError::Parse(path, ParseError::Malformed(cause)));
    }
    match read_file(&path, MAX_RESULT_BYTES) {
        Ok(text) => parse(&text).map_err(|error| LoadError::Parse(path, error)),
        Err(error) => Err(LoadError::Read(path, error)),
    }
}
