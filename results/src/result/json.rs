//! The text of saved results: writing it, and reading it back.

use std::fmt;
use std::io::{self, Write};
use std::num::NonZeroU64;

use serde::de::{DeserializeOwned, Deserializer as _, Error as _, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::ser::{Formatter, PrettyFormatter};
use serde_json::{Map, Value};
use stallbench_common::plan::Plan;

use super::migrate::migrate;
use super::validate::validate;
use super::{FORMAT, RunFacts, RunResult, Status};

pub const RESULT_FILE: &str = "result.json";
pub const REPORT_FILE: &str = "report.html";
pub const SWEEP_FILE: &str = "sweep.json";

/// Each message follows the name of the file.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error("is cut short; copy it again from where the run saved it")]
    Truncated,
    #[error("has format {0}, but this stallbench reads formats up to {FORMAT}; use a newer one")]
    Newer(u64),
    #[error("is not a stallbench result: {0}")]
    Malformed(String),
    #[error("was edited or damaged: {0}; copy it again from where the run saved it")]
    Damaged(String),
}

/// Reads a `result.json` of any release so far.
pub fn parse(text: &str) -> Result<RunResult, ParseError> {
    let mut result = from_json(text)?;
    migrate(&mut result);
    validate(&result).map_err(ParseError::Damaged)?;
    Ok(result)
}

/// What tells a result from others.
#[derive(Deserialize)]
pub struct ResultHead {
    pub status: Status,
    pub run: RunFacts,
    pub plan: Plan,
}

/// It stops before the figures, which are nearly all of a result.
pub fn parse_head(text: &str) -> Result<ResultHead, ParseError> {
    check_format(text)?;
    leading_fields(text, &["status", "run", "plan"])
}

/// Reads any saved document that has a `format`, such as a sweep.
pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, ParseError> {
    check_format(text)?;
    serde_json::from_str(text).map_err(unreadable)
}

fn check_format(text: &str) -> Result<(), ParseError> {
    #[derive(Deserialize)]
    struct Head {
        format: NonZeroU64,
    }

    // A cut inside a number would be reported as a bad number, not as the end of the text.
    if text.starts_with('{') && !text.trim_end().ends_with('}') {
        return Err(ParseError::Truncated);
    }
    let Head { format } = leading_fields(text, &["format"])?;
    if format.get() > FORMAT.into() { Err(ParseError::Newer(format.get())) } else { Ok(()) }
}

fn unreadable(error: serde_json::Error) -> ParseError {
    if error.is_eof() { ParseError::Truncated } else { ParseError::Malformed(error.to_string()) }
}

/// Reads an object only until it has met these `keys`.
fn leading_fields<T: DeserializeOwned>(text: &str, keys: &[&str]) -> Result<T, ParseError> {
    let mut found = Map::new();
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let outcome = deserializer.deserialize_map(LeadingFields { keys, found: &mut found });
    if found.len() < keys.len() {
        outcome.map_err(unreadable)?;
    }
    serde_json::from_value(Value::Object(found)).map_err(unreadable)
}

struct LeadingFields<'a> {
    keys: &'a [&'a str],
    found: &'a mut Map<String, Value>,
}

impl<'de> Visitor<'de> for LeadingFields<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if self.keys.contains(&key.as_str()) {
                self.found.insert(key, map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
            if self.found.len() == self.keys.len() {
                // An error is the only way to leave an object before its end.
                return Err(A::Error::custom("all keys were found"));
            }
        }
        Ok(())
    }
}

/// Indented, but with each array on one line: a time series would otherwise take thousands.
pub fn write_json(mut out: impl Write, value: &impl Serialize) -> io::Result<()> {
    value
        .serialize(&mut serde_json::Serializer::with_formatter(&mut out, FlatArrays::default()))?;
    out.write_all(b"\n")
}

/// The text that `write_json` writes.
pub fn to_json(value: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    write_json(&mut bytes, value).expect("results hold only what JSON can");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

#[derive(Default)]
struct FlatArrays(PrettyFormatter<'static>);

impl Formatter for FlatArrays {
    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.0.begin_object(out)
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.0.end_object(out)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.0.begin_object_key(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.0.begin_object_value(out)
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.0.end_object_value(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture;

    #[test]
    fn a_head_is_read_without_the_figures() {
        let text = to_json(&fixture::result(&[("io", "read_throughput", &[100.0])]));
        let spoiled = text.replace("\"workloads\": [", "\"workloads\": ?");
        assert_eq!(parse_head(&spoiled).unwrap().plan.workload_names(), ["io"]);
        assert!(matches!(parse(&spoiled), Err(ParseError::Malformed(_))));
        assert!(matches!(parse_head(&text[..text.len() - 40]), Err(ParseError::Truncated)));
        assert!(matches!(parse_head("{\"format\": 1}"), Err(ParseError::Malformed(_))));
    }
}
