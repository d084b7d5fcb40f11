//! The warnings of a sizing.

use std::collections::BTreeSet;

use stallbench_common::metric::Unit;

use super::need::{Need, Verdict};
use super::supply::{Source, Supply};
use crate::result::{Warning, code};
use crate::trust::RunRule;
use crate::trust::rules::NearlyFull;

/// In a shorter measurement, start-up and the servers' buffers distort the rate.
const MIN_TIMED_SECONDS: f64 = 10.0;

/// Passes on the warnings of the workloads whose figures were used, and adds the sizing's own.
pub fn of(needs: &[Need], source: &Source) -> Vec<Warning> {
    let supplies = || needs.iter().filter_map(|need| need.supply.as_ref());
    let mut warnings = Vec::new();
    if let Source::Result(result, _) = source {
        let is_used =
            |w: &&Warning| w.workload.is_some() && supplies().any(|s| s.workload == w.workload);
        warnings.extend(result.warnings.iter().filter(is_used).cloned());
        warnings.extend(NearlyFull.warnings(result));
    }
    let brief =
        supplies().filter(|supply| supply.timed_for.is_some_and(|time| time < MIN_TIMED_SECONDS));
    for name in BTreeSet::from_iter(brief.map(|supply| supply.workload.as_deref())) {
        let message = format!(
            "it was timed for under {MIN_TIMED_SECONDS} s, so the rate that the storage sustains \
             may be far lower or higher; size from a longer run"
        );
        warnings.push(Warning::new(code::BRIEF_MEASUREMENT, name, message));
    }
    let mut filesystems = supplies().filter_map(|supply| supply.filesystem.as_ref());
    if let Some(first) = filesystems.next()
        && let Some(other) = filesystems.find(|other| *other != first)
    {
        let message =
            format!("the figures come from both {first} and {other}; choose one with --workload");
        warnings.push(Warning::new(code::SEVERAL_FILESYSTEMS, None, message));
    }
    for Need { needed, supply, .. } in needs.iter().filter(|n| n.verdict == Some(Verdict::Covered))
    {
        if let Some(Supply { value: free, capacity: Some(capacity), .. }) = supply
            && let fill = 1.0 - (free - needed) / capacity
            && fill > NearlyFull::MAX_FILL
        {
            let message = format!(
                "with the checkpoints the target would be {} full, and filesystems slow down as \
                 they fill",
                Unit::Ratio.format(fill)
            );
            warnings.push(Warning::new(code::WOULD_BE_NEARLY_FULL, None, message));
        }
    }
    warnings
}
