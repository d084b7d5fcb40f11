//! JSON Schemas, generated from the types behind each file that stallbench reads or writes.

use schemars::{JsonSchema, schema_for};
use serde_json::{Value, json};
use stallbench_common::plan::Plan;

use crate::analysis::compare::{Comparison, Comparisons};
use crate::analysis::kept::KeptVerification;
use crate::analysis::sizing::Sizing;
use crate::analysis::sweep::Sweep;
use crate::analysis::trend::Trend;
use crate::result::RunResult;

pub fn of_result() -> Value {
    of_output::<RunResult>("result")
}

pub fn of_sweep() -> Value {
    of_output::<Sweep>("sweep")
}

pub fn of_comparison() -> Value {
    of_output::<Comparison>("comparison")
}

pub fn of_comparisons() -> Value {
    of_output::<Comparisons>("comparisons")
}

pub fn of_trend() -> Value {
    of_output::<Trend>("trend")
}

pub fn of_sizing() -> Value {
    of_output::<Sizing>("sizing")
}

pub fn of_verification() -> Value {
    of_output::<KeptVerification>("verification")
}

/// The schema allows unknown keys, since later releases add some to the same format.
fn of_output<T: JsonSchema>(name: &str) -> Value {
    let mut schema = schema_for!(T).to_value();
    schema["title"] = format!("stallbench {name}").into();
    schema
}

/// The schema rejects unknown keys, as the plan reader does.
pub fn of_plan() -> Value {
    let mut schema = schema_for!(Plan).to_value();
    schema["title"] = "stallbench plan".into();
    schema["required"] = json!(["workload"]);
    schema["additionalProperties"] = false.into();
    schema["properties"]["workload"]["minItems"] = 1.into();
    // TOML reads a dotted name without quotes as tables within tables.
    schema["properties"]["limits"]["additionalProperties"] = json!({"$ref": "#/$defs/Limit"});
    schema["$defs"]["Limit"] = json!({
        "type": ["string", "object"],
        "pattern": "^\\s*[<>≤≥]",
        "additionalProperties": {"$ref": "#/$defs/Limit"},
    });
    schema["$defs"]["Target"]["additionalProperties"] = false.into();
    close_workload(&mut schema["$defs"]);
    schema
}

/// Copies the common keys into each kind's schema. `additionalProperties` sees only the keys of its
/// own schema, and not all editors support `unevaluatedProperties`.
fn close_workload(definitions: &mut Value) {
    let workload = definitions["Workload"].take();
    let close = |kind: &Value| {
        let name = kind["$ref"].as_str().and_then(|path| path.rsplit('/').next()).unwrap_or("");
        let parts = [&workload, &definitions[name], kind];
        let keys = parts.into_iter().filter_map(|part| part["properties"].as_object()).flatten();
        let mut keys = Value::Object(keys.map(|(k, v)| (k.clone(), v.clone())).collect());
        keys["kind"]["description"] = definitions[name]["description"].clone();
        json!({
            "type": "object",
            "properties": keys,
            "required": ["kind"],
            "additionalProperties": false,
        })
    };
    let kinds: Vec<_> = workload["oneOf"].as_array().into_iter().flatten().map(close).collect();
    definitions["Workload"] = json!({"oneOf": kinds});
}
