//! Imports fio job files. Each job becomes a `stream` workload on one node, with a rank for each of
//! its `numjobs` clones.

mod block_sizes;
mod extent;
mod file_layout;
mod groups;
mod job;
mod numbers;
mod options;
mod pacing;
mod syntax;
#[cfg(test)]
mod tests;
mod transfers;
mod workload;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use stallbench_common::plan::{KindName, MAIN_TARGET, NULL_TARGET};
use stallbench_common::text::printable;

use super::{ImportError, PlanBuilder};
use groups::GroupMember;
use job::{Diagnostics, Job};
use syntax::Environment;
use workload::{CreatedFiles, Workload};

const MAX_WORKLOADS: usize = 1000;

pub fn translate(
    path: &Path,
    text: &str,
    environment: Environment,
) -> Result<PlanBuilder, ImportError> {
    let (mut global, mut created, mut diagnostics) =
        (Job::default(), CreatedFiles::new(), Diagnostics::default());
    let (mut members, mut workloads) = (Vec::new(), 0);
    for section in syntax::sections(path, text, environment)? {
        let job = global.with_section(&section, &mut diagnostics)?;
        if section.is_global() {
            global = job;
            continue;
        }
        let workload = Workload::from_job(&job, &section, &mut created, &mut diagnostics)?;
        workloads += clones_by_folder(&workload).count();
        if workloads > MAX_WORKLOADS {
            let cause = format_args!("is past the limit of {MAX_WORKLOADS} workloads");
            return Err(section.line.error(cause));
        }
        members.push(GroupMember {
            section: section.line,
            job,
            workload,
            delay: Default::default(),
        });
    }
    if members.is_empty() {
        let path = printable(&path.to_string_lossy());
        return Err(ImportError(format!("{path} holds no job; add a section such as [job]")));
    }
    let groups = groups::arrange(members, &mut diagnostics)?;

    let mut builder = PlanBuilder::new(&path.file_stem().unwrap_or_default().to_string_lossy());
    builder.note(format!("Imported from the fio job file {}.", path.display()));
    builder.note("A job file describes one node. Without `nodes = 1`, every node runs the job.");
    builder.note(
        "Each job gets new files in a new subfolder of the target; your files are not touched.",
    );
    builder.note("Random orders come from the plan's seed, and the data doesn't compress.");
    for (line, text) in &diagnostics.warnings {
        builder.warn(line.error(text).0);
    }
    for (line, cause) in &diagnostics.untranslated {
        builder.untranslated(
            &printable(&line.origin),
            &printable(&format!("`{}` {cause}", line.text)),
        );
    }
    let targets = write_targets(&mut builder, &groups);
    write_workloads(&mut builder, &groups, &targets);
    Ok(builder)
}

/// The folders that a job works in, each with the number of its clones there.
fn clones_by_folder(workload: &Workload) -> impl Iterator<Item = (&Path, u64)> {
    let folders = &workload.layout.folders;
    (0..workload.clones).zip(folders).map(|(index, folder)| {
        let folder =
            if workload.transfers.is_null_engine { NULL_TARGET.as_ref() } else { &**folder };
        (folder, (workload.clones - index).div_ceil(folders.len() as u64))
    })
}

/// Adds a target for each folder, and returns the targets' names by folder.
fn write_targets(
    builder: &mut PlanBuilder,
    groups: &[Vec<GroupMember>],
) -> BTreeMap<PathBuf, String> {
    let mut targets = BTreeMap::new();
    for (folder, _) in groups.iter().flatten().flat_map(|member| clones_by_folder(&member.workload))
    {
        if !targets.contains_key(folder) {
            let (name, flag) = match targets.len() {
                0 => (MAIN_TARGET.into(), String::new()),
                count => (format!("dir{}", count + 1), format!("dir{}=", count + 1)),
            };
            let table = builder.target(&name).set("path", &*folder.to_string_lossy());
            table.comment(&format!("--target {flag}DIR overrides it"));
            targets.insert(folder.into(), name);
        }
    }
    targets
}

fn write_workloads(
    builder: &mut PlanBuilder,
    groups: &[Vec<GroupMember>],
    targets: &BTreeMap<PathBuf, String>,
) {
    for group in groups {
        let mut first: Option<String> = None;
        for GroupMember { section, workload, delay, .. } in group {
            for (folder, clones) in clones_by_folder(workload) {
                let name = builder.unique_name(&workload.name);
                let table = builder.workload(&name, KindName::Stream);
                table.comment(&format!("{}: {}", section.origin, section.text));
                if targets[folder] != MAIN_TARGET {
                    table.set("target", targets[folder].as_str());
                }
                match &first {
                    Some(first) => _ = table.set("alongside", first.as_str()),
                    None => first = Some(name),
                }
                if !delay.is_zero() {
                    table.duration("delay", *delay);
                }
                workload.write(table, clones);
            }
        }
    }
}
