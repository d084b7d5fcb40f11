//! The IO500's own sizes, as the preset `io500` states them.

use stallbench_common::plan::{Kind, Stream, Workload, presets};

pub struct Defaults {
    pub easy_transfer: u64,
    pub easy_bytes: u64,
    pub hard_transfer: u64,
    pub hard_segments: u64,
    pub files: u64,
    pub hard_file_size: u64,
    pub name_contains: String,
    pub random_transfer: u64,
    pub random_volume: u64,
}

impl Defaults {
    pub fn of_preset() -> Self {
        Self::read().expect("the preset has these phases and keys")
    }

    fn read() -> Option<Self> {
        let plan = presets::plan("io500")?;
        let (easy_transfer, easy) = stream(plan.workload("ior-easy-write")?)?;
        let (hard_transfer, hard) = stream(plan.workload("ior-hard-write")?)?;
        let (random_transfer, random) = stream(plan.workload("ior-rnd4K-easy-read")?)?;
        let Kind::Metadata(files) = &plan.workload("mdtest-hard-write")?.kind else { return None };
        let Kind::Find(find) = &plan.workload("find")?.kind else { return None };
        Some(Self {
            easy_transfer,
            easy_bytes: easy.bytes_per_rank.fixed()?.0,
            hard_transfer,
            hard_segments: hard.segments,
            files: files.files_per_rank,
            hard_file_size: files.file_size.0,
            name_contains: find.name_contains.clone(),
            random_transfer,
            random_volume: random.volume_per_rank?.0,
        })
    }
}

/// Its `block_size`, and its other keys.
fn stream(workload: &Workload) -> Option<(u64, &Stream)> {
    let Kind::Stream(spec) = &workload.kind else { return None };
    Some((workload.common.block_size.0, spec))
}
