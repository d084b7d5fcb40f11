//! The IO500's own rules. Whether a figure is proven is for `trust` to say.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::json;
use stallbench_common::plan::{Kind, Plan, Workload, presets};
use stallbench_common::text::abridge;

use super::{PHASES, Test};
use crate::result::{RunResult, WorkloadResult};

/// The stonewall, and the least that a phase which writes must take.
const SECONDS: f64 = 300.0;

/// The keys that a site may choose in every phase.
const TUNABLE: [&str; 9] = [
    "target",
    "nodes",
    "ranks_per_node",
    "direct",
    "engine",
    "queue_depth",
    "pin",
    "timeout",
    "verify",
];

/// It has every key that the rules fix.
pub static PRESET: LazyLock<Plan> =
    LazyLock::new(|| presets::plan("io500").expect("it ships with the tool"));

pub fn of_run(result: &RunResult) -> Vec<String> {
    let plan = &result.plan;
    let planned = || PHASES.iter().filter_map(|phase| plan.workload(phase.name));
    let is_in_order = planned().map(|phase| plan.position(&phase.common.name)).is_sorted();
    let targets = BTreeSet::from_iter(planned().map(|phase| &phase.common.target));
    [
        (!result.status.is_valid(), "the run did not end normally"),
        (!result.earlier_parts.is_empty(), "the run was resumed"),
        (!is_in_order, "the phases are not in the IO500's order"),
        (planned().any(|phase| plan.has_neighbours(phase)), "other workloads ran alongside"),
        (targets.len() > 1, "the phases used different targets"),
    ]
    .into_iter()
    .filter_map(|(is_broken, reason)| is_broken.then_some(reason))
    .map(Into::into)
    .collect()
}

pub fn of_phase(
    result: &RunResult,
    workload: &WorkloadResult,
    test: Test,
    value: f64,
    seconds: f64,
) -> Vec<String> {
    let name = &workload.name;
    let Some((planned, agreed)) = result.plan.workload(name).zip(PRESET.workload(name)) else {
        return Vec::new();
    };
    let changed = changed_keys(planned, agreed, test);
    let writes = agreed.files_of().is_empty();
    let has_stonewall = !changed.iter().any(|key| key == "`stonewall`");
    [
        (!changed.is_empty(), format!("not the IO500's {}", abridge(&changed, 4))),
        (
            writes && has_stonewall && seconds < SECONDS,
            format!("over in under {SECONDS} s; raise `bytes_per_rank` or `files_per_rank`"),
        ),
        (value <= 0.0, "the figure is zero".into()),
        (workload.value("files_found") == Some(0.0), "no file matched".into()),
    ]
    .into_iter()
    .filter_map(|(is_broken, reason)| is_broken.then_some(reason))
    .collect()
}

/// In backticks.
fn changed_keys(planned: &Workload, agreed: &Workload, test: Test) -> Vec<String> {
    let both = [json!(planned), json!(agreed)];
    if planned.kind.name() != agreed.kind.name() {
        return vec!["`kind`".into()];
    }
    let is_tunable = |key: &str| match (key, test, &planned.kind) {
        ("verify", Test::IorHard | Test::MdtestHard, _) => !agreed.common.verify,
        ("bytes_per_rank" | "segments", Test::IorHard, Kind::Stream(spec)) => {
            spec.bytes_per_rank.fixed().map(|bytes| bytes.0)
                == spec.segments.checked_mul(planned.common.block_size.0)
        }
        ("bytes_per_rank" | "layout" | "segments", Test::IorEasy | Test::IorRandom, _)
        | ("block_size", Test::IorEasy, _)
        | ("files_per_rank" | "fsync", Test::MdtestEasy | Test::MdtestHard, _) => true,
        _ => TUNABLE.contains(&key),
    };
    let keys =
        BTreeSet::from_iter(both.iter().flat_map(|all| all.as_object()).flat_map(|all| all.keys()));
    let changed = keys.into_iter().filter(|key| both[0].get(key) != both[1].get(key));
    changed.filter(|key| !is_tunable(key)).map(|key| format!("`{key}`")).collect()
}
