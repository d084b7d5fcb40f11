//! Finds out from the kernel whether the process's other threads are all blocked.

use std::fs::{File, read_dir};
use std::io::Read;
use std::time::Duration;

/// The id of each other thread, with its counts of context switches, while it was blocked.
///
/// One scan proves nothing, since a thread that is scanned late may first wake one that was scanned
/// early. Two equal scans prove that no thread ran between them.
#[derive(Default, PartialEq)]
pub struct BlockedThreads(Vec<(String, String)>);

impl BlockedThreads {
    /// Scans until it sees every other thread blocked.
    pub fn wait() -> Self {
        loop {
            match Self::scan() {
                Some(blocked) => return blocked,
                None => std::thread::sleep(Duration::from_micros(20)),
            }
        }
    }

    fn scan() -> Option<Self> {
        let own = rustix::thread::gettid().as_raw_nonzero().to_string();
        let (mut threads, mut buffer) = (Vec::new(), [0; 1 << 16]);
        for entry in read_dir("/proc/self/task").expect("/proc is mounted") {
            let id = entry.ok()?.file_name().into_string().ok()?;
            if id == own {
                continue;
            }
            // This fails if the thread has just exited.
            let mut file = File::open(format!("/proc/self/task/{id}/status")).ok()?;
            let len = file.read(&mut buffer).ok()?;
            let status = std::str::from_utf8(&buffer[..len]).expect("the status is text");
            if !status.contains("State:\tS") {
                return None;
            }
            let switches = status.rfind("\nvoluntary_ctxt").expect("the kernel counts switches");
            threads.push((id, status[switches..].into()));
        }
        Some(Self(threads))
    }
}
