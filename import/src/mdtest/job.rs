//! Translates mdtest's options into `metadata` workloads.

use std::time::Duration;

use stallbench_common::plan::{Common, KindName};

use super::tree::Tree;
use crate::command_line::{IO500_STONEWALL_SECONDS, Options};
use crate::plan_builder::Table;
use crate::ranks::Placement;
use crate::{ImportError, PlanBuilder, Ranks};

const PHASES: [(&str, &str); 5] =
    [("-C", "create"), ("-T", "stat"), ("-E", "read"), ("-U", "rename"), ("-r", "remove")];

pub struct Job<'a> {
    options: &'a Options,
    placement: Placement,
    tree: Tree,
    ops: Vec<&'static str>,
    stonewall: Option<u64>,
    shifts: bool,
}

impl<'a> Job<'a> {
    pub fn from_options(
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
                "the plan syncs only after `create`, whereas mdtest syncs after every phase",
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

    pub fn add_workloads(&self, builder: &mut PlanBuilder) -> Result<(), ImportError> {
        let (only_folders, only_files) = (self.options.is_on("-D"), self.options.is_on("-F"));
        // mdtest renames a folder to the name of another, so it needs two.
        let ops =
            self.ops_without(if self.tree.items > 1 { &["read"] } else { &["read", "rename"] });
        let has_folders = (only_folders || !only_files) && !ops.is_empty();
        if has_folders {
            self.workload("folders", "folders_per_rank", ops, builder);
        }
        if (only_files || !only_folders) && !self.ops_without(&["rename"]).is_empty() {
            self.add_files(builder)?;
        } else if !has_folders {
            let cause =
                "no phase is left to run, since only files are read and only folders renamed";
            return Err(ImportError(cause.into()));
        }
        Ok(())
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
                .set("cache", "ignore")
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
