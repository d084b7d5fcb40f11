//! Imports an io500.ini, as the preset `io500` with the file's sizes and without the phases that it
//! turns off.

mod defaults;
mod ini;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use stallbench_common::plan::KindName;

use crate::command_line::IO500_STONEWALL_SECONDS;
use crate::error::ImportResult;
use crate::plan_builder::Table;
use crate::ranks::Placement;
use crate::{ImportError, PlanBuilder, Ranks, target};
use defaults::Defaults;
use ini::{Ini, Setting};

/// The phases after `find`, each with its test and, for mdtest, its operation.
const READERS: [(&str, &str, &str); 8] = [
    ("ior-easy-read", "ior-easy", ""),
    ("mdtest-easy-stat", "mdtest-easy", "stat"),
    ("ior-hard-read", "ior-hard", ""),
    ("mdtest-hard-stat", "mdtest-hard", "stat"),
    ("mdtest-easy-delete", "mdtest-easy", "remove"),
    ("mdtest-hard-read", "mdtest-hard", "read"),
    ("mdtest-hard-delete", "mdtest-hard", "remove"),
    ("ior-rnd4K-easy-read", "ior-easy", ""),
];

struct Job {
    ini: Ini,
    defaults: Defaults,
    builder: PlanBuilder,
    placement: Placement,
    stonewall: Duration,
    /// The tests whose files the plan writes.
    written: Vec<&'static str>,
}

pub fn translate(file: &Path, text: &str, ranks: Ranks) -> Result<PlanBuilder, ImportError> {
    let mut builder = PlanBuilder::new("io500");
    builder.note("Imported from an io500.ini. The figures are not official IO500 results.");
    let ini = Ini::parse(&file.display().to_string(), text, &mut builder)?;
    if let Some(Setting { origin, value }) = ini.get("global", "datadir") {
        let path = target::usable_path(value, origin, &mut builder);
        target::set_main_target(path.as_deref(), "`datadir`", &mut builder);
    }
    let seconds = ini.read("debug", "stonewall-time", Setting::count)?;
    let seconds = seconds.unwrap_or(IO500_STONEWALL_SECONDS);
    if seconds != IO500_STONEWALL_SECONDS {
        builder.warn(format!("with a stonewall of {seconds} s, the score is not valid"));
    }
    let (placement, stonewall) = (ranks.place(&mut builder), Duration::from_secs(seconds));
    let defaults = Defaults::of_preset();
    let mut job = Job { ini, defaults, builder, placement, stonewall, written: Vec::new() };
    job.report_differences()?;
    job.add_writers()?;
    job.add_find()?;
    READERS.into_iter().try_for_each(|reader| job.add_reader(reader))?;
    if job.written.is_empty() {
        return Err(ImportError(
            "every phase that writes has `run = FALSE`, so nothing is left".into(),
        ));
    }
    Ok(job.builder)
}

impl Job {
    fn report_differences(&mut self) -> ImportResult<()> {
        let (ini, builder) = (&self.ini, &mut self.builder);
        let collective = "needs MPI-IO, which stallbench doesn't use";
        for (section, key, cause) in [
            ("global", "io-buffers-on-gpu", "needs a GPU; set `gpu` on the plan's streams instead"),
            ("ior-hard", "collective", collective),
            ("ior-hard-write", "collective", collective),
            ("ior-hard-read", "collective", collective),
        ] {
            if let Some(given) = ini.get(section, key)
                && given.flag()?
            {
                builder.untranslated(&given.origin, cause);
            }
        }
        if let Some(given) = ini.get("mdtest-hard", "files-per-dir").filter(|s| s.value != "0") {
            builder.untranslated(&given.origin, "has no counterpart; the rules ask for one folder");
        }
        let is_on = |given: &&Setting| given.flag().unwrap_or(true);
        for (section, key, how) in [
            (
                "global",
                "drop-caches",
                "the plan drops only its own files' pages, and needs no root",
            ),
            ("ior-easy", "uniquedir", "the plan keeps the ranks' files in one folder"),
            ("find", "external-script", "the plan searches as pfind does, and runs no script"),
            ("find", "nproc", "all ranks take part in the search"),
        ] {
            if let Some(given) = ini.get(section, key).filter(is_on) {
                builder.warn(format!("{}: {how}", given.origin));
            }
        }
        Ok(())
    }

    fn runs(&self, phase: &str, test: &str) -> ImportResult<bool> {
        let run = |section| self.ini.read(section, "run", Setting::flag);
        Ok(run(phase)?.unwrap_or(true) && run(test)?.unwrap_or(true))
    }

    /// The nearest `API` holds, with its own options only.
    fn is_direct(&mut self, phase: &str, test: &str) -> bool {
        let api = [phase, test, "global"].into_iter().find_map(|name| self.ini.get(name, "api"));
        let Some(Setting { origin, value }) = api else { return false };
        let mut words = value.split_whitespace();
        if !words.next().is_some_and(|name| name.eq_ignore_ascii_case("posix")) {
            self.builder.untranslated(origin, "is not POSIX, the only interface of these phases");
        }
        let (direct, others): (Vec<_>, Vec<_>) = words.partition(|word| *word == "--posix.odirect");
        if !others.is_empty() {
            let cause = "has options besides --posix.odirect; set stripes on the target instead";
            self.builder.untranslated(origin, cause);
        }
        if !direct.is_empty() && test == "ior-hard" {
            let cause = "can't apply to ior-hard, whose transfers are no multiple of a sector";
            self.builder.untranslated(origin, cause);
            return false;
        }
        !direct.is_empty()
    }

    fn workload(&mut self, phase: &str, test: &str) -> &mut Table {
        let is_direct = self.is_direct(phase, test);
        let kind = if test.starts_with("ior") { KindName::Stream } else { KindName::Metadata };
        let table = self.builder.workload(phase, kind);
        if is_direct {
            table.set("direct", true).comment("--posix.odirect");
        }
        table
    }

    /// None if the file turns the phase off.
    fn writer(&mut self, test: &'static str, op: &str) -> ImportResult<Option<&mut Table>> {
        let (phase, stonewall) = (format!("{test}-write"), self.stonewall);
        if !self.runs(&phase, test)? {
            return Ok(None);
        }
        self.written.push(test);
        let placement = self.placement.clone();
        let table = self.workload(&phase, test);
        placement.write(table);
        Ok(Some(table.set("ops", vec![op]).duration("stonewall", stonewall).set("wear_out", true)))
    }

    fn easy_transfer(&self) -> ImportResult<u64> {
        let given = self.ini.read("ior-easy", "transfersize", Setting::size)?;
        Ok(given.unwrap_or(self.defaults.easy_transfer))
    }

    fn add_writers(&mut self) -> ImportResult<()> {
        let Defaults { easy_bytes, hard_transfer, hard_segments, .. } = self.defaults;
        let transfer = self.easy_transfer()?;
        let region = self.ini.read("ior-easy", "blocksize", Setting::size)?;
        let has_own_files = self.ini.read("ior-easy", "fileperproc", Setting::flag)?;
        if let Some(table) = self.writer("ior-easy", "write")? {
            table.size("block_size", transfer).comment("transferSize");
            table.size("bytes_per_rank", region.unwrap_or(easy_bytes)).comment("blockSize");
            if has_own_files == Some(false) {
                table.set("layout", "shared-file");
            }
        }
        self.add_creator("mdtest-easy")?;
        let segments = self.ini.read("ior-hard", "segmentcount", Setting::count)?;
        let segments = segments.unwrap_or(hard_segments);
        if let Some(table) = self.writer("ior-hard", "write")? {
            table.set("layout", "shared-file").size("block_size", hard_transfer);
            table.count("segments", segments).comment("segmentCount");
            table.size("bytes_per_rank", segments.saturating_mul(hard_transfer));
        }
        self.add_creator("mdtest-hard")
    }

    fn add_creator(&mut self, test: &'static str) -> ImportResult<()> {
        let Defaults { files, hard_file_size, .. } = self.defaults;
        let files = self.ini.read(test, "n", Setting::count)?.unwrap_or(files);
        if let Some(table) = self.writer(test, "create")? {
            table.count("files_per_rank", files).comment("n").set("sync_filesystem", true);
            if test == "mdtest-hard" {
                table.set("shared_dir", true).size("file_size", hard_file_size);
            }
        }
        Ok(())
    }

    fn add_find(&mut self) -> ImportResult<()> {
        let tests = self.written.iter().filter(|test| test.starts_with("mdtest"));
        let writers = Vec::from_iter(tests.map(|test| format!("{test}-write")));
        if self.runs("find", "find")? && !writers.is_empty() {
            let table = self.builder.workload("find", KindName::Find).set("files_of", writers);
            let Defaults { name_contains, hard_file_size, .. } = &self.defaults;
            table.set("name_contains", name_contains.as_str()).size("size", *hard_file_size);
        }
        Ok(())
    }

    fn add_reader(&mut self, (phase, test, op): (&str, &'static str, &str)) -> ImportResult<()> {
        let Defaults { random_transfer, random_volume, .. } = self.defaults;
        let (is_random, stonewall) = (phase.contains("rnd4K"), self.stonewall);
        let obstacle = if !self.runs(phase, test)? {
            return Ok(());
        } else if !self.written.contains(&test) {
            Some("its files are not written, and a run uses no earlier run's")
        } else {
            let is_cut = is_random && !self.easy_transfer()?.is_multiple_of(random_transfer);
            is_cut.then_some("`transferSize` is no multiple of 4 KiB")
        };
        if let Some(cause) = obstacle {
            self.builder.warn(format!("{phase} is left out, since {cause}"));
            return Ok(());
        }
        let table = self.workload(phase, test).set("files_of", format!("{test}-write"));
        if !op.is_empty() {
            table.set("ops", vec![op]);
        }
        if is_random {
            table.set("pattern", "random").set("with_replacement", true);
            table.size("block_size", random_transfer);
            table.size("volume_per_rank", random_volume);
            table.duration("stonewall", stonewall).set("wear_out", true);
        } else if phase.ends_with("-read") {
            table.set("verify", true);
        }
        Ok(())
    }
}
