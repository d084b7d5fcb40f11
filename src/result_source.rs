//! Opens saved results and sweeps.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use stallbench_common::text;
use stallbench_common::units::Bytes;
use stallbench_results::analysis::sweep::Sweep;
use stallbench_results::result::{
    self, ParseError, RESULT_FILE, ResultHead, RunResult, SWEEP_FILE,
};

const MAX_RESULT_BYTES: u64 = 4 << 30;
const START_BYTES: u64 = 1024;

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
    parse(&read_text(&path)?).map_err(|error| LoadError::Parse(path, error))
}

/// Refuses an archive or a checkpoint by its first bytes, before reading gigabytes of it.
fn read_text(path: &Path) -> Result<String, LoadError> {
    let unreadable = |error| LoadError::Read(path.into(), error);
    let malformed = |cause| LoadError::Parse(path.into(), ParseError::Malformed(cause));
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().is_ok_and(|file| file.len() > MAX_RESULT_BYTES) {
        let limit = Bytes(MAX_RESULT_BYTES);
        return Err(malformed(format!("it is larger than the limit of {limit}")));
    }
    let mut start = Vec::new();
    (&file).take(START_BYTES).read_to_end(&mut start).map_err(unreadable)?;
    if text::decode(&start).0.trim_start().starts_with(|first| first != '{') {
        return Err(malformed("it is no JSON object".into()));
    }
    text::read(start.chain(file), MAX_RESULT_BYTES).map_err(unreadable)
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
