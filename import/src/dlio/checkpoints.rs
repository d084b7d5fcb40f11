//! DLIO's checkpoints, as a `checkpoint` workload. The defaults here are DLIO's.

use std::time::Duration;

use stallbench_common::plan::{KindName, Model};

use super::config::Config;
use super::keys;
use super::state::{self, State};
use super::training::Training;
use crate::ranks::Placement;
use crate::sketch::Table;
use crate::{ImportError, Sketch};

pub struct Checkpoints {
    state: State,
    schedule: Schedule,
    /// Of the ranks that write.
    placement: Placement,
}

enum Schedule {
    Alone { count: u64, interval: Duration, restore: bool },
    EverySteps(u64),
    AfterTraining(u64),
}

impl Checkpoints {
    /// None if the training ends before its first.
    pub fn of(
        config: &Config,
        placement: Placement,
        training: Option<&Training>,
        sketch: &mut Sketch,
    ) -> Result<Option<Self>, ImportError> {
        let schedule = match training {
            None => Some(Schedule::alone(config, sketch)?),
            Some(training) => Schedule::within(config, training, sketch)?,
        };
        let Some(schedule) = schedule else {
            config.warn("workflow.checkpoint", "the training is too short to reach one", sketch);
            return Ok(None);
        };
        config.restrict(&keys::SAVING, sketch)?;
        sketch.note("Every file of a checkpoint is fsynced, and a restore is on another node.");

        let (state, placement) = state::of(config, placement, sketch)?;
        Ok(Some(Self { state, schedule, placement }))
    }

    /// The steps between training's pauses, if it pauses.
    pub fn every(&self) -> Option<u64> {
        match self.schedule {
            Schedule::EverySteps(steps) => Some(steps),
            _ => None,
        }
    }

    pub fn add<'s>(&self, sketch: &'s mut Sketch) -> &'s mut Table {
        let table = sketch.workload("save", KindName::Checkpoint);
        match self.state {
            State::Transformer { .. } if self.placement.per_node.is_none() => {
                if let Some(nodes) = self.placement.nodes {
                    table.count("nodes", nodes);
                }
                table.set("ranks_per_node", "auto").because("the model's ranks, spread evenly");
            }
            _ => self.placement.write(table),
        }
        match self.state {
            State::BytesPerRank(bytes) => drop(table.size("bytes_per_rank", bytes)),
            State::Transformer { shape, subset } => {
                let model = toml::Value::try_from(Model::of(shape));
                table.set("model", model.expect("every count is below 2^63"));
                if subset {
                    table.set("subset", true).because("these ranks write only their own shares");
                }
            }
        }
        match self.schedule {
            Schedule::EverySteps(_) => return table,
            Schedule::AfterTraining(count) => {
                table.count("count", count).because("DLIO writes them between the epochs")
            }
            Schedule::Alone { count, interval, restore } => {
                table.count("count", count).span("interval", interval).set("restore", restore)
            }
        }
        .note("The last two stay on the storage. DLIO keeps all, as `retain` can.")
    }
}

impl Schedule {
    fn alone(config: &Config, sketch: &mut Sketch) -> Result<Self, ImportError> {
        let (write, read) = ("checkpoint.num_checkpoints_write", "checkpoint.num_checkpoints_read");
        let (writes, reads) = (config.count(write)?.unwrap_or(0), config.count(read)?.unwrap_or(0));
        match (writes, reads) {
            (0, 0) => return Err(config.invalid(write, "must be above zero when nothing trains")),
            (0, _) => config.warn(read, "each checkpoint is written before it is read", sketch),
            (_, 0) => {}
            _ if reads == writes => {}
            _ => config.refuse(read, "either every checkpoint is read back, or none", sketch),
        }
        Ok(Self::Alone {
            count: if writes == 0 { reads } else { writes },
            interval: config.seconds("checkpoint.time_between_checkpoints", sketch)?,
            restore: reads > 0,
        })
    }

    fn within(
        config: &Config,
        training: &Training,
        sketch: &mut Sketch,
    ) -> Result<Option<Self>, ImportError> {
        let key = "checkpoint.steps_between_checkpoints";
        let Some(steps) = config.count(key)? else {
            let count = training.occasions(
                "checkpoint.checkpoint_after_epoch",
                "checkpoint.epochs_between_checkpoints",
            )?;
            return Ok((count > 0).then_some(Self::AfterTraining(count)));
        };
        if !(1..=training.most_steps()).contains(&steps) {
            return Ok(None);
        }
        if training.epochs() > 1 {
            config.warn(key, "steps are counted across epochs, and by DLIO anew in each", sketch);
        }
        Ok(Some(Self::EverySteps(steps)))
    }
}
