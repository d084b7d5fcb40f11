//! A prefix in a bucket, as the place where runs keep their folders.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use object_store::ListResult;
use object_store::list::PaginatedListOptions;
use object_store::path::Path as Key;
use stallbench_common::facts::{CacheProbe, TargetFacts};
use stallbench_common::layout::BUCKET_SCHEME;
use stallbench_common::layout::{
    DRAFT_NOTE, FOLDER_PREFIX, LEASE, MANIFEST, MARKER, is_run_folder_name, marker_text,
};
use stallbench_common::op::Op;

use super::client::{Bucket, Client, OpenUpload};
use super::objects::Objects;
use crate::directory::{Directory, Pulse, SMALL_FILE_LIMIT};
use crate::failure::{Failure, Outcome, if_found};
use crate::lease::{Lease, RENEWAL, Sighting};
use crate::probe::residency::Residency;
use crate::stop::Stop;
use crate::storage::{Storage, Uploading};

/// A store that has never answered is more likely misnamed than restarting.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Prefix {
    pub(super) client: Client,
    /// What its keys start with: nothing, or a path and a slash.
    start: String,
    pub(super) url: PathBuf,
}

impl Prefix {
    /// `path` has no slash at either end.
    pub fn new(bucket: Arc<Bucket>, path: &str, stop: Stop) -> Self {
        Self::at(Client::new(bucket, stop), path)
    }

    fn at(client: Client, path: &str) -> Self {
        let start = if path.is_empty() { String::new() } else { format!("{path}/") };
        let url =
            format!("{BUCKET_SCHEME}{}/{path}", client.bucket.name).trim_end_matches('/').into();
        Self { client, start, url }
    }

    /// Proves the endpoint, the credentials and the bucket, without writing.
    pub fn greet(&self) -> Outcome {
        let options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        let start = format!("{}{FOLDER_PREFIX}", self.start);
        let listed = self.client.with_patience(FIRST_PATIENCE).list(&start, &options);
        listed.map(drop).map_err(|error| self.failure(Op::Open, "", error))
    }

    pub(super) fn key(&self, name: &str) -> io::Result<Key> {
        Key::parse(format!("{}{name}", self.start)).map_err(io::Error::other)
    }

    fn below(&self, name: &str) -> Self {
        Self::at(self.client.clone(), &format!("{}{name}", self.start))
    }

    fn failure(&self, op: Op, name: &str, error: io::Error) -> Failure {
        match error.kind() {
            ErrorKind::Interrupted => Failure::Stopped,
            _ if name.is_empty() => Failure::io(op, &self.url, error),
            _ => Failure::io(op, self.url.join(name), error),
        }
    }

    fn on_object<T>(
        &self,
        op: Op,
        name: &str,
        act: impl FnOnce(&Key) -> io::Result<T>,
    ) -> Outcome<T> {
        self.key(name).and_then(|key| act(&key)).map_err(|error| self.failure(op, name, error))
    }

    /// Lists the names that begin with `beginning`, a page at a time. Unless `deep`, what lies
    /// below a further slash is folded into a folder.
    fn each_page(
        &self,
        beginning: &str,
        deep: bool,
        mut take: impl FnMut(ListResult) -> Outcome,
    ) -> Outcome {
        let start = format!("{}{beginning}", self.start);
        let mut options =
            PaginatedListOptions { delimiter: (!deep).then_some("/".into()), ..Default::default() };
        loop {
            let page = self
                .client
                .list(&start, &options)
                .map_err(|error| self.failure(Op::List, "", error))?;
            take(page.result)?;
            options.page_token = page.page_token.filter(|token| !token.is_empty());
            if options.page_token.is_none() {
                return Ok(());
            }
        }
    }

    fn name_of<'k>(&self, key: &'k Key) -> &'k str {
        key.as_ref().strip_prefix(&self.start).unwrap_or_default()
    }

    fn delete_all(&self, keys: impl Iterator<Item = Key>) -> Outcome {
        self.client.delete_all(keys.collect()).map_err(|error| self.failure(Op::Remove, "", error))
    }

    /// Those of a node that was killed or cut off.
    fn abort_uploads(&self, pulse: Pulse) -> Outcome {
        let fail = |error| self.failure(Op::Remove, "", error);
        let mut last = OpenUpload { key: self.start.clone(), upload_id: String::new() };
        loop {
            let mut page = self.client.open_uploads(&last).map_err(fail)?;
            for upload in page.upload.iter().filter(|upload| upload.key.starts_with(&self.start)) {
                pulse()?;
                let key = Key::parse(&upload.key).map_err(io::Error::other);
                key.and_then(|key| self.client.abort_upload(&key, &upload.upload_id))
                    .map_err(fail)?;
            }
            match page.upload.pop() {
                Some(end) if page.is_truncated && end.key.starts_with(&self.start) => last = end,
                _ => return Ok(()),
            }
        }
    }

    /// Removes a dataset that a run began in order to keep it, unless the run finished it.
    fn remove_draft(&self, name: &str, pulse: Pulse) -> Outcome {
        let dataset = self.below(name);
        match dataset.is_marked(name)? && if_found(dataset.read_text(MANIFEST))?.is_none() {
            true => self.remove_tree(name, pulse),
            false => Ok(()),
        }
    }
}

impl Directory for Prefix {
    fn path(&self) -> &Path {
        &self.url
    }

    fn parent(&self) -> Outcome<Box<dyn Directory>> {
        let path = self.start.trim_end_matches('/').rsplit_once('/').map_or("", |(path, _)| path);
        Ok(Box::new(Self::at(self.client.clone(), path)))
    }

    fn child(&self, name: &str) -> Outcome<Box<dyn Directory>> {
        Ok(Box::new(self.below(name)))
    }

    fn make_child(&self, name: &str) -> Outcome<Box<dyn Directory>> {
        self.child(name)
    }

    fn names(&self, beginning: &str) -> Outcome<Vec<String>> {
        let mut names = Vec::new();
        self.each_page(beginning, false, |page| {
            names.extend(page.common_prefixes.iter().map(|key| self.name_of(key).to_owned()));
            Ok(())
        })?;
        Ok(names)
    }

    fn read_text(&self, name: &str) -> Outcome<String> {
        let mut bytes = vec![0; SMALL_FILE_LIMIT as usize];
        let len = self.on_object(Op::Read, name, |key| self.client.get(key, &mut bytes, 0))?;
        Ok(String::from_utf8_lossy(&bytes[..len]).into())
    }

    fn write_text(&self, name: &str, text: &str) -> Outcome {
        self.on_object(Op::Write, name, |key| self.client.put(key, text.as_bytes()))
    }

    fn is_marked(&self, name: &str) -> Outcome<bool> {
        Ok(if_found(self.read_text(MARKER))? == Some(marker_text(name)))
    }

    fn is_husk(&self, name: &str) -> bool {
        let only_lease = |page: ListResult| {
            let is_bare = page.common_prefixes.is_empty()
                && page.objects.iter().all(|object| self.name_of(&object.location) == LEASE);
            if is_bare { Ok(()) } else { Err(Failure::Stopped) }
        };
        is_run_folder_name(name) && self.each_page("", false, only_lease).is_ok()
    }

    fn remove_entries(&self, chosen: &dyn Fn(&[u8]) -> bool, pulse: Pulse) -> Outcome {
        let is_chosen = |key: &Key| chosen(self.name_of(key).as_bytes());
        self.each_page("", false, |page| {
            pulse()?;
            self.delete_all(
                page.objects.into_iter().map(|object| object.location).filter(is_chosen),
            )?;
            let mut folders = page.common_prefixes.iter().filter(|key| is_chosen(key));
            folders.try_for_each(|key| self.remove_tree(self.name_of(key), pulse))
        })
    }

    fn remove_tree(&self, name: &str, pulse: Pulse) -> Outcome {
        let (folder, mut is_marked) = (self.below(name), false);
        folder.each_page("", true, |page| {
            pulse()?;
            let keys = || page.objects.iter().map(|object| &object.location);
            for draft in keys().filter_map(|key| folder.name_of(key).strip_prefix(DRAFT_NOTE)) {
                self.remove_draft(draft, pulse)?;
            }
            is_marked |= keys().any(|key| folder.name_of(key) == MARKER);
            folder.delete_all(keys().filter(|key| folder.name_of(key) != MARKER).cloned())
        })?;
        if !is_marked {
            return Ok(());
        }
        match folder.abort_uploads(pulse) {
            // Listing uploads is a permission of its own, and a sound run leaves none.
            Err(failure)
                if failure.is(ErrorKind::PermissionDenied)
                    || failure.is(ErrorKind::Unsupported) =>
            {
                tracing::warn!("{failure}")
            }
            outcome => outcome?,
        }
        folder.on_object(Op::Remove, MARKER, |key| self.client.delete(key))
    }

    fn move_here(&self, _: [&str; 2], name: &str) -> Outcome<bool> {
        Err(self.failure(Op::DirRename, name, ErrorKind::Unsupported.into()))
    }

    fn take_lease(self: Box<Self>) -> Outcome<Lease> {
        self.write_text(LEASE, "0")?;
        let (url, key) =
            (self.url.clone(), self.on_object(Op::Write, LEASE, |key| Ok(key.clone()))?);
        Lease::keep(&url, move |count| {
            let client = self.client.for_just(RENEWAL);
            match count.map(|count| client.put(&key, count.to_string().as_bytes())) {
                Some(Ok(())) => {}
                Some(Err(_)) => {
                    tracing::warn!("can't mark the run as alive; don't run `clean` now")
                }
                None => drop(client.delete(&key)),
            }
        })
    }

    fn look_at_lease(&self) -> Outcome<Sighting> {
        Ok(if_found(self.read_text(LEASE))?.map_or(Sighting::Absent, Sighting::Counter))
    }

    fn sharing_advice(&self) -> &'static str {
        "an object that another node put there never appeared here; give every node an \
         AWS_ENDPOINT_URL of the same store"
    }

    fn inspect(&self, run: &str, trial: &str, _: bool) -> Outcome<(TargetFacts, Residency)> {
        let folder = self.below(run);
        folder.write_text(trial, run)?;
        folder.on_object(Op::Remove, trial, |key| self.client.delete(key))?;
        let facts = TargetFacts {
            path: self.url.to_string_lossy().into(),
            filesystem: "s3".into(),
            source: self.client.bucket.name.clone(),
            mount_options: self.client.bucket.scheme().into(),
            cache_probe: CacheProbe::Works,
            ..TargetFacts::default()
        };
        Ok((facts, Residency::default()))
    }

    fn into_storage(self: Box<Self>, rules: Option<Uploading>) -> Box<dyn Storage> {
        Box::new(Objects::new(*self, rules))
    }
}
