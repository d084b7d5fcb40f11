//! Every option of ior 3.2 to 4.1, except those of back ends other than POSIX.

use crate::command_line::Effect::{Approximated, Ignored, Translated, Untranslated};
use crate::command_line::{Effect, OptionSpec, switch, valued};

const OTHER_API: Effect =
    Untranslated("belongs to MPI-IO or HDF5, and stallbench makes only POSIX calls");
const STRIPES: Effect = Untranslated("files take the target folder's striping, so set it there");
const LOCKS_AND_HINTS: Effect =
    Untranslated("stallbench takes no locks, and gives no hints to the filesystem");
const MEMORY_HOGGING: Effect =
    Untranslated("stallbench doesn't reserve memory; `cache = \"evict\"` keeps reads cold");
const GPU: Effect = Untranslated("stallbench's buffers are in host memory, not on a GPU");

pub const FLAGS: &[OptionSpec] = &[
    valued("-a api", Translated),
    valued("-b blockSize", Translated),
    switch("-B --posix.odirect useO_DIRECT", Translated),
    switch("-c --collective", Translated),
    switch("-C reorderTasks reorderTasksConstant", Translated),
    valued("-D deadlineForStonewalling", Translated),
    switch("-e fsync", Translated),
    switch("-E useExistingTestFile", Translated),
    valued("-f", Translated),
    switch("-F filePerProc", Translated),
    valued("-i repetitions", Translated),
    switch("-k keepFile", Translated),
    valued("-N numTasks", Translated),
    valued("-o testFile", Translated),
    valued("-O", Translated),
    valued("-Q taskPerNodeOffset", Translated),
    switch("-r readFile", Translated),
    switch("-R checkRead", Translated),
    valued("-s segmentCount", Translated),
    valued("-t transferSize", Translated),
    switch("-w writeFile", Translated),
    switch("-W checkWrite", Translated),
    switch("-z randomOffset", Translated),
    valued("minTimeDuration", Translated),
    valued("stoneWallingStatusFile", Translated),
    switch("stoneWallingWearOut", Translated),
    valued("stoneWallingWearOutIterations", Translated),
    valued("-d interTestDelay", Approximated("there is no pause between phases")),
    valued("-T maxTimeDuration", Approximated("every repetition runs, however long it takes")),
    switch(
        "-Z reorderTasksRandom",
        Approximated("each node reads the next one's data, not a random rank's"),
    ),
    valued("-M memoryPerNode", MEMORY_HOGGING),
    valued("memoryPerTask", MEMORY_HOGGING),
    switch("-u uniqueDir", Untranslated("a plan puts all ranks' files in one folder")),
    switch("-y dualMount", Untranslated("a workload has one target")),
    switch("-Y fsyncPerWrite", Untranslated("a stream has one fsync, at its end, as with -e")),
    valued("interIODelay", Untranslated("transfers aren't delayed; see `throughput_limit`")),
    valued("--randomPrefill", Untranslated("files aren't filled before a write")),
    switch("--dryRun", Untranslated("a plan does its I/O; `stallbench plan` only explains it")),
    valued("allocateBufferOnGPU", GPU),
    switch("--gpuDirect", GPU),
    switch("--posix.rangelocks", LOCKS_AND_HINTS),
    switch("--posix.gpfs.hintaccess gpfsHintAccess", LOCKS_AND_HINTS),
    valued("--posix.gpfs.releasetoken gpfsReleaseToken", LOCKS_AND_HINTS),
    switch("--posix.gpfs.finegrainwritesharing", LOCKS_AND_HINTS),
    switch("--posix.gpfs.finegrainreadsharing", LOCKS_AND_HINTS),
    switch("--posix.lustre.ignorelocks lustreIgnoreLocks", LOCKS_AND_HINTS),
    valued("--posix.lustre.stripecount lustreStripeCount", STRIPES),
    valued("--posix.lustre.stripesize lustreStripeSize", STRIPES),
    valued("--posix.lustre.startost lustreStartOST", STRIPES),
    valued("--posix.lustre.pool", STRIPES),
    valued("--posix.beegfs.NumTargets beegfsNumTargets", STRIPES),
    valued("--posix.beegfs.ChunkSize beegfsChunkSize", STRIPES),
    switch("-I individualDataSets", OTHER_API),
    valued("-J setAlignment", OTHER_API),
    switch("-n noFill", OTHER_API),
    switch("-p preallocate", OTHER_API),
    switch("-P useSharedFilePointer", OTHER_API),
    switch("-S useStridedDatatype", OTHER_API),
    valued("-U hintsFileName", OTHER_API),
    switch("-V useFileView", OTHER_API),
    // Data patterns and seeds.
    valued("-G setTimeStampSignature", Ignored),
    valued("-l --dataPacketType storeFileOffset", Ignored),
    valued("-X --random-offset-seed reorderTasksRandomSeed", Ignored),
    // Reporting, and the handling of errors.
    valued("-A -j refNum outlierThreshold debug platform GPUid", Ignored),
    valued("summaryFile summaryFormat saveRankPerformanceDetailsCSV savePerOpDataCSV", Ignored),
    switch("-v -H verbose showHints summaryAlways", Ignored),
    switch("-K -q -x keepFileWithError quitOnError singleXferAttempt --warningAsErrors", Ignored),
    // ior uses these to compute -C's shift. A plan always shifts by one node.
    valued("nodes numNodes numTasksOnNode0", Ignored),
    // Barriers don't change open-to-close bandwidth, and every repeat already gets new files.
    switch("-g -m intraTestBarriers multiFile", Ignored),
];
