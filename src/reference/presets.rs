//! The page of presets and built-in limits files.

use stallbench_common::plan::presets::{self, Preset};
use stallbench_common::plan::{Draft, PlanError, shipped_limits};

use super::markdown::{Markdown, code};

pub fn write(page: &mut Markdown) -> Result<(), PlanError> {
    page.heading(1, "Presets");
    page.paragraph(
        "A preset is a plan that is built into stallbench. `stallbench run NAME` runs it, and \
         `stallbench presets NAME` prints it, with comments on how to adapt it. You need the names \
         of its workloads for `--set`, `--only` and limits. The figures of the presets that follow \
         MLPerf Storage or the IO500 are not official results of those benchmarks.",
    );
    let rows = presets::all().iter().map(row).collect::<Result<Vec<_>, _>>()?;
    page.table(["Preset", "Description", "Workloads and their kinds"], rows);

    page.heading(2, "Limits files");
    page.paragraph(
        "These files of [limits](../acceptance.md#limits) are built in too, and are written for the \
         `acceptance` preset. `--limits NAME` applies one, and `stallbench limits NAME` prints it.",
    );
    let rows =
        shipped_limits::all().into_iter().map(|file| [code(&file.name), file.summary().into()]);
    page.table(["File", "Description"], rows);
    Ok(())
}

fn row(preset: &Preset) -> Result<[String; 3], PlanError> {
    let plan = Draft::from_toml(&preset.name, &preset.text)?.finish(&[])?;
    let workloads = plan.workloads.iter().map(|workload| {
        format!("{} ({})", code(&workload.common.name), workload.kind.name().as_str())
    });
    Ok([code(&preset.name), preset.summary().into(), Vec::from_iter(workloads).join(", ")])
}
