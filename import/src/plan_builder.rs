//! Builds a plan's TOML, with comments that say where each value came from.

use std::collections::HashSet;
use std::time::Duration;

use stallbench_common::plan::{Draft, KindName, MAX_PLAN_BYTES};
use stallbench_common::text::printable;
use stallbench_common::units::{Bytes, Span};

use crate::error::ImportError;

/// The most untranslated options that one error lists.
const MAX_LISTED: usize = 20;

#[derive(Debug)]
pub struct ImportedPlan {
    /// TOML that `run` accepts as it is.
    pub plan: String,
    pub warnings: Vec<String>,
    /// Each value that the source doesn't settle, as `WORKLOAD.KEY = VALUE: REASON`.
    pub guesses: Vec<String>,
}

#[derive(Debug, Default)]
pub struct PlanBuilder {
    name: String,
    notes: Vec<String>,
    untranslated: Vec<String>,
    warnings: Vec<String>,
    /// The option that repeats the whole job, and its count.
    repeats: Option<(String, u64)>,
    tables: Vec<Table>,
    workload_names: HashSet<String>,
}

/// One TOML table of the plan, as lines in the order in which they were added.
#[derive(Debug, Default)]
pub struct Table {
    lines: Vec<String>,
    /// The workload's name, if this is one.
    name: String,
    guesses: Vec<String>,
}

/// Escapes control characters, so that a newline in the input can't end the comment.
fn comment_line(text: &str) -> String {
    format!("# {}", printable(text)).trim_end().into()
}

impl Table {
    pub fn set(&mut self, key: &str, value: impl Into<toml::Value>) -> &mut Self {
        self.lines.push(format!("{key} = {}", value.into()));
        self
    }

    /// Saturates at TOML's largest integer, which the plan's validation then rejects.
    pub fn count(&mut self, key: &str, count: u64) -> &mut Self {
        self.set(key, i64::try_from(count).unwrap_or(i64::MAX))
    }

    pub fn size(&mut self, key: &str, bytes: u64) -> &mut Self {
        let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
        match units.into_iter().find(|(bits, _)| bytes > 0 && bytes.trailing_zeros() >= *bits) {
            Some((bits, unit)) => self.set(key, format!("{}{unit}", bytes >> bits)),
            None => self.count(key, bytes),
        }
    }

    pub fn duration(&mut self, key: &str, span: Duration) -> &mut Self {
        self.set(key, Span(span).to_string())
    }

    /// Appends a comment to the last line.
    pub fn comment(&mut self, reason: &str) -> &mut Self {
        if let Some(line) = self.lines.last_mut() {
            *line += &format!("  {}", comment_line(reason));
        }
        self
    }

    /// Marks the last line's value as a guess, in a comment and on standard error.
    pub fn guess(&mut self, reason: &str) -> &mut Self {
        let setting = self.lines.last().map_or("", String::as_str);
        self.guesses.push(format!("{}.{setting}: {reason}", self.name));
        self.comment(&format!("guess: {reason}"))
    }

    /// Adds a comment on a line of its own.
    pub fn note(&mut self, text: &str) -> &mut Self {
        self.lines.push(comment_line(text));
        self
    }
}

impl PlanBuilder {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Adds a line to the plan's header comment.
    pub fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    /// Adds a warning, which goes both into the header comment and to standard error.
    pub fn warn(&mut self, text: impl Into<String>) {
        self.warnings.push(text.into());
    }

    /// A plan has no key for repeats, so this becomes a warning unless the caller takes it.
    pub fn set_repeats(&mut self, origin: &str, count: u64) {
        self.repeats = Some((origin.into(), count));
    }

    pub fn take_repeats(&mut self) -> Option<u64> {
        self.repeats.take().map(|(_, count)| count)
    }

    /// Records an option that changes the I/O but has no counterpart in a plan. `origin` names the
    /// option and where it was given.
    pub fn untranslated(&mut self, origin: &str, cause: &str) {
        self.untranslated.push(ImportError::at(origin, cause).0);
    }

    /// `name` must be a valid, unused workload name; see [`PlanBuilder::unique_name`].
    pub fn workload(&mut self, name: &str, kind: KindName) -> &mut Table {
        self.workload_names.insert(name.into());
        let table = self.table("[[workload]]".into());
        table.name = name.into();
        table.set("name", name).set("kind", kind.as_str())
    }

    /// `name` must be a bare TOML key.
    pub fn target(&mut self, name: &str) -> &mut Table {
        self.table(format!("[target.{name}]"))
    }

    pub fn limits(&mut self) -> &mut Table {
        self.table("[limits]".into())
    }

    fn table(&mut self, head: String) -> &mut Table {
        self.tables.push(Table { lines: vec![head], ..Table::default() });
        self.tables.last_mut().expect("one was just added")
    }

    /// A valid, unused workload name that resembles `wanted`.
    pub fn unique_name(&self, wanted: &str) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
        let stem: String = wanted.chars().take(56).map(plain).collect();
        let stem = if stem.is_empty() { "job".into() } else { stem };
        let is_free = |name: &String| !self.workload_names.contains(name);
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        std::iter::once(stem.clone()).chain(numbered).find(is_free).expect("numbers don't run out")
    }

    /// Renders and validates the plan. Untranslated options are an error, or warnings if `lenient`.
    pub fn finish(mut self, lenient: bool) -> Result<ImportedPlan, ImportError> {
        if let Some((origin, count)) = self.repeats.take() {
            self.warn(format!(
                "{origin}: the plan is one repetition; run it with --repeat {count}"
            ));
        }
        for entries in [&mut self.untranslated, &mut self.warnings, &mut self.notes] {
            let mut seen = HashSet::new();
            entries.retain(|entry| entry.is_empty() || seen.insert(entry.clone()));
        }
        self.warnings.extend(self.untranslated.iter().map(|entry| format!("left out: {entry}")));
        let lines = self.notes.iter().chain(&self.warnings).map(|n| comment_line(n)).collect();
        let mut head = Table { lines, ..Table::default() };
        head.set("name", self.name.as_str());
        let tables: Vec<_> =
            [&head].into_iter().chain(&self.tables).map(|t| t.lines.join("\n")).collect();
        let plan = tables.join("\n\n") + "\n";
        let obstacle = validate(&plan).err();
        if !lenient && !self.untranslated.is_empty() {
            let rest = self.untranslated.len().saturating_sub(MAX_LISTED);
            self.untranslated.truncate(MAX_LISTED);
            self.untranslated.extend((rest > 0).then(|| format!("and {rest} more")));
            let advice = "--lenient imports the rest, and lists in the plan what was left out";
            self.untranslated.push(obstacle.unwrap_or(advice.into()));
            return Err(ImportError(self.untranslated.join("\n")));
        }
        if let Some(obstacle) = obstacle {
            return Err(ImportError(obstacle));
        }
        if plan.len() as u64 > MAX_PLAN_BYTES {
            return Err(ImportError(format!(
                "the plan would have {} with its comments, above the limit of {}; split the job, \
                 or remove the options that are left out",
                Bytes(plan.len() as u64),
                Bytes(MAX_PLAN_BYTES)
            )));
        }
        let guesses = self.tables.into_iter().flat_map(|table| table.guesses).collect();
        Ok(ImportedPlan { plan, warnings: self.warnings, guesses })
    }
}

/// Nobody sees a plan that is refused, so the error quotes its line instead of numbering it.
fn validate(plan: &str) -> Result<(), String> {
    let Err(error) = Draft::from_toml("", plan).and_then(|draft| draft.finish(&[])) else {
        return Ok(());
    };
    let (origin, cause) = error.0.split_once(": ").unwrap_or(("", &error.0));
    let number = origin.strip_prefix(", line ").and_then(|number| number.parse().ok());
    let above = Vec::from_iter(plan.lines().take(number.unwrap_or(0)));
    let name = above.iter().rev().find_map(|line| line.strip_prefix("name = "));
    let setting =
        above.last().and_then(|line| line.split("  #").next()).filter(|l| l.contains('='));
    Err(match (name, setting) {
        (Some(name), Some(setting)) => {
            format!("{name} can't be translated: it needs `{setting}`, but in a plan {cause}")
        }
        _ => format!("{} can't be translated: in a plan {cause}", name.unwrap_or("the job")),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_plan_that_run_would_refuse_for_its_size_is_not_printed() {
        let mut builder = PlanBuilder::new("job");
        builder.workload("job", KindName::Stream).size("bytes_per_rank", 4096);
        builder.untranslated("option", &"x".repeat(MAX_PLAN_BYTES as usize));
        let error = builder.finish(true).unwrap_err().0;
        assert!(error.contains("above the limit of 1.00 MiB"), "{error}");
    }

    proptest! {
        #[test]
        fn any_text_stays_text_and_sizes_stay_exact(text in "(?s).{0,40}", bytes in 1..1u64 << 50) {
            let mut builder = PlanBuilder::new(&text);
            builder.note(&text);
            builder.untranslated(&text, &text);
            for _ in 0..2 {
                let name = builder.unique_name(&text);
                builder.workload(&name, KindName::Stream).size("bytes_per_rank", bytes).comment(&text);
            }
            let printed = builder.finish(true).unwrap().plan;
            let plan = Draft::from_toml("", &printed).unwrap().finish(&[]).unwrap();
            prop_assert_eq!((&plan.name, plan.workloads.len()), (&text, 2));
            let stallbench_common::plan::Kind::Stream(stream) = &plan.workloads[1].kind else { panic!() };
            prop_assert_eq!(stream.region_bytes(), bytes);
        }
    }
}
