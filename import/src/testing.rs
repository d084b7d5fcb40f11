//! What the importers' tests share.

use stallbench_common::plan::{Draft, Plan, presets};

use super::Sketch;

fn parse(text: &str) -> Plan {
    Draft::from_toml("", text).unwrap().finish(&[]).unwrap()
}

pub fn plan_of(sketch: Sketch) -> Plan {
    parse(&sketch.finish(true).unwrap().plan)
}

pub fn preset(name: &str) -> Plan {
    parse(&presets::find(name).unwrap().text)
}
