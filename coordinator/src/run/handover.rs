//! What a workload leaves for the later ones that name it in `files_of`.

use stallbench_common::plan::Workload;

/// The files that a workload has left, and which clients have met them since.
#[derive(Clone)]
pub struct Handover {
    pub writer: Workload,
    pub folder: String,
    /// How many blocks or files each rank wrote, by the position of its node. Empty for a stream
    /// without a time limit.
    pub extents: Vec<Vec<u64>>,
    /// How often the files have moved on to other clients.
    pub turn: usize,
    /// A search has had them, on the clients of the last cold turn.
    pub is_searched: bool,
}
