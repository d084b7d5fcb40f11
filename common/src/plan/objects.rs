//! What a workload must keep to on an object store.

use super::stream::Preparation;
use super::values::{Checked, require};
use super::{Demand, Kind, Pattern, Plan, Stream, StreamOp, Workload};
use crate::dataset::DatasetShape;
use crate::layout::BucketUrl;
use crate::units::Bytes;

/// S3's limits. The largest part, 5 GiB, is beyond any `block_size`.
const SMALLEST_PART: u64 = 5 << 20;
const MOST_PARTS: u64 = 10_000;
const LARGEST_OBJECT: u64 = 5 << 40;

impl Workload {
    /// No file that its `ranks` write is larger. `shape` is that of its dataset, if it has one.
    pub fn largest_file(&self, shape: Option<&DatasetShape>, ranks: u64) -> u64 {
        match &self.kind {
            Kind::Checkpoint(spec) => {
                let differing = if spec.model.is_some() { ranks } else { 1 };
                let shards = (0..differing).flat_map(|rank| spec.shards(rank));
                shards.map(|shard| shard.bytes).max().unwrap_or(0)
            }
            Kind::Epoch(_) | Kind::Stage(_) => shape
                .map_or(0, |shape| shape.largest_sample().saturating_mul(shape.samples_per_file)),
            Kind::Stream(spec) => spec.segment_bytes(),
            Kind::Load(spec) => spec.bytes.0.div_ceil(spec.files),
            Kind::Metadata(spec) => spec.file_size.0,
        }
    }

    /// The fewest whole blocks that S3 takes as a part of an object of `size` bytes.
    pub fn part_size(&self, size: u64) -> u64 {
        size.div_ceil(MOST_PARTS).max(SMALLEST_PART).next_multiple_of(self.common.block_size.0)
    }
}

impl Plan {
    /// The size of a resolved workload's largest timed write to a bucket, if it makes any.
    pub fn put_size(&self, workload: &Workload, demand: &Demand) -> Option<u64> {
        let written = match &workload.kind {
            Kind::Checkpoint(_) => workload.targets().collect(),
            Kind::Stream(spec) if spec.ops.contains(&StreamOp::Write) => {
                vec![&*workload.common.target]
            }
            Kind::Stage(spec) => vec![&*spec.to],
            Kind::Stream(_) | Kind::Epoch(_) | Kind::Load(_) | Kind::Metadata(_) => Vec::new(),
        };
        written.into_iter().any(|name| self.target(name).is_bucket()).then(|| {
            let largest = workload.largest_file(demand.shape.as_ref(), demand.ranks);
            workload.part_size(largest).min(largest)
        })
    }
}

/// `workload` is resolved, and does I/O in a bucket.
pub(super) fn check(workload: &Workload, demand: &Demand) -> Checked {
    require(
        !matches!(workload.kind, Kind::Metadata(_)),
        "kind",
        "= \"metadata\" needs folders and renames, which a bucket lacks; give it a filesystem as \
         its `target`, or measure small objects with an `epoch`",
    )?;
    require(
        !workload.common.direct,
        "direct",
        "has no meaning in a bucket, whose reads meet no cache on the client; leave it out",
    )?;
    require(
        !workload.uses_shared_file(),
        "layout",
        "= \"shared-file\" can't be written to a bucket, where one node writes each object; use \
         \"file-per-rank\"",
    )?;
    if let Kind::Stream(spec) = &workload.kind {
        check_stream(spec)?;
    }
    let largest = workload.largest_file(demand.shape.as_ref(), demand.ranks);
    require(
        largest <= LARGEST_OBJECT,
        "target",
        format_args!(
            "is a bucket, whose objects hold at most 5 TiB, not {}; use more ranks or files",
            Bytes(largest)
        ),
    )?;
    let part = workload.part_size(largest).min(largest);
    let uploaders = if matches!(workload.kind, Kind::Epoch(_) | Kind::Load(_)) {
        0
    } else {
        demand.threads_per_node
    };
    require(
        demand
            .client_memory
            .is_none_or(|memory| uploaders * part < memory / demand.nodes.len().max(1) as u64),
        "target",
        format_args!(
            "is a bucket, and a part of {} for each of a node's {uploaders} threads is more than \
             its RAM; use fewer threads",
            Bytes(part)
        ),
    )
}

fn check_stream(spec: &Stream) -> Checked {
    let writes = |ops: &[StreamOp]| ops.contains(&StreamOp::Write);
    require(
        !spec.ops.contains(&StreamOp::Mixed),
        "ops",
        "can't have \"mixed\" in a bucket, where no part of an object can be rewritten; run a \
         stream that writes `alongside` one that reads",
    )?;
    require(
        spec.pattern == Pattern::Sequential || !writes(&spec.ops),
        "pattern",
        "= \"random\" can only read in a bucket, where objects are written whole; set `ops = \
         [\"read\"]`",
    )?;
    for (key, given) in [
        ("segments", spec.segments > 1),
        ("offset", spec.offset.0 > 0),
        ("rank_stride", spec.rank_stride.is_some()),
        ("fsync_every", spec.fsync_every.is_some()),
        ("prepare", matches!(spec.prepare, Preparation::Create | Preparation::Allocate)),
    ] {
        require(!given, key, "has no meaning in a bucket; leave it out")?;
    }
    if !writes(&spec.ops) {
        return Ok(());
    }
    let is_timed = spec.time_limit().is_some();
    require(
        !is_timed || !writes(&spec.ops[1..]),
        "ops",
        "can have \"write\" only as its first entry in a bucket when there is a time limit, which \
         would leave a rewritten object unfinished; make it two workloads",
    )?;
    [
        ("write_sizes", !spec.write_sizes.is_empty()),
        ("read_sizes", !spec.read_sizes.is_empty()),
        ("volume_per_rank", spec.volume_per_rank.is_some()),
        ("files_per_rank", is_timed && spec.files_per_rank > 1),
        ("prepare", is_timed && spec.fills()),
    ]
    .into_iter()
    .try_for_each(|(key, given)| {
        let reason = "can't go with this \"write\" in a bucket, where objects are written whole \
                      and in equal parts; leave it out, or only read";
        require(!given, key, reason)
    })
}

/// Why `url`, which starts with `s3://`, can't be a target.
pub fn check_url(url: &str) -> Result<(), String> {
    BucketUrl::parse(url).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Common, Load};
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn parts_keep_to_the_limits_of_s3(block in 1..=1u64 << 30, shift in 0..30u32, size in 1..=5u64 << 40) {
            let block_size = Bytes((block >> shift).max(1));
            let workload = Workload { common: Common { block_size, ..Common::default() }, kind: Kind::Load(Load::default()) };
            let part = workload.part_size(size);
            prop_assert!((5 << 20..=5 << 30).contains(&part) && size.div_ceil(part) <= 10_000);
            prop_assert!(part.is_multiple_of(block_size.0));
        }
    }
}
