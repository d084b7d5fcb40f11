//! The table of the IO500's phases.

use stallbench_common::units::format_seconds;

use super::Overview;
use crate::analysis::io500::{PHASES, Phase};
use crate::report::format::margin;
use crate::report::io500::means;
use crate::report::table::{Cell, Table, cell};
use crate::result::{Bottleneck, RunResult};

pub fn overview(result: &RunResult) -> Option<Overview> {
    let io500 = result.io500.as_ref()?;
    let flag = |valid| if valid { Cell::default() } else { cell("NOT VALID").with_class("bad") };
    let of_phase = |phase: &Phase| {
        let (figures, workload) = io500.phases.get(phase.name).zip(result.workload(phase.name))?;
        let spread = workload.metrics.get(phase.metric).and_then(|metric| margin(metric.spread));
        Some(vec![
            cell(phase.name).with_note(if figures.scored { "" } else { "unscored" }),
            cell(format!("{:.6} {}", figures.value, figures.unit))
                .with_note(spread.unwrap_or_default()),
            cell(format_seconds(figures.seconds)),
            flag(figures.valid),
            cell(workload.bottleneck.as_ref().map(Bottleneck::headline).unwrap_or_default()),
        ])
    };
    let of_mean = |(name, value, unit): (&str, f64, &str)| {
        let figure = cell(format!("{value:.6} {unit}").trim_end());
        vec![cell(name), figure, Cell::default(), flag(io500.valid), Cell::default()]
    };
    let rows = PHASES.iter().filter_map(of_phase).chain(means(io500).map(of_mean));
    Some(Overview {
        title: "IO500",
        table: Table::new(&["Phase", "Result", "Time", "Validity", "Bottleneck"], rows)
            .with_numeric_columns(1..3),
        notes: io500.reasons.iter().map(|reason| format!("not valid: {reason}")).collect(),
        covered: PHASES
            .iter()
            .map(|phase| phase.name)
            .filter(|name| io500.phases.contains_key(*name))
            .collect(),
    })
}
