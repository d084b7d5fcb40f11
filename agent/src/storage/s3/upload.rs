//! Multipart uploads, whose parts the threads of a node send at once and in any order.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use object_store::multipart::PartId;
use object_store::path::Path as Key;
use parking_lot::Mutex;

use super::client::Client;
use crate::storage::UploadRules;

/// An object that is written in parts. If a stream loops, each pass is a separate upload.
pub(super) struct Multipart {
    key: Key,
    size: u64,
    rules: UploadRules,
    state: Mutex<State>,
}

struct State {
    writers: usize,
    /// How often each part has been written. That is also the pass of the part's next write.
    writes: Vec<u64>,
    /// Uploads that still lack parts, by pass.
    unfinished: BTreeMap<u64, Upload>,
    /// Uploads that have all their parts and wait to be completed.
    full: Vec<Upload>,
}

struct Upload {
    id: String,
    parts: BTreeMap<usize, PartId>,
}

impl Multipart {
    pub fn new(key: Key, size: u64, rules: UploadRules) -> Self {
        let writes = vec![0; size.div_ceil(rules.part_size) as usize];
        let state = State { writers: 0, writes, unfinished: BTreeMap::new(), full: Vec::new() };
        Self { key, size, rules, state: Mutex::new(state) }
    }

    /// The first writer begins the upload, while the others wait on the lock.
    pub fn open(&self, client: &Client) -> io::Result<()> {
        let mut state = self.state.lock();
        state.writers += 1;
        if state.writes.iter().all(|count| *count == 0) {
            self.id_of(0, &mut state, client)?;
        }
        Ok(())
    }

    fn id_of(&self, pass: u64, state: &mut State, client: &Client) -> io::Result<String> {
        if let Some(upload) = state.unfinished.get(&pass) {
            return Ok(upload.id.clone());
        }
        let id = client.begin_upload(&self.key)?;
        state.unfinished.insert(pass, Upload { id: id.clone(), parts: BTreeMap::new() });
        Ok(id)
    }

    pub fn write(&self, client: &Client, bytes: &[u8], offset: u64) -> io::Result<()> {
        let UploadRules { part_size, .. } = self.rules;
        let end = offset + bytes.len() as u64;
        if !offset.is_multiple_of(part_size) || end != self.size.min(offset + part_size) {
            return Err(io::Error::other("an object is written in whole parts"));
        }
        self.complete(client)?;
        let number = (offset / part_size) as usize;
        let (pass, id) = {
            let mut state = self.state.lock();
            let pass = state.writes[number];
            state.writes[number] += 1;
            (pass, self.id_of(pass, &mut state, client)?)
        };
        let part = client.put_part(&self.key, &id, number, bytes)?;
        let State { writes, unfinished, full, .. } = &mut *self.state.lock();
        let upload =
            unfinished.get_mut(&pass).expect("an upload is unfinished until it has every part");
        upload.parts.insert(number, part);
        if upload.parts.len() == writes.len() {
            full.extend(unfinished.remove(&pass));
        }
        Ok(())
    }

    /// Completes the uploads that have all their parts.
    pub fn complete(&self, client: &Client) -> io::Result<()> {
        loop {
            let Some(upload) = self.state.lock().full.pop() else { return Ok(()) };
            let parts: Vec<_> = upload.parts.values().cloned().collect();
            let size = self.size.min(parts.len() as u64 * self.rules.part_size);
            match client.complete_upload(&self.key, &upload.id, &parts) {
                Ok(()) => {}
                // An earlier try succeeded, and its answer was lost.
                Err(error)
                    if error.kind() == ErrorKind::NotFound
                        && client.size(&self.key).is_ok_and(|found| found == size) => {}
                Err(error) => {
                    self.state.lock().full.push(upload);
                    return Err(error);
                }
            }
        }
    }

    pub fn close(&self, client: &Client) -> io::Result<()> {
        {
            let State { writers, unfinished, full, .. } = &mut *self.state.lock();
            *writers -= 1;
            // A later pass that is cut short is not completed, since that would shrink the object.
            if *writers == 0 && self.rules.may_end_early {
                full.extend(unfinished.remove(&0));
            }
        }
        self.complete(client)
    }

    /// The store keeps, and bills, the parts of an upload until it is aborted.
    pub fn abort(&self, client: &Client) -> io::Result<()> {
        let state = self.state.lock();
        state
            .unfinished
            .values()
            .chain(&state.full)
            .try_for_each(|upload| client.abort_upload(&self.key, &upload.id))
    }
}
