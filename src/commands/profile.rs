//! `stallbench profile`

mod pagemap;
mod sampler;
mod tracer;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::PathBuf;

use anyhow::Context;
use stallbench_import::strace::may_be_data;

use super::import::{TraceFilter, print_plan};
use crate::exit::Exit;
use crate::watchdog::watching;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: TraceFilter,
    /// Also saves the trace in this new file, for `import strace`
    #[arg(long, value_name = "FILE")]
    save_trace: Option<PathBuf>,
    /// The job's command line. The job's own output goes to standard error
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// Copies what is read to a file. Reading continues if the copy fails, because the job would block
/// on a full pipe.
struct TeeReader<R> {
    source: R,
    copy: Option<File>,
}

impl<R: Read> Read for TeeReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        if let Some(Err(error)) = self.copy.as_mut().map(|copy| copy.write_all(&buffer[..length])) {
            tracing::warn!("the saved trace is incomplete, because writing it failed: {error}");
            self.copy = None;
        }
        Ok(length)
    }
}

pub fn execute(Args { filter, save_trace, command }: Args) -> anyhow::Result<Exit> {
    tracer::check(&command[0])?;
    for folder in filter.under.iter().filter(|folder| !watching(folder, || folder.is_dir())) {
        tracing::warn!("--under {folder:?} is not an existing folder");
    }
    let create = |path: PathBuf| {
        File::create_new(&path)
            .with_context(|| format!("can't save the trace as a new file {path:?}"))
    };
    let copy = save_trace.map(create).transpose()?;
    let (builder, outcome) = tracer::trace(&command, move |source| {
        let is_data = may_be_data(&filter.spellings());
        let source = sampler::SampledTrace::new(BufReader::new(source), is_data);
        let mut trace = TeeReader { source, copy };
        let builder = filter.translate(&mut trace, "the trace");
        let _ = io::copy(&mut trace, &mut io::sink());
        builder
    })?;
    let (exit, problem) = match outcome {
        tracer::JobOutcome::Succeeded => return print_plan(builder?, false),
        tracer::JobOutcome::Failed(status) => (Exit::Invalid, format!("the job failed ({status})")),
        tracer::JobOutcome::Interrupted => (Exit::Interrupted, "the job was interrupted".into()),
    };
    match builder {
        Ok(mut builder) => {
            builder.warn(format!("{problem}, so the plan has only what it did until then"));
            print_plan(builder, false)?;
        }
        Err(error) => crate::output::print_error(&format!("{problem}, and {error}")),
    }
    Ok(exit)
}
