//! Helpers for the importers' tests.

use stallbench_common::plan::{Draft, Plan, presets};

use super::PlanBuilder;

fn parse(text: &str) -> Plan {
    Draft::from_toml("", text).unwrap().finish(&[]).unwrap()
}

pub fn plan_of(builder: PlanBuilder) -> Plan {
    parse(&builder.finish(true).unwrap().plan)
}

pub fn preset(name: &str) -> Plan {
    parse(&presets::find(name).unwrap().text)
}
