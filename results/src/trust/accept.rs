//! `accept`: the findings that the user takes on themselves.

use std::collections::BTreeSet;

use stallbench_common::plan::{Plan, PlanError};
use stallbench_common::text::suggest;

use super::rule::Rule;
use super::rules::{Incomplete, InvalidRun, RULES, RUN_RULES};
use crate::result::code;

/// An entry is `CODE` or `WORKLOAD.CODE`. Letter case and `-` or `_` don't matter in a code.
pub(super) fn parse(entry: &str) -> (Option<&str>, String) {
    let (workload, code) =
        entry.rsplit_once('.').map_or((None, entry), |(w, c)| (Some(w.trim()), c));
    (workload, code.trim().to_lowercase().replace('-', "_"))
}

/// Nobody can vouch for figures that a run did not finish measuring.
pub fn is_acceptable(code: &str) -> bool {
    code != InvalidRun.code() && code != Incomplete.code()
}

pub(super) fn is_accepted(plan: &Plan, workload: &str, code: &str) -> bool {
    let mut entries = plan.accept.iter().map(|entry| parse(entry));
    is_acceptable(code)
        && entries.any(|(named, accepted)| accepted == code && named.is_none_or(|n| n == workload))
}

/// Refuses an entry that names no code, or no workload of the plan.
pub fn check_accepted(plan: &Plan) -> Result<(), PlanError> {
    let of_rules = RULES.iter().map(|rule| rule.code()).chain(RUN_RULES.iter().map(|r| r.code()));
    let codes = BTreeSet::from_iter(of_rules.chain(code::ALL).filter(|code| is_acceptable(code)));
    plan.accept.iter().try_for_each(|entry| {
        let cause = match parse(entry) {
            (Some(name), _) if plan.workload(name).is_none() => {
                format!("there is no workload `{name}`; {}", suggest(name, &plan.workload_names()))
            }
            (_, code) if codes.contains(&*code) => return Ok(()),
            (_, code) if !is_acceptable(&code) => {
                "a run that did not finish can't be accepted".into()
            }
            (_, code) => {
                format!("no finding has this code; {}", suggest(&code, &Vec::from_iter(&codes)))
            }
        };
        Err(PlanError(format!("accept `{entry}`: {cause}")))
    })
}
