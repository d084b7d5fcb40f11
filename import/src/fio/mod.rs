//! fio job files. Each job becomes a `stream` workload on one node, with a rank for each clone.

mod extent;
mod groups;
mod job;
mod numbers;
mod options;
mod pace;
mod places;
mod syntax;
#[cfg(test)]
mod tests;
mod transfers;
mod workload;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use stallbench_common::plan::{KindName, MAIN_TARGET, NULL_TARGET};
use stallbench_common::text::printable;

use super::{ImportError, Sketch};
use groups::Member;
use job::{Job, Remarks};
use syntax::Environment;
use workload::{Made, Workload};

const MAX_WORKLOADS: usize = 1000;

pub fn sketch(path: &Path, text: &str, environment: Environment) -> Result<Sketch, ImportError> {
    let (mut global, mut made, mut remarks) = (Job::default(), Made::new(), Remarks::default());
    let (mut members, mut workloads) = (Vec::new(), 0);
    for section in syntax::sections(path, text, environment)? {
        let job = global.with(&section, &mut remarks)?;
        if section.is_global() {
            global = job;
            continue;
        }
        let workload = Workload::of(&job, &section, &mut made, &mut remarks)?;
        workloads += shares(&workload).count();
        if workloads > MAX_WORKLOADS {
            let cause = format_args!("is past the limit of {MAX_WORKLOADS} workloads");
            return Err(section.line.error(cause));
        }
        members.push(Member { section: section.line, job, workload, delay: Default::default() });
    }
    if members.is_empty() {
        let path = printable(&path.to_string_lossy());
        return Err(ImportError(format!("{path} holds no job; add a section such as [job]")));
    }
    let groups = groups::arrange(members, &mut remarks)?;

    let mut sketch = Sketch::new(&path.file_stem().unwrap_or_default().to_string_lossy());
    sketch.note(format!("Imported from the fio job file {}.", path.display()));
    sketch.note("A job file describes one node. Without `nodes = 1`, every node runs the job.");
    sketch.note("Each job gets new files in a folder of the run's own; yours are not touched.");
    sketch.note("Random orders come from the plan's seed, and the data doesn't compress.");
    for (line, text) in &remarks.warnings {
        sketch.warn(line.error(text).0);
    }
    for (line, cause) in &remarks.untranslated {
        sketch.untranslated(
            &printable(&line.origin),
            &printable(&format!("`{}` {cause}", line.text)),
        );
    }
    let targets = write_targets(&mut sketch, &groups);
    write_workloads(&mut sketch, &groups, &targets);
    Ok(sketch)
}

/// The folders that a job works in, each with the number of its clones there.
fn shares(workload: &Workload) -> impl Iterator<Item = (&Path, u64)> {
    let folders = &workload.places.folders;
    (0..workload.clones).zip(folders).map(|(index, folder)| {
        let folder = if workload.transfers.is_simulated { NULL_TARGET.as_ref() } else { &**folder };
        (folder, (workload.clones - index).div_ceil(folders.len() as u64))
    })
}

/// Returns the name of each folder's target.
fn write_targets(sketch: &mut Sketch, groups: &[Vec<Member>]) -> BTreeMap<PathBuf, String> {
    let mut targets = BTreeMap::new();
    for (folder, _) in groups.iter().flatten().flat_map(|member| shares(&member.workload)) {
        if !targets.contains_key(folder) {
            let (name, flag) = match targets.len() {
                0 => (MAIN_TARGET.into(), String::new()),
                count => (format!("dir{}", count + 1), format!("dir{}=", count + 1)),
            };
            let table = sketch.target(&name).set("path", &*folder.to_string_lossy());
            table.because(&format!("--target {flag}DIR overrides it"));
            targets.insert(folder.into(), name);
        }
    }
    targets
}

fn write_workloads(
    sketch: &mut Sketch,
    groups: &[Vec<Member>],
    targets: &BTreeMap<PathBuf, String>,
) {
    for group in groups {
        let mut first: Option<String> = None;
        for Member { section, workload, delay, .. } in group {
            for (folder, clones) in shares(workload) {
                let name = sketch.fresh_name(&workload.name);
                let table = sketch.workload(&name, KindName::Stream);
                table.because(&format!("{}: {}", section.origin, section.text));
                if targets[folder] != MAIN_TARGET {
                    table.set("target", targets[folder].as_str());
                }
                match &first {
                    Some(first) => _ = table.set("alongside", first.as_str()),
                    None => first = Some(name),
                }
                if !delay.is_zero() {
                    table.span("delay", *delay);
                }
                workload.write(table, clones);
            }
        }
    }
}
