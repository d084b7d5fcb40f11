//! The operations that are timed.

/// `Sample`, `Fetch` and `Store` span other operations. [`Op::meaning`] describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Op {
    Create,
    Stat,
    Open,
    Read,
    Write,
    Fsync,
    Close,
    List,
    Rename,
    Remove,
    Mkdir,
    DirStat,
    DirRename,
    Rmdir,
    Sample,
    FirstByte,
    Fetch,
    Store,
    Lock,
    Visibility,
    Attributes,
}

impl Op {
    /// In the order of the discriminants, so that one can index it.
    pub const ALL: [Op; 21] = [
        Op::Create,
        Op::Stat,
        Op::Open,
        Op::Read,
        Op::Write,
        Op::Fsync,
        Op::Close,
        Op::List,
        Op::Rename,
        Op::Remove,
        Op::Mkdir,
        Op::DirStat,
        Op::DirRename,
        Op::Rmdir,
        Op::Sample,
        Op::FirstByte,
        Op::Fetch,
        Op::Store,
        Op::Lock,
        Op::Visibility,
        Op::Attributes,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Op::Create => "create",
            Op::Stat => "stat",
            Op::Open => "open",
            Op::Read => "read",
            Op::Write => "write",
            Op::Fsync => "fsync",
            Op::Close => "close",
            Op::List => "list",
            Op::Rename => "rename",
            Op::Remove => "remove",
            Op::Mkdir => "mkdir",
            Op::DirStat => "dir_stat",
            Op::DirRename => "dir_rename",
            Op::Rmdir => "rmdir",
            Op::Sample => "sample",
            Op::FirstByte => "first_byte",
            Op::Fetch => "fetch",
            Op::Store => "store",
            Op::Lock => "lock",
            Op::Visibility => "visibility",
            Op::Attributes => "attributes",
        }
    }

    /// What one such operation includes, in the words of the reference.
    pub const fn meaning(self) -> &'static str {
        match self {
            Op::Create => "Creating one file, from its open to its close, including its write.",
            Op::Stat => "One `stat` of a file.",
            Op::Open => {
                "Opening one file. In a `metadata` workload, the opens belong to the `read` \
                 phase, so `open_rate` is the files read in a second."
            }
            Op::Read => "One read of a block.",
            Op::Write => "One write of a block.",
            Op::Fsync => "One sync of a file.",
            Op::Close => "Closing one file.",
            Op::List => "Listing one folder.",
            Op::Rename => "Renaming one file.",
            Op::Remove => {
                "Removing one file. In a `checkpoint` this is the removal of old checkpoints, \
                 which is not part of any stall. In a `kv-cache` it is eviction."
            }
            Op::Mkdir => "Creating one folder.",
            Op::DirStat => "One `stat` of a folder.",
            Op::DirRename => "Renaming one folder.",
            Op::Rmdir => "Removing one folder.",
            Op::Sample => {
                "Fetching one training sample, from the open to its last byte. In a streamed \
                 file, it is the reads that the sample needed; a sample that came in an earlier \
                 sample's block has that sample's latency."
            }
            Op::FirstByte => {
                "Only in a bucket: the time from the start of a read to the first byte of the \
                 answer that succeeded."
            }
            Op::Fetch => {
                "Fetching one rank's part of a whole prefix, from the first look-up to the last \
                 close."
            }
            Op::Store => {
                "Storing one rank's part of a whole prefix, without the eviction before it. \
                 Without `fsync`, its latency may be that of the client's RAM, so a limit on it \
                 is unproven."
            }
            Op::Lock => "Taking a lock on a file.",
            Op::Visibility => {
                "The time from the return of the writer's `close` until the end of another node's \
                 first read that got the new data."
            }
            Op::Attributes => {
                "The time from the return of the appending node's `close` until the end of \
                 another node's first `stat` that showed the change."
            }
        }
    }
}
