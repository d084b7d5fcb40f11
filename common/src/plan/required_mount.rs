//! A target's `require`: what every node's mount must be.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Checked, require};
use crate::facts::TargetFacts;
use crate::units::Bytes;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RequiredMount {
    /// The type of the filesystem, as `findmnt` shows it, in any letter case. `nfs` includes
    /// `nfs4`, and MooseFS is `moosefs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filesystem: Option<String>,
    /// Mount options that must all be present, spelled exactly as `findmnt -o OPTIONS` shows them:
    /// `vers=4.1`, not `nfsvers=4.1`. The kernel leaves many default options out of that list. Give
    /// only the name of an option that holds a secret.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// The exact read-ahead of the mount or its device, which is `read_ahead_kb`. On Lustre it is
    /// `max_read_ahead_per_file_mb`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_ahead: Option<Bytes>,
    /// The smallest acceptable capacity, which is the used and the free space together, as `df`
    /// counts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_capacity: Option<Bytes>,
}

impl RequiredMount {
    pub(super) fn check(&self) -> Checked {
        let reason = "is empty; give it `filesystem`, `options`, `read_ahead` or `min_capacity`";
        require(*self != Self::default(), "require", reason)?;
        let is_named = self.filesystem.as_ref().is_none_or(|name| !name.trim().is_empty());
        require(is_named, "require.filesystem", "is empty")?;
        require(self.each_option().all(|o| !o.is_empty()), "require.options", "has an empty one")?;
        let is_whole = self.read_ahead.is_none_or(|size| size.0.is_multiple_of(1024));
        require(is_whole, "require.read_ahead", "must be whole KiB, as in \"128KiB\"")?;
        // A bare "100" would otherwise let any filesystem pass for 100 TB.
        let is_real = self.min_capacity.is_none_or(|size| size.0 >= 1 << 20);
        require(is_real, "require.min_capacity", "is below 1 MiB; give its unit, as in \"1PiB\"")
    }

    /// An entry may hold several, as a line of fstab does.
    fn each_option(&self) -> impl Iterator<Item = &str> {
        self.options.iter().flat_map(|entry| entry.split(',')).map(str::trim)
    }

    /// What it asks for, in a line.
    pub fn words(&self) -> String {
        let options = Vec::from_iter(self.each_option()).join(", ");
        let parts = [
            self.filesystem.as_ref().map(|name| format!("filesystem {name}")),
            (!options.is_empty()).then(|| format!("options {options}")),
            self.read_ahead.map(|size| format!("read-ahead of {size}")),
            self.min_capacity.map(|size| format!("capacity of at least {size}")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join("; ")
    }

    /// Each way in which one node's mount differs. What the mount doesn't tell counts as different.
    pub fn differences(&self, facts: &TargetFacts) -> Vec<String> {
        let mut found = Vec::new();
        if let Some(wanted) = self.filesystem.as_deref().map(str::trim) {
            let is = |name: &str| wanted.eq_ignore_ascii_case(name);
            if !(is(&facts.filesystem) || (is("nfs") && facts.is_nfs())) {
                found.push(format!("it is {}, not {wanted}", facts.filesystem));
            }
        }
        let missing = self.each_option().filter(|option| !facts.has_option(option));
        let missing = Vec::from_iter(missing).join(", ");
        if !missing.is_empty() {
            let shown = facts.comparable_options();
            found.push(format!(
                "it lacks {missing} among the options that the kernel shows ({shown})"
            ));
        }
        match (self.read_ahead, facts.read_ahead()) {
            (Some(_), None) => found.push("it doesn't tell its read-ahead".into()),
            (Some(Bytes(wanted)), Some(got)) if got != wanted => {
                found.push(format!("it reads ahead {} KiB, not {} KiB", got >> 10, wanted >> 10));
            }
            _ => {}
        }
        match (self.min_capacity, facts.capacity) {
            (Some(_), 0) => found.push("it doesn't tell its capacity".into()),
            (Some(wanted), got) if got < wanted.0 => found.push(format!(
                "its capacity is {}, which is {} below {wanted}",
                Bytes(got),
                Bytes(wanted.0 - got)
            )),
            _ => {}
        }
        found
    }
}
