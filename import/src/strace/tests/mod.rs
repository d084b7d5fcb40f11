//! Tests of the whole importer, from a trace's text to its plan.

mod descriptors;
mod formats;
mod jobs;

use std::path::PathBuf;

struct PrintedPlan {
    text: String,
    workloads: Vec<toml::Value>,
}

fn import(trace: &[u8], under: &[&str]) -> Result<PrintedPlan, String> {
    let under: Vec<_> = under.iter().map(PathBuf::from).collect();
    let imported = super::translate(trace, &under).and_then(|builder| builder.finish(false));
    let text = imported.map_err(|error| error.0)?.plan;
    let workloads = text.parse::<toml::Table>().unwrap()["workload"].as_array().unwrap().clone();
    Ok(PrintedPlan { text, workloads })
}

impl PrintedPlan {
    /// `expected` is `WORKLOAD.KEY=VALUE` pairs separated by spaces. An empty value means unset.
    #[track_caller]
    fn has(&self, expected: &str) -> &Self {
        for (place, value) in expected.split(' ').map(|pair| pair.split_once('=').unwrap()) {
            let (name, key) = place.split_once('.').unwrap();
            let workload = self.workloads.iter().find(|w| w["name"].as_str() == Some(name));
            let found = workload.and_then(|workload| workload.get(key)).map(ToString::to_string);
            let found = found.unwrap_or_default().replace(['"', ' '], "");
            assert_eq!(found, value, "{place} in\n{}", self.text);
        }
        self
    }

    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        assert!(self.text.contains(words), "no {words:?} in\n{}", self.text);
        self
    }
}
