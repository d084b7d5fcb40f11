//! Puts a snapshot of a run into words, for a terminal of any size or for a log.

use std::cmp::Reverse;
use std::time::Duration;

use console::{measure_text_width, truncate_str};
use stallbench_common::metric::Unit;
use stallbench_common::op::Op;
use stallbench_common::text::{counted, grouped, printable, shortened};
use stallbench_coordinator::run::{Amounts, Running, Snapshot};

pub const SHORTEST_LOG_PERIOD: Duration = Duration::from_secs(2);
const LONGEST_LOG_PERIOD: Duration = Duration::from_secs(300);
const LOG_PERIOD_IN_A_STALL: Duration = Duration::from_secs(60);
/// An operation is shown as a stall once it has taken this long.
const SHOWN_STALL: Duration = Duration::from_secs(2);
const NAMED_NODES: usize = 3;
const LONGEST_NAME: usize = 32;
const BAR_WIDTH: usize = 20;
const INDENT: &str = "  ";

#[derive(Clone, Copy)]
pub struct Screen {
    pub rows: usize,
    pub columns: usize,
}

/// Stalls come first, and the slowest nodes are left out first where the rows don't suffice.
pub fn on_terminal(snapshot: &Snapshot, elapsed: Duration, screen: Screen) -> Vec<String> {
    // The last row and column stay free, so that the terminal neither scrolls nor wraps.
    let [rows, width] = [screen.rows, screen.columns].map(|size| size.saturating_sub(1).max(1));
    let mut head = vec![format!("{} elapsed", clock(elapsed))];
    head.extend(snapshot.point.iter().chain(&snapshot.activity).map(|text| printable(text)));
    let mut top = wrap(head, "", width);
    top.extend(wrap(stalls(snapshot), "", width));

    let workload = |running: &Running, detail: usize| {
        let mut status = progress(running);
        let room = width.saturating_sub(measure_text_width(&status.join(", ")) + 3);
        if let Some(fraction) = running.fraction.filter(|_| room >= BAR_WIDTH) {
            let done = (fraction * BAR_WIDTH as f64) as usize;
            let bar = format!("[{:<BAR_WIDTH$}] ", "=".repeat(done));
            status[1].insert_str(0, &bar);
        }
        let mut lines = wrap(status, "", width);
        for parts in [speed(running), slowest(running)].into_iter().take(detail) {
            lines.extend(wrap(parts, INDENT, width));
        }
        lines
    };
    let mut lines = Vec::new();
    for detail in [2, 1, 0] {
        lines = top.clone();
        lines.extend(running(snapshot).flat_map(|running| workload(running, detail)));
        if lines.len() <= rows {
            return lines;
        }
    }
    let hidden = counted((lines.len() + 1 - rows) as u64, "more line");
    lines.truncate(rows - 1);
    lines.extend(wrap(vec![format!("and {hidden}")], "", width));
    lines
}

/// A line for each running workload, and one for stalls.
pub fn plain(snapshot: &Snapshot) -> Vec<String> {
    let workload = |running| {
        let groups = [[progress(running), speed(running)].concat(), slowest(running)];
        let groups = groups.iter().filter(|parts| !parts.is_empty());
        Vec::from_iter(groups.map(|parts| parts.join(", "))).join("; ")
    };
    let activity = snapshot.activity.as_deref().map(printable);
    let lines = activity.into_iter().chain(running(snapshot).map(workload));
    lines.chain([stalls(snapshot).join(", ")]).filter(|line| !line.is_empty()).collect()
}

/// Lines get rarer as a run goes on, so that a week's log stays short.
pub fn log_period(snapshot: &Snapshot, elapsed: Duration) -> Duration {
    let is_stalled = snapshot.stalled.values().any(|stuck| stuck.elapsed >= SHOWN_STALL);
    let longest = if is_stalled { LOG_PERIOD_IN_A_STALL } else { LONGEST_LOG_PERIOD };
    (elapsed / 30).clamp(SHORTEST_LOG_PERIOD, longest)
}

fn running(snapshot: &Snapshot) -> impl Iterator<Item = &Running> {
    snapshot.workloads.iter().filter_map(|workload| workload.running.as_ref())
}

/// Joins `parts` with commas into as few lines as fit. A part that is too wide alone is cut.
fn wrap(parts: Vec<String>, indent: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for part in parts {
        match lines.last_mut() {
            Some(line) if measure_text_width(line) + 2 + measure_text_width(&part) <= width => {
                *line += &format!(", {part}")
            }
            Some(_) => lines.push(format!("{INDENT}{part}")),
            None => lines.push(format!("{indent}{part}")),
        }
    }
    lines.iter().map(|line| truncate_str(line, width, "…").into()).collect()
}

/// "45s", "3m05s", "2h07m", "6d23h".
fn clock(span: Duration) -> String {
    match span.as_secs_f64().round() as u64 {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 0..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 0..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// The activity, and then its percentage if that is known.
fn progress(running: &Running) -> Vec<String> {
    let mut parts = vec![printable(&running.activity)];
    parts.extend(running.fraction.map(|share| format!("{:.0}%", (share * 100.0).floor())));
    parts.extend(running.is_waiting.then(|| "waiting to start".into()));
    parts.extend(running.left.map(|left| format!("{} left", clock(left))));
    parts.extend(running.left_in_all.map(|left| format!("all rounds end in {}", clock(left))));
    parts
}

fn speed(running: &Running) -> Vec<String> {
    if running.is_ramping_up {
        return vec!["ramping up".into()];
    }
    let mut parts = Vec::new();
    if let Some(Amounts { read_bytes, write_bytes, ops }) = running.rates {
        for (op, rate) in [("write", write_bytes), ("read", read_bytes)] {
            let shown = || format!("{op} {}", Unit::BytesPerSecond.format(rate));
            parts.extend((rate > 0.0).then(shown));
        }
        let is_shown = ops > 0.0 || running.is_timed;
        parts.extend(is_shown.then(|| format!("operations {}", Unit::PerSecond.format(ops))));
    }
    // Between short phases, such as checkpoints, the last ones' latencies are all there is to show.
    let has_current = running.latencies.values().any(|latency| latency.is_current);
    let mut latencies = Vec::from_iter(&running.latencies);
    latencies.retain(|(_, latency)| latency.is_current == has_current);
    let moves_data = |op: Op| matches!(op, Op::Read | Op::Write);
    latencies.sort_by_key(|(_, latency)| {
        let age = (!has_current).then_some(latency.age);
        (latency.op != Op::Write, !moves_data(latency.op), age, Reverse(latency.count))
    });
    let transfers = latencies.iter().filter(|(_, latency)| moves_data(latency.op)).count();
    let when = if has_current { "" } else { "last " };
    for (op, latency) in latencies.into_iter().take(transfers.clamp(1, 2)) {
        parts.push(format!("{when}{op} p99 {}", Unit::Seconds.format(latency.p99)));
    }
    let stall = running.checkpoint_stall.map(|stall| Unit::Seconds.format(stall.as_secs_f64()));
    parts.extend(stall.map(|stall| format!("last stall {stall}")));
    parts
}

/// A node that has finished its part is idle, not slow, so it is only counted.
fn slowest(running: &Running) -> Vec<String> {
    let at_work = Vec::from_iter(running.nodes.iter().filter(|node| !node.has_finished));
    if !running.is_timed || running.nodes.len() < 2 || at_work.is_empty() {
        return Vec::new();
    }
    let Some(all) = running.rates.filter(|all| all.ops > 0.0) else { return Vec::new() };
    let (unit, rate_of): (_, fn(Amounts<f64>) -> f64) = match all.read_bytes + all.write_bytes {
        0.0 => (Unit::PerSecond, |rates| rates.ops),
        _ => (Unit::BytesPerSecond, |rates| rates.read_bytes + rates.write_bytes),
    };
    let rates = at_work.iter().map(|node| (rate_of(node.rates.unwrap_or_default()), &node.name));
    let mut rates = Vec::from_iter(rates);
    rates.sort_by(|a, b| a.0.total_cmp(&b.0));
    let median = rates.len() / 2;
    let named = rates.iter().take(median.clamp(1, NAMED_NODES));
    let mut parts =
        Vec::from_iter(named.map(|(rate, name)| {
            format!("{} {}", shortened(name, LONGEST_NAME), unit.format(*rate))
        }));
    parts[0].insert_str(0, "slowest: ");
    parts.extend((median > 0).then(|| format!("median {}", unit.format(rates[median].0))));
    let (left, nodes) = (grouped(rates.len() as u64), counted(running.nodes.len() as u64, "node"));
    parts.extend((rates.len() < running.nodes.len()).then(|| format!("{left} of {nodes} at work")));
    parts
}

/// The longest first.
fn stalls(snapshot: &Snapshot) -> Vec<String> {
    let mut stalled = Vec::from_iter(&snapshot.stalled);
    stalled.retain(|(_, stuck)| stuck.elapsed >= SHOWN_STALL);
    stalled.sort_by_key(|(_, stuck)| Reverse(stuck.elapsed));
    let named = stalled.iter().take(NAMED_NODES).map(|(node, stuck)| {
        let (node, op) = (shortened(node, LONGEST_NAME), stuck.op.name());
        format!("{node} stalled in {op} for {} s", stuck.elapsed.as_secs())
    });
    let others = stalled.len().saturating_sub(NAMED_NODES) as u64;
    named.chain((others > 0).then(|| format!("and {}", counted(others, "more node")))).collect()
}
