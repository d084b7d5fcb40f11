//! Reports of one real run of all five kinds, and of that result bent out of shape.

use std::sync::LazyLock;

use serde_json::{Value, json};
use stallbench_results::analysis::compare::compare;
use stallbench_results::report::{csv, html, junit, markdown, prometheus};
use stallbench_results::result::RunResult;

use crate::support::{Scratch, metric};

const HOSTILE: &str = "=1+1 <b>x a|b \"q\" 'r', \\ &amp;\n# next";
const PLAN: &str = r#"
[[workload]]
name = "save"
kind = "checkpoint"
bytes_per_rank = "256KiB"
count = 2
restore = true

[[workload]]
name = "train"
kind = "epoch"
files = 16
sample_size = "4KiB"
batch = 2
compute = "1ms"
epochs = 2

[[workload]]
kind = "stream"
ops = ["write", "read"]
bytes_per_rank = "256KiB"

[[workload]]
kind = "load"
bytes = "256KiB"
files = 2

[[workload]]
kind = "metadata"
files_per_rank = 10

[limits]
"save.stall_max" = "<= 1h"
"save.stall_mean" = "<= 1ns"
"#;

static RESULT: LazyLock<Value> = LazyLock::new(|| {
    let scratch = Scratch::with_plan(PLAN);
    scratch.start("--local 2 --repeat 2").wait().exits(1);
    scratch.result()
});

fn report(result: &Value, format: &str) -> String {
    let scratch = Scratch::new();
    scratch.write("saved/result.json", result.to_string());
    scratch.stallbench(&format!("report saved --format {format}")).exits(0).stdout
}

fn typed(result: Value) -> RunResult {
    serde_json::from_value(result).unwrap()
}

fn hostile() -> Value {
    let mut result = RESULT.clone();
    for place in [
        "/plan/name",
        "/run/command",
        "/nodes/0/name",
        "/nodes/0/kernel",
        "/nodes/0/targets/main/path",
        "/workloads/0/straggler",
        "/workloads/0/nodes/0/name",
        "/workloads/0/repeats/1/rounds/0/phase",
        "/limits/1/node",
    ] {
        *result.pointer_mut(place).unwrap() = HOSTILE.into();
    }
    result["workloads"][0]["bottleneck"] =
        json!({"cause": "slow_nodes", "nodes": [HOSTILE], "evidence": HOSTILE, "advice": HOSTILE});
    result["limits"][1]["bottleneck"] = result["workloads"][0]["bottleneck"].clone();
    result["warnings"] = json!([{"code": "odd_node", "workload": HOSTILE, "message": HOSTILE}]);
    result
}

/// A run that ended before it measured anything, and that had no limits.
fn broken(status: &str) -> Value {
    let mut result = RESULT.clone();
    for list in ["workloads", "limits", "nodes"] {
        result[list] = json!([]);
    }
    result["status"] = status.into();
    result["problems"] = json!([{"node": "n07", "message": "its connection closed"}]);
    result
}

#[test]
fn the_page_starts_with_the_verdict_and_draws_every_kind() {
    let page = report(&RESULT, "html");
    let order = [
        "FAILED: 1 of 2 limits missed",
        "save.stall_max",
        "class=\"cause missed\"",
        "What was tested",
        "mean stall",
        "worst first",
        "<h3>Throughput over time",
        "<h3>Latency by percentile",
        "<h3>The slowest checkpoint",
        "<h3>Each node over time",
        "<h3>Utilization by epoch",
        "<h3>Operations over time",
        "All metrics",
        "or any metadata cache",
        "Working set",
        "run plan.toml --target data",
    ];
    let places = order.map(|text| page.find(text).unwrap_or_else(|| panic!("no {text:?}")));
    assert!(places.is_sorted(), "{places:?}");
    for chart in ["<h3>Latency by percentile", "<h3>Each node over time"] {
        assert_eq!(page.matches(chart).count(), 5, "{chart}");
    }
    for fetching in ["<script", "src=", "url(", "@import", "://"] {
        assert!(!page.contains(fetching), "{fetching}");
    }
}

#[test]
fn csv_and_prometheus_hold_every_metric_exactly() {
    let (table, gauges) = (report(&RESULT, "csv"), report(&RESULT, "prometheus"));
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|row| row.split(',').collect()).collect();
    let workloads = RESULT["workloads"].as_array().unwrap().iter();
    assert_eq!(
        rows.len(),
        workloads.map(|w| w["metrics"].as_object().unwrap().len()).sum::<usize>()
    );
    for row in &rows {
        assert_eq!(row[6].parse(), Ok(metric(&RESULT, row[3], row[5])), "{row:?}");
    }
    assert_eq!(
        gauges.lines().filter(|l| l.contains("kind=") && !l.contains("caveat=")).count(),
        rows.len()
    );
    let gauge = |start: &str| {
        let line = gauges.lines().find(|line| line.starts_with(start)).unwrap();
        line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()
    };
    assert_eq!(gauge("stallbench_stall_max_seconds{"), metric(&RESULT, "save", "stall_max"));
    assert_eq!([gauge("stallbench_run_valid{"), gauge("stallbench_run_passed{")], [1.0, 0.0]);
}

#[test]
fn the_csv_by_node_holds_every_figure_of_every_node_exactly() {
    let mut expected = Vec::new();
    for workload in &typed(RESULT.clone()).workloads {
        for node in &workload.nodes {
            let kind = workload.kind.as_str();
            let row =
                |(name, value)| format!("{},{},{kind},{name},{value}", node.name, workload.name);
            expected.extend(node.metrics.iter().map(row));
        }
    }
    let table = report(&RESULT, "csv-nodes");
    let figure = |row: &str| Vec::from_iter(row.split(',').skip(4).take(5)).join(",");
    let mut rows = Vec::from_iter(table.lines().skip(1).map(figure));
    rows.sort();
    expected.sort();
    assert_eq!(rows, expected);
}

#[test]
fn the_first_page_gives_the_cause_of_a_miss_and_the_real_fill() {
    let mut result = RESULT.clone();
    for (place, evidence) in [("/limits/1", "of the miss"), ("/workloads/1", "without one")] {
        result.pointer_mut(place).unwrap()["bottleneck"] =
            json!({"cause": "client_link", "evidence": evidence, "advice": "add a link"});
    }
    result["plan"]["target"]["main"]["fill"] = 0.6.into();
    result["plan"]["target"]["main"]["require"] = json!({"filesystem": "lustre"});
    result["fills"] = json!({"main": {"before": 0.1, "written_bytes": 1, "least": 0.59999}});
    // `report` would diagnose the result anew.
    let page = html::render(&typed(result));
    let first = page.split(">Figures</h2>").next().unwrap();
    for text in ["of the miss", "add a link", "59.99%, NOT the 60%", "NOT as required on"] {
        assert!(first.contains(text), "{text}");
    }
    assert!(!first.contains("without one"));
}

#[test]
fn better_is_on_the_right_of_the_comparisons_plot_whichever_way_a_metric_runs() {
    let mut a = typed(RESULT.clone());
    // This keeps the latency of its buffered writes among the headlines.
    a.plan.accept.push("absorbed_writes".into());
    let mut b = a.clone();
    b.workloads.retain(|workload| workload.name == "stream");
    let stream = &mut b.workloads[0];
    let factor = |name: &str| if name.ends_with("_throughput") { 4.0 } else { 0.25 };
    stream.metrics.iter_mut().for_each(|(name, metric)| metric.value *= factor(name));
    let repeats = stream.repeats.iter_mut().flat_map(|repeat| &mut repeat.metrics);
    repeats.for_each(|(name, value)| *value *= factor(name));
    let page = html::comparison(&compare(&a, &b), &a, &b);
    let plot = page.split("<figure").nth(1).unwrap();
    let x = |rest: &str| rest.split([' ', ',']).next().unwrap().parse::<f64>().unwrap();
    let outline = |shape: &str| x(shape.split_once("d=\"M").unwrap().1);
    let one = outline(plot.rsplit("class=\"axis\"").next().unwrap());
    let dots = Vec::from_iter(plot.split("dot large").skip(1).map(outline));
    assert!(plot.contains("A / B<") && plot.contains("B / A<"));
    assert!(dots.len() >= 2 && dots.iter().all(|dot| *dot > one), "{dots:?} {one}");
}

#[test]
fn junit_fails_the_missed_limit_and_any_run_that_is_not_valid() {
    let judged = report(&RESULT, "junit");
    assert!(judged.contains(r#"tests="3""#) && judged.contains(r#"failures="1""#), "{judged}");
    assert!(judged.split("<failure").next().unwrap().contains(r#"name="save.stall_mean""#));
    for status in ["invalid", "interrupted"] {
        let xml = report(&broken(status), "junit");
        assert!(xml.contains(r#"tests="1""#) && xml.contains(r#"failures="1""#), "{xml}");
        assert!(xml.contains("n07: its connection closed"));
    }
}

#[test]
fn a_run_without_figures_says_why() {
    let result = broken("invalid");
    for format in ["text", "markdown", "html"] {
        let text = report(&result, format);
        assert!(text.contains("INVALID") && text.contains("n07: its connection closed"), "{text}");
    }
    assert!(report(&result, "html").contains("Not measured: save, train, stream, load, metadata"));
    assert!(report(&result, "prometheus").contains("stallbench_run_valid{plan=\"plan\"} 0"));
}

#[test]
fn a_simulated_run_is_marked_in_every_format() {
    let scratch = Scratch::with_plan("[[workload]]\nkind = 'checkpoint'\nbytes_per_rank = '1MiB'");
    scratch.stallbench("run plan.toml --local 1 --target null: --out out").exits(0);
    for format in ["text", "markdown", "html", "csv", "junit", "prometheus"] {
        scratch.stallbench(&format!("report out --format {format}")).exits(0).says("simulated");
    }
}

#[test]
fn names_stay_text() {
    let result = hostile();
    let same = typed(result.clone());
    let plain = typed(RESULT.clone());
    let compared = html::comparison(&compare(&same, &plain), &same, &plain);
    for page in [report(&result, "html"), compared] {
        assert!(!page.contains("<b>") && page.contains("&#60;b&#62;x a|b &#34;q&#34;"));
    }
    let xml = report(&result, "junit");
    assert!(!xml.contains("<b>") && xml.contains("&lt;b&gt;x a|b &quot;q&quot;"), "{xml}");

    let text = report(&result, "markdown");
    assert!(
        text.starts_with(r#"# stallbench: =1+1 \<b\>x a\|b "q" 'r', \\ \&amp;\\n\# next"#),
        "{text}"
    );
    assert!(text.lines().all(|line| line.starts_with("    ") || !line.contains("a|b")));

    let cell = r#""'=1+1 <b>x a|b ""q"" 'r', \ &amp;\n# next","#;
    assert!(report(&result, "csv").lines().skip(1).all(|row| row.starts_with(cell)));
    assert_eq!(
        report(&result, "csv-nodes").lines().map(|row| row.matches(cell).count()).max(),
        Some(2)
    );
    let label = r#"{plan="=1+1 <b>x a|b \"q\" 'r', \\ &amp;\n# next"}"#;
    assert!(report(&result, "prometheus").contains(&format!("stallbench_run_valid{label} 1")));
    assert!(!report(&result, "text").contains("\n# next"));
}

#[test]
fn no_page_holds_a_control_character() {
    let (scratch, mut result) = (Scratch::new(), RESULT.clone());
    result["plan"]["name"] = "clear\u{1b}[2J".into();
    result["run"]["labels"] = json!({"note": "bell\u{7}"});
    scratch.write("saved/result.json", result.to_string());
    for command in [
        "report saved --format html",
        "compare saved saved --html",
        "compare saved saved saved --html",
        "trend saved --html",
        "size saved --gpus 8 --html",
    ] {
        let page = scratch.stallbench(command).exits(0).says("bell").stdout;
        assert_eq!(page.chars().find(|c| c.is_control() && *c != '\n'), None, "{command}");
    }
}

#[test]
fn a_thousand_nodes_stay_small_and_the_slow_one_stands_out() {
    let mut result = typed(RESULT.clone());
    let name = |index| format!("gpu{index:04}");
    result.nodes = vec![result.nodes[0].clone(); 1000];
    result.nodes.iter_mut().enumerate().for_each(|(index, node)| node.name = name(index));
    result.nodes[613].host.kernel = "5.4.0-odd".into();
    for workload in &mut result.workloads {
        workload.nodes = vec![workload.nodes[0].clone(); 1000];
        for (index, node) in workload.nodes.iter_mut().enumerate() {
            // As long as a node's series gets, and never twice the same in a row.
            let amounts: Vec<_> =
                (0..128).map(|slot| 1 + (slot * 37 + index as u64) % 100).collect();
            (node.name, node.series.read_bytes, node.series.ops) =
                (name(index), amounts.clone(), amounts);
        }
    }
    let slow = &mut result.workloads[0].nodes[777];
    slow.slowest_checkpoint.as_mut().unwrap().finish *= 3.0;
    *slow.metrics.get_mut("stall_mean").unwrap() *= 3.0;
    let page = html::render(&result);
    let compared = html::comparison(&compare(&result, &result), &result, &result);
    assert!(page.len().max(compared.len()) < 5 << 20);
    for chart in ["<h3>The slowest checkpoint", "<h3>Each node over time"] {
        let first = page.split(chart).nth(1).unwrap().split(">gpu").nth(1).unwrap();
        assert!(first.starts_with("0777<"), "{chart}");
    }
    let table = page.split("worst first").nth(1).unwrap().split("</section>").next().unwrap();
    assert!(table.split(">gpu").nth(1).unwrap().starts_with("0777<"));
    assert_eq!(table.matches(">gpu").count(), 1000);
    assert!(csv::by_node(&result).unwrap().lines().nth(1).unwrap().contains(",1,gpu0777,"));
    assert!(page.contains("999 nodes<small>") && page.contains("1 node<small>gpu0613<"));
}

/// Replaces every `stride`th fraction, which leaves the fields that are whole numbers alone.
fn bend(value: &mut Value, odd: f64, stride: usize, seen: &mut usize) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| bend(item, odd, stride, seen)),
        Value::Object(fields) => fields.values_mut().for_each(|item| bend(item, odd, stride, seen)),
        Value::Number(number) if number.is_f64() => {
            *seen += 1;
            if seen.is_multiple_of(stride) {
                *value = odd.into();
            }
        }
        _ => {}
    }
}

#[test]
fn odd_numbers_break_no_format_and_no_drawing() {
    let plain = typed(RESULT.clone());
    for (odd, stride) in
        [0.0, -1.0, 5e-324, f64::MAX].into_iter().flat_map(|odd| [(odd, 1), (odd, 3)])
    {
        let mut result = RESULT.clone();
        bend(&mut result["workloads"], odd, stride, &mut 0);
        bend(&mut result["run"], odd, 1, &mut 0);
        let result = typed(result);
        let compared = html::comparison(&compare(&plain, &result), &plain, &result);
        for page in [html::render(&result), compared] {
            let places =
                [" d=\"", " x=\"", " y=\""].into_iter().flat_map(|at| page.split(at).skip(1));
            for place in places.filter_map(|rest| rest.split('"').next()) {
                assert!(!place.contains("NaN") && !place.contains("inf"), "{odd}: {place}");
            }
        }
        assert!(markdown::render(&result).contains("FAILED"));
        assert!(csv::render(&result).is_ok() && junit::render(&result).is_ok());
        assert!(prometheus::render(&result).is_ok() && csv::by_node(&result).is_ok());
    }
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let scratch = Scratch::new();
    scratch.write("cut.json", RESULT.to_string().split_once("stall_max").unwrap().0);
    scratch.stallbench("report cut.json").exits(2).says("cut short");
    scratch.stallbench("report cut.json --format pdf").exits(2).says("prometheus");
}
