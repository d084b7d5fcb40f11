//! `kind = "kv-cache"`: inference servers that keep their KV cache on shared storage.

mod models;
mod requests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use requests::{Request, Requests};

use crate::metric::{Basis, Definition as D};
use crate::op::Op;
use crate::plan::common_keys::Common;
use crate::plan::declaration::{Declaration, KindSpec, Looping, Phase, WorkloadKind, timed};
use crate::plan::footprint::{CACHE_MULTIPLE, Environment, Footprint};
use crate::plan::imitation::Imitation;
use crate::plan::values::{
    Auto, Checked, MAX_FILES, MAX_ROUNDS, MAX_THREADS_PER_RANK, above_zero, require, within,
};
use crate::units::{Bytes, MAX_BYTES, Span};

/// `capacity = "auto"` holds at least this many prefixes for each user.
const AUTO_PREFIXES: u64 = 10;
const MAX_TOKENS: u64 = 1 << 24;
const MAX_USERS_PER_RANK: u64 = 1024;

/// Inference servers keep the attention state of prompt prefixes on shared storage. A request
/// either fetches a prefix that another node stored, or evicts an old prefix and stores a new one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KvCache {
    /// Makes the system calls of LMCache's filesystem connector, or those of MLPerf Storage's KV
    /// cache benchmark.
    /// Default: `"lmcache"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = Vec::from_iter(IMITATIONS.iter().map(|known| known.name))))]
    pub imitate: Option<String>,
    /// The model that decides how many bytes a token takes.
    /// Default: `"llama3-8b"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = models::names()))]
    pub model: Option<String>,
    /// The size of one token's state, in place of `model`. It is layers × KV heads × head size × 2
    /// × the bytes of one number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_per_token: Option<Bytes>,
    /// The number of ranks that share one copy of the model. Each of them holds an equal part of
    /// every token.
    pub tensor_parallel: u64,
    /// The number of requests that each rank has under way at a time, up to 1,024. Each user makes
    /// one request after another.
    pub users_per_rank: u64,
    /// The mean length of a prefix in tokens, up to 2^24.
    pub context_tokens: u64,
    /// How far the length of a prefix may differ from the mean, as a share of the mean. The lengths
    /// are spread evenly over that range.
    pub context_spread: f64,
    /// The number of tokens in one file. With 0, each prefix is a single file.
    pub chunk_tokens: u64,
    /// The share of the requests that fetch a stored prefix, from 0 to 1. The other requests store
    /// a new prefix.
    pub hit_rate: f64,
    /// The size of the whole cache. The cache is filled first, untimed, so every store evicts an
    /// old prefix. `"auto"` is ten prefixes for each user, or five times `server_cache` if that is
    /// more.
    pub capacity: Auto<Bytes>,
    /// The number of threads that move the files of one request at the same time.
    pub threads_per_user: u64,
    /// Fsyncs each file as a part of its store. Otherwise each user syncs its files only at the end
    /// of the round.
    pub fsync: bool,
    /// Writes each file under a temporary name, and then renames it. In a bucket, no rename is
    /// needed.
    pub rename: bool,
    /// Opens each file one more time before it is fetched, to drop it from the page cache.
    pub drop_before_fetch: bool,
    /// The number of rounds. In a round, each user makes as many requests as the cache holds
    /// prefixes for that user.
    pub count: u64,
    /// Keeps starting new requests for this long, in place of `count`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
}

impl Default for KvCache {
    fn default() -> Self {
        Self {
            imitate: None,
            model: None,
            bytes_per_token: None,
            tensor_parallel: 1,
            users_per_rank: 1,
            context_tokens: 4096,
            context_spread: 0.0,
            chunk_tokens: 256,
            hit_rate: 0.8,
            capacity: Auto::Auto,
            threads_per_user: 4,
            fsync: false,
            rename: true,
            drop_before_fetch: false,
            count: 3,
            duration: None,
        }
    }
}

const IMITATIONS: &[Imitation] = &[
    // The other keys' defaults are LMCache's too.
    Imitation { name: "lmcache", keys: "block_size = '32MiB'\npython_open = true" },
    // With llama3-8b, MLPerf's mean entry is 550 MiB, and it reads 4.4 times what it writes.
    Imitation {
        name: "mlperf",
        keys: r#"
            context_tokens = 4400
            context_spread = 0.6
            chunk_tokens = 0
            hit_rate = 0.815
            threads_per_user = 1
            block_size = "16MiB"
            python_open = true
            fsync = true
            rename = false
            drop_before_fetch = true
        "#,
    },
];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum KvCacheStep {
    /// Stores the prefixes that the cache starts with, untimed.
    Fill,
    /// No user starts a request later than `time_left` after the release, but for its first.
    Serve { round: u64, time_left: Option<Span> },
    /// Drops the pages of the prefixes that this node fetched in the round.
    EvictFetched { round: u64 },
    /// The same for those that it stored.
    EvictStored { round: u64 },
}

impl WorkloadKind for KvCache {
    const DECLARATION: Declaration = {
        use timed::*;
        const BOTH: Basis = Basis::READS.union(Basis::WRITES);
        Declaration {
            name: "kv-cache",
            word_keys: &["model"],
            imitations: IMITATIONS,
            default_imitation: Some("lmcache"),
            phases: &[Self::SERVE],
            operations: &[
                // Stores that stayed on the clients would leave the storage to the fetches.
                (Op::Fetch, BOTH),
                (Op::Store, Basis::WRITES),
                OPEN,
                READ,
                FIRST_BYTE,
                WRITE,
                FSYNC,
                CLOSE,
                REMOVE,
            ],
            metrics: &[
                (
                    "token_rate",
                    D::RATE.resting_on(BOTH).per_node().means(
                        "The tokens fetched and stored in a second. The ranks of a \
                         `tensor_parallel` group count each token once.",
                    ),
                ),
                (
                    "hit_fraction",
                    D::SHARE.means("The share of the requests that fetched a prefix."),
                ),
            ],
            headlines: &[
                "token_rate",
                "fetch_p50",
                "fetch_p99",
                "read_throughput",
                "write_throughput",
            ],
            can_use_gpus: true,
            ..Declaration::DEFAULT
        }
    };
    type Step = KvCacheStep;

    fn writes_in(&self, step: &KvCacheStep) -> bool {
        matches!(step, KvCacheStep::Fill | KvCacheStep::Serve { .. })
    }
}

impl KvCache {
    pub const SERVE: Phase = Phase::new("serve");

    /// Of all the ranks that share a model together.
    pub fn token_bytes(&self) -> u64 {
        let of_model = || models::bytes_per_token(self.model.as_deref().unwrap_or(models::DEFAULT));
        self.bytes_per_token.map_or_else(|| of_model().unwrap_or(1), |bytes| bytes.0)
    }

    /// What one rank holds of so many tokens.
    pub fn rank_bytes(&self, tokens: u64) -> u64 {
        (tokens * self.token_bytes()).div_ceil(self.tensor_parallel)
    }

    /// By how many tokens a prefix may differ from the mean.
    fn spread_tokens(&self) -> u64 {
        (self.context_tokens as f64 * self.context_spread) as u64
    }

    fn longest_prefix(&self) -> u64 {
        self.context_tokens + self.spread_tokens()
    }

    fn tokens_per_file(&self) -> u64 {
        if self.chunk_tokens == 0 {
            self.longest_prefix()
        } else {
            self.chunk_tokens.min(self.longest_prefix())
        }
    }

    /// What the cache needs for one prefix of each user of `ranks`, at their longest.
    fn one_prefix_each(&self, ranks: u64) -> u64 {
        self.rank_bytes(self.longest_prefix()).saturating_mul(ranks * self.users_per_rank)
    }

    /// How many prefixes the cache holds for each user, once the plan is resolved.
    pub fn prefixes_per_user(&self, ranks: u64) -> u64 {
        self.capacity.resolved().0 / self.one_prefix_each(ranks)
    }
}

impl KindSpec for KvCache {
    fn check(&self, _: &Common) -> Checked {
        if let Some(name) = &self.model {
            models::check(name)?;
            require(
                self.bytes_per_token.is_none(),
                "bytes_per_token",
                "can't be given with `model`",
            )?;
        }
        within("bytes_per_token", self.token_bytes(), 1..=1 << 30)?;
        within("tensor_parallel", self.tensor_parallel, 1..=1024)?;
        within("users_per_rank", self.users_per_rank, 1..=MAX_USERS_PER_RANK)?;
        within("context_tokens", self.context_tokens, 1..=MAX_TOKENS)?;
        require(
            (0.0..1.0).contains(&self.context_spread),
            "context_spread",
            "must be at least 0 and below 1",
        )?;
        require(
            (0.0..=1.0).contains(&self.hit_rate),
            "hit_rate",
            "must be from 0 to 1, as in 0.8",
        )?;
        within("threads_per_user", self.threads_per_user, 1..=MAX_THREADS_PER_RANK)?;
        above_zero("duration", self.duration)?;
        within("count", self.count, 1..=MAX_ROUNDS)
    }

    fn resolve(&mut self, common: &mut Common, environment: &Environment) -> Checked {
        let ranks = common.ranks(environment.nodes);
        let least = self.one_prefix_each(ranks);
        require(
            least <= MAX_BYTES / AUTO_PREFIXES,
            "context_tokens",
            "would need more than the limit of 1 EiB",
        )?;
        if self.capacity == Auto::Auto {
            let beyond_servers =
                environment.server_cache.unwrap_or(0).saturating_mul(CACHE_MULTIPLE);
            self.capacity = Auto::Fixed(Bytes(
                beyond_servers.div_ceil(least).max(AUTO_PREFIXES).saturating_mul(least),
            ));
        }
        require(
            self.prefixes_per_user(ranks) > 0,
            "capacity",
            format_args!("must hold a prefix for each user, which takes {}", Bytes(least)),
        )?;
        let files = self.footprint(common, environment).files;
        require(files <= MAX_FILES, "capacity", "would take more than the limit of 10^11 files")
    }

    fn needs_even_ranks(&self) -> Option<&'static str> {
        Some("the nodes take over each other's users")
    }

    fn footprint(&self, common: &Common, environment: &Environment) -> Footprint {
        let ranks = common.ranks(environment.nodes);
        let prefixes = self.prefixes_per_user(ranks) * ranks * self.users_per_rank;
        let files_of =
            |tokens: u64| prefixes.saturating_mul(tokens.div_ceil(self.tokens_per_file()));
        let mean = Footprint::new(
            ranks,
            prefixes * self.rank_bytes(self.context_tokens),
            files_of(self.context_tokens),
        );
        Footprint {
            space: prefixes * self.rank_bytes(self.longest_prefix()),
            inodes: files_of(self.longest_prefix()),
            ..mean.with_threads(
                common,
                self.users_per_rank * self.threads_per_user,
                self.largest_file(ranks),
            )
        }
    }

    fn missing_for(&self, op: Op) -> Option<&'static str> {
        match op {
            Op::Fetch | Op::Read | Op::FirstByte => {
                (self.hit_rate == 0.0).then_some("a `hit_rate` above 0")
            }
            Op::Store | Op::Write | Op::Fsync | Op::Remove => {
                (self.hit_rate == 1.0).then_some("a `hit_rate` below 1")
            }
            _ => None,
        }
    }

    fn looping(&self) -> Option<Looping> {
        Some(Looping::as_a_whole(self.duration))
    }

    fn set_duration(&mut self, each_phase: Span) {
        self.duration = Some(each_phase);
    }

    fn written_targets<'a>(&'a self, common: &'a Common) -> Vec<&'a str> {
        vec![&common.target]
    }

    fn largest_file(&self, _: u64) -> u64 {
        self.rank_bytes(self.tokens_per_file())
    }
}
