//! The IO500's score, from the workloads that are named as its phases.

mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use stallbench_common::text::abridge;

use crate::result::{Io500, Io500Phase, RunResult};
use crate::trust::Findings;

/// The IO500's groups of phases. Each has its own rules.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    IorEasy,
    IorHard,
    IorRandom,
    MdtestEasy,
    MdtestHard,
    Find,
}

pub struct Phase {
    pub name: &'static str,
    pub metric: &'static str,
    test: Test,
}

const fn phase(name: &'static str, test: Test, metric: &'static str) -> Phase {
    Phase { name, metric, test }
}

/// In the order in which they run.
pub const PHASES: [Phase; 13] = [
    phase("ior-easy-write", Test::IorEasy, "write_throughput"),
    phase("mdtest-easy-write", Test::MdtestEasy, "create_rate"),
    phase("ior-hard-write", Test::IorHard, "write_throughput"),
    phase("mdtest-hard-write", Test::MdtestHard, "create_rate"),
    phase("find", Test::Find, "list_entry_rate"),
    phase("ior-easy-read", Test::IorEasy, "read_throughput"),
    phase("mdtest-easy-stat", Test::MdtestEasy, "stat_rate"),
    phase("ior-hard-read", Test::IorHard, "read_throughput"),
    phase("mdtest-hard-stat", Test::MdtestHard, "stat_rate"),
    phase("mdtest-easy-delete", Test::MdtestEasy, "remove_rate"),
    phase("mdtest-hard-read", Test::MdtestHard, "open_rate"),
    phase("mdtest-hard-delete", Test::MdtestHard, "remove_rate"),
    phase("ior-rnd4K-easy-read", Test::IorRandom, "read_throughput"),
];

impl Phase {
    fn is_bandwidth(&self) -> bool {
        matches!(self.test, Test::IorEasy | Test::IorHard | Test::IorRandom)
    }

    fn is_scored(&self) -> bool {
        self.test != Test::IorRandom
    }

    /// None if it didn't run to its end. Otherwise also what keeps it from counting in a score.
    fn measure(&self, result: &RunResult) -> Option<(Io500Phase, Vec<String>)> {
        let workload = result.workload(self.name).filter(|workload| workload.complete)?;
        let (unit, size) =
            if self.is_bandwidth() { ("GiB/s", f64::from(1 << 30)) } else { ("kIOPS", 1000.0) };
        let value = workload.value(self.metric)? / size;
        let seconds = workload.rounds().map(|round| round.duration).reduce(f64::min).unwrap_or(0.0);

        let mut reasons = rules::of_phase(result, workload, self.test, value, seconds);
        let findings = Findings::of(result, workload);
        let doubt = findings.against_capacity(self.metric).map(|finding| finding.reason.clone());
        let (scored, valid) = (self.is_scored(), reasons.is_empty() && doubt.is_none());
        reasons.extend(doubt.filter(|_| scored));
        Some((Io500Phase { value, unit: unit.into(), seconds, scored, valid }, reasons))
    }
}

/// None unless the plan has one of the IO500's phases.
pub fn evaluate(result: &RunResult) -> Option<Io500> {
    // A workload of the kind `find` has that name by default.
    PHASES
        .iter()
        .find(|phase| phase.test != Test::Find && result.plan.workload(phase.name).is_some())?;
    let (mut phases, mut by_reason) = (BTreeMap::new(), Vec::<(String, Vec<&str>)>::new());
    for phase in &PHASES {
        let (figures, reasons) = phase.measure(result).unzip();
        phases.extend(figures.map(|figures| (phase.name.to_owned(), figures)));
        for reason in reasons.unwrap_or_else(|| vec!["not measured".into()]) {
            match by_reason.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, names)) => names.push(phase.name),
                None => by_reason.push((reason, vec![phase.name])),
            }
        }
    }
    let mut reasons = rules::of_run(result);
    reasons.extend(by_reason.iter().map(|(why, names)| format!("{}: {why}", abridge(names, 5))));

    let mean_of = |is_bandwidth| {
        let own = PHASES.iter().filter(|p| p.is_scored() && p.is_bandwidth() == is_bandwidth);
        geometric_mean(own.map(|phase| Some(phases.get(phase.name)?.value)))
    };
    let (bandwidth, metadata) = (mean_of(true), mean_of(false));
    let score = geometric_mean([bandwidth, metadata].into_iter());
    Some(Io500 { phases, bandwidth, metadata, score, valid: reasons.is_empty(), reasons })
}

fn geometric_mean(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let logarithms = values.map(|value| Some(value?.ln())).collect::<Option<Vec<_>>>()?;
    Some((logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}
