//! The error that every importer returns.

use stallbench_common::text::printable;

pub type ImportResult<T> = Result<T, ImportError>;

/// A message that gives the place in the input, the cause and the remedy.
#[derive(Debug, thiserror::Error, PartialEq)]
#[error("{0}")]
pub struct ImportError(pub String);

impl ImportError {
    pub(super) fn at(origin: &str, cause: &str) -> Self {
        Self(printable(&format!("{origin}: {cause}")))
    }
}
