//! Fits a step that writes to a bucket to S3's limits on parts.

use stallbench_common::job::{NodeAssignment, WorkloadTask};
use stallbench_common::place::Place;

use crate::storage::Uploading;

/// Makes the blocks of such a step as large as a part, so that each write is one request.
pub fn fit_to_parts(
    task: &mut WorkloadTask,
    place: &Place,
    assignment: &NodeAssignment,
) -> Option<Uploading> {
    if place.bucket_url().is_none() || !task.workload.kind.writes_in(&task.step) {
        return None;
    }
    let ranks = u64::from(assignment.nodes) * task.workload.common.ranks_per_node();
    let largest = task.workload.largest_file(task.shape.as_ref(), ranks);
    let part_size = task.workload.part_size(largest);
    let may_end_early = task.workload.may_stop_mid_file();
    let block_size = std::mem::replace(&mut task.workload.common.block_size.0, part_size);
    Some(Uploading { block_size, part_size, usual_size: largest, may_end_early })
}
