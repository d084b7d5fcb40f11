//! `kind = "startup"`: every rank imports one shared Python environment at once.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::metric::{Basis, Definition as D};
use crate::op::Op;
use crate::plan::common_keys::Common;
use crate::plan::declaration::{Declaration, KindSpec, Looping, Phase, WorkloadKind, timed};
use crate::plan::footprint::{Environment, Footprint};
use crate::plan::imitation::Imitation;
use crate::plan::values::{Checked, MAX_ROUNDS, above_zero, require, within};
use crate::units::{Bytes, Span};

const MAX_ITEMS: u64 = 1_000_000;
/// The deciles of the sizes of PyTorch's compiled modules, in 32nds of their mean.
const MODULE_SIZES: [u64; 10] = [13, 1, 48, 4, 19, 190, 2, 9, 28, 6];

/// Every rank imports the same Python environment at the same time, with the system calls of
/// `import torch`. The defaults are the counts of PyTorch 2.13 for the CPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Startup {
    /// Makes the system calls of Python's `import`.
    /// Default: `"python-import"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = Vec::from_iter(IMITATIONS.iter().map(|known| known.name))))]
    pub imitate: Option<String>,
    /// The number of packages, which are folders. Each is listed, after three look-ups that fail.
    pub packages: u64,
    /// The number of modules. For each module, a rank examines the source file and every folder
    /// above it, and reads the compiled file.
    pub modules: u64,
    /// The mean size of a module's compiled file. The sizes range from a 32nd of the mean to six
    /// times the mean.
    pub module_size: Bytes,
    /// The number of shared libraries.
    pub libraries: u64,
    /// How much of each shared library is read. Reads of 128 KiB, without read-ahead, stand in for
    /// the page faults of a real import.
    pub library_size: Bytes,
    /// The interpreter's own time for the whole import, which is spread over the modules. The real
    /// import takes about 2 s of CPU time.
    pub compute: Span,
    /// How many times the ranks start. Each start imports a new environment.
    pub count: u64,
    /// Keeps beginning new starts for this long, in place of `count`. The last one runs to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
}

impl Default for Startup {
    fn default() -> Self {
        Self {
            imitate: None,
            packages: 150,
            modules: 1080,
            module_size: Bytes(22_000),
            libraries: 140,
            library_size: Bytes(1 << 20),
            compute: Span::default(),
            count: 3,
            duration: None,
        }
    }
}

/// Each step is for the environment of this round that the assignment's source builds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum StartupStep {
    Build(u64),
    Import(u64),
    Remove(u64),
}

/// The other keys' defaults are the counts of `import torch`.
const IMITATIONS: &[Imitation] = &[Imitation { name: "python-import", keys: "python_open = true" }];

const IMPORT_TIME: D = D::WAIT
    .resting_on(Basis::LOOKUPS)
    .per_node()
    .means("The time until the last rank has imported the whole environment.");

impl WorkloadKind for Startup {
    const DECLARATION: Declaration = Declaration {
        name: "startup",
        imitations: IMITATIONS,
        default_imitation: Some("python-import"),
        phases: &[Self::IMPORT],
        operations: &[(Op::Open, Basis::LOOKUPS), timed::READ, (Op::Close, Basis::empty())],
        operation_notes: Some(
            "A node's `read_bytes` count each file once, however many ranks read it.",
        ),
        metrics: &[("startup_mean", IMPORT_TIME), ("startup_max", IMPORT_TIME.maximum())],
        headlines: &["startup_mean"],
        only_reads: true,
        ..Declaration::DEFAULT
    };
    type Step = StartupStep;

    fn writes_in(&self, step: &StartupStep) -> bool {
        matches!(step, StartupStep::Build(_))
    }
}

impl Startup {
    pub const IMPORT: Phase = Phase::new("import").timed_by(&["startup_max"]);

    pub fn module_bytes(&self, module: u64) -> u64 {
        (self.module_size.0 * MODULE_SIZES[module as usize % MODULE_SIZES.len()]).div_ceil(32)
    }
}

impl KindSpec for Startup {
    fn check(&self, common: &Common) -> Checked {
        within("modules", self.modules, 1..=MAX_ITEMS)?;
        within("packages", self.packages, 1..=MAX_ITEMS)?;
        within("libraries", self.libraries, 0..=MAX_ITEMS)?;
        within("module_size", self.module_size.0, 1..=1 << 30)?;
        within("library_size", self.library_size.0, 1..=1 << 36)?;
        require(!common.direct, "direct", "is not how Python reads its files; leave it out")?;
        above_zero("duration", self.duration)?;
        within("count", self.count, 1..=MAX_ROUNDS)
    }

    fn check_for_bucket(&self) -> Checked {
        require(
            false,
            "target",
            "is a bucket, from which Python can't import; use a mounted filesystem",
        )
    }

    fn footprint(&self, common: &Common, environment: &Environment) -> Footprint {
        let modules: u64 = (0..self.modules).map(|module| self.module_bytes(module)).sum();
        let (bytes, files) =
            (modules + self.libraries * self.library_size.0, 2 * self.modules + self.libraries);
        let one = Footprint::new(common.ranks(environment.nodes), bytes, files);
        // The client that builds the environment imports a copy that another has built.
        let copies = environment.nodes.min(2);
        Footprint {
            space: copies * bytes,
            inodes: copies * (files + 2 * self.packages),
            copied_to_each_node: true,
            ..one.with_threads(common, 1, self.largest_file(0))
        }
    }

    fn looping(&self) -> Option<Looping> {
        Some(Looping::as_a_whole(self.duration))
    }

    fn set_duration(&mut self, each_phase: Span) {
        self.duration = Some(each_phase);
    }

    fn largest_file(&self, _: u64) -> u64 {
        let modules = (0..MODULE_SIZES.len() as u64).map(|module| self.module_bytes(module));
        modules.fold(self.library_size.0, u64::max)
    }
}
