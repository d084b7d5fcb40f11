//! A snapshot of a run in Prometheus's text format. It is written here because `prometheus-client`
//! has no summaries, which is the type for quantiles over a sliding window.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use stallbench_common::text::printable;
use stallbench_coordinator::run::{Amounts, Running, Snapshot, WorkloadSnapshot};
use stallbench_results::result;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A name without its prefix, a type and a help text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Family(&'static str, &'static str, &'static str);

const fn gauge(name: &'static str, help: &'static str) -> Family {
    Family(name, "gauge", help)
}

const fn counter(name: &'static str, help: &'static str) -> Family {
    Family(name, "counter", help)
}

const RUNNING: Family = gauge("running", "1 until the run has ended.");
const LABEL: Family = gauge("run_label", "A label of the run's.");
const POINT: Family = gauge("sweep_point", "1 for the point that a sweep is at.");
const ACTIVE: Family = gauge("workload_running", "1 while the workload runs.");
const PROGRESS: Family = gauge("progress_ratio", "How much of the current phase is done.");
const LEFT: Family = gauge("left_seconds", "The time left of all rounds, or else of the phase.");
const BYTES: Family = counter("bytes_total", "Bytes moved in timed phases.");
const OPS: Family = counter("operations_total", "Operations in timed phases.");
const THROUGHPUT: Family = gauge("throughput_bytes_per_second", "Over the last 5 seconds.");
const RATE: Family = gauge("operations_per_second", "Over the last 5 seconds.");
const LATENCY: Family = Family("latency_seconds", "summary", "All nodes' last 15 seconds.");
const STALLED: Family = gauge("stalled_nodes", "Nodes with an operation older than a second.");
const STALL: Family = gauge("stall_seconds", "The age of the oldest such operation.");
const CHECKPOINT: Family = gauge("checkpoint_stall_seconds", "The stall of the last checkpoint.");
const NODE_BYTES: Family = counter("node_bytes_total", "A node's bytes in timed phases.");
const NODE_OPS: Family = counter("node_operations_total", "A node's operations in timed phases.");
const NODE_THROUGHPUT: Family =
    gauge("node_throughput_bytes_per_second", "Reads and writes over the last 5 seconds.");
const NODE_STALL: Family = gauge("node_stall_seconds", "The age of a node's stalled operation.");

type Labels<'a> = [(&'static str, &'a str)];

#[derive(Default)]
struct Page(BTreeMap<Family, String>);

pub fn render(snapshot: &Snapshot, labels: &result::Labels, is_running: bool) -> String {
    let mut page = Page::default();
    page.add(RUNNING, &[], &[], u8::from(is_running));
    for (key, value) in &labels.0 {
        page.add(LABEL, &[], &[("key", key), ("value", value)], 1);
    }
    snapshot.point.iter().for_each(|point| page.add(POINT, &[], &[("point", point)], 1));
    snapshot.workloads.iter().for_each(|workload| page.add_workload(workload));
    let family = |(Family(name, kind, help), samples)| {
        format!(
            "# HELP stallbench_live_{name} {help}\n# TYPE stallbench_live_{name} {kind}\n{samples}"
        )
    };
    page.0.into_iter().map(family).collect()
}

impl Page {
    fn add(&mut self, family: Family, common: &Labels, own: &Labels, value: impl Display) {
        let label = |(key, text): &(&str, &str)| {
            format!("{key}=\"{}\"", printable(text).replace('\\', "\\\\").replace('"', "\\\""))
        };
        let labels = Vec::from_iter(common.iter().chain(own).map(label)).join(",");
        let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
        let samples = self.0.entry(family).or_default();
        let _ = writeln!(samples, "stallbench_live_{}{labels} {value}", family.0);
    }

    fn add_workload(
        &mut self,
        WorkloadSnapshot { name, side, totals, running }: &WorkloadSnapshot,
    ) {
        let side = side.map(|side| ("side", side));
        let common = &Vec::from_iter([("workload", name.as_str())].into_iter().chain(side));
        self.add(ACTIVE, common, &[], u8::from(running.is_some()));
        for (family, by_op) in [(BYTES, &totals.bytes), (OPS, &totals.ops)] {
            by_op.iter().for_each(|(op, total)| self.add(family, common, &[("op", op)], total));
        }
        for (node, Amounts { read_bytes, write_bytes, ops }) in &totals.nodes {
            for (op, bytes) in [("read", read_bytes), ("write", write_bytes)] {
                self.add(NODE_BYTES, common, &[("node", node), ("op", op)], bytes);
            }
            self.add(NODE_OPS, common, &[("node", node)], ops);
        }
        running.iter().for_each(|running| self.add_running(common, running));
    }

    fn add_running(&mut self, common: &Labels, running: &Running) {
        running.fraction.into_iter().for_each(|share| self.add(PROGRESS, common, &[], share));
        if let Some(left) = running.left_in_all.or(running.left) {
            self.add(LEFT, common, &[], left.as_secs_f64());
        }
        if let Some(stall) = running.checkpoint_stall {
            self.add(CHECKPOINT, common, &[], stall.as_secs_f64());
        }
        // Preparing files is no part of any figure. A rate that is not known yet is left out.
        let timed = |rates| if running.is_timed { rates } else { Some(Amounts::default()) };
        if let Some(Amounts { read_bytes, write_bytes, ops }) = timed(running.rates) {
            self.add(THROUGHPUT, common, &[("op", "read")], read_bytes);
            self.add(THROUGHPUT, common, &[("op", "write")], write_bytes);
            self.add(RATE, common, &[], ops);
        }
        for (op, latency) in &running.latencies {
            let values = [latency.p50, latency.p99, latency.p999, latency.max];
            for (quantile, value) in ["0.5", "0.99", "0.999", "1"].into_iter().zip(values) {
                self.add(LATENCY, common, &[("op", op), ("quantile", quantile)], value);
            }
        }
        let (mut stalled, mut longest) = (0, 0.0f64);
        for node in &running.nodes {
            let name = ("node", node.name.as_str());
            if let Some(Amounts { read_bytes, write_bytes, .. }) = timed(node.rates) {
                self.add(NODE_THROUGHPUT, common, &[name], read_bytes + write_bytes);
            }
            if let Some(stuck) = node.stuck {
                let seconds = stuck.elapsed.as_secs_f64();
                self.add(NODE_STALL, common, &[name, ("op", stuck.op.name())], seconds);
                (stalled, longest) = (stalled + 1, longest.max(seconds));
            }
        }
        self.add(STALLED, common, &[], stalled);
        self.add(STALL, common, &[], longest);
    }
}
