use proptest::prelude::*;
use proptest::sample::select;
use schemars::generate::SchemaSettings;

use super::*;
use crate::plan::{ClusterShape, presets};

const VALUES: [&str; 20] = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "0.5",
    "1e300",
    "1024",
    "9223372036854775807",
    "1EiB",
    "1ns",
    "365d",
    "auto",
    "true",
    "[]",
    "{}",
    "read",
    "shared-file",
    "50%",
    "",
];

/// The schema of every key of every kind of workload.
fn workload_keys() -> Vec<(String, Value)> {
    let inlining = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = inlining.into_generator().into_root_schema_for::<Workload>().to_value();
    let tables = schema["oneOf"].as_array().unwrap().iter().chain([&schema]);
    tables.flat_map(|table| table["properties"].as_object().unwrap().clone()).collect()
}

fn keys() -> Vec<String> {
    workload_keys().into_iter().map(|(key, _)| key).filter(|key| key != "kind").collect()
}

#[test]
fn every_key_that_holds_a_word_or_a_name_is_listed_as_such() {
    let declared = KindName::ALL.map(|kind| kind.declaration().word_keys).concat();
    for (key, schema) in workload_keys() {
        let text = schema.to_string();
        let is_word = text.contains("\"enum\":")
            || text.replace("\"const\":\"auto\"", "").contains("\"const\":");
        let is_listed = WORD_KEYS.iter().chain(&declared).any(|listed| *listed == key);
        assert_eq!(is_listed, is_word, "{key}: {text}");
    }
}

fn overridden(text: &str, changes: &[(String, &str)]) -> Result<Plan, PlanError> {
    let mut draft = Draft::from_toml("test", text)?;
    let name = draft.workload_names().remove(0);
    changes.iter().try_for_each(|(key, value)| draft.set(&format!("{name}.{key}={value}")))?;
    draft.finish(&[])
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(400))]

    /// Most overrides are refused; the accepted ones accumulate, to reach odd combinations.
    #[test]
    fn any_overrides_give_a_message_or_a_plan_that_survives_saving(
        text in select(presets::all().into_iter().map(|preset| preset.text).collect::<Vec<_>>()),
        tries in prop::collection::vec((select(keys()), select(&VALUES[..])), 16),
        nodes in select(&[1, 8, 100_000][..]),
    ) {
        let mut changes = Vec::new();
        for change in tries {
            changes.push(change);
            if overridden(&text, &changes).is_err() {
                changes.pop();
            }
        }
        let cluster = ClusterShape::Expected { nodes, node_memory: Some(1 << 40) };
        if let Ok((resolved, _)) = overridden(&text, &changes)?.resolve(cluster) {
            let saved: Plan = serde_json::from_str(&serde_json::to_string(&resolved)?)?;
            prop_assert_eq!(Draft::from_plan("saved", &saved).finish(&[]), Ok(resolved));
        }
    }
}
