//! The page of plan keys, from the plan's JSON Schema, and so from the doc comments of its types.
//!
//! Where the schema can't show a key's default, the key's doc comment ends with a sentence that
//! starts with "Default: " or with "Required".

use serde_json::{Map, Value};
use stallbench_common::plan::{Declaration, KindName};
use stallbench_results::schema;

use super::markdown::{Markdown, code, code_list};

/// The schema's types that are written as text, with their names here and how they are written.
const QUANTITIES: [(&str, &str, &str); 4] = [
    (
        "Bytes",
        "size",
        "A number of bytes, or an amount with a unit, as in `\"512MiB\"`. `GB` is 10^9 bytes and \
         `GiB` is 2^30. A bare `4G` is refused, and so is `4Gb`, which looks like bits.",
    ),
    ("ByteRate", "rate", "As in `\"500MB/s\"` or `\"2GiB/s\"`. `10Gb/s` and `10Gbps` are refused."),
    ("Span", "time", "As in `\"50ms\"`, `\"1.5s\"` or `\"1h 30m\"`, in ns, us, ms, s, m, h or d."),
    ("Share", "share", "A percentage, as in `\"60%\"`."),
];

/// The tables that have a section of their own: the schema's type, a title, and an introduction.
const TABLES: [(&str, &str, &str); 5] = [
    (
        "Target",
        "Targets",
        "These are the keys of `[target.NAME]`. See [Targets](../plans.md#targets).",
    ),
    (
        "RequiredMount",
        "Required mounts",
        "These are the keys of `[target.NAME.require]`. See [The agreed \
         mount](../acceptance.md#the-agreed-mount).",
    ),
    (
        "Event",
        "Events",
        "These are the keys of `[[event]]`. See [Failover drills](../faults.md#failover-drills).",
    ),
    (
        "ModelShape",
        "Model shapes",
        "These are the keys of `[workload.model]`, which gives a `checkpoint` or a `load` a model \
         of your own.",
    ),
    ("LimitScale", "Scaled limits", "These are the keys of each entry in `scaled_limits`."),
];

pub fn write(page: &mut Markdown) {
    let schema = Schema(schema::of_plan());
    page.heading(1, "Plan keys");
    page.paragraph(
        "This page lists every key of a plan. [Plans](../plans.md) shows how to write one, and has \
         the [largest values](../plans.md#limits-of-size) that keys may take. Letter case doesn't \
         matter in keys, units and fixed words. `stallbench schema plan` prints the same \
         descriptions as a JSON Schema, for editors.",
    );
    page.table(
        ["Type", "Written as"],
        QUANTITIES.map(|(_, name, form)| [name.into(), form.into()]),
    );

    page.heading(2, "The whole plan");
    schema.write_keys(page, &schema.0, |_| true);

    let kinds = schema.0["$defs"]["Workload"]["oneOf"].as_array().map_or(&[][..], Vec::as_slice);
    let is_common =
        |key: &str| kinds.iter().all(|kind| kind["properties"][key] == kinds[0]["properties"][key]);
    page.heading(2, "Every workload");
    let links = KindName::ALL.map(|kind| format!("[`{0}`](#{0})", kind.as_str())).join(", ");
    page.paragraph(&format!(
        "Each `[[workload]]` must have the key `kind`, which is one of {links}. A workload takes \
         the keys in this table and the keys of its kind."
    ));
    schema.write_keys(page, &kinds[0], is_common);

    for (kind, table) in KindName::ALL.into_iter().zip(kinds) {
        let name = kind.as_str();
        page.heading(2, &code(name));
        page.paragraph(&format!(
            "{} See [how it works](../workloads.md#{name}) and [its metrics](metrics.md#{name}).",
            description(&table["properties"]["kind"])
        ));
        schema.write_keys(page, table, |key| key != "kind" && !is_common(key));
        write_imitations(page, kind.declaration());
    }

    for (name, title, introduction) in TABLES {
        page.heading(2, title);
        page.paragraph(introduction);
        schema.write_keys(page, &schema.0["$defs"][name], |_| true);
    }
}

fn write_imitations(page: &mut Markdown, kind: &Declaration) {
    if !kind.imitations.is_empty() {
        page.paragraph(
            "`imitate` only changes the defaults of these keys, so a value that you give wins. See \
             [Frameworks](../frameworks.md).",
        );
    }
    let rows = kind.imitations.iter().map(|imitation| {
        let settings = imitation.settings().map(|(key, value)| format!("{key} = {}", toml(&value)));
        [code(toml(&imitation.name.into())), code_list(settings)]
    });
    page.table(["`imitate`", "Sets"], rows);
}

struct Schema(Value);

impl Schema {
    fn write_keys(&self, page: &mut Markdown, table: &Value, wanted: impl Fn(&str) -> bool) {
        let keys = table["properties"].as_object().into_iter().flat_map(Map::iter);
        let rows = keys.filter(|(name, _)| wanted(name)).map(|(name, key)| {
            let is_required = items(&table["required"]).any(|required| required == name);
            let text = description(key);
            let (meaning, default) = split_default(&text).unwrap_or_else(|| {
                (&text, if is_required { "required".into() } else { default_of(key) })
            });
            let types = self.types(key).join(", ");
            [code(name), types, default, format!("{meaning}{}", self.explained_values(key))]
        });
        page.table(["Key", "Type or values", "Default", "Meaning"], rows);
    }

    /// Each type or fixed word that `key` allows.
    fn types(&self, key: &Value) -> Vec<String> {
        if let Some(name) = referred_to(key) {
            let quantity = QUANTITIES.iter().find(|row| row.0 == name).map(|row| row.1.into());
            let table = TABLES.iter().find(|row| row.0 == name).map(|(_, title, _)| {
                format!("[table](#{})", title.to_lowercase().replace(' ', "-"))
            });
            let workload = (name == "Workload").then(|| "[table](#every-workload)".into());
            let known = quantity.or(table).or(workload);
            return known.map_or_else(|| self.types(&self.0["$defs"][name]), |known| vec![known]);
        }
        let words = Vec::from_iter(items(&key["enum"]).chain(key.get("const")).map(code));
        let choices = Vec::from_iter(choices(key).flat_map(|choice| self.types(choice)));
        if !words.is_empty() || !choices.is_empty() {
            return [words, choices].concat();
        }
        // An optional key has the types `[T, "null"]`.
        let name = match key["type"].get(0).unwrap_or(&key["type"]).as_str().unwrap_or("null") {
            "null" => return Vec::new(),
            "array" if key.get("prefixItems").is_some() => {
                let parts = items(&key["prefixItems"]).flat_map(|part| self.types(part));
                format!("[{}]", Vec::from_iter(parts).join(", "))
            }
            "array" => {
                let item = self.types(&key["items"]).join(", ");
                let plural = if item.ends_with(char::is_alphabetic) { "s" } else { "" };
                format!("list of {item}{plural}")
            }
            "object" => {
                format!("{} for each name", self.types(&key["additionalProperties"]).join(", "))
            }
            plain => plain.into(),
        };
        vec![name]
    }

    /// A line for each fixed word of `key` that has a description.
    fn explained_values(&self, key: &Value) -> String {
        if let Some(name) = referred_to(key) {
            return self.explained_values(&self.0["$defs"][name]);
        }
        match key.get("const").zip(key.get("description")) {
            Some((word, _)) => format!("<br>{}: {}", code(word), description(key)),
            None => {
                choices(key).chain(key.get("items")).map(|c| self.explained_values(c)).collect()
            }
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn choices(key: &Value) -> impl Iterator<Item = &Value> {
    items(&key["anyOf"]).chain(items(&key["oneOf"]))
}

fn referred_to(key: &Value) -> Option<&str> {
    key["$ref"].as_str()?.rsplit('/').next()
}

fn description(key: &Value) -> String {
    key["description"].as_str().unwrap_or_default().replace('\n', " ")
}

/// The meaning, and the default that its last sentence states.
fn split_default(text: &str) -> Option<(&str, String)> {
    let text = text.strip_suffix('.')?;
    let stated = text.rsplit_once(" Default: ").map(|(meaning, default)| (meaning, default.into()));
    stated.or_else(|| {
        let (meaning, condition) = text.rsplit_once(" Required")?;
        Some((meaning, format!("required{condition}")))
    })
}

fn default_of(key: &Value) -> String {
    match (&key["default"], referred_to(key)) {
        (Value::Null, _) if key["type"] == "boolean" => code(false),
        (Value::Null, _) => "none".into(),
        (Value::Object(table), _) if table.is_empty() => "none".into(),
        (Value::Array(list), _) if list.is_empty() => "none".into(),
        (Value::Number(bytes), Some("Bytes")) => code(size(bytes.as_u64().unwrap_or_default())),
        (default, _) => code(toml(default)),
    }
}

/// Exact, in the largest unit that divides it.
fn size(bytes: u64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (1000, "kB")];
    let unit = units.into_iter().find(|(unit, _)| bytes > 0 && bytes.is_multiple_of(*unit));
    unit.map_or(bytes.to_string(), |(unit, name)| format!("\"{}{name}\"", bytes / unit))
}

/// JSON and TOML write these values alike, but for the spaces in a list.
fn toml(value: &Value) -> String {
    value.to_string().replace(',', ", ")
}
