//! What the commands print for fixed inputs, to the byte. `tests/README.md` says how to update it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::process::Command;

use insta::assert_snapshot;

use crate::stored::{all_named, format_1, stored};
use crate::support::{BINARY, Ended, Scratch, files_below};

/// A cluster for `size` that has every need.
const CLUSTER: &str = "--gpus 64 --read-per-gpu 1MB/s --file-size 1MB --checkpoint-size 1GB \
                       --checkpoint-window 60s --checkpoint-interval 30m";

fn entry(command: &str, ended: &Ended) -> String {
    // Log lines start with the time.
    let lines = ended.stderr.lines().map(|line| line.find("WARN ").map_or(line, |at| &line[at..]));
    let stderr: String = lines.map(|line| format!("[stderr] {line}\n")).collect();
    format!("$ stallbench {command}\n{}{stderr}[exit {}]\n\n", ended.stdout, ended.code.unwrap())
}

fn transcript(scratch: &Scratch, commands: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let run = |command: &str| entry(command, &scratch.stallbench(command));
    commands.into_iter().map(|command| run(command.as_ref())).collect()
}

/// A page's words without its tags and styles, a line for each line of its source that has any.
fn visible_text(html: &str) -> String {
    let pieces = html.split('<').filter_map(|piece| piece.split_once('>'));
    let shown = pieces.filter(|(tag, _)| !tag.starts_with("style") && !tag.starts_with("script"));
    let text = Vec::from_iter(shown.map(|(_, text)| text)).join(" ");
    let lines = text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    lines.filter(|line| !line.is_empty()).map(|line| line + "\n").collect()
}

#[test]
fn reports_of_results() {
    let scratch = format_1();
    let all = all_named(&scratch, "result.json");
    let commands = all.iter().map(|path| format!("report {path}"));
    assert_snapshot!("report_text", transcript(&scratch, commands));
    for (format, paths) in [
        ("markdown", &["result.json", "runs/writes", "runs/invalid", "runs/before"][..]),
        ("junit", &["result.json", "runs/writes", "runs/interrupted", "runs/degraded"]),
        ("csv", &["runs/degraded", "runs/before"]),
        ("prometheus", &["runs/degraded", "runs/unseen"]),
    ] {
        let commands = paths.iter().map(|path| format!("report {path} --format {format}"));
        assert_snapshot!(format!("report_{format}"), transcript(&scratch, commands));
    }
}

#[test]
fn reports_of_sweeps() {
    let scratch = format_1();
    let commands = all_named(&scratch, "sweep.json").into_iter().flat_map(|path| {
        ["text", "markdown", "csv"].map(|format| format!("report {path} --format {format}"))
    });
    assert_snapshot!("report_sweeps", transcript(&scratch, commands));
}

#[test]
fn caveats_of_each_workload() {
    let (scratch, mut text) = (format_1(), String::new());
    for path in all_named(&scratch, "result.json") {
        let gauges = scratch.stallbench(&format!("report {path} --format prometheus")).exits(0);
        writeln!(text, "{path}").unwrap();
        let caveats = gauges.stdout.lines().filter(|line| line.contains("caveat="));
        text.extend(caveats.map(|line| format!("  {line}\n")));
    }
    assert_snapshot!("caveats", text);
}

#[test]
fn pages() {
    let scratch = format_1();
    for (name, command) in [
        ("result", "report result.json --format html"),
        ("degraded", "report runs/degraded --format html"),
        ("comparison", "compare runs/before runs/after --html"),
        ("sweep", "report sweeps/depths --format html"),
        ("find_max", "report sweeps/find-max --format html"),
        ("sizing", &format!("size runs/before {CLUSTER} --gpu-hour-price 2.50 --html")),
    ] {
        assert_snapshot!(format!("page_{name}"), visible_text(&scratch.stallbench(command).stdout));
    }
}

#[test]
fn checks_against_the_plans_limits() {
    let scratch = format_1();
    let commands = ["result.json", "runs/writes", "runs/reads", "runs/simulated"]
        .into_iter()
        .chain(["runs/interrupted", "runs/invalid", "runs/degraded"])
        .flat_map(|path| [format!("check {path}"), format!("check {path} --json")]);
    assert_snapshot!("check", transcript(&scratch, commands));
}

/// Every value meets `>= 0`, so such a limit fails only where the figure can't be trusted.
#[test]
fn why_each_metric_cannot_pass_a_limit() {
    let (scratch, mut text) = (format_1(), String::new());
    for path in all_named(&scratch, "result.json") {
        let mut limits = String::from("[limits]\n");
        for workload in stored(&scratch, &path)["workloads"].as_array().unwrap() {
            let name = workload["name"].as_str().unwrap();
            for (metric, figure) in workload["metrics"].as_object().unwrap() {
                let zero = if figure["unit"] == "s" { "0s" } else { "0" };
                writeln!(limits, "'{name}.{metric}' = '>= {zero}'").unwrap();
            }
        }
        scratch.write("limits.toml", limits);
        let ended = scratch.stallbench(&format!("check {path} --limits limits.toml --json"));
        assert_eq!(ended.stderr, "", "{path}");
        let verdicts = ended.json();
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for limit in verdicts["limits"].as_array().unwrap() {
            let (workload, metric) = limit["name"].as_str().unwrap().split_once('.').unwrap();
            let reason = limit["reason"].as_str();
            assert_eq!(limit["passed"], reason.is_none(), "{path}: {limit}");
            groups.entry((workload, reason)).or_default().push(metric);
        }
        writeln!(text, "{path}: {}, exit {}", verdicts["status"], ended.code.unwrap()).unwrap();
        for ((workload, reason), metrics) in groups {
            writeln!(text, "  {workload}: {}", reason.unwrap_or("passes")).unwrap();
            text.extend(metrics.chunks(6).map(|line| format!("    {}\n", line.join(" "))));
        }
    }
    assert_snapshot!("check_every_metric", text);
}

#[test]
fn comparisons() {
    let scratch = format_1();
    let commands = [
        "compare runs/before runs/after",
        "compare runs/before runs/after --all",
        "compare runs/before runs/after --fail-on-regression 5%",
        "compare runs/after runs/before --fail-on-regression 5%",
        "compare runs/before runs/before --fail-on-regression 5%",
        "compare runs/before runs/in-ram --fail-on-regression 5%",
        "compare runs/degraded runs/invalid",
        "compare runs/degraded runs/interrupted --force",
        "compare runs/before runs/mixed",
        "compare runs/before runs/mixed --force",
    ];
    assert_snapshot!("compare", transcript(&scratch, commands));
    let command = "compare runs/before runs/after --json --fail-on-regression 5%";
    assert_snapshot!("compare_json", transcript(&scratch, [command]));
    // These say which figures get no verdict, and why.
    let all = all_named(&scratch, "result.json");
    let commands = all.iter().map(|path| format!("compare {path} {path}"));
    assert_snapshot!("compare_with_itself", transcript(&scratch, commands));
}

#[test]
fn sizings() {
    let offer = "--gpus 1024 --read-per-gpu 200MB/s --file-size 150kB --checkpoint-size 5TB \
                 --checkpoint-window 60s --checkpoint-interval 30m --gpu-hour-price 2.50 \
                 --offered-read 400GB/s --offered-opens 100000 --offered-write 40GB/s \
                 --offered-capacity 2PB";
    let inputs = [
        "result.json --gpus 8".into(),
        format!("runs/before {CLUSTER} --gpu-hour-price 2.50"),
        format!("runs/writes {CLUSTER}"),
        format!("runs/degraded {CLUSTER}"),
        CLUSTER.into(),
        offer.into(),
    ];
    let commands =
        inputs.iter().flat_map(|input| [format!("size {input}"), format!("size {input} --json")]);
    assert_snapshot!("size", transcript(&format_1(), commands));
}

/// `size` trusts fewer figures than a limit does, and tells a lower bound from a ceiling.
#[test]
fn what_each_workload_proves_of_the_storage() {
    let (scratch, mut text) = (format_1(), String::new());
    for path in all_named(&scratch, "result.json") {
        for workload in stored(&scratch, &path)["workloads"].as_array().unwrap() {
            let name = workload["name"].as_str().unwrap();
            let ended =
                scratch.stallbench(&format!("size {path} --workload {name} {CLUSTER} --json"));
            writeln!(text, "{path} {name}: exit {}", ended.code.unwrap()).unwrap();
            for need in ended.json()["needs"].as_array().unwrap() {
                let [name, verdict] = ["name", "verdict"].map(|key| need[key].as_str().unwrap());
                let (reason, bound) = (&need["reason"], &need["supply"]["at_least"]);
                writeln!(text, "  {name}: {verdict}, bound {bound}, reason {reason}").unwrap();
            }
        }
    }
    assert_snapshot!("size_each_workload", text);
}

#[test]
fn presets() {
    let scratch = Scratch::new();
    let list = scratch.stallbench("presets").exits(0).stdout;
    let names = Vec::from_iter(list.lines().filter_map(|line| line.split_whitespace().next()));
    let commands = names.iter().flat_map(|name| {
        let plan = format!("plan {name} --nodes 8 --node-memory 512GiB");
        [format!("presets {name}"), plan.clone(), plan + " --json"]
    });
    assert_snapshot!("presets", transcript(&scratch, commands));
}

/// Copies the files of a folder under `tests` into `scratch`, and returns their names.
fn copy_samples(scratch: &Scratch, folder: &str) -> Vec<String> {
    let folder = format!("{}/tests/{folder}", env!("CARGO_MANIFEST_DIR"));
    let copy = |(path, _): (std::path::PathBuf, u64)| {
        let name = path.file_name().unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(&path).unwrap();
        // The page size differs between machines.
        scratch.write(name, text.replace("300*$pagesize", "1200k"));
        name.into()
    };
    files_below(folder.as_ref()).into_iter().map(copy).collect()
}

#[test]
fn imports_of_fio_jobs() {
    let (scratch, mut text) = (Scratch::new(), String::new());
    let variables = [("TEST_DIR", "/fs/test"), ("MODE", "write"), ("JOBS", "3"), ("SIZE", "2m")];
    for job in copy_samples(&scratch, "lab/fio").iter().filter(|name| name.ends_with(".fio")) {
        let mut command = Command::new(BINARY);
        let running = scratch.spawn_command(command.args(["import", "fio", job]).envs(variables));
        text += &entry(&format!("import fio {job}"), &running.wait());
    }
    assert_snapshot!("import_fio", text);
}

#[test]
fn imports_of_dlio_workloads() {
    let scratch = Scratch::new();
    let commands = copy_samples(&scratch, "fixtures/dlio").into_iter().flat_map(|file| {
        ["", " --ranks 4 --nodes 2 --lenient"].map(|flags| format!("import dlio {file}{flags}"))
    });
    assert_snapshot!("import_dlio", transcript(&scratch, commands));
}

#[test]
fn imports_of_a_trace() {
    let scratch = Scratch::new();
    scratch.write("trace", include_str!("fixtures/pytorch.strace"));
    let commands = ["import strace trace", "import strace trace --under /job/out"];
    assert_snapshot!("import_strace", transcript(&scratch, commands));
}

#[test]
fn imports_of_command_lines() {
    let commands = [
        "import ior -- -F",
        "import ior -- mpirun -np 64 -N 8 ior -wreCF -t 1m -b 16g -o /fs/test/file",
        "import ior --nodes 2 -- 'mpirun -np 4 ior -wWreC -t47008 -b=47008 -s 5'",
        "import ior -- srun -N1 -n3 ior -wrzF -O blockSize=1m,transferSize=64k -D 30",
        "import ior -- -a HDF5 -w",
        "import mdtest --ranks 64 --nodes 8 -- -F -u -n 10000 -d /fs/test",
        "import mdtest -- -n 20 -z 2 -b 2 -uy -w 3k -e 1k -N 1",
        "import mdtest -- -n 30 -F -w 3901 -e 3901 -x state -E -X",
        "import mdtest -- -n 1 -F --run-cmd-after-phase=true",
        "import mdtest --lenient -- -n 1 -F --run-cmd-after-phase=true",
    ];
    assert_snapshot!("import_command_lines", transcript(&Scratch::new(), commands));
}
