//! mdtest's folder tree, and its rounding of the number of items.

use stallbench_common::plan::Metadata;

use crate::command_line::Options;
use crate::{ImportError, PlanBuilder};

/// The folder tree of one rank, and the number of items in it.
pub struct Tree {
    pub depth: u64,
    pub fanout: u64,
    pub leaf_only: bool,
    pub items: u64,
}

impl Tree {
    pub fn from_options(options: &Options, builder: &mut PlanBuilder) -> Result<Self, ImportError> {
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
                    "gives fewer than one item to each of the tree's {item_folders} folders; \
                     raise it"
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
