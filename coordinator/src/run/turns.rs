//! The order in which systems, repeats and workloads take their turns.

use std::time::Duration;

use super::{Halt, Side};
use crate::cluster::Cluster;

/// A result that takes longer than this to save is saved less often, or saving would cost a plan of
/// many short workloads more than they do.
const QUICK_SAVE: Duration = Duration::from_millis(10);

pub async fn measure(cluster: &Cluster, sides: &mut [Side], repeats: u32) -> Result<(), Halt> {
    cluster.set_loss_policy(Default::default());
    if let [a, b] = sides {
        (a.heading, b.heading) = ("side a, ", "side b, ");
    }
    for side in sides.iter_mut() {
        side.resolve(cluster).map_err(|error| Halt::Refused(error.into()))?;
    }
    for side in sides.iter_mut() {
        side.preflight(cluster).await?;
    }
    cluster.set_loss_policy(sides[0].plan().on_lost_node);
    let groups = sides[0].plan().groups();
    let mut next_save = vec![cluster.clock.now(); sides.len()];
    for repeat in 0..repeats {
        for group in &groups {
            // A B, then B A: drift over the run then weighs on both alike.
            for turn in 0..sides.len() {
                let index = (turn + repeat as usize) % sides.len();
                let side = &mut sides[index];
                side.measure(cluster, group, repeat).await?;
                if cluster.clock.now() >= next_save[index] {
                    let began = cluster.clock.now();
                    side.save_meanwhile(cluster);
                    next_save[index] =
                        began + cluster.clock.now().since(began).saturating_sub(QUICK_SAVE) * 10;
                }
            }
        }
    }
    Ok(())
}
