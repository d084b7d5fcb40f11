//! Reads other tools' files, and recognizes a file that was given to the wrong command.

use std::io::Read;
use std::path::Path;

use stallbench_common::text::{decode, printable, read_file_lossy};
use strum::VariantArray;

use crate::error::{ImportError, ImportResult};
use crate::strace;

const MAX_JOB_BYTES: u64 = 1 << 20;

/// A file that looks like several kinds is taken for the first.
#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
pub enum FileKind {
    Result,
    Plan,
    Limits,
    Io500,
    FioOutput,
    Fio,
    IorScript,
    KvCacheConfig,
    Dlio,
    Trace,
    TraceSummary,
    // Scripts or notes with a command line of that tool.
    FioCommand,
    IorCommand,
    MdtestCommand,
}

use FileKind::*;

impl FileKind {
    /// How a line of such a file may start, in lower case and without blanks.
    fn marks(self) -> &'static str {
        match self {
            Result => r#""limits_checked": {"format":"#,
            Plan => "[[workload workload=[ kind=",
            Limits => "[limits",
            Io500 => "datadir= [ior-easy] [ior-hard] [mdtest-easy] [mdtest-hard] stonewall-time=",
            FioOutput => r#""fioversion": runstatusgroup"#,
            Fio => {
                "rw= readwrite= bs= ioengine= numjobs= iodepth= size= filesize= nrfiles= \
                 directory= filename= runtime="
            }
            IorScript => "iorstart",
            KvCacheConfig => "user_templates: model_configs:",
            Dlio => "dataset: workflow: workload:",
            Trace | TraceSummary | FioCommand | IorCommand | MdtestCommand => "",
        }
    }

    /// `squeezed` is the line in the form of `marks`.
    fn shows_in(self, line: &str, squeezed: &str) -> bool {
        match self {
            Trace => strace::is_call(line),
            TraceSummary => strace::is_summary_head(line),
            FioCommand => calls(line, "fio"),
            IorCommand => calls(line, "ior"),
            MdtestCommand => calls(line, "mdtest"),
            _ => self.marks().split(' ').any(|mark| squeezed.starts_with(mark)),
        }
    }

    /// What such a file is, and the command that takes it.
    fn description(self, file: &str) -> (&'static str, String) {
        let command_of = |tool| ("a script or a command line", format!("import {tool} -- FLAGS"));
        match self {
            Result => ("a stallbench result", format!("report {file}")),
            Plan => ("a plan", format!("run {file}")),
            Limits => ("a file of limits", format!("run PLAN --limits {file}")),
            Io500 => ("an IO500 configuration", format!("import io500 {file}")),
            FioOutput => ("fio's output", "import fio JOBFILE".into()),
            Fio => ("a fio job file", format!("import fio {file}")),
            IorScript => ("an ior script", format!("import ior -- -f {file}")),
            KvCacheConfig => (
                "a configuration of MLPerf Storage's KV cache benchmark",
                format!("import kv-cache -- --config {file}"),
            ),
            Dlio => ("a DLIO workload", format!("import dlio {file}")),
            Trace => ("a trace from strace", format!("import strace {file}")),
            TraceSummary => ("the summary that `strace -c` prints", "profile -- COMMAND".into()),
            FioCommand => command_of("fio"),
            IorCommand => command_of("ior"),
            MdtestCommand => command_of("mdtest"),
        }
    }
}

/// Whether the line runs `tool` with a flag.
fn calls(line: &str, tool: &str) -> bool {
    let mut pairs = line.split_whitespace().zip(line.split_whitespace().skip(1));
    pairs.any(|(word, next)| word.rsplit('/').next() == Some(tool) && next.starts_with('-'))
}

/// Fails if the file looks like one for another command, and like none of the `expected`. A pipe
/// is left unread.
pub fn refuse_other_kind(path: &Path, expected: &[FileKind]) -> ImportResult<()> {
    let mut head = Vec::new();
    if path.is_file() {
        let _ =
            std::fs::File::open(path).map(|file| file.take(MAX_JOB_BYTES).read_to_end(&mut head));
    }
    let Some(found) = other_kind(&decode(&head).0, expected) else { return Ok(()) };
    let name = printable(&path.to_string_lossy());
    let (what, command) = found.description(&shlex::try_quote(&name).unwrap_or_default());
    let wanted = expected[0].description("").0;
    Err(ImportError(format!("{name} is {what}, not {wanted}; use `stallbench {command}`")))
}

pub(crate) fn other_kind(text: &str, expected: &[FileKind]) -> Option<FileKind> {
    let lines =
        text.split(['\n', '\r']).map(str::trim).filter(|line| !line.starts_with(['#', ';']));
    let squeeze = |line: &str| String::from_iter(line.split_whitespace()).to_lowercase();
    let lines = Vec::from_iter(lines.map(|line| (line, squeeze(line))));
    let shows =
        |kind: &FileKind| lines.iter().any(|(line, squeezed)| kind.shows_in(line, squeezed));
    if expected.iter().any(shows) { None } else { FileKind::VARIANTS.iter().copied().find(shows) }
}

pub fn read_job(path: &Path, kind: FileKind) -> ImportResult<String> {
    refuse_other_kind(path, &[kind])?;
    read_file_lossy(path, MAX_JOB_BYTES)
        .map_err(|error| ImportError(format!("can't read {path:?}: {error}")))
}
