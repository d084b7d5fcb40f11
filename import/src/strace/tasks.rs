//! The traced threads, with the descriptors and working folders that they own or share.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::open_file::{OpenFile, ThreadIds};
use super::period::TracePoint;
use super::syntax::call_name;

/// The id of the first process for as long as its lines have none.
const UNKNOWN_PID: u32 = 0;
/// Enough for over 100,000 open files.
const MAX_MEMORY_BYTES: usize = 128 << 20;
const TASK_BYTES: usize = 600;
const FD_ENTRY_BYTES: usize = 48;
/// Even a short line may open a file with the longest of paths.
const MAX_GROWTH_PER_LINE: usize = 9000;
/// The most unfinished clone or fork calls that are tracked as candidate parents.
const MAX_SPAWNING: usize = 256;

#[derive(Clone)]
pub struct FdEntry {
    pub file: Rc<RefCell<OpenFile>>,
    pub closes_on_exec: bool,
}

#[derive(Default)]
pub struct Task {
    pub ids: ThreadIds,
    pub descriptors: Rc<RefCell<BTreeMap<u32, FdEntry>>>,
    /// The working folder. It is relative to where the job started until the trace shows a full
    /// path.
    pub folder: Rc<RefCell<String>>,
    /// The first half of an unfinished call, and when it began.
    pending: Option<(String, TracePoint)>,
    /// The guessed parent of a task that appeared before its clone or fork returned.
    presumed_parent: Option<u32>,
    last_line: u64,
}

impl Task {
    fn new(id: u32) -> Self {
        Self { ids: ThreadIds { thread: id, process: id, owner: id }, ..Self::default() }
    }

    /// `call` is the text of the clone or fork.
    fn child(&self, id: u32, call: &str) -> Self {
        fn inherit<T: Clone>(own: &Rc<RefCell<T>>, shared: bool) -> Rc<RefCell<T>> {
            if shared { own.clone() } else { Rc::new(RefCell::new(own.borrow().clone())) }
        }
        let process = if call.contains("CLONE_THREAD") { self.ids.process } else { id };
        Self {
            ids: ThreadIds { thread: id, process, owner: self.ids.process },
            descriptors: inherit(&self.descriptors, call.contains("CLONE_FILES")),
            folder: inherit(&self.folder, call.contains("CLONE_FS")),
            last_line: self.last_line,
            ..Self::default()
        }
    }

    pub fn unshare_descriptors(&mut self) {
        Rc::make_mut(&mut self.descriptors);
    }

    pub fn exec(&mut self) {
        self.unshare_descriptors();
        self.descriptors.borrow_mut().retain(|_, entry| !entry.closes_on_exec);
    }

    /// A rough estimate, without the descriptors.
    fn memory_bytes(&self) -> usize {
        let pending = self.pending.as_ref().map_or(0, |(start, _)| start.len());
        TASK_BYTES + pending + self.folder.borrow().len()
    }
}

pub fn is_clone_or_fork(call: &str) -> bool {
    matches!(call, "clone" | "clone2" | "clone3" | "fork" | "vfork")
}

#[derive(Default)]
pub struct Tasks {
    live: BTreeMap<u32, Task>,
    /// The id that the first process turned out to have.
    first: Option<u32>,
    /// Threads in an unfinished clone or fork whose child hasn't appeared yet.
    spawning: Vec<u32>,
    /// An upper bound on the bytes allocated since memory use was last summed.
    growth: usize,
}

impl Tasks {
    /// The thread that a line belongs to. On standard error, strace prints no id while there is
    /// only one thread.
    pub fn identify(&mut self, pid: Option<u32>, resumes: bool) -> u32 {
        let Some(id) = pid else {
            let first = self.first.filter(|first| self.live.contains_key(first));
            return first.or(self.live.keys().next().copied()).unwrap_or(UNKNOWN_PID);
        };
        let is_child = !resumes && !self.spawning.is_empty();
        if !self.live.contains_key(&id)
            && !is_child
            && let Some(task) = self.live.remove(&UNKNOWN_PID)
        {
            self.live.insert(id, task);
            self.spawning.retain(|parent| *parent != UNKNOWN_PID);
            self.first = Some(id);
        }
        id
    }

    /// Returns the task, creating it if it is new. A child often runs before its clone or fork
    /// returns, so the oldest unfinished one is presumed to be its parent's.
    pub fn enter(&mut self, id: u32, line: u64) -> &mut Task {
        if !self.live.contains_key(&id) {
            let parent = (!self.spawning.is_empty()).then(|| self.spawning.remove(0));
            let parent = parent.and_then(|parent| self.live.get(&parent));
            let child = parent.and_then(|parent| {
                let child = parent.child(id, &parent.pending.as_ref()?.0);
                Some(Task { presumed_parent: Some(parent.ids.thread), ..child })
            });
            self.add(id, child.unwrap_or_else(|| Task::new(id)));
        }
        let task = self.live.get_mut(&id).expect("it was just added");
        task.last_line = line;
        task
    }

    fn add(&mut self, id: u32, task: Task) {
        // Even a shared table may be copied later, by exec.
        self.growth += task.memory_bytes() + FD_ENTRY_BYTES * task.descriptors.borrow().len();
        self.live.insert(id, task);
    }

    /// Records that `parent`'s clone or fork, whose text is `call`, returned the child `id`.
    pub fn spawned(&mut self, parent: u32, id: u32, call: &str, began: TracePoint) {
        let Some(parent) = self.live.get(&parent) else { return };
        let early = self.live.get(&id).filter(|task| task.last_line > began.line);
        if early.is_some_and(|task| task.presumed_parent == Some(parent.ids.thread)) {
            return;
        }
        let mut child = parent.child(id, call);
        // The child was given the wrong parent. It keeps only the files that it has opened itself.
        if let Some(early) = early {
            let is_own = |entry: &FdEntry| entry.file.borrow().opener == id;
            let mut own = early.descriptors.borrow().clone();
            own.retain(|_, entry| is_own(entry));
            early.descriptors.borrow_mut().retain(|_, entry| !is_own(entry));
            child.descriptors.borrow_mut().extend(own);
            child.pending = early.pending.clone();
        }
        self.add(id, child);
    }

    pub fn suspend(&mut self, id: u32, start: &str, now: TracePoint) {
        self.enter(id, now.line).pending = Some((start.into(), now));
        if call_name(start).is_some_and(is_clone_or_fork) && self.spawning.len() < MAX_SPAWNING {
            self.spawning.push(id);
        }
    }

    /// Takes the first half of the resumed call, if the trace had it.
    pub fn resume(&mut self, id: u32, name: &str) -> Option<(String, TracePoint)> {
        self.spawning.retain(|parent| *parent != id);
        let pending = self.live.get_mut(&id)?.pending.take();
        pending.filter(|(start, _)| call_name(start) == Some(name))
    }

    pub fn exit(&mut self, id: u32) {
        self.spawning.retain(|parent| *parent != id);
        self.live.remove(&id);
    }

    /// Call this after each line. False if memory use can't be brought under the limit.
    ///
    /// Some traces don't show exits, so the threads that have been idle longest are dropped.
    pub fn enforce_memory_limit(&mut self, line_length: usize) -> bool {
        self.growth += MAX_GROWTH_PER_LINE + line_length;
        if self.growth < MAX_MEMORY_BYTES / 2 {
            return true;
        }
        self.growth = 0;
        while self.memory_bytes() > MAX_MEMORY_BYTES {
            let mut lines: Vec<_> = self.live.values().map(|task| task.last_line).collect();
            let half = lines.len() / 2;
            if half < 512 {
                return false;
            }
            let middle = *lines.select_nth_unstable(half).1;
            self.live.retain(|_, task| task.last_line > middle);
        }
        true
    }

    fn memory_bytes(&self) -> usize {
        let tables: BTreeMap<_, _> =
            self.live.values().map(|t| (Rc::as_ptr(&t.descriptors), &t.descriptors)).collect();
        let entry = |entry: &FdEntry| {
            FD_ENTRY_BYTES + entry.file.borrow().memory_bytes() / Rc::strong_count(&entry.file)
        };
        let slots = tables.values().map(|table| table.borrow().values().map(entry).sum::<usize>());
        slots.chain(self.live.values().map(Task::memory_bytes)).sum()
    }
}
