//! Imports mdtest command lines. Folders and files each get a `metadata` workload, because mdtest
//! renames only folders and reads only files.

mod flags;
#[cfg(test)]
mod tests;

use std::time::Duration;

use stallbench_common::plan::{Common, KindName, Metadata};

use super::command_line::{self, CommandLine, IO500_STONEWALL_SECONDS, Options};
use super::plan_builder::Table;
use super::ranks::Placement;
use super::{ImportError, PlanBuilder, Ranks};

const PHASES: [(&str, &str); 5] =
    [("-C", "create"), ("-T", "stat"), ("-E", "read"), ("-U", "rename"), ("-r", "remove")];

/// `ranks` overrides the launcher's counts.
pub fn translate(words: &[String], ranks: Ranks) -> Result<PlanBuilder, ImportError> {
    let mut builder = PlanBuilder::new("mdtest");
    builder.note("Imported from mdtest. Phases without `create` get their items made, untimed.");
    let command = CommandLine::parse("mdtest", words, &mut builder)?;
    let options = Options::parse(flags::FLAGS, &command.flags, &mut builder)?;
    options.report_untranslated(&mut builder);
    command_line::set_target(&options, "-d", |folder| folder, &mut builder);
    command_line::warn_of_repetitions(&options, &mut builder)?;
    let job = Job::from_options(&options, ranks.or(command.ranks), &mut builder)?;

    let (only_folders, only_files) = (options.is_on("-D"), options.is_on("-F"));
    // mdtest renames a folder to the name of another, so it needs two.
    let ops = job.ops_without(if job.tree.items > 1 { &["read"] } else { &["read", "rename"] });
    let has_folders = (only_folders || !only_files) && !ops.is_empty();
    if has_folders {
        job.workload("folders", "folders_per_rank", ops, &mut builder);
    }
    if (only_files || !only_folders) && !job.ops_without(&["rename"]).is_empty() {
        job.add_files(&mut builder)?;
    } else if !has_folders {
        let cause = "no phase is left to run, since only files are read and only folders renamed";
        return Err(ImportError(cause.into()));
    }
    Ok(builder)
}

/// The folder tree of one rank, and the number of items in it.
struct Tree {
    depth: u64,
    fanout: u64,
    leaf_only: bool,
    items: u64,
}

impl Tree {
    fn from_options(options: &Options, builder: &mut PlanBuilder) -> Result<Self, ImportError> {
        let depth = options.count("-z")?.unwrap_or(0);
        let fanout = if depth == 0 { 1 } else { options.count("-b")?.unwrap_or(1) };
        if depth > 1000 || fanout == 0 {
            return Err(options.invalid("-z", "must be at most 1,000, with a -b above zero"));
        }
        let leaf_only = options.is_on("-L") && depth > 0;
        let shape = Metadata { depth, fanout, ..Metadata::default() };
        let item_folders = if leaf_only { shape.leaves() } else { shape.tree_folders() };
        let items = match (options.size("-n")?.unwrap_or(0), options.size("-I")?.unwrap_or(0)) {
            (0, 0) => {
                return Err(ImportError("mdtest needs a number of items; add -n or -I".into()));
            }
            (0, each) => each.saturating_mul(item_folders),
            (total, 0) if total < item_folders => {
                let cause = format!(
                    "leaves no item for each of the tree's {item_folders} folders; raise it"
                );
                return Err(options.invalid("-n", &cause));
            }
            (total, 0) => total - total % item_folders,
            (total, each) if !total.is_multiple_of(each) => {
                return Err(options.invalid("-n", "must be a multiple of -I"));
            }
            // mdtest makes a separate tree for each batch of -I items.
            (total, each) if depth == 0 => {
                return Ok(Self { depth: 1, fanout: total / each, leaf_only: true, items: total });
            }
            (total, _) => {
                options.refuse(
                    "-I",
                    "with -n and -z it makes several trees; give one of -n and -I",
                    builder,
                );
                total.saturating_mul(item_folders)
            }
        };
        Ok(Self { depth, fanout, leaf_only, items })
    }
}

struct Job<'a> {
    options: &'a Options,
    placement: Placement,
    tree: Tree,
    ops: Vec<&'static str>,
    stonewall: Option<u64>,
    shifts: bool,
}

impl<'a> Job<'a> {
    fn from_options(
        options: &'a Options,
        mut ranks: Ranks,
        builder: &mut PlanBuilder,
    ) -> Result<Self, ImportError> {
        if let Some(last) = options.count("-l")?.filter(|last| *last > 0) {
            if options.count("-f")?.unwrap_or(1) != last {
                let cause =
                    "asks for a series of rank counts; vary the last one with `run --sweep`";
                options.refuse("-l", cause, builder);
            }
            ranks = ranks.limited_to(last);
        }
        let by_default = !PHASES.iter().any(|(key, _)| options.is_on(key));
        let chosen = PHASES.iter().filter(|(key, _)| by_default || options.is_on(key));
        let ops: Vec<_> = chosen.map(|(_, op)| *op).collect();
        if options.is_on("-Y") && ops != ["create"] {
            options.warn(
                "-Y",
                "only `create` ends with a sync, and in mdtest every phase",
                builder,
            );
        }
        let mut stonewall = options.count("-W")?.filter(|seconds| *seconds > 0);
        if !ops.contains(&"create") {
            stonewall = options.is_on("-x").then(|| stonewall.unwrap_or(IO500_STONEWALL_SECONDS));
            if let Some(seconds) = stonewall {
                let how = format!(
                    "the number of items comes from an earlier run, so the plan first makes them \
                     for {seconds} s; `stonewall` sets that time"
                );
                options.warn("-x", &how, builder);
            }
        }
        Ok(Self {
            options,
            placement: ranks.place(builder),
            tree: Tree::from_options(options, builder)?,
            ops,
            stonewall,
            shifts: options.count("-N")?.is_some_and(|stride| stride > 0),
        })
    }

    fn ops_without(&self, unwanted: &[&str]) -> Vec<&'static str> {
        self.ops.iter().copied().filter(|op| !unwanted.contains(op)).collect()
    }

    fn add_files(&self, builder: &mut PlanBuilder) -> Result<(), ImportError> {
        let size = |key| self.options.size(key).map(Option::unwrap_or_default);
        let (written, read) = (size("-w")?, size("-e")?);
        let (creates, reads) = (self.ops.contains(&"create"), self.ops.contains(&"read"));
        if creates && reads && read > written {
            return Err(self.options.invalid("-e", "reads more than -w writes; raise -w"));
        }
        let bytes = if creates { written } else { written.max(read) };
        if !reads || read == bytes {
            self.files("files", self.ops_without(&["rename"]), bytes, builder);
            return Ok(());
        }
        let others = self.ops_without(&["rename", "read"]);
        if !others.is_empty() {
            self.files("files", others, bytes, builder);
        }
        self.files("reads", vec!["read"], read, builder)
            .note("Files are read whole, and -e is below -w, so this phase has files of its own.");
        Ok(())
    }

    fn files<'s>(
        &self,
        name: &str,
        ops: Vec<&str>,
        bytes: u64,
        builder: &'s mut PlanBuilder,
    ) -> &'s mut Table {
        let table = self.workload(name, "files_per_rank", ops, builder);
        if bytes == 0 {
            return table;
        }
        table.size("file_size", bytes);
        if bytes > Common::default().block_size.0 {
            table.size("block_size", bytes).comment("mdtest moves a file in one call");
        }
        for (flag, key) in [("-y", "fsync"), ("-X", "verify"), ("--posix.odirect", "direct")] {
            if self.options.is_on(flag) {
                table.set(key, true).comment(flag);
            }
        }
        if self.ops.contains(&"create") {
            table
                .set("cache", "keep")
                .comment("as in mdtest; \"evict\" makes reads reach the storage");
        }
        table
    }

    fn workload<'s>(
        &self,
        name: &str,
        count_key: &str,
        ops: Vec<&str>,
        builder: &'s mut PlanBuilder,
    ) -> &'s mut Table {
        let table = builder.workload(name, KindName::Metadata);
        self.placement.write(table);
        table.set("ops", ops).count(count_key, self.tree.items);
        if self.tree.depth > 0 {
            table.comment("equally many in each folder, as mdtest counts them");
            table.count("depth", self.tree.depth).count("fanout", self.tree.fanout);
            table.set("leaf_only", self.tree.leaf_only);
        }
        table.set("shared_dir", !self.options.is_on("-u")).comment("true without -u");
        table.set("shift", self.shifts).comment(if self.shifts {
            "-N"
        } else {
            "no -N: a rank visits what it made"
        });
        if let Some(seconds) = self.stonewall {
            table.duration("stonewall", Duration::from_secs(seconds)).set("wear_out", true);
        }
        if self.options.is_on("-Y") {
            table.set("sync_filesystem", true).comment("-Y");
        }
        table
    }
}
