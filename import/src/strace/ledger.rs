//! Books every visit to its file's family, in bounded memory.

use std::collections::HashMap;
use std::rc::Rc;

use super::family::{Family, Shift, Usage, Writing};
use super::open_file::{Facts, Flow, Visit};
use super::paths::{self, fingerprint};

/// Files and folders. Past this, the largest family keeps only a sample.
const MOST_KEPT: usize = 500_000;
/// Past this, and again past twice this, new families are drawn more widely.
const MOST_FAMILIES: usize = 2048;
const MOST_SHIFTS: usize = 100_000;
/// A family that comes late may still tell so many threads apart.
const LEAST_SHIFTS: usize = 32;
/// Of one family, and four times as many in all.
const MOST_WRITINGS: usize = 50_000;
const MOST_RENAMES: usize = 100_000;
const MOST_MOVED_FOLDERS: usize = 4096;
const MOST_READERS: usize = 4096;

/// For the path of each file or folder that was renamed, the pattern of its new path.
pub type Renames = HashMap<u64, u64>;

#[derive(Default)]
pub struct Ledger {
    pub families: Vec<Family>,
    pub renames: Renames,
    by_key: HashMap<u64, usize>,
    /// For the new path of a file that was written, its family and its old path.
    aliases: HashMap<u64, (usize, u64)>,
    /// For the new path of a folder, the old one.
    moved_folders: HashMap<u64, String>,
    last_read: HashMap<u32, Rc<str>>,
    kept: usize,
    shifts: usize,
    writings: usize,
}

/// The key of a file's family at each of the three widths.
fn key(path: &str, written: bool, width: usize) -> u64 {
    let (folder, name) = paths::split(path);
    match width {
        0 => fingerprint((written, paths::pattern(folder), paths::kind(name))),
        1 => fingerprint((written, paths::depth(folder), paths::kind(name))),
        _ => fingerprint(written),
    }
}

impl Ledger {
    fn widths(&self) -> std::ops::RangeInclusive<usize> {
        0..=self.families.len() / MOST_FAMILIES
    }

    /// The family and fingerprint of a file that the job has written.
    fn find_written(&self, path: &str) -> Option<(usize, u64)> {
        let find = |path: &str| {
            let index =
                *self.widths().find_map(|width| self.by_key.get(&key(path, true, width)))?;
            let (family, file) = (&self.families[index], fingerprint(path));
            (family.files.may_hold(file) && path.starts_with(&family.root)).then_some((index, file))
        };
        let in_moved_folder = || {
            path.rmatch_indices('/').find_map(|(slash, _)| {
                let old = self.moved_folders.get(&fingerprint(&path[..slash]))?;
                find(&format!("{old}{}", &path[slash..]))
            })
        };
        find(path)
            .or_else(|| self.aliases.get(&fingerprint(path)).copied())
            .or_else(in_moved_folder)
    }

    fn family_for(&mut self, path: &str, written: bool) -> usize {
        let known = self.widths().find_map(|width| self.by_key.get(&key(path, written, width)));
        known.copied().unwrap_or_else(|| {
            self.by_key.insert(key(path, written, *self.widths().end()), self.families.len());
            let (root, name) = paths::split(path);
            let (root, example, kind) = (root.into(), path.into(), paths::kind(name));
            self.families.push(Family { root, example, kind, ..Family::default() });
            self.families.len() - 1
        })
    }

    pub fn book(&mut self, facts: &Facts, visit: &Visit) {
        let (path, writes) = (&*facts.path, visit.written.bytes() > 0);
        let written = if self.writings > 0 { self.find_written(path) } else { None };
        let (index, file) =
            written.unwrap_or_else(|| (self.family_for(path, writes), fingerprint(path)));
        self.book_file(index, file, facts, visit);
        let family = &mut self.families[index];
        for (usage, flow) in
            [(&mut family.reading, &visit.read), (&mut family.writing, &visit.written)]
        {
            if flow.bytes() > 0 {
                book_flow(usage, flow, facts, visit, &mut self.shifts);
            }
        }
        if visit.read.period.shared_lines(&visit.written.period) > 0 {
            family.mixed_bytes += visit.read.bytes() + visit.written.bytes();
        }
        if writes {
            self.book_writing(index, facts, visit);
        } else {
            self.book_order(index, facts, visit);
        }
    }

    fn book_file(&mut self, index: usize, file: u64, facts: &Facts, visit: &Visit) {
        let (family, folder) = (&mut self.families[index], paths::split(&facts.path).0);
        let kept = |family: &Family| family.files.kept().len() + family.folders.kept().len();
        self.kept -= kept(family);
        family.root.truncate(paths::common_folder(&family.root, folder).len());
        family.depth = family.depth.max(paths::depth(folder));
        family.folders.entry(fingerprint(folder));
        if let Some(file) = family.files.entry(file) {
            file.reach = file.reach.max(visit.reach);
            file.size = file.size.max(facts.size).max(visit.reach);
            file.was_read |= visit.read.bytes() > 0;
        }
        self.kept += kept(family);
        if self.kept > MOST_KEPT
            && let Some(largest) = self.families.iter_mut().max_by_key(|family| kept(family))
        {
            self.kept -= kept(largest);
            match largest.files.kept().len() >= largest.folders.kept().len() {
                true => largest.files.halve(),
                false => largest.folders.halve(),
            }
            self.kept += kept(largest);
        }
    }

    fn book_writing(&mut self, index: usize, facts: &Facts, visit: &Visit) {
        let (family, flow) = (&mut self.families[index], &visit.written);
        family.appended_bytes += if facts.appends { flow.bytes() } else { 0 };
        if family.writings.len() < MOST_WRITINGS && self.writings < 4 * MOST_WRITINGS {
            let (folder, name) = paths::split(&facts.path);
            self.writings += 1;
            family.writings.push(Writing {
                path: fingerprint(&*facts.path),
                folder: fingerprint(folder.trim_end_matches('/')),
                pattern: fingerprint(paths::pattern(&facts.path)),
                is_shard: paths::pattern(name).contains("#-of-#"),
                worker: visit.worker,
                period: flow.period,
                first_offset: visit.first_offset,
                bytes: flow.bytes(),
                block: flow.transfers.typical(),
                direct: facts.direct,
                syncs: if facts.syncs_each_write { flow.transfers.calls } else { facts.syncs },
            });
        }
    }

    fn book_order(&mut self, index: usize, facts: &Facts, visit: &Visit) {
        if self.last_read.len() >= MOST_READERS {
            self.last_read.clear();
        }
        let (family, path) = (&mut self.families[index], &facts.path);
        match self.last_read.insert(visit.worker.thread, path.clone()) {
            // As numbers, 10 follows 9.
            Some(last) if last < *path || last.len() + 1 == path.len() => family.ascents += 1,
            Some(last) if last > *path => family.descents += 1,
            _ => {}
        }
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        if self.renames.len() < MOST_RENAMES {
            self.renames.insert(fingerprint(from), fingerprint(paths::pattern(to)));
        }
        // What is read back was mostly written of late, so the old ones can go.
        if self.aliases.len() >= MOST_RENAMES || self.moved_folders.len() >= MOST_MOVED_FOLDERS {
            self.aliases.clear();
            self.moved_folders.clear();
        }
        match self.find_written(from) {
            Some(written) => drop(self.aliases.insert(fingerprint(to), written)),
            None => drop(self.moved_folders.insert(fingerprint(to), from.into())),
        }
    }
}

fn book_flow(usage: &mut Usage, flow: &Flow, facts: &Facts, visit: &Visit, shifts: &mut usize) {
    usage.flow.absorb(flow);
    usage.visits += 1;
    usage.fresh_bytes += flow.bytes().min(visit.reach);
    usage.visit_lines = usage.visit_lines.saturating_add(flow.period.lines());
    usage.direct_bytes += if facts.direct { flow.bytes() } else { 0 };
    let before = usage.shifts.len();
    if *shifts < MOST_SHIFTS || before < LEAST_SHIFTS {
        usage.add_shift(Shift { worker: visit.worker, period: flow.period, bytes: flow.bytes() });
        *shifts += usage.shifts.len() - before;
    }
}
