//! What the glossary says about one code, and the effects that several codes share.

pub struct Entry {
    pub code: &'static str,
    pub meaning: &'static str,
    /// What it does to the verdicts of limits.
    pub effect: &'static str,
    pub remedy: &'static str,
}

/// Codes that the reference lists under one heading.
pub struct Topic {
    pub title: &'static str,
    pub summary: &'static str,
    pub entries: &'static [Entry],
}

pub(super) const NONE: &str = "None.";
pub(super) const ALL: &str = "Every limit on the workload is unproven.";
pub(super) const STORAGE: &str = "Limits on the storage's figures are unproven.";
pub(super) const READS: &str = "Limits on figures that depend on reads are unproven.";
pub(super) const PROVEN_READS: &str = "A limit on a read throughput is judged on the proven bytes \
                                       alone. If under 95% are proven, other limits that depend \
                                       on reads are unproven.";
pub(super) const PROVEN_WRITES: &str = "A limit on a write throughput is judged on the proven \
                                        bytes alone. If under 95% are proven, other limits that \
                                        depend on writes are unproven.";
pub(super) const NOT_CAPACITY: &str = "None, but sweeps and sizing don't take the figures for the \
                                       storage's capacity.";
pub(super) const LOWER_BOUND: &str = "None. Sweeps and sizing take the figures for lower bounds.";
