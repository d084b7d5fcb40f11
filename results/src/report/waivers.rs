//! Says what the user waived, in the same words in every report.

use std::collections::BTreeSet;

use stallbench_common::text::abridge;

use crate::trust::{Waivers, is_acceptable};

/// Lists what any of the runs waived. None if that is nothing.
pub fn list<'a>(runs: impl IntoIterator<Item = &'a Waivers>) -> Option<String> {
    let (mut accepted, mut kept) = (BTreeSet::new(), BTreeSet::new());
    for waivers in runs {
        accepted.extend(waivers.accepted.iter().cloned());
        kept.extend(&waivers.cache_kept);
    }
    let kept = abridge(&Vec::from_iter(kept), 4);
    let kept = (!kept.is_empty()).then(|| format!("cache = \"keep\" in {kept}"));
    let all = Vec::from_iter(accepted.into_iter().chain(kept));
    (!all.is_empty()).then(|| all.join(", "))
}

/// The ending of a verdict line. Empty if nothing was waived.
pub fn suffix<'a>(runs: impl IntoIterator<Item = &'a Waivers>) -> String {
    list(runs).map(|list| format!("; WAIVED: {list}")).unwrap_or_default()
}

/// For scripts: `accepted:CODE` for each code that applies to the workload, and `cache_kept`.
pub fn codes(waivers: &Waivers, workload: &str) -> Vec<String> {
    let accepted = waivers.accepted.iter().filter_map(|entry| match entry.rsplit_once('.') {
        Some((name, code)) => (name == workload).then_some(code),
        None => Some(entry.as_str()),
    });
    let accepted = BTreeSet::from_iter(accepted).into_iter().map(|code| format!("accepted:{code}"));
    let is_kept = waivers.cache_kept.iter().any(|name| name == workload);
    accepted.chain(is_kept.then(|| "cache_kept".into())).collect()
}

/// A cause, its remedy, and the option that would waive it.
pub fn explain(reason: &str, remedy: Option<&str>, code: Option<&str>) -> String {
    let cause = match remedy {
        Some(remedy) if remedy.contains(reason) => remedy.into(),
        Some(remedy) => format!("{reason}; {remedy}"),
        None => reason.into(),
    };
    match code.filter(|code| is_acceptable(code)) {
        Some(code) => format!("{cause}. `--accept {code}` waives this"),
        None => cause,
    }
}
