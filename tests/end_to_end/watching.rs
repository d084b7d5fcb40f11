//! What a run shows while it goes on, and that nobody who watches it can hold it up.

use std::io::{PipeReader, PipeWriter, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::Signal;
use stallbench_common::op::Op;
use stallbench_common::progress::Stuck;
use stallbench_coordinator::run::{Amounts, NodeSnapshot, Running, Snapshot, WorkloadSnapshot};

use crate::support::{BINARY, Scratch, TOKEN, eventually, free_address};

#[path = "../../src/progress/view.rs"]
mod view;

const FLOW: &str = r#"
[[workload]]
name = "flow"
kind = "stream"
ops = ["write"]
bytes_per_rank = "1MiB"
block_size = "16KiB"
throughput_limit = "1MiB/s"
duration = "3s"
"#;

/// A pipe in which the next write blocks.
fn full_pipe() -> (PipeReader, PipeWriter) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    fcntl_setfl(&writer, OFlags::NONBLOCK).unwrap();
    while writer.write(&[b'\n'; 4096]).is_ok() {}
    fcntl_setfl(&writer, OFlags::empty()).unwrap();
    (reader, writer)
}

/// Both outputs go into `pipe`. It is killed if the test ends first.
struct Piped(Child);

impl Piped {
    fn spawn(scratch: &Scratch, arguments: &str, pipe: PipeWriter) -> Self {
        let mut command = Command::new(BINARY);
        command.args(arguments.split(' ')).current_dir(scratch.path(""));
        command.env("STALLBENCH_TOKEN", TOKEN).env_remove("RUST_LOG").stdin(Stdio::null());
        Self(command.stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap())
    }

    fn exit_code(&mut self) -> Option<i32> {
        eventually("the command's end", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_run_ends_while_nobody_reads_its_output_and_counts_the_lines_it_dropped() {
    // The command prints more than the queue and two pipes hold.
    let event = "[[event]]\nat = '0s'\ncommand = 'seq -f line-%g 20000 >&2'";
    let (scratch, (mut reader, writer)) =
        (Scratch::with_plan(&format!("{FLOW}{event}")), full_pipe());
    let arguments = "run plan.toml --local 2 --target data --out out --allow-commands";
    let mut run = Piped::spawn(&scratch, arguments, writer);
    eventually("the report", || scratch.path("out/report.html").exists());
    assert_eq!(scratch.result()["status"], "passed");
    assert!(scratch.target_is_empty());

    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    assert_eq!(run.exit_code(), Some(0));
    let notice = output.split_once("warning: dropped ").unwrap().1;
    let dropped: usize = notice.split(' ').next().unwrap().replace(',', "").parse().unwrap();
    // A few of the run's own messages are dropped too.
    let lines = dropped + output.matches("line-").count();
    assert!((20_000..20_100).contains(&lines), "{lines}");
    assert!(output.contains("line-20000") && output.contains("saved in out"));
}

#[test]
fn an_agent_whose_output_nobody_reads_does_its_work_and_exits() {
    let (scratch, address, (_reader, writer)) =
        (Scratch::with_plan(FLOW), free_address(), full_pipe());
    let run = scratch.start(&format!("--listen {address} --agents n1 --set flow.duration=1s"));
    let mut agent = Piped::spawn(&scratch, &format!("agent --join {address} --name n1"), writer);
    run.wait().exits(0);
    assert_eq!(agent.exit_code(), Some(0));
}

#[test]
fn what_an_event_leaves_running_can_still_print_after_the_run() {
    let script = "(until test -e ended || ! test -e plan.toml; do sleep 0.1; done; \
                  echo alive && touch survived) &";
    let scratch = Scratch::with_plan(&format!("{FLOW}[[event]]\nat = '0s'\ncommand = '{script}'"));
    scratch.run("--allow-commands --set flow.duration=1s");
    scratch.write("ended", "");
    eventually("the process prints and goes on", || scratch.path("survived").exists());
}

fn request(address: &str, line: &str) -> String {
    let mut response = String::new();
    if let Ok(mut stream) = TcpStream::connect(address) {
        let _ = write!(stream, "{line} HTTP/1.1\r\nHost: test\r\n\r\n");
        let _ = stream.read_to_string(&mut response);
    }
    response
}

#[test]
fn metrics_are_read_only_and_idle_clients_lock_nobody_out() {
    let (scratch, address) = (Scratch::with_plan(FLOW), free_address());
    let port = address.rsplit_once(':').unwrap().1;
    let run = scratch
        .start(&format!("--metrics {port} --local 2 --set flow.duration=10m --label site=north"));
    let p99 = r#"stallbench_live_latency_seconds{workload="flow",op="write",quantile="0.99"} "#;
    eventually("a p99", || request(&address, "GET /metrics").contains(p99));
    let label = r#"stallbench_live_run_label{key="site",value="north"} 1"#;
    assert!(request(&address, "GET /metrics").contains(label));
    assert!(run.stderr().contains(&format!("http://127.0.0.1:{port}/metrics")));

    let _idle = Vec::from_iter((0..40).map(|_| TcpStream::connect(&address).unwrap()));
    assert!(request(&address, "GET /metrics").contains("stallbench_live_running 1\n"));
    assert!(request(&address, "POST /metrics").starts_with("HTTP/1.1 405"));
    assert!(request(&address, "GET /../result.json").starts_with("HTTP/1.1 404"));

    let second = format!("run plan.toml --target data --out second --metrics {address}");
    scratch.stallbench(&second).exits(2).says("--metrics: can't listen on");
    assert!(!scratch.path("second").exists());
    run.signal(Signal::INT);
    run.wait().exits(130);
    let flow = stallbench_results::result::parse(&scratch.result().to_string())
        .unwrap()
        .workloads
        .remove(0);
    let intervals = flow.repeats[0].latency_series.as_ref().unwrap().intervals("write");
    let writes: u64 = intervals.map(|(_, histogram)| histogram.count()).sum();
    assert_eq!(writes, flow.histograms["write"].count(), "in an unfinished repeat too");
    for address in ["localhost", "70000", "::1:80", ""] {
        scratch.start(&format!("--metrics '{address}'")).wait().exits(2).says("HOST:PORT");
    }
}

#[test]
fn the_interval_log_is_tagged_and_a_result_without_one_says_why() {
    let scratch = Scratch::with_plan(FLOW);
    scratch.run("--set flow.duration=1s");
    scratch.stallbench("report out --format hlog").exits(0).says("\nTag=flow.write,");
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/end_to_end/stored/format-1");
    let ended = scratch.stallbench(&format!("report '{stored}/result.json' --format hlog"));
    ended.exits(2).says("no latencies over time");
}

/// Six workloads on 1,000 nodes, of which `n7` is slow, `n8` has finished and ten are stalled.
fn large_run() -> Snapshot {
    let rates = |rate| Some(Amounts { read_bytes: rate, write_bytes: 0.0, ops: rate / 1e6 });
    let node = |number| NodeSnapshot {
        name: format!("n{number}"),
        rates: rates([1e7, 0.0].get(usize::wrapping_sub(number, 7)).copied().unwrap_or(1e9)),
        has_finished: number == 8,
        stuck: None,
    };
    let workload = |number| {
        let running = Running {
            activity: format!("負荷{number}\x1b[2J\n: read"),
            fraction: Some(0.25),
            left: Some(Duration::from_secs(5 * 86_400 + 7200)),
            is_timed: true,
            rates: rates(998e9),
            nodes: (0..1000).map(node).collect(),
            ..Running::default()
        };
        WorkloadSnapshot { running: Some(running), ..WorkloadSnapshot::default() }
    };
    let stuck = |seconds| Stuck { op: Op::Read, elapsed: Duration::from_secs(seconds) };
    Snapshot {
        workloads: (0..6).map(workload).collect(),
        stalled: (20..30).map(|number| (format!("n{number}"), stuck(number))).collect(),
        ..Snapshot::default()
    }
}

#[test]
fn the_view_fits_any_terminal_and_names_stay_text() {
    let snapshot = large_run();
    let show = |rows, columns| {
        view::on_terminal(&snapshot, Duration::from_secs(75), view::Screen { rows, columns })
    };
    for (rows, columns) in [(0, 0), (2, 3), (5, 20), (24, 40), (24, 80), (60, 200)] {
        let lines = show(rows, columns);
        assert!(lines.len() < rows.max(2), "{lines:#?}");
        for line in &lines {
            assert!(console::measure_text_width(line) < columns.max(2), "{line}");
            assert!(!line.contains(char::is_control), "{line:?}");
        }
    }
    assert!(show(5, 40)[1].starts_with("n29 stalled in read for 29 s"));
    assert_eq!(show(24, 80).iter().filter(|line| line.contains("read 998 GB/s")).count(), 6);
    assert_eq!(
        view::plain(&snapshot)[0],
        "負荷0\\u{1b}[2J\\n: read, 25%, 5d02h left, read 998 GB/s, operations 998,000/s; slowest: \
         n7 10.0 MB/s, n0 1.00 GB/s, n1 1.00 GB/s, median 1.00 GB/s, 999 of 1,000 nodes at work"
    );
}

#[test]
fn a_week_logs_few_lines() {
    let (quiet, mut elapsed, mut lines) = (Snapshot::default(), Duration::ZERO, 0);
    while elapsed < Duration::from_secs(7 * 86_400) {
        (elapsed, lines) = (elapsed + view::log_period(&quiet, elapsed), lines + 1);
    }
    assert!((2000..2200).contains(&lines), "{lines}");
}
