//! The back end for S3-compatible object stores.
//!
//! object_store builds the requests. The connections and the retries are implemented here, so that
//! each worker does its I/O on its own thread, as on a filesystem, and every request is counted.

mod bucket;
mod client;
mod connection;
mod directory;
mod error;
mod operations;
mod prefix;
mod settings;
mod upload;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use stallbench_common::layout::BucketUrl;

use super::{Backend, Root};
use crate::clock::AgentClock;
use crate::failure::{Failure, Outcome, bad_job};
use crate::stop::StopSignal;
use bucket::Bucket;
use prefix::Prefix;

pub struct S3 {
    /// If there are any, no prefix outside them can be opened.
    roots: Vec<PathBuf>,
    clock: Arc<dyn AgentClock>,
    /// The buckets that have passed the access check, by the target's URL.
    buckets: Mutex<BTreeMap<String, Arc<Bucket>>>,
}

impl S3 {
    pub fn new(roots: Vec<PathBuf>, clock: Arc<dyn AgentClock>) -> Self {
        Self { roots, clock, buckets: Mutex::default() }
    }
}

impl Backend for S3 {
    fn open(&self, path: &Path, stop: StopSignal) -> Outcome<Root> {
        let url = &*path.to_string_lossy();
        let BucketUrl { bucket, prefix } = BucketUrl::parse(url).map_err(bad_job)?;
        if !self.roots.is_empty() && !self.roots.iter().any(|root| path.starts_with(root)) {
            return Err(Failure::unusable(
                path,
                format!(
                    "{url:?} lies outside this agent's --root {:?}; start it with --root {url}",
                    self.roots
                ),
            ));
        }
        if let Some(bucket) = self.buckets.lock().get(url) {
            return Ok(Root::Directory(Box::new(Prefix::new(bucket.clone(), prefix, stop))));
        }
        let unusable = |cause| Failure::unusable(path, format!("can't open {url:?}: {cause}"));
        let bucket =
            Arc::new(Bucket::from_environment(bucket, self.clock.clone()).map_err(unusable)?);
        let prefix = Prefix::new(bucket.clone(), prefix, stop);
        prefix.check_access()?;
        self.buckets.lock().insert(url.into(), bucket);
        Ok(Root::Directory(Box::new(prefix)))
    }
}
