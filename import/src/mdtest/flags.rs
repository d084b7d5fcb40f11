//! Every option of mdtest 3.2 to 4.1, except those of back ends other than POSIX.

use crate::command_line::Effect::{Approximated, Ignored, Translated, Untranslated};
use crate::command_line::{Effect, OptionSpec, switch, valued};

const RANDOM_ORDER: Effect =
    Untranslated("a plan visits items in the order in which they were created");
const COMMAND: Effect = Untranslated("an imported plan runs no commands");
const GPU: Effect = Untranslated("stallbench's buffers are in host memory, not on a GPU");

pub const FLAGS: &[OptionSpec] = &[
    valued("-a", Translated),
    valued("-b", Translated),
    switch("-C", Translated),
    valued("-d", Translated),
    switch("-D", Translated),
    valued("-e", Translated),
    switch("-E", Translated),
    valued("-f", Translated),
    switch("-F", Translated),
    valued("-i", Translated),
    valued("-I", Translated),
    valued("-l", Translated),
    switch("-L", Translated),
    valued("-n", Translated),
    valued("-N", Translated),
    switch("-r", Translated),
    switch("-T", Translated),
    switch("-u", Translated),
    switch("-U", Translated),
    valued("-w", Translated),
    valued("-W", Translated),
    valued("-x", Translated),
    switch("-X --verify-read", Translated),
    switch("-y", Translated),
    switch("-Y", Translated),
    valued("-z", Translated),
    switch("--posix.odirect", Translated),
    valued("-p", Approximated("there is no pause before a repetition")),
    valued("-B", Untranslated("all ranks start each phase together")),
    switch("-c", Untranslated("each rank makes its own items")),
    switch("-g", Untranslated("folders take the target folder's layout, so set it there")),
    switch("-k", Untranslated("files are made with open and close, not mknod")),
    switch("-R", RANDOM_ORDER),
    valued("--random-seed", RANDOM_ORDER),
    switch("-S", Untranslated("each rank has files of its own")),
    switch("--verify-write", Untranslated("files are checked only in the read phase, as with -X")),
    switch(
        "--posix.gpfs.createsharing",
        Untranslated("stallbench gives no hints to the filesystem"),
    ),
    valued("--run-cmd-before-phase", COMMAND),
    valued("--run-cmd-after-phase", COMMAND),
    valued("--allocateBufferOnGPU", GPU),
    switch("--gpuDirect", GPU),
    // Data patterns.
    valued("-G --dataPacketType", Ignored),
    // Reporting.
    valued("-V --saveRankPerformanceDetails --savePerOpDataCSV --GPUid", Ignored),
    switch("-v -P -t -Z --print-all-procs --showRankStatistics --warningAsErrors", Ignored),
    // The step of a series of rank counts. The series itself is reported under -l.
    valued("-s", Ignored),
];
