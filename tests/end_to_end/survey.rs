//! The preset `survey`, and sizes that follow the target's speed.

use crate::support::{Scratch, files_below, metric};

#[test]
fn the_survey_sizes_itself_and_prints_every_figure_in_one_table() {
    let scratch = Scratch::new();
    let preset = scratch.stallbench("presets survey").exits(0).stdout;
    // Every time in it becomes a hundredth.
    let brief = preset.replace("s\"\n", "0ms\"\n").replace("file0ms", "files");
    scratch.write("plan.toml", brief.replace("name = \"survey\"", "name = \"ours\""));
    let result = scratch.run("--local 1");
    assert_eq!(files_below(&scratch.path("data")), []);
    assert_eq!(result["workloads"].as_array().unwrap().len(), 9);
    let planned = result["plan"]["workload"].as_array().unwrap();
    assert!(planned.iter().all(|workload| workload["write_time"].is_null()));
    assert_eq!(planned[0]["bytes_per_rank"], planned[1]["bytes_per_rank"]);
    assert!(metric(&result, "read", "read_bytes") > 0.0);

    let text = scratch.stallbench("report out --format text").exits(0).stdout;
    let table = text.split("\n\n").nth(1).unwrap();
    assert_eq!(table.lines().count(), 13, "{text}");
    assert!(table.contains("iB in ") && table.contains(" samples"), "{table}");
    assert!(text.contains("unproven: file stats: the items were looked up"), "{text}");
    for format in ["markdown", "html"] {
        scratch.stallbench(&format!("report out --format {format}")).exits(0).says("fsync latency");
    }
}

#[test]
fn another_plan_of_that_name_gets_the_usual_summary() {
    let scratch = Scratch::with_plan(
        "name = 'survey'\n[[workload]]\nname = 'write'\nkind = 'stream'\nbytes_per_rank = '64KiB'",
    );
    let text = scratch.start("--local 1").wait().exits(0).stdout;
    assert!(text.contains("\nwrite: ") && !text.contains("write bandwidth"), "{text}");
}

#[test]
fn write_time_is_refused_where_it_has_no_size_to_raise() {
    let scratch = Scratch::new();
    for (options, message) in [
        ("--set files.write_time=1s", "needs one size to raise"),
        ("--set read.write_time=1s", "needs one size to raise"),
        ("--set target.main.paths=a,b", "can't time a bucket, or a target with `paths`"),
    ] {
        scratch.stallbench(&format!("plan survey {options}")).exits(2).says(message);
    }
}
