use std::collections::BTreeSet;

use super::rules::{RULES, RUN_RULES};
use super::*;
use crate::fixture;
use crate::result::Warning;

#[test]
fn every_rule_has_a_code_of_its_own() {
    let codes = RULES.iter().map(|rule| rule.code()).chain(RUN_RULES.iter().map(|r| r.code()));
    assert_eq!(BTreeSet::from_iter(codes).len(), RULES.len() + RUN_RULES.len());
}

#[test]
fn a_finding_comes_from_an_observation_and_never_from_a_warning() {
    let mut result = fixture::result(&[("io", "write_throughput", &[100.0])]);
    let reason = |result: &crate::result::RunResult| {
        Findings::of(result, &result.workloads[0]).against_limit("write_throughput").map(|f| f.code)
    };
    result.warnings.push(Warning::new("overwritten_writes", Some("io"), String::new()));
    assert_eq!(reason(&result), None);
    result.warnings.clear();
    result.workloads[0].observations.overwritten_fraction = Some(0.3);
    assert_eq!(reason(&result), Some("overwritten_writes"));
}
