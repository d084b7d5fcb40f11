//! The steps of one epoch: when each starts, when training pauses, and where the time went.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use stallbench_common::clock::ClusterTime;
use stallbench_common::histogram::{EXACT, Histogram};
use stallbench_common::metric::{CONTENDED, QUIET};
use stallbench_common::plan::Epoch;
use tokio::sync::oneshot;

use super::Driver;
use super::pauses::{Pause, Pauses};
use super::timed::Timing;
use crate::merge::{Figure, Figures};
use crate::run::company::Company;

/// Steps start at `start[k] = max(start[k - 1] + compute, latest ready[k])`, or after a checkpoint.
pub struct StepBarrier<'a> {
    spec: &'a Epoch,
    /// Fewer than planned, once the deadline has cut the epoch short.
    steps: u64,
    deadline: Option<ClusterTime>,
    /// The steps of earlier epochs, which count towards the next checkpoint.
    steps_before: u64,
    pauses: &'a Pauses,
    company: Company,
    first_start: ClusterTime,
    /// The latest step that has a start.
    latest: Option<(u64, ClusterTime)>,
    /// The checkpoint before the next barrier, until it is over, and after.
    awaited: Option<oneshot::Receiver<Pause>>,
    pause: Option<Pause>,
    stalls: Histogram,
    checkpoint_stall: Duration,
    /// The most of a pause that can be the harness's, and the sum of what was. That is not lost time.
    allowance: Duration,
    harness_time: Duration,
    /// Stretches that lie ahead, where others' bursts are not known yet; true for compute.
    unsorted: VecDeque<(Range<ClusterTime>, bool)>,
    /// Compute time and elapsed time.
    contended: [Duration; 2],
    quiet: [Duration; 2],
}

/// How an epoch went.
pub struct Course {
    pub steps: u64,
    pub seconds: f64,
}

impl Timing for StepBarrier<'_> {
    fn agree(&mut self, step: u64, latest_ready: i64) -> Option<i64> {
        if self.awaited.is_some() || step >= self.steps {
            return None;
        }
        let mut start = ClusterTime(latest_ready);
        match self.advance_to(step) {
            None => self.first_start = start,
            Some(unstalled) => {
                self.stalls.record(start.since(unstalled).as_nanos() as u64, 1);
                start = start.max(unstalled);
                self.note(unstalled..start, false);
            }
        }
        self.latest = Some((step, start));
        if self.deadline.is_some_and(|deadline| start + self.spec.compute.0 >= deadline) {
            self.steps = step + 1;
        }
        self.call_for_checkpoint(step, start);
        Some(start.0)
    }

    async fn changed(&mut self) {
        if let Some(awaited) = &mut self.awaited
            && let Ok(pause) = awaited.await
        {
            (self.awaited, self.pause) = (None, Some(pause));
            return;
        }
        std::future::pending().await
    }

    /// A rank is done when its last step has computed.
    fn bounds(&self, release: ClusterTime) -> Range<Duration> {
        let end = self.latest.map_or(release, |(_, start)| start + self.spec.compute.0);
        Duration::ZERO..end.since(release)
    }
}

impl<'a> StepBarrier<'a> {
    pub fn new(
        driver: &Driver,
        spec: &'a Epoch,
        steps: u64,
        index: u64,
        pauses: &'a Pauses,
    ) -> Self {
        Self {
            spec,
            steps,
            deadline: driver.deadline(),
            steps_before: index * steps,
            pauses,
            company: driver.company.clone(),
            first_start: driver.now(),
            latest: None,
            awaited: None,
            pause: None,
            stalls: Histogram::default(),
            checkpoint_stall: Duration::ZERO,
            allowance: driver.cluster.allowance(),
            harness_time: Duration::ZERO,
            unsorted: VecDeque::new(),
            contended: Default::default(),
            quiet: Default::default(),
        }
    }

    /// Accounts for the compute and the pause before `step`, and returns their end.
    fn advance_to(&mut self, step: u64) -> Option<ClusterTime> {
        let (earlier, start) = self.latest?;
        let computed = start + self.spec.compute.0 * (step - earlier) as u32;
        // Utilization leaves the first step out.
        self.note(start.max(self.first_start + self.spec.compute.0)..computed, true);
        let Some(Pause { resume, stall }) = self.pause.take() else { return Some(computed) };
        let paused = resume.since(computed).max(stall);
        self.checkpoint_stall += stall;
        let excused = (paused - stall).min(self.allowance);
        self.harness_time += excused;
        self.note(computed + excused..computed + paused, false);
        Some(computed + paused)
    }

    /// Calls as soon as the time is known, so that the checkpoint is ready when training stops.
    fn call_for_checkpoint(&mut self, step: u64, start: ClusterTime) {
        let Some(every) = self.spec.checkpoint_every else { return };
        let next = match step + 1 == self.steps {
            true => self.steps,
            false => (step + 1).next_multiple_of(self.spec.sync_every).min(self.steps - 1),
        };
        if (self.steps_before + next) / every > (self.steps_before + step) / every {
            self.awaited =
                Some(self.pauses.call(start + self.spec.compute.0 * (next - step) as u32));
        }
    }

    fn note(&mut self, stretch: Range<ClusterTime>, is_compute: bool) {
        if self.company.has_neighbours && !stretch.is_empty() {
            self.unsorted.push_back((stretch, is_compute));
            self.sort_until(self.company.clock.now());
        }
    }

    fn sort_until(&mut self, known: ClusterTime) {
        while let Some((stretch, is_compute)) =
            self.unsorted.front().filter(|s| s.0.end <= known).cloned()
        {
            self.unsorted.pop_front();
            let covered = self.company.bursts_of_others(stretch.start).cover(stretch.clone());
            let free = stretch.end.since(stretch.start) - covered;
            for ([compute, elapsed], part) in
                [(&mut self.contended, covered), (&mut self.quiet, free)]
            {
                *compute += part * u32::from(is_compute);
                *elapsed += part;
            }
        }
    }

    /// Waits until the last step has computed, and any checkpoint after it is taken. None for an
    /// epoch without compute.
    pub async fn finish(
        mut self,
        release: ClusterTime,
        figures: &mut Figures<EXACT>,
    ) -> Option<Course> {
        if self.awaited.is_some() {
            self.changed().await;
        }
        let end = self.advance_to(self.steps)?;
        self.company.clock.sleep_until(end).await;
        self.sort_until(end);

        let compute = self.spec.compute.0.as_secs_f64();
        let whole = (end.since(release) - self.harness_time).as_secs_f64();
        let first_step = self.first_start.since(release).as_secs_f64();
        let lost = |of: f64, steps: u64| (of - compute * steps as f64).max(0.0);
        figures.add_time("first_step", first_step);
        figures.add("lost_fraction", Figure::Ratio(lost(whole, self.steps), whole));
        if self.spec.checkpoint.is_some() {
            figures.add("checkpoint_stall_total", Figure::Sum(self.checkpoint_stall.as_secs_f64()));
        }
        if self.steps > 1 {
            // From the end of the first step to the end of the last.
            let elapsed = end.since(self.first_start + self.spec.compute.0) - self.harness_time;
            let computing = self.spec.compute.0.as_nanos() * u128::from(self.steps - 1);
            let [computing, elapsed] =
                [computing, elapsed.as_nanos()].map(|nanos| nanos as f64 / 1e9);
            figures.add("utilization", Figure::Ratio(computing, elapsed));
            figures.add("stall_total", Figure::Sum(elapsed - computing));
            figures.latencies.insert("step_stall".into(), self.stalls);
            for (prefix, times) in [(CONTENDED, self.contended), (QUIET, self.quiet)] {
                let [computing, elapsed] = times.map(|time| time.as_secs_f64());
                figures.add(&format!("{prefix}utilization"), Figure::Ratio(computing, elapsed));
            }
        }
        Some(Course { steps: self.steps, seconds: whole })
    }
}
