//! The options `--sweep` and `--find-max`.

use stallbench_results::analysis::sweep::NODES;

const MAX_POINTS: usize = 256;

#[derive(clap::Args)]
pub struct SweepArgs {
    /// Runs the plan once for each of these values of a key. The key is `nodes`, or any key that
    /// --set takes
    #[arg(long, value_name = "KEY=V1,V2", value_parser = variation, conflicts_with = "versus")]
    pub sweep: Option<Variation>,
    /// Searches for the largest number of accelerators at which the plan still meets its limit on
    /// utilization
    #[arg(long, conflicts_with_all = ["sweep", "versus"])]
    find_max: bool,
    /// The most accelerators that --find-max puts on one node [default: 128]
    #[arg(long, value_name = "N", requires = "find_max", value_parser = clap::value_parser!(u64).range(1..=4096))]
    pub max_ranks_per_node: Option<u64>,
}

#[derive(Clone)]
pub struct Variation {
    pub key: String,
    pub values: Vec<String>,
}

impl SweepArgs {
    pub fn is_given(&self) -> bool {
        self.sweep.is_some() || self.find_max
    }
}

fn variation(text: &str) -> Result<Variation, String> {
    let (key, list) = text.split_once('=').ok_or("write KEY=V1,V2, as in nodes=1,2,4")?;
    let key = if key.trim().eq_ignore_ascii_case(NODES) { NODES } else { key.trim() };
    let values = split_values(list);
    match values.len() {
        _ if values.iter().any(String::is_empty) => {
            Err("a value is empty; put one comma between each two".into())
        }
        2..=MAX_POINTS => Ok(Variation { key: key.into(), values }),
        _ => Err(format!(
            "give 2 to {MAX_POINTS} values with commas between them, as in {key}=1,2,4"
        )),
    }
}

/// A comma within brackets, braces or double quotes belongs to a value.
fn split_values(list: &str) -> Vec<String> {
    let (mut depth, mut quoted) = (0usize, false);
    let separates = |letter| {
        match letter {
            '"' => quoted = !quoted,
            '[' | '{' if !quoted => depth += 1,
            ']' | '}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        letter == ',' && depth == 0 && !quoted
    };
    list.split(separates).map(|value| value.trim().into()).collect()
}
