//! Says what was read back and what was found, for a run's summary and for `stallbench verify`.

use stallbench_common::readback::{MAX_FLAWS, Readback};
use stallbench_common::text::{counted, grouped};
use stallbench_common::units::Bytes;

use super::plain;
use crate::analysis::kept::{KeptVerification, KeptWorkload};
use crate::result::{Reader, RunResult, Verification, WorkloadResult};

/// The words for the title of a workload that has `verify = true`.
pub(super) fn title_words(result: &RunResult, workload: &WorkloadResult) -> Option<String> {
    let Some(verification) = &workload.verification else {
        // Release 0.1.0 read nothing back.
        let has_read = workload.value("read_bytes").is_some_and(|bytes| bytes > 0.0);
        return has_read.then(|| "reads compared".into());
    };
    let Verification { found, read_by, compared_bytes, unread_bytes } = verification;
    let has_gaps = *unread_bytes > 0
        || !workload.complete
        || workload.degraded
        || *read_by == Some(Reader::WriterFromCache);
    let verified = if has_gaps { "partly verified" } else { "verified" };
    // A timed read ends the run at its first wrong byte, and adds no flaw to its workload.
    let may_be_corrupt = !workload.complete && result.problems.iter().any(|p| p.flaw.is_some());
    match found.checked_bytes {
        _ if found.flaw_count() > 0 => Some("FAILED VERIFICATION".into()),
        _ if may_be_corrupt => None,
        0 if *compared_bytes > 0 => Some("reads compared".into()),
        0 if found.checked_names == 0 => None,
        0 => Some(format!("{verified} ({})", counted(found.checked_names, "name"))),
        bytes => Some(format!("{verified} ({})", Bytes(bytes))),
    }
}

/// The summary's line, with the amounts.
pub(super) fn line(workload: &WorkloadResult) -> Option<String> {
    let Verification { found, read_by, compared_bytes, unread_bytes } =
        workload.verification.as_ref()?;
    let by = match read_by {
        None => "",
        Some(Reader::AnotherNode) => " by another node",
        Some(Reader::WriterAfterEviction) => " by the writer's client after eviction",
        Some(Reader::WriterFromCache) => " by the writer's client, whose cache may have answered",
    };
    let parts = [
        (found.flaw_count(), flaws(found)),
        (found.checked_bytes, format!("{} read back{by}", Bytes(found.checked_bytes))),
        (*compared_bytes, format!("{} compared in timed reads", Bytes(*compared_bytes))),
        (found.checked_names, format!("{} checked", counted(found.checked_names, "name"))),
        (
            *unread_bytes,
            format!(
                "{} removed unread, since other workloads were being timed (a timed restore or \
                 read would check them)",
                Bytes(*unread_bytes)
            ),
        ),
    ];
    let parts = Vec::from_iter(parts.into_iter().filter(|part| part.0 > 0).map(|part| part.1));
    Some(if parts.is_empty() { "nothing was checked".into() } else { parts.join("; ") })
}

fn flaws(found: &Readback) -> String {
    let flaws = counted(found.flaw_count(), "flaw");
    match found.bad_bytes {
        0 => flaws,
        bytes => format!("{flaws} in {}", Bytes(bytes)),
    }
}

/// What `stallbench verify` prints.
pub fn kept(verification: &KeptVerification) -> String {
    let KeptVerification { run, labels, .. } = verification;
    let heading = (!labels.is_empty()).then(|| format!("run {run}{}", labels.suffix()));
    let mut paragraphs = vec![Vec::from_iter(heading)];
    paragraphs.extend(verification.workloads.iter().map(kept_workload));
    paragraphs.push(Vec::from_iter(verification.problems.iter().map(|problem| {
        let node = problem.node.as_ref().map(|node| format!("{node}: ")).unwrap_or_default();
        format!("problem: {node}{}", problem.message)
    })));
    let all = || verification.workloads.iter();
    let count: u64 = all().map(|workload| workload.found.flaw_count()).sum();
    let checked = Bytes(verification.checked_bytes);
    let verdict = match all().any(|workload| !workload.unchecked.is_empty()) {
        _ if count > 0 => format!(
            "DAMAGED: {}; {} wrong or missing of {checked} checked",
            counted(count, "flaw"),
            Bytes(verification.bad_bytes)
        ),
        _ if !verification.intact => "NOT VERIFIED: see the problems above".into(),
        true => format!("INTACT as far as it could be checked: {checked} verified"),
        false => format!("INTACT: {checked} verified"),
    };
    paragraphs.push(vec![verdict]);
    plain::paragraphs(&paragraphs)
}

fn kept_workload(KeptWorkload { name, found, unchecked, unsynced }: &KeptWorkload) -> Vec<String> {
    let mut title = format!(
        "{name}: {} and {} checked",
        Bytes(found.checked_bytes),
        counted(found.checked_names, "name")
    );
    title.extend((found.flaw_count() > 0).then(|| format!("; {}", flaws(found))));
    let mut lines = vec![title];
    for of_file in found.flaws.chunk_by(|a, b| a.path == b.path) {
        lines.push(format!("  {}", of_file[0].path));
        lines.extend(of_file.iter().map(|flaw| {
            let range = flaw.range_text().map(|range| format!("{range}: ")).unwrap_or_default();
            format!("    {range}{}", flaw.cause())
        }));
    }
    if found.unlisted_flaws > 0 {
        let (more, most) = (grouped(found.unlisted_flaws), grouped(MAX_FLAWS as u64));
        lines.push(format!("  and {more} more: at most {most} flaws of a workload are listed"));
    }
    if *unsynced && found.flaw_count() > 0 {
        lines.push("  the run never synced all of this, so a power cut may rightly lose it".into());
    }
    lines.extend(unchecked.iter().map(|gap| format!("  not checked: {gap}")));
    lines
}
