//! Which jobs run together, and how long after each other they start.

use std::collections::BTreeSet;
use std::time::Duration;

use super::job::{Job, Read, Remarks};
use super::pace::SECOND;
use super::syntax::Line;
use super::workload::Workload;

pub struct Member {
    pub section: Line,
    pub job: Job,
    pub workload: Workload,
    /// After the first of its group.
    pub delay: Duration,
}

pub fn arrange(members: Vec<Member>, remarks: &mut Remarks) -> Read<Vec<Vec<Member>>> {
    let mut groups: Vec<Vec<Member>> = Vec::new();
    for member in members {
        match groups.last_mut() {
            Some(group) if !waits_for(&member, group, remarks)? => group.push(member),
            _ => groups.push(vec![member]),
        }
    }
    let mut elapsed = Some(Duration::ZERO);
    for group in &mut groups {
        elapsed = set_delays(group, elapsed, remarks)?;
        report_what_is_not_shared(group, remarks)?;
    }
    Ok(groups)
}

/// Whether `member` starts only when all of `group` have ended.
fn waits_for(member: &Member, group: &[Member], remarks: &mut Remarks) -> Read<bool> {
    if member.job.flag("stonewall")?.is_some() {
        return Ok(true);
    }
    let (awaited, first) = (member.job.get("wait_for"), &group[0]);
    if awaited.is_some_and(|name| group.iter().all(|other| other.workload.name == name.text)) {
        return Ok(true);
    }
    let of_group = first.job.get("wait_for");
    if let Some(value) = awaited.or(of_group)
        && awaited.map(|name| &name.text) != of_group.map(|name| &name.text)
    {
        remarks.refuse(value, "lets jobs overlap in part; put `stonewall` between whole groups");
    }
    Ok(false)
}

/// fio counts `startdelay` from its own start, of which `elapsed` has passed, if that is known.
/// Returns what has passed when the group ends.
fn set_delays(
    group: &mut [Member],
    elapsed: Option<Duration>,
    remarks: &mut Remarks,
) -> Read<Option<Duration>> {
    let mut starts = Vec::new();
    for Member { job, .. } in group.iter() {
        if let Some(range) = job.get("startdelay").filter(|value| value.text.contains(['-', ':'])) {
            remarks.refuse(range, "is a random delay; give one time");
            starts.push(Duration::ZERO);
        } else {
            let start = job.time("startdelay", SECOND)?.map_or(Duration::ZERO, |(_, span)| span);
            starts.push(start.max(elapsed.unwrap_or_default()));
        }
    }
    let first = starts.iter().copied().min().unwrap_or_default();
    let mut end = elapsed;
    for (member, start) in group.iter_mut().zip(starts) {
        match member.job.get("startdelay") {
            Some(value) if start > first && elapsed.is_none() => remarks.refuse(
                value,
                "counts from fio's own start, and the jobs before it take an unknown time",
            ),
            _ => member.delay = start - first,
        }
        if let Some(value) = member.job.get("startdelay")
            && first > elapsed.unwrap_or_default()
        {
            remarks.warn(value, "loses the part in which no job runs: a plan has no idle time");
        }
        end = end.zip(member.workload.pace.length()).map(|(end, length)| end.max(start + length));
    }
    Ok(end)
}

fn report_what_is_not_shared(group: &[Member], remarks: &mut Remarks) -> Read<()> {
    let end = |member: &Member| member.workload.pace.length().map(|length| member.delay + length);
    let is_alone = group.len() == 1 && group[0].workload.clones == 1;
    let end_together = group.iter().all(|m| end(m).is_some() && end(m) == end(&group[0]));
    let mut files = BTreeSet::new();
    for member in group {
        if let Some(value) = member.job.flag("exitall")?.filter(|_| !is_alone && !end_together) {
            remarks.refuse(value, "stops all with the first; give them one `runtime`, time_based");
        }
        if !files.insert(&member.workload.places.identity) {
            let text = "shares its files with a job beside it, but here each has its own";
            remarks.warnings.insert((member.section.clone(), text.into()));
        }
    }
    Ok(())
}
