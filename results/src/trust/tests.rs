use super::*;
use crate::fixture;
use crate::result::Warning;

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
