//! The nodes' CPUs were used up, or were short enough to cast doubt on other causes.

use std::collections::{BTreeMap, HashMap};

use super::lag::{self, Lag};
use super::phase::{Phase, io_time, percent};
use crate::result::{Bottleneck, Cause, NodeUsage};
use crate::trust::rules::ClientLimited;

/// CPUs that are this busy delay whatever wakes up on them.
const BUSY: f64 = 0.8;
/// The share of their time for which workers may lack a CPU without any doubt.
const HARMLESS_WAIT: f64 = 0.1;

pub const ADVICE: &str = "Give the agents more CPUs that nothing else uses, or use more nodes or larger transfers. The storage may be faster.";

/// By the node's position, the evidence in words.
pub struct CpuLoad {
    used_up: BTreeMap<usize, String>,
    /// It includes the nodes of `used_up`.
    short: BTreeMap<usize, String>,
    nodes: usize,
}

impl CpuLoad {
    pub fn of(phase: &Phase) -> Self {
        let all = phase.subject.result.nodes.iter();
        let hosts: HashMap<_, _> = all.map(|node| (&node.name, &node.host)).collect();
        let host = |position: usize| hosts.get(&phase.name_of(position)).copied();
        let kernel = |position: usize| host(position).map(|host| &host.boot_id);
        // Agents on one host use the same CPUs, and perhaps the same daemon.
        let mut clients = HashMap::<_, (f64, f64)>::new();
        for (position, node) in phase.nodes() {
            let (agents, daemon) = clients.entry(kernel(position)).or_default();
            (*agents, *daemon) = (*agents + node.cpu.agent, daemon.max(node.cpu.daemon));
        }
        let mut load =
            Self { used_up: BTreeMap::new(), short: BTreeMap::new(), nodes: phase.count() };
        for (position, node) in phase.nodes() {
            let together = (!phase.took_turns()).then(|| clients[&kernel(position)]);
            let clients = together.unwrap_or((node.cpu.agent, node.cpu.daemon));
            let used_up = used_up(node, host(position).map_or(0, |host| host.cpus), clients);
            load.short.extend(used_up.clone().or_else(|| short(node)).map(|why| (position, why)));
            load.used_up.extend(used_up.map(|why| (position, why)));
        }
        load
    }

    pub fn is_mostly_short(&self) -> bool {
        2 * self.short.len() >= self.nodes
    }

    pub fn check(&self, phase: &Phase, lags: &[Lag]) -> Option<Bottleneck> {
        let Some(worst) = lags.first() else {
            let (node, why) = self.used_up.first_key_value()?;
            let count = format!("{} of {} nodes", self.used_up.len(), self.nodes);
            let evidence = format!("CPUs ran out on {count}: on {}, {why}.", phase.name_of(*node));
            let is_general = 2 * self.used_up.len() > self.nodes;
            return is_general.then(|| Bottleneck::new(Cause::ClientCpu, evidence, ADVICE));
        };
        let why = self.short.get(&worst.node)?;
        let (lagging, name) = (lag::describe(phase, lags), phase.name_of(worst.node));
        let evidence = format!("{lagging} On {name}, {why}.");
        let starved = lags.iter().filter(|lag| self.used_up.contains_key(&lag.node));
        if self.used_up.contains_key(&worst.node) {
            let nodes = starved.map(|lag| phase.name_of(lag.node)).collect();
            return Some(Bottleneck {
                nodes,
                ..Bottleneck::new(Cause::ClientCpu, evidence, ADVICE)
            });
        }
        // On a cluster that is busy throughout, only a lag that no scheduler explains is listed.
        let usage = &phase.usage.nodes[worst.node];
        (!self.is_mostly_short() || waiting(usage) > HARMLESS_WAIT)
            .then(|| doubt(&[Cause::SlowNodes], evidence))
    }

    /// A cause that is found by ruling out the others doesn't stand where CPUs were short.
    pub fn qualify(&self, phase: &Phase, found: Bottleneck) -> Bottleneck {
        let first = self.short.values().next().filter(|_| self.is_mostly_short());
        let Some(why) = first else { return found };
        let others =
            if found.cause == Cause::Unknown { found.candidates } else { vec![found.cause] };
        let lags = !lag::find(&phase.usage.nodes).is_empty();
        let others = Vec::from_iter(lags.then_some(Cause::SlowNodes).into_iter().chain(others));
        doubt(&others, format!("{} But {why}.", found.evidence))
    }
}

fn doubt(others: &[Cause], evidence: String) -> Bottleneck {
    let advice = "Run it again on nodes that are otherwise idle, or with more CPUs.";
    Bottleneck::unknown(&[others, &[Cause::ClientCpu]].concat(), evidence, advice)
}

fn busy_time(node: &NodeUsage) -> f64 {
    io_time(&node.workers) + node.workers.harness_time
}

fn waiting(node: &NodeUsage) -> f64 {
    (node.workers.cpu_wait / busy_time(node)).min(1.0)
}

/// The share of all its CPUs' time. Their ticks are too coarse for a very short phase.
fn of_capacity(node: &NodeUsage, time: f64) -> f64 {
    if node.cpu.seconds >= 0.1 { (time / node.cpu.capacity).min(1.0) } else { 0.0 }
}

/// `clients` is the CPU time of all agents on the node's host, and of their daemon.
fn used_up(node: &NodeUsage, cpus: u32, (agents, daemon): (f64, f64)) -> Option<String> {
    const SATURATED: f64 = ClientLimited::SATURATED;
    let (cpu, wait) = (node.cpu, waiting(node));
    let of_allowance = node.workers.cpu_time / (f64::from(cpus) * node.link_seconds);
    let running = node.workers.cpu_time / busy_time(node);
    let [agents, daemon, interrupts, busy] =
        [agents, daemon, cpu.interrupts, cpu.busy].map(|time| of_capacity(node, time));
    // Without a reading of the host, the workers' clock may not be the one that CPU time is on.
    if cpu.seconds == 0.0 {
        None
    } else if wait > ClientLimited::WAIT_MATTERS {
        Some(format!("workers waited for a CPU for {} of their time", percent(wait)))
    } else if of_allowance > SATURATED || running + wait > SATURATED {
        Some(format!("workers were computing for {} of their time", percent(running.min(1.0))))
    } else if busy > SATURATED && agents + daemon + interrupts > BUSY {
        let [agents, daemon, interrupts] = [agents, daemon, interrupts].map(percent);
        Some(format!(
            "agents took {agents} of the CPUs, the filesystem's daemon {daemon} and interrupts {interrupts}"
        ))
    } else if cpu.seconds >= 0.1 && cpu.busiest_interrupts > SATURATED * cpu.seconds {
        Some("one CPU did nothing but handle interrupts".into())
    } else {
        None
    }
}

fn short(node: &NodeUsage) -> Option<String> {
    let (cpu, wait) = (node.cpu, waiting(node));
    let (busy, stolen) = (of_capacity(node, cpu.busy), of_capacity(node, cpu.stolen));
    if cpu.seconds == 0.0 {
        None
    } else if wait > HARMLESS_WAIT {
        Some(format!("workers waited for a CPU for {} of their time", percent(wait)))
    } else if busy > BUSY {
        Some(format!("the CPUs were {} busy", percent(busy)))
    } else if stolen > 2.0 * HARMLESS_WAIT {
        Some(format!("the hypervisor took {} of the CPUs' time", percent(stolen)))
    } else if cpu.busiest_daemon_thread > BUSY * cpu.seconds {
        // It may only be polling.
        Some("a thread of the filesystem's daemon ran nearly all the time".into())
    } else if cpu.daemon_wait > ClientLimited::WAIT_MATTERS * busy_time(node).max(cpu.seconds) {
        Some("the filesystem's daemon often waited for a CPU".into())
    } else {
        None
    }
}
