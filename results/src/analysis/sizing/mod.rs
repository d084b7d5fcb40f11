//! What a planned cluster needs of its storage, set against what was measured or offered.

mod idle;
mod supply;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use stallbench_common::metric::Unit;
use stallbench_common::plan::Kind;

pub(crate) use idle::HOURS_A_MONTH;
pub use idle::Idle;
pub(crate) use supply::usable_by;
pub use supply::{Offer, Source, Supply};

use crate::result::{FORMAT, RunResult, Warning, WorkloadResult, code};
use crate::trust::RunRule;
use crate::trust::rules::NearlyFull;

/// In fewer seconds than this, start-up and the servers' buffers weigh on a rate.
const BRIEF: f64 = 10.0;

/// The planned cluster, in base units.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Cluster {
    pub gpus: u64,
    pub gpus_per_node: u64,
    pub read_per_gpu: Option<f64>,
    /// For bursts, as a share of the steady rate.
    pub headroom: f64,
    /// What is read for each open.
    pub file_size: Option<f64>,
    pub checkpoint_size: Option<f64>,
    pub checkpoint_window: Option<f64>,
    /// From one checkpoint's end to the next one's start.
    pub checkpoint_interval: Option<f64>,
    pub retain: u64,
    /// Between checkpoints, if the user knows it.
    pub utilization: Option<f64>,
    pub gpu_hour_price: Option<f64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Sizing {
    pub format: u32,
    pub cluster: Cluster,
    pub nodes: u64,
    /// The epoch that `read_per_gpu` and `file_size` were taken from, where they weren't given.
    pub imitates: Option<String>,
    pub needs: Vec<Need>,
    pub idle: Option<Idle>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    ReadThroughput,
    OpenRate,
    WriteThroughput,
    CheckpointCapacity,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Need {
    pub name: Resource,
    pub unit: Unit,
    pub needed: f64,
    pub supply: Option<Supply>,
    /// Null when there is nothing to set the need against.
    pub verdict: Option<Verdict>,
    /// Null unless the verdict is `covered` or `short`.
    pub shortfall: Option<f64>,
    /// More nodes are planned than there were hosts in the measurement.
    pub projected: bool,
    /// Why a result has no supply for it.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Covered,
    Short,
    /// Nothing shows that it is covered, or that it isn't.
    Unproven,
}

impl Resource {
    pub fn unit(self) -> Unit {
        match self {
            Resource::ReadThroughput | Resource::WriteThroughput => Unit::BytesPerSecond,
            Resource::OpenRate => Unit::PerSecond,
            Resource::CheckpointCapacity => Unit::Bytes,
        }
    }
}

impl Cluster {
    pub fn nodes(&self) -> u64 {
        self.gpus.div_ceil(self.gpus_per_node)
    }

    /// None where an input is missing.
    fn needs(&self, resource: Resource) -> Option<f64> {
        let reading = || Some(self.gpus as f64 * self.read_per_gpu? * (1.0 + self.headroom));
        Some(match resource {
            Resource::ReadThroughput => reading()?,
            Resource::OpenRate => reading()? / self.file_size?,
            Resource::WriteThroughput => self.checkpoint_size? / self.checkpoint_window?,
            // An old checkpoint can go only once the new one is whole.
            Resource::CheckpointCapacity => self.checkpoint_size? * (self.retain as f64 + 1.0),
        })
    }

    /// Takes what wasn't given from the first epoch that has a pace, and names that epoch.
    fn imitate(&mut self, source: &Source) -> Option<String> {
        let Source::Result(result, chosen) = source else { return None };
        let mut workloads = result.workloads.iter().filter(|w| supply::is_chosen(chosen, w));
        let (name, (rate, file_size)) =
            workloads.find_map(|workload| Some((&workload.name, appetite(result, workload)?)))?;
        // A rate of the user's own is of another job, whose files are not these.
        self.read_per_gpu.is_none().then(|| {
            (self.read_per_gpu, self.file_size) = (Some(rate), self.file_size.or(file_size));
            name.clone()
        })
    }
}

/// What one rank of an epoch reads in a second if it never waits, and for each open.
fn appetite(result: &RunResult, workload: &WorkloadResult) -> Option<(f64, Option<f64>)> {
    let Kind::Epoch(spec) = &result.plan.workload(&workload.name)?.kind else { return None };
    let positive = |value: &f64| value.is_finite() && *value > 0.0;
    let bytes_for = |count| Some(workload.value("read_bytes")? / workload.value(count)?);
    let rate = bytes_for("samples")? * spec.batch as f64 / spec.compute.0.as_secs_f64();
    Some((Some(rate).filter(positive)?, bytes_for("open_ops").filter(positive)))
}

pub fn size(mut cluster: Cluster, source: &Source) -> Sizing {
    use Resource::*;
    let imitates = cluster.imitate(source);
    let need = |name| Some(Need::new(name, cluster.needs(name)?, &cluster, source));
    let resources = [ReadThroughput, OpenRate, WriteThroughput, CheckpointCapacity];
    let needs: Vec<_> = resources.into_iter().filter_map(need).collect();
    Sizing {
        format: FORMAT,
        nodes: cluster.nodes(),
        imitates,
        idle: idle::of(&cluster, &needs, source),
        warnings: caveats(&needs, source),
        needs,
        cluster,
    }
}

impl Need {
    fn new(name: Resource, needed: f64, cluster: &Cluster, source: &Source) -> Self {
        let found = source.supply(name, cluster.nodes());
        let (supply, reason) = (found.clone().ok(), found.err().flatten());
        let verdict = match &supply {
            Some(supply) if supply.is_enough_for(needed) => Some(Verdict::Covered),
            Some(supply) if supply.at_least.is_none() && supply.value < needed => {
                Some(Verdict::Short)
            }
            Some(_) => Some(Verdict::Unproven),
            None => reason.as_ref().map(|_| Verdict::Unproven),
        };
        let shortfall = match (verdict, &supply) {
            (Some(Verdict::Covered), _) => Some(0.0),
            (Some(Verdict::Short), Some(supply)) => Some(needed - supply.value),
            _ => None,
        };
        let projected = supply.as_ref().is_some_and(|supply| supply.is_projected(cluster.nodes()));
        Self { name, unit: name.unit(), needed, supply, verdict, shortfall, projected, reason }
    }
}

/// The warnings of the workloads whose figures were used, and those about fill.
fn caveats(needs: &[Need], source: &Source) -> Vec<Warning> {
    let supplies = || needs.iter().filter_map(|need| need.supply.as_ref());
    let mut found = Vec::new();
    if let Source::Result(result, _) = source {
        let is_used =
            |w: &&Warning| w.workload.is_some() && supplies().any(|s| s.workload == w.workload);
        found.extend(result.warnings.iter().filter(is_used).cloned());
        found.extend(NearlyFull.warnings(result));
    }
    let brief = supplies().filter(|supply| supply.timed_for.is_some_and(|time| time < BRIEF));
    found.extend(BTreeSet::from_iter(brief.map(|supply| supply.workload.as_deref())).into_iter().map(|name| {
        let message = format!(
            "it was timed for under {BRIEF} s, so the rate that the storage sustains may be far \
             lower or higher; size from a longer run"
        );
        Warning::new(code::BRIEF_MEASUREMENT, name, message)
    }));
    let mut filesystems = supplies().filter_map(|supply| supply.filesystem.as_ref());
    if let Some(first) = filesystems.next()
        && let Some(other) = filesystems.find(|other| *other != first)
    {
        let message =
            format!("the figures are of both {first} and {other}; choose with --workload");
        found.push(Warning::new(code::SEVERAL_FILESYSTEMS, None, message));
    }
    for Need { needed, supply, .. } in needs.iter().filter(|n| n.verdict == Some(Verdict::Covered))
    {
        if let Some(Supply { value: free, capacity: Some(capacity), .. }) = supply
            && let fill = 1.0 - (free - needed) / capacity
            && fill > NearlyFull::MAX_FILL
        {
            let message = format!(
                "with the checkpoints the target would be {} full, and filesystems slow down as \
                 they fill",
                Unit::Ratio.format(fill)
            );
            found.push(Warning::new(code::WOULD_BE_NEARLY_FULL, None, message));
        }
    }
    found
}
