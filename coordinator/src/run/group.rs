//! One repeat of the workloads that run at the same time, with their events.

use futures_util::future::try_join_all;
use stallbench_common::permutation::derive;
use stallbench_common::plan::{Footprint, KindName, Plan};

use super::Settings;
use super::company::Company;
use super::drill::Drill;
use super::preflight::{Sites, place_named, place_of};
use super::workloads::{Driver, Pauses};
use crate::cluster::{Cluster, Fault};
use crate::merge::Tally;

/// What every workload of a repeat has in common.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    pub cluster: &'a Cluster,
    pub sites: &'a Sites,
    pub plan: &'a Plan,
    pub footprints: &'a [Footprint],
    pub settings: &'a Settings,
    /// Starts each progress line.
    pub heading: &'a str,
    pub nonce: u64,
    pub repeat: u32,
}

impl<'a> Turn<'a> {
    pub fn driver(self, workload: usize, tally: &'a mut Tally, company: Company) -> Driver<'a> {
        let (planned, repeats) = (&self.plan.workloads[workload], self.settings.repeats);
        // An epoch that reads a staged copy finds it where the stage put it.
        let owner =
            planned.staged_by().and_then(|name| self.plan.position(name)).unwrap_or(workload);
        let (name, folder) = (&planned.common.name, &self.plan.workloads[owner].common.name);
        let number = (repeats > 1).then_some(self.repeat + 1);
        let ordinal = number.map(|number| format!(" ({number} of {repeats})")).unwrap_or_default();
        Driver {
            cluster: self.cluster,
            sites: self.sites,
            place: place_of(self.plan, planned),
            other_place: planned.second_target().map(|(_, name)| place_named(self.plan, name)),
            planned,
            footprint: &self.footprints[workload],
            tally,
            // A name is never used twice, so that no client remembers anything about it.
            folder: number.map_or(folder.clone(), |number| format!("{folder}.{number}")),
            label: format!("{}{name}{ordinal}", self.heading),
            seed: self.plan.seed,
            nonce: derive(derive(self.nonce, owner as u64), self.repeat.into()),
            keep: self.settings.keep && self.repeat + 1 == repeats,
            company,
            pauses: Pauses::None,
            first_release: None,
        }
    }

    /// `group` lists workloads in ascending order; `tallies` are those of the whole plan.
    pub async fn run(
        self,
        group: &[usize],
        tallies: &'a mut [Tally],
        drill: &mut Drill,
    ) -> Result<(), Fault> {
        let companies = Company::of(group.len(), &self.cluster.clock);
        let member = |name: &str| group.binary_search(&self.plan.position(name)?).ok();
        let (own, others): (Vec<_>, Vec<_>) =
            tallies.iter_mut().enumerate().partition(|(index, _)| group.contains(index));
        let driver = |((index, tally), company)| self.driver(index, tally, company);
        let mut drivers: Vec<_> = own.into_iter().zip(companies.clone()).map(driver).collect();
        for driver in drivers.iter_mut().filter(|_| group.len() > 1) {
            driver.company.has_neighbours = self.plan.has_neighbours(driver.planned);
        }
        for epoch in 0..drivers.len() {
            if let Some(called) = drivers[epoch].planned.called_checkpoint().and_then(|n| member(n))
            {
                (drivers[epoch].pauses, drivers[called].pauses) = Pauses::pair();
                drivers[epoch].company.partner = Some(called);
                drivers[called].company.partner = Some(epoch);
            }
        }
        for event in &self.plan.events {
            let anchor = event.workload.as_ref().unwrap_or(&self.plan.workloads[0].common.name);
            if let Some(anchor) = member(anchor) {
                let target = self.plan.target_of(drivers[anchor].planned).path.unwrap_or_default();
                drill.schedule(
                    event.clone(),
                    companies[anchor].clone(),
                    target,
                    self.settings.stall_timeout,
                );
                drivers.iter_mut().for_each(|driver| driver.tally.expect_events());
            }
        }

        let measuring = try_join_all(drivers.iter_mut().map(Driver::measure));
        drill.failed.run_until_cancelled(measuring).await.transpose()?;
        // Before any file is removed, since that needs the storage back.
        let (incidents, problems) = drill.wind_up().await;
        if !problems.is_empty() {
            return Err(problems);
        }
        drivers.iter_mut().for_each(|driver| driver.tally.end_repeat(&incidents));
        let groups = self.plan.groups();
        for driver in &mut drivers {
            driver.remove_files(self.plan.last_reader(driver.planned, &groups).is_some()).await?;
        }
        for (index, tally) in
            others.into_iter().filter(|(_, tally)| tally.planned.kind.name() == KindName::Stage)
        {
            if self
                .plan
                .last_reader(&self.plan.workloads[index], &groups)
                .is_some_and(|last| groups[last] == group)
            {
                self.driver(index, tally, companies[0].clone()).remove_copy().await?;
            }
        }
        Ok(())
    }
}
