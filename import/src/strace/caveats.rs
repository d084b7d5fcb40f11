//! What a trace showed in all, and what it couldn't show.

use stallbench_common::text::{counted, grouped};
use stallbench_common::units::{Bytes, format_seconds};

use super::liberties;
use super::replay::Observed;
use super::roles::Part;
use crate::{ImportError, Sketch};

const HOW_TO_TRACE: &str = "make one with `strace -f -y -ttt -T -s 0 -o FILE COMMAND`";

/// Signs, in this trace, of I/O that the plan lacks.
fn blind_spots(Observed { sights, quality, .. }: &Observed) -> Vec<String> {
    let mut spots = Vec::new();
    let matters = |bytes: u64| bytes > ((sights.read + sights.written) / 50).max(32 << 10);
    if let Some((_, path)) = sights.largest_mapping.as_ref().filter(|_| matters(sights.mapped)) {
        spots.push(format!(
            "the job mapped {} of files, such as {path}; what it moved through mmap can't be seen",
            Bytes(sights.mapped)
        ));
    }
    for (used, name) in [(sights.uses_io_uring, "io_uring"), (sights.uses_aio, "Linux AIO")] {
        if used {
            spots.push(format!("the job set up {name}; what it moved that way can't be seen"));
        }
    }
    if quality.has_children && !quality.has_pids {
        spots.push(
            "the job started threads or processes that the trace doesn't show; trace it with -f, \
             and join the files of -ff with strace-log-merge"
                .into(),
        );
    }
    if matters(sights.unknown) {
        spots.push(format!(
            "{} went through pipes, sockets or files whose opening isn't in the trace, and is \
             left out; with strace -y they can be told apart",
            Bytes(sights.unknown)
        ));
    }
    if matters(sights.unplaced) {
        spots.push(format!(
            "{} went to or from relative paths, and the trace doesn't say where the job started; \
             give --under as the job spelled it, or trace with -y",
            Bytes(sights.unplaced)
        ));
    }
    if let Some(first) = quality.first_unreadable {
        spots.push(format!(
            "passed over {} that can't be understood, the first at line {}; strace -o keeps the \
             job's output apart",
            counted(quality.unreadable, "line"),
            grouped(first)
        ));
    }
    spots
}

pub fn require_enough(
    observed: &Observed,
    parts: &[Part],
    narrowed: bool,
) -> Result<(), ImportError> {
    let Observed { sights, quality, end, .. } = observed;
    let cause = if end.line == 0 {
        format!("is empty; {HOW_TO_TRACE}")
    } else if quality.calls == 0 {
        format!(
            "has no line of strace's that shows a call; {HOW_TO_TRACE}. If it is compressed or \
             not UTF-8, pipe it through zcat or iconv and give `-` as the file"
        )
    } else if sights.has_raw_flags {
        format!("has numbers for flags, as -X raw prints them; {HOW_TO_TRACE}")
    } else if parts.is_empty() {
        let (place, remedy) = match narrowed {
            false => ("", "if the data lies in a system folder, name it with --under"),
            true => (" under the given folders", "check --under"),
        };
        let cause = format!(
            "shows too little I/O to imitate: {} read and {} written{place}, and {} in other \
             files; {remedy}",
            Bytes(sights.read),
            Bytes(sights.written),
            Bytes(sights.noise)
        );
        [vec![cause], blind_spots(observed)].concat().join("\n")
    } else {
        return Ok(());
    };
    Err(ImportError(cause))
}

pub fn write(sketch: &mut Sketch, observed: &Observed, parts: &[Part]) {
    let Observed { sights, quality, end, .. } = observed;
    let time = quality.has_times.then(|| format!(" over {}", format_seconds(end.seconds)));
    let calls = counted(quality.calls, "system call");
    sketch.note(format!("Imitates a job, from a trace of {calls}{}.", time.unwrap_or_default()));
    let moved = sights.read + sights.written;
    sketch.note(format!(
        "It read {} and wrote {} of data: {:.0}% reads.",
        Bytes(sights.read),
        Bytes(sights.written),
        100.0 * sights.read as f64 / moved as f64
    ));
    let rest = moved.saturating_sub(parts.iter().map(|part| part.read + part.written).sum());
    sketch.note(format!(
        "Left out: {} of that, and {} of libraries, logs and files elsewhere.",
        Bytes(rest),
        Bytes(sights.noise)
    ));
    sketch.note("A trace can't show I/O through mmap or io_uring, or over the network.");
    sketch
        .note("Tracing slows a job, so times here are longer than its own. Check each \"guess\".");
    sketch.note("A trace is of one node. Remove `nodes = 1` for every node to take part.");
    if rest > moved / 10 {
        sketch.warn(format!(
            "{} of the job's {} fit no workload and is left out; --under picks what matters",
            Bytes(rest),
            Bytes(moved)
        ));
    }
    if !quality.has_times {
        sketch.warn(
            "the trace has no times, so the plan has no pace or interval; trace with -ttt -T",
        );
    } else if !quality.has_fractions {
        sketch.warn("the trace has only whole seconds, so times are rough; trace with -ttt -T");
    }
    let remarks = [blind_spots(observed), liberties::of(parts, end.seconds)].concat();
    remarks.into_iter().for_each(|remark| sketch.warn(remark));
}
