//! `stallbench profile`, and the reading of traces for `stallbench import strace`

mod tracer;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use stallbench_import::{Sketch, strace};

use super::import::print_plan;
use crate::exit::Exit;

const BUFFER: usize = 256 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
    /// Also saves the trace in this new file, for `import strace`
    #[arg(long, value_name = "FILE")]
    save_trace: Option<PathBuf>,
    /// The job. Its output goes to standard error
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct TraceArgs {
    /// The trace, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
struct Scope {
    /// Counts only the files below this folder; may be repeated
    #[arg(long, value_name = "DIR")]
    under: Vec<PathBuf>,
}

impl Scope {
    /// A trace may spell a folder as it was typed, in full, or with its links resolved.
    fn sketch(&self, trace: impl Read, name: &str) -> anyhow::Result<Sketch> {
        let spellings =
            |dir: &PathBuf| [Ok(dir.clone()), std::path::absolute(dir), dir.canonicalize()];
        let under: Vec<_> = self.under.iter().flat_map(spellings).flatten().collect();
        strace::sketch(BufReader::with_capacity(BUFFER, trace), &under)
            .map_err(|error| anyhow!("{name} {error}"))
    }
}

/// Copies what is read. A failure to copy must not stop the reading, which the job waits for.
struct Copying<R> {
    source: R,
    copy: Option<File>,
}

impl<R: Read> Read for Copying<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        if let Some(Err(error)) = self.copy.as_mut().map(|copy| copy.write_all(&buffer[..length])) {
            tracing::warn!("the saved trace ends here, since it can't be written: {error}");
            self.copy = None;
        }
        Ok(length)
    }
}

pub fn execute(Args { scope, save_trace, command }: Args) -> anyhow::Result<Exit> {
    tracer::check(&command[0])?;
    for folder in scope.under.iter().filter(|folder| !folder.is_dir()) {
        tracing::warn!("--under {folder:?} is no folder yet");
    }
    let create = |path: PathBuf| {
        File::create_new(&path)
            .with_context(|| format!("can't save the trace as a new file {path:?}"))
    };
    let copy = save_trace.map(create).transpose()?;
    let (sketch, ending) = tracer::trace(&command, move |source| {
        let mut trace = Copying { source, copy };
        let sketch = scope.sketch(&mut trace, "the trace");
        let _ = io::copy(&mut trace, &mut io::sink());
        sketch
    })?;
    let (exit, mishap) = match ending {
        tracer::Ending::Succeeded => return print_plan(sketch?, false),
        tracer::Ending::Failed(status) => (Exit::Invalid, format!("the job failed ({status})")),
        tracer::Ending::Interrupted => (Exit::Interrupted, "the job was interrupted".into()),
    };
    match sketch {
        Ok(mut sketch) => {
            sketch.warn(format!("{mishap}, so the plan has only what it did until then"));
            print_plan(sketch, false)?;
        }
        Err(error) => crate::complain(&format!("{mishap}, and {error}")),
    }
    Ok(exit)
}

pub fn sketch_trace(TraceArgs { file, scope }: TraceArgs) -> anyhow::Result<Sketch> {
    if file == Path::new("-") {
        return scope.sketch(io::stdin(), "standard input");
    }
    let trace = File::open(&file).with_context(|| format!("can't read {file:?}"))?;
    scope.sketch(trace, &format!("{file:?}"))
}
