//! One resource that the cluster needs, and whether the storage covers it.

use schemars::JsonSchema;
use serde::Serialize;
use stallbench_common::metric::Unit;

use super::cluster::{Cluster, Resource};
use super::supply::{Source, Supply};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Need {
    pub name: Resource,
    pub unit: Unit,
    pub needed: f64,
    pub supply: Option<Supply>,
    /// Null if there is no measurement or offer to compare the need with.
    pub verdict: Option<Verdict>,
    /// Null unless the verdict is `covered` or `short`.
    pub shortfall: Option<f64>,
    /// More nodes are planned than there were hosts in the measurement.
    pub projected: bool,
    /// Why the result gives no supply for this need.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Covered,
    Short,
    /// The figures show neither that the need is covered nor that it isn't.
    Unproven,
}

impl Need {
    pub(super) fn new(name: Resource, needed: f64, cluster: &Cluster, source: &Source) -> Self {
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
