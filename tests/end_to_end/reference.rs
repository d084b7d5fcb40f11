//! The pages of `docs/reference/` are what the code generates, and leave nothing undescribed.

use std::path::Path;

use serde_json::Value;
use stallbench_common::metric::{CONTENDED, DRAIN, QUIET, Statistic};
use stallbench_common::plan::KindName;

use crate::support::Scratch;

const PAGES: [&str; 5] = ["commands", "metrics", "plan-keys", "presets", "warnings"];

fn generated(page: &str) -> String {
    Scratch::new().stallbench(&format!("generate reference {page}")).exits(0).stdout
}

#[test]
fn each_page_is_what_the_code_generates() {
    for page in PAGES {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/reference/{page}.md"));
        let text = generated(page);
        if std::env::var_os("UPDATE_REFERENCE").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == text,
            "docs/reference/{page}.md is out of date; run this test with UPDATE_REFERENCE=1"
        );
    }
}

/// Each key of each table in a schema, at any depth.
fn keys(schema: &Value) -> Vec<(&String, &Value)> {
    let own = schema["properties"].as_object().into_iter().flatten();
    let tables = schema.as_object().into_iter().flat_map(|table| table.values());
    own.chain(tables.chain(schema.as_array().into_iter().flatten()).flat_map(keys)).collect()
}

#[test]
fn every_plan_key_has_a_description_and_a_row() {
    let (schema, page) =
        (Scratch::new().stallbench("schema plan").exits(0).json(), generated("plan-keys"));
    let keys = keys(&schema);
    assert!(keys.iter().any(|(name, _)| *name == "zero_stage"), "nested keys were not reached");
    for (name, key) in keys {
        let description = key["description"].as_str().unwrap_or_default();
        assert!(description.ends_with('.'), "`{name}` needs a doc comment in whole sentences");
        assert!(name == "kind" || page.contains(&format!("\n| `{name}` |")), "no row for `{name}`");
    }
}

#[test]
fn every_metric_has_a_meaning_and_a_row() {
    let page = generated("metrics");
    let first_cells = page.lines().filter_map(|line| line.split('|').nth(1));
    let listed = Vec::from_iter(first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));
    for kind in KindName::ALL {
        let is_of_an_operation = |name: &str| {
            let mut operations = kind.declaration().operations.iter().map(|(op, _)| *op);
            operations.any(|op| {
                listed.contains(&op.name()) && Statistic::all().any(|each| each.name(op) == name)
            })
        };
        for name in kind.metrics().names() {
            assert!(kind.metric(name).unwrap().meaning.ends_with('.'), "`{name}` needs `means`");
            let mut forms =
                ["", CONTENDED, QUIET, DRAIN].iter().filter_map(|p| name.strip_prefix(p));
            let has_row = forms.any(|form| listed.contains(&form) || is_of_an_operation(form));
            assert!(has_row, "no row for `{name}`");
        }
    }
}

#[test]
fn every_command_and_argument_has_help() {
    let page = generated("commands");
    let bare =
        Vec::from_iter(page.lines().filter(|row| row.ends_with("|  |") || row.contains("| <br>")));
    assert!(bare.is_empty(), "{bare:?}");
}
