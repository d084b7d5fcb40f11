//! Translates one fio job into a `stream` workload.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::extent::{Extent, ExtentInputs};
use super::file_layout::FileLayout;
use super::job::{Diagnostics, Job};
use super::pacing::Pacing;
use super::syntax::Section;
use super::transfers::Transfers;
use crate::error::ImportResult;
use crate::plan_builder::Table;

const MAX_CLONES: u64 = 4096;

/// The sizes of the files that earlier jobs created, by [`FileLayout::first_path`].
pub type CreatedFiles = BTreeMap<PathBuf, u64>;

pub struct Workload {
    pub name: String,
    pub clones: u64,
    pub layout: FileLayout,
    pub transfers: Transfers,
    pub pacing: Pacing,
    extent: Extent,
    verifies: bool,
    /// The value of `prepare`, and the reason for it.
    preparation: Option<(&'static str, &'static str)>,
}

impl Workload {
    pub fn from_job(
        job: &Job,
        section: &Section,
        created: &mut CreatedFiles,
        diagnostics: &mut Diagnostics,
    ) -> ImportResult<Self> {
        job.report_untranslated(diagnostics);
        let name = job.get("name").map_or(&section.name, |name| &name.text).clone();
        let clones = job.count("numjobs", MAX_CLONES)?;
        let layout = FileLayout::from_job(job, &section.name, &section.line, diagnostics)?;
        let earlier_size = created.get(&layout.first_path).copied();
        let present_size = earlier_size.or_else(|| layout.existing_size());
        let mut transfers = Transfers::from_job(job, &layout, present_size.is_some(), diagnostics)?;
        let pacing = Pacing::from_job(job, &mut transfers, diagnostics)?;
        let inputs = ExtentInputs {
            section: &section.line,
            layout: &layout,
            transfers: &transfers,
            clones,
            earlier_size,
        };
        let extent = Extent::from_job(job, &inputs, diagnostics)?;
        match job.flag("unlink")? {
            Some(_) => created.remove(&layout.first_path),
            None => created
                .insert(layout.first_path.clone(), extent.file_size.max(earlier_size.unwrap_or(0))),
        };
        let preparation = match transfers.reads {
            true => None,
            false => preparation(job, present_size >= Some(extent.file_size))?,
        };
        let mut workload =
            Self { name, clones, layout, transfers, pacing, extent, verifies: false, preparation };
        workload.set_verification(job, diagnostics)?;
        Ok(workload)
    }

    fn set_verification(&mut self, job: &Job, diagnostics: &mut Diagnostics) -> ImportResult<()> {
        let method = job.get("verify").filter(|value| !["0", "none"].contains(&&*value.word()));
        let Some(method) = method.filter(|_| !self.transfers.is_null_engine) else { return Ok(()) };
        let Self { transfers, pacing, extent, .. } = self;
        if job.is_off("do_verify")? && !transfers.reads {
            return Ok(());
        }
        let may_stop_early = pacing.runtime.is_some() && self.layout.files > 1;
        let obstacles = [
            (transfers.reads && transfers.writes, "in a mixed job"),
            (transfers.has_several_sizes(), "with several block sizes"),
            (extent.overlaps(self.clones), "where clones share their bytes"),
            (transfers.writes && pacing.is_time_based, "with `time_based`"),
            (transfers.writes && !pacing.is_unthrottled(), "with a rate or pauses"),
            (transfers.writes && transfers.with_replacement, "with `norandommap`"),
            (transfers.writes && job.get("io_size").is_some(), "with `io_size`"),
            (transfers.writes && (may_stop_early || !extent.covers_region()), "of partial files"),
        ];
        match obstacles.iter().find(|(applies, _)| *applies) {
            Some((_, when)) => diagnostics.refuse(method, &format!("has no counterpart {when}")),
            None => self.verifies = true,
        }
        Ok(())
    }

    /// `clones` counts only the clones that work in this table's folder.
    pub fn write(&self, table: &mut Table, clones: u64) {
        table.count("nodes", 1).count("ranks_per_node", clones);
        match (self.transfers.reads, self.transfers.writes) {
            (true, true) => table.set("ops", vec!["mixed"]),
            (true, false) => table.set("ops", vec!["read"]),
            _ if self.verifies => table.set("ops", vec!["write", "read"]).comment("fio reads back"),
            _ => table.set("ops", vec!["write"]),
        };
        self.transfers.write(table);
        self.extent.write(table, clones, self.pacing.is_time_based);
        if let Some((preparation, reason)) = self.preparation {
            table.set("prepare", preparation).comment(reason);
        }
        self.pacing.write(table, clones, self.transfers.writes);
        if self.verifies {
            table.set("verify", true);
        }
        if self.verifies || !self.transfers.writes {
            table.set("shift", false);
        }
    }
}

/// What fio does to the files of a job that only writes, before it starts the clock.
fn preparation(job: &Job, files_exist: bool) -> ImportResult<Option<(&'static str, &'static str)>> {
    let allocates = match job.get("fallocate").map(|value| (value, value.word())) {
        None => true,
        Some((value, mode)) => match mode.as_str() {
            "none" | "0" | "truncate" => false,
            "native" | "posix" | "keep" | "1" => true,
            _ => return Err(value.line.error("must be none, native, posix, keep or truncate")),
        },
    };
    Ok(if files_exist {
        Some(("fill", "the job overwrites files that already exist"))
    } else if job.flag("create_on_open")?.is_some() {
        None
    } else if job.flag("overwrite")?.is_some() {
        Some(("fill", "overwrite"))
    } else if allocates {
        Some(("allocate", "as fio does, unless fallocate=none"))
    } else {
        Some(("create", "as fio does, unless create_on_open=1"))
    })
}
