//! The page of metrics, from their definitions.

use stallbench_common::metric::{
    Basis, Better, CONTENDED, DRAIN, Definition, OF_BUCKETS, OF_EVERY_KIND, OF_WITNESSES, QUIET,
    Requirement, Statistic, Unit,
};
use stallbench_common::op::Op;
use stallbench_common::plan::{Declaration, KindName};

use super::markdown::{Markdown, code, code_list};

pub fn write(page: &mut Markdown) {
    page.heading(1, "Metrics");
    page.paragraph(
        "This page lists every metric. [How figures are measured](../metrics.md) explains how far \
         to trust them. A [limit](../acceptance.md#limits) names a metric as `WORKLOAD.METRIC`. \
         Where the column \"Per node\" says yes, each node also has a figure of its own, which a \
         limit names as `WORKLOAD.worst_node.METRIC`.",
    );
    page.paragraph(
        "Every timed phase starts on all nodes at one instant, called the release. The phase's \
         window runs from the release until the last rank has finished. Preparation is never \
         counted. In a pair such as `stall_mean` and `stall_max`, the first is the mean and the \
         second is the longest of the workload's rounds, such as its checkpoints or its epochs. \
         The units are those of `result.json`, where a ratio goes from 0 to 1.",
    );

    page.heading(2, "Operations");
    page.paragraph(
        "Each kind of workload times some operations, which its section lists. Each operation has \
         these metrics, with the operation's name in place of `OP`, as in `read_p99`.",
    );
    let of_any_op = Statistic::all().filter_map(|statistic| {
        let name = statistic.name(Op::Read).replace(Op::Read.name(), "OP");
        Some((name, statistic.definition(Op::Read, Basis::empty())?))
    });
    write_table(page, &Vec::from_iter(of_any_op));
    let is_timed = |op: &Op| {
        let mut timed = KindName::ALL.iter().flat_map(|kind| kind.declaration().operations);
        timed.any(|(timed, _)| timed == op)
    };
    let operations = Op::ALL.into_iter().filter(is_timed);
    page.table(
        ["`OP`", "One operation"],
        operations.map(|op| [code(op.name()), op.meaning().into()]),
    );
    page.paragraph(&format!(
        "A workload that runs [alongside another](../plans.md#workloads-at-the-same-time) has each \
         of these metrics twice more, for the cluster only. `{CONTENDED}OP_*` covers the time in \
         which another workload was at work, and `{QUIET}OP_*` covers the rest of the time."
    ));

    page.heading(2, "Every workload");
    write_table(page, &OF_EVERY_KIND);
    page.heading(2, "Witnesses");
    page.paragraph(
        "A [witness](../metrics.md#witnesses) is a counter of the kernel that shows whether bytes \
         reached the storage.",
    );
    write_table(page, &OF_WITNESSES);
    page.heading(2, "Buckets");
    page.paragraph("A workload has these metrics if its target is an [S3 bucket](../s3.md).");
    write_table(page, &OF_BUCKETS);

    KindName::ALL.into_iter().for_each(|kind| write_kind(page, kind.declaration()));
}

fn write_kind(page: &mut Markdown, kind: &Declaration) {
    let names = |operations: &[(Op, Basis)]| code_list(operations.iter().map(|(op, _)| op.name()));
    let split = kind.split_metrics.iter();
    let split = split.flat_map(|name| [CONTENDED, QUIET].map(|prefix| format!("{prefix}{name}")));
    let drain = format!(
        "With `stage_on`, the drain has the metrics of a witness and of these operations, each with \
         `{DRAIN}` before its name"
    );
    let facts = [
        ("[Operations](#operations)", names(kind.operations)),
        (&drain, names(kind.drain_operations)),
        ("Also reported alongside another workload", code_list(split)),
        ("Headline metrics, which comparisons and sweeps use", code_list(kind.headlines)),
    ];
    let facts = facts.iter().filter(|(_, list)| !list.is_empty());
    let facts = Vec::from_iter(facts.map(|(label, list)| format!("{label}: {list}.")));

    page.heading(2, &code(kind.name));
    if !facts.is_empty() {
        page.list(&facts);
    }
    if let Some(notes) = kind.operation_notes {
        page.paragraph(notes);
    }
    write_table(page, kind.metrics);
}

/// Neighbours that differ only in their names, such as a mean and a maximum, share a row.
fn write_table(page: &mut Markdown, metrics: &[(impl AsRef<str>, Definition)]) {
    let groups = metrics.chunk_by(|(_, a), (_, b)| cells(a) == cells(b));
    let rows = groups.map(|group| {
        let [unit, better, per_node, meaning] = cells(&group[0].1);
        [code_list(group.iter().map(|(name, _)| name.as_ref())), unit, better, per_node, meaning]
    });
    page.table(["Metric", "Unit", "Better", "Per node", "Meaning"], rows);
}

fn cells(metric: &Definition) -> [String; 4] {
    let unit = match metric.unit {
        Unit::Seconds => "seconds",
        Unit::Bytes => "bytes",
        Unit::BytesPerSecond => "bytes/s",
        Unit::PerSecond => "1/s",
        Unit::Count => "count",
        Unit::Ratio => "ratio",
    };
    let better = match metric.better {
        Better::Higher => "higher",
        Better::Lower => "lower",
        Better::Neither => "neither",
    };
    let needs = metric.requires.map(|requirement| format!(" It needs {}.", key_for(requirement)));
    let meaning = format!("{}{}", metric.meaning, needs.unwrap_or_default());
    [unit, better, if metric.per_node { "yes" } else { "no" }, &meaning].map(Into::into)
}

fn key_for(requirement: Requirement) -> &'static str {
    match requirement {
        Requirement::Neighbours => "a second workload that runs at the same time",
        Requirement::Events => "an `[[event]]`",
        Requirement::Staging => "`stage_on`",
        Requirement::BackgroundWrites => "`stage_on` or `fsync = false`",
        Requirement::Serializing => "`serialize_rate`",
        Requirement::Pauses => "`checkpoint`",
        Requirement::GpuDirect => "`gpu = \"direct\"`",
    }
}
