//! What a resolved workload needs of a mount. Preflight compares it with what the mount can do.

use super::kinds::{Checkpoint, Commit, Kind, MetadataOp, Preparation, Stream, StreamOp};
use super::{Common, IoEngine, Pattern, Workload};
use crate::capabilities::FileOperation;
use crate::dataset::DatasetShape;

pub struct Demand {
    pub operation: FileOperation,
    /// The change to the plan that does without it.
    pub remedy: &'static str,
}

/// Each row is a condition, the operations that it needs, and a remedy.
fn demands<const N: usize>(rows: [(bool, &[FileOperation], &'static str); N]) -> Vec<Demand> {
    let applying = rows.into_iter().filter(|(applies, ..)| *applies);
    applying
        .flat_map(|(_, needed, remedy)| {
            needed.iter().map(move |&operation| Demand { operation, remedy })
        })
        .collect()
}

impl Workload {
    /// The operations that it can't do without.
    pub fn demands(&self, ranks: u64) -> Vec<Demand> {
        let of_writers = self
            .single_writer_remedies(ranks)
            .into_iter()
            .flat_map(|remedy| demands([(true, &FileOperation::SEVERAL_WRITERS, remedy)]));
        of_writers.chain(self.demands_of_kind()).collect()
    }

    fn demands_of_kind(&self) -> Vec<Demand> {
        use FileOperation::*;
        let (maps, unmapped) = (self.common.engine == IoEngine::Mmap, "set `engine = \"syscall\"`");
        match &self.kind {
            Kind::Checkpoint(spec) => demands([
                (spec.commit == Some(Commit::Rename), &[FolderRename], "set `commit = \"marker\"`"),
                (spec.commit == Some(Commit::Metadata), &[FileRename], "set `commit = \"marker\"`"),
            ]),
            Kind::Stream(spec) => {
                let any_writes = |ops: &[StreamOp]| ops.iter().any(|op| *op != StreamOp::Read);
                let writes = any_writes(&spec.ops);
                let starts_late = spec.offset.0 > 0 || spec.rank_stride.is_some_and(|s| s.0 > 0);
                demands([
                    (
                        spec.ops[0] == StreamOp::Mixed || any_writes(&spec.ops[1..]),
                        &[Rewrite],
                        "set `ops = [\"write\", \"read\"]`",
                    ),
                    (
                        writes && spec.loops(),
                        &[Rewrite],
                        "write once, without `duration` or `volume_per_rank`",
                    ),
                    (
                        writes && spec.prepare != Preparation::None,
                        &[Rewrite],
                        "leave out `prepare`",
                    ),
                    (
                        writes && spec.pattern == Pattern::Random,
                        &[UnorderedWrite],
                        "set `pattern = \"sequential\"`",
                    ),
                    (writes && spec.queue_depth > 1, &[UnorderedWrite], "set `queue_depth = 1`"),
                    (maps, &[MapShared], unmapped),
                    (writes && maps, &[Rewrite, UnorderedWrite], unmapped),
                    (starts_late, &[UnorderedWrite], "leave out `offset` and `rank_stride`"),
                    (
                        writes && spec.fsync_every.is_some(),
                        &[WriteAfterSync],
                        "leave out `fsync_every`",
                    ),
                ])
            }
            Kind::Metadata(spec) => {
                let (renames, remedy) =
                    (spec.ops.contains(&MetadataOp::Rename), "list `ops` without \"rename\"");
                demands([
                    (renames && spec.files_per_rank > 0, &[FileRename], remedy),
                    (renames && spec.folders_per_rank > 0, &[FolderRename], remedy),
                ])
            }
            Kind::KvCache(spec) => demands([(spec.rename, &[FileRename], "set `rename = false`")]),
            // Without `checks`, it leaves out what the mount can't do.
            Kind::Coherence(spec) => (spec.checks.iter().flatten())
                .flat_map(|check| demands([(true, check.needs(), "leave out `checks`")]))
                .collect(),
            Kind::Epoch(_) => demands([(maps, &[MapShared], unmapped)]),
            Kind::Load(_) | Kind::Stage(_) | Kind::Startup(_) | Kind::Find(_) => Vec::new(),
        }
    }

    /// Preparing a file counts as writing it.
    fn ranks_write_one_file(&self, ranks: u64) -> bool {
        let has_one_writer = matches!(&self.kind, Kind::Stream(spec)
            if spec.overlaps() && spec.ops.iter().all(|op| *op == StreamOp::Read));
        self.uses_shared_file() && ranks > 1 && !has_one_writer
    }

    /// The changes to the plan that leave each file with one writer. Empty if that is so already.
    pub fn single_writer_remedies(&self, ranks: u64) -> Vec<&'static str> {
        let has_writers = matches!(&self.kind, Kind::Checkpoint(spec) if spec.writers > 1);
        let shared = self.ranks_write_one_file(ranks).then_some("set `layout = \"file-per-rank\"`");
        shared.into_iter().chain(has_writers.then_some("set `writers = 1`")).collect()
    }

    /// The sizes of its transfers, ascending.
    pub fn transfer_sizes(&self) -> Vec<u64> {
        match &self.kind {
            Kind::Stream(spec) => {
                spec.block_sizes(&self.common).iter().map(|size| size.0).collect()
            }
            _ => vec![self.common.block_size.0],
        }
    }

    /// True if it uses io_uring on the nodes that allow it.
    pub fn uses_io_uring(&self) -> bool {
        matches!(&self.kind, Kind::Stream(spec) if spec.may_use_io_uring(&self.common))
    }

    /// The sizes and offsets that direct I/O can't pad, each with its name for a message.
    pub fn aligned_values(&self) -> Vec<(&'static str, u64)> {
        let block = self.common.block_size.0;
        let name = |size| {
            if size == block { "`block_size`" } else { "each of `read_sizes` and `write_sizes`" }
        };
        let mut values =
            Vec::from_iter(self.transfer_sizes().into_iter().map(|size| (name(size), size)));
        match &self.kind {
            Kind::Stream(spec) => {
                values.push(("`offset`", spec.offset.0));
                values.extend(spec.rank_stride.map(|stride| ("`rank_stride`", stride.0)));
                if self.uses_shared_file() || spec.segments > 1 {
                    values.push(("each segment of `bytes_per_rank`", spec.segment_bytes()));
                }
            }
            Kind::Checkpoint(spec) if self.uses_shared_file() => {
                values.push(("`bytes_per_rank`", spec.rank_bytes(0)))
            }
            _ => {}
        }
        values
    }

    /// The length of the longest file that its `ranks` make, holes included.
    pub fn longest_file(&self, shape: Option<&DatasetShape>, ranks: u64) -> u64 {
        match &self.kind {
            Kind::Checkpoint(spec) if self.uses_shared_file() => spec.bytes_below(ranks),
            Kind::Stream(spec) => {
                let own = spec.region_bytes() / spec.files_per_rank;
                let others = match spec.rank_stride {
                    Some(stride) => stride.0,
                    None if self.uses_shared_file() => own,
                    None => 0,
                };
                others.saturating_mul(ranks.saturating_sub(1)).saturating_add(spec.offset.0 + own)
            }
            _ => self.largest_file(shape, ranks),
        }
    }

    /// If two of its `nodes` write to one page of a shared file through their caches, the keys and
    /// values with which they would not.
    pub fn shared_page(&self, nodes: u64, page: u64) -> Option<Vec<(&'static str, String)>> {
        if !self.uses_shared_file() || self.common.direct || nodes < 2 {
            return None;
        }
        // Among uneven nodes, any rank is taken to be the last of its node.
        let (nodes, ranks) = match self.common.has_uneven_ranks() {
            true => (self.common.ranks(nodes), 1),
            false => (nodes, self.common.ranks_per_node()),
        };
        let sizes = match &self.kind {
            Kind::Checkpoint(spec) => spec.shared_page(nodes, ranks, page)?,
            Kind::Stream(spec) => spec.shared_page(&self.common, nodes, ranks, page)?,
            _ => return None,
        };
        Some(match sizes.is_empty() {
            true => vec![("layout", "file-per-rank".into())],
            false => sizes.into_iter().map(|(key, bytes)| (key, bytes.to_string())).collect(),
        })
    }
}

/// Keys with sizes of whole pages. Empty if no change of sizes helps.
type WholePages = Vec<(&'static str, u64)>;

impl Checkpoint {
    fn shared_page(&self, nodes: u64, ranks: u64, page: u64) -> Option<WholePages> {
        let node_bytes = |node: u64| {
            (node * ranks..(node + 1) * ranks).map(|rank| self.rank_bytes(rank) % page).sum::<u64>()
        };
        (0..nodes - 1).find(|node| !node_bytes(*node).is_multiple_of(page))?;
        let given = self.bytes_per_rank.filter(|_| self.scale == 1.0);
        Some(Vec::from_iter(given.map(|bytes| ("bytes_per_rank", bytes.0.next_multiple_of(page)))))
    }
}

impl Stream {
    /// False if it opens or syncs files between transfers. That would stall io_uring's only thread,
    /// and add to the latency of every transfer in flight.
    pub fn may_use_io_uring(&self, common: &Common) -> bool {
        self.queue_depth > 1
            && common.gpu.is_none()
            && self.files_open() == self.files_per_rank
            && self.fsync_every.is_none()
    }

    fn shared_page(
        &self,
        common: &Common,
        nodes: u64,
        ranks: u64,
        page: u64,
    ) -> Option<WholePages> {
        let (segment, block) = (self.segment_bytes(), common.block_size.0);
        let is_shared = if self.overlaps() {
            // One rank fills the file for reads. Writes meet at the edges of any block.
            let mut edges = self.block_sizes(common).into_iter().chain([self.offset]);
            self.ops.iter().any(|op| *op != StreamOp::Read)
                && edges.any(|edge| !edge.0.is_multiple_of(page))
        } else {
            let stride = self.rank_stride.map_or(segment, |stride| stride.0);
            // The nodes' stretches are evenly spaced, so later segments bring nothing new.
            (1..nodes.saturating_mul(self.segments).min(nodes + 2)).any(|stretch| {
                let first =
                    u128::from(self.offset.0) + u128::from(stride) * u128::from(stretch * ranks);
                (first - u128::from(stride - segment) - 1) / u128::from(page)
                    == first / u128::from(page)
            })
        };
        let has_size_lists = !self.read_sizes.is_empty() || !self.write_sizes.is_empty();
        if !is_shared || has_size_lists {
            return is_shared.then(Vec::new);
        }
        let pieces = self.segments * self.files_per_rank;
        let keys = [
            ("block_size", if block == segment || self.overlaps() { block } else { 0 }, 1),
            ("bytes_per_rank", segment, pieces),
            ("offset", self.offset.0, 1),
            ("rank_stride", self.rank_stride.unwrap_or_default().0, 1),
        ];
        let odd = keys.into_iter().filter(|(_, bytes, _)| !bytes.is_multiple_of(page));
        Some(
            odd.map(|(key, bytes, times)| {
                (key, bytes.next_multiple_of(page).saturating_mul(times))
            })
            .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use crate::plan::Draft;

    use super::*;

    fn stream(keys: &str, settings: &[(&str, String)]) -> Workload {
        let text = format!("[[workload]]\nkind = 'stream'\nlayout = 'shared-file'\n{keys}");
        let mut draft = Draft::from_toml("plan", &text).unwrap();
        settings
            .iter()
            .for_each(|(key, value)| draft.set(&format!("stream.{key}={value}")).unwrap());
        draft.finish(&[]).unwrap().workloads.remove(0)
    }

    proptest! {
        #[test]
        fn a_shared_page_is_found_where_every_byte_shows_one_and_the_remedy_ends_it(
            (nodes, ranks, segments) in (2..5u64, 1..4u64, 1..4u64),
            (segment, offset) in (1..40u64, prop_oneof![Just(0), 0..20u64]),
            gap in prop::option::of(0..12u64),
        ) {
            const PAGE: u64 = 8;
            let (segments, stride) = (if gap.is_some() { 1 } else { segments }, segment + gap.unwrap_or(0));
            let keys = format!(
                "ranks_per_node = {ranks}\nsegments = {segments}\nblock_size = {segment}\n\
                 bytes_per_rank = {}\noffset = {offset}\n{}",
                segment * segments,
                gap.map(|_| format!("rank_stride = {stride}")).unwrap_or_default()
            );
            let (mut writers, mut is_shared, mut end) = (BTreeMap::new(), false, 0);
            for piece in 0..nodes * ranks * segments {
                let (start, node) = (offset + piece * stride, piece / ranks % nodes);
                end = start + segment;
                is_shared |= (start..end).any(|at| *writers.entry(at / PAGE).or_insert(node) != node);
            }
            let workload = stream(&keys, &[]);
            prop_assert_eq!(workload.longest_file(None, nodes * ranks), end);
            let remedy = workload.shared_page(nodes, PAGE);
            prop_assert_eq!(remedy.is_some(), is_shared);
            prop_assert_eq!(stream(&keys, &remedy.unwrap_or_default()).shared_page(nodes, PAGE), None);
        }
    }
}
