//! Brings a result that an earlier release saved up to what today's code expects.

use stallbench_common::units::Span;

use super::observations::Observations;
use super::run::RunResult;
use super::verdict::Verdict;

pub fn migrate(result: &mut RunResult) {
    recover_verdicts(result);
    recover_observations(result);
}

/// Release 0.1 saved no `verdict`, but gave a `reason` for each limit that it could not judge.
fn recover_verdicts(result: &mut RunResult) {
    for limit in &mut result.limits {
        limit.verdict = match limit.reason {
            _ if limit.passed => Verdict::Met,
            Some(_) => Verdict::Unproven,
            None => Verdict::Missed,
        };
    }
}

/// Release 0.1 saved no `observations`. Those that a verdict depends on are in its warnings, whose
/// text can no longer change.
fn recover_observations(result: &mut RunResult) {
    for workload in result.workloads.iter_mut().filter(|w| w.observations.is_unrecorded) {
        let own = result.warnings.iter().filter(|w| w.workload.as_ref() == Some(&workload.name));
        let mut seen = Observations::default();
        for warning in own {
            let between = |before, after| warning.message.split_once(before)?.1.split(after).next();
            // Each figure was rounded to three digits, so the largest that it can have been is taken.
            match warning.code.as_str() {
                "warm_metadata" => seen.warm_lookups = true,
                "shared_page_cache" => seen.shared_page_cache = true,
                "files_skipped" => {
                    let count = between("skipped: ", ';').and_then(|text| text.parse().ok());
                    seen.files_skipped = count.unwrap_or(u64::MAX);
                }
                "overwritten_writes" => {
                    let percent = between("up to ", '%').and_then(|text| text.parse::<f64>().ok());
                    seen.overwritten_fraction = Some(percent.map_or(1.0, |p| (p + 0.05) / 100.0));
                }
                "slow_barrier" => {
                    let took = between("took ", ',').and_then(|text| text.parse::<Span>().ok());
                    seen.barrier_round =
                        Some(took.map_or(result.run.duration, |span| span.0.as_secs_f64() * 1.005));
                }
                _ => {}
            }
        }
        workload.observations = seen;
    }
}
