//! The files that each rank of a transformer's training job saves, as MLPerf Storage sizes them.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::values::{Checked, require, within};
use crate::text::suggest;

/// One file of a rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    /// Follows the rank in the file's name.
    pub suffix: String,
    pub bytes: u64,
}

const WEIGHT_BYTES: u64 = 2;
const OPTIMIZER_BYTES: u64 = 12;

/// A published model by name, or a shape of the user's.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Model {
    Named(#[schemars(extend("enum" = NAMED.map(|row| row.0)))] String),
    Custom(ModelShape),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelShape {
    /// The number of transformer layers.
    pub layers: u64,
    /// The hidden size, which is the width of a token's vector.
    pub hidden: u64,
    /// The inner width of each layer's feed-forward network.
    pub ffn: u64,
    /// The number of attention heads.
    pub heads: u64,
    /// The number of key and value heads.
    pub kv_heads: u64,
    /// The number of tokens in the vocabulary.
    pub vocab: u64,
    /// The number of ranks that each layer's matrices are divided among.
    pub tensor_parallel: u64,
    /// The number of pipeline stages that the layers are divided among.
    pub pipeline_parallel: u64,
    /// The number of copies of the model. The job's ranks are this number times `tensor_parallel`
    /// times `pipeline_parallel`.
    pub data_parallel: u64,
    /// The ZeRO stage, 1 or 3. With 1, only the ranks of the first copy save the weights. With 3,
    /// every rank saves a share of them. Every rank saves a share of the optimizer's state.
    pub zero_stage: u64,
}

const fn llama(sizes: [u64; 5], parallel: [u64; 3], zero_stage: u64) -> ModelShape {
    let [layers, hidden, ffn, heads, kv_heads] = sizes;
    let [tensor_parallel, pipeline_parallel, data_parallel] = parallel;
    let vocab = 128_256;
    ModelShape {
        layers,
        hidden,
        ffn,
        heads,
        kv_heads,
        vocab,
        tensor_parallel,
        pipeline_parallel,
        data_parallel,
        zero_stage,
    }
}

pub(super) const NAMED: [(&str, ModelShape); 4] = [
    ("llama3-8b", llama([32, 4096, 14_336, 32, 8], [1, 1, 8], 3)),
    ("llama3-70b", llama([80, 8192, 28_672, 128, 8], [8, 1, 8], 3)),
    ("llama3-405b", llama([126, 16_384, 53_248, 128, 8], [8, 32, 2], 1)),
    ("llama3-1t", llama([128, 25_872, 98_304, 192, 32], [8, 64, 2], 1)),
];

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = NAMED.map(|row| row.0);
        match Value::deserialize(deserializer)? {
            Value::String(name) if names.contains(&name.as_str()) => Ok(Model::Named(name)),
            Value::String(name) => {
                Err(D::Error::custom(format!("unknown model `{name}`; {}", suggest(&name, &names))))
            }
            shape => ModelShape::deserialize(shape).map(Model::Custom).map_err(D::Error::custom),
        }
    }
}

impl Model {
    /// The published model of this shape, or else the shape itself.
    pub fn of(shape: ModelShape) -> Self {
        NAMED
            .iter()
            .find(|row| row.1 == shape)
            .map_or(Model::Custom(shape), |row| Model::Named(row.0.into()))
    }

    pub fn shape(&self) -> ModelShape {
        match self {
            Model::Custom(shape) => *shape,
            Model::Named(name) => {
                NAMED.iter().find(|row| row.0 == name).expect("checked when parsed").1
            }
        }
    }
}

impl ModelShape {
    /// The data parallelism of the published model that differs from this shape in nothing else.
    pub fn published_data_parallel(self) -> Option<u64> {
        let mut degrees = NAMED.iter().map(|row| (row.1.data_parallel, row.1));
        degrees
            .find(|&(data_parallel, shape)| shape == Self { data_parallel, ..self })
            .map(|row| row.0)
    }

    pub fn ranks(&self) -> u64 {
        self.tensor_parallel * self.pipeline_parallel * self.data_parallel
    }

    /// What all ranks together save.
    pub fn checkpoint_bytes(&self) -> u64 {
        (0..self.ranks()).flat_map(|rank| self.shards(rank)).map(|shard| shard.bytes).sum()
    }

    /// The bounds keep every product below 2^63.
    pub(super) fn check(&self) -> Checked {
        within("model.layers", self.layers, 1..=1024)?;
        within("model.hidden", self.hidden, 1..=1 << 20)?;
        within("model.ffn", self.ffn, 1..=1 << 24)?;
        within("model.heads", self.heads, 1..=self.hidden)?;
        within("model.kv_heads", self.kv_heads, 1..=self.heads)?;
        within("model.vocab", self.vocab, 1..=1 << 24)?;
        within("model.tensor_parallel", self.tensor_parallel, 1..=self.hidden.min(1024))?;
        within("model.pipeline_parallel", self.pipeline_parallel, 1..=self.layers)?;
        within("model.data_parallel", self.data_parallel, 1..=1 << 20)?;
        require(self.ranks() <= 1 << 20, "model", "has more than the limit of 1,048,576 ranks")?;
        require(matches!(self.zero_stage, 1 | 3), "model.zero_stage", "must be 1 or 3")
    }

    /// The attention and feed-forward weights of one layer.
    fn layer_matrices(&self) -> u64 {
        let kv_width = self.hidden / self.heads * self.kv_heads;
        self.hidden * (2 * self.hidden + 2 * kv_width + 3 * self.ffn)
    }

    fn parameters(&self) -> u64 {
        (2 * self.vocab + 1) * self.hidden + self.layers * (2 * self.hidden + self.layer_matrices())
    }

    /// The parameters of each part of the model that `rank`'s pipeline stage holds.
    /// Tensor parallelism divides the matrices, but not the norm vectors.
    fn parts(&self, rank: u64) -> Vec<(String, u64)> {
        let stages = self.pipeline_parallel;
        let stage = rank / self.tensor_parallel % stages;
        let first_layer =
            |stage: u64| stage * (self.layers / stages) + stage.min(self.layers % stages);
        let table = self.vocab * self.hidden / self.tensor_parallel;
        let layer = self.layer_matrices() / self.tensor_parallel + 2 * self.hidden;

        let mut parts = Vec::new();
        if stage == 0 {
            parts.push(("embedding".into(), table));
        }
        parts.extend(
            (first_layer(stage)..first_layer(stage + 1)).map(|n| (format!("layer-{n}"), layer)),
        );
        if stage == stages - 1 {
            parts.extend([("norm".into(), self.hidden), ("head".into(), table)]);
        }
        parts
    }

    /// The tensors in one of `rank`'s files, as parameters with counts. An optimizer keeps three
    /// tensors for each of the model's.
    pub(super) fn saved_tensors(&self, rank: u64, file: &Shard) -> Vec<(u64, u64)> {
        let (name, hidden) = (&file.suffix[1..], self.hidden);
        let matrix = |width: u64| hidden * width / self.tensor_parallel;
        let kv_width = hidden / self.heads * self.kv_heads;
        let layer =
            [(matrix(hidden), 2), (matrix(kv_width), 2), (matrix(self.ffn), 3), (hidden, 2)];
        let (has_all, copies) =
            (matches!(name, "model" | "optimizer"), if name == "optimizer" { 3 } else { 1 });
        let parts = self.parts(rank).into_iter().filter(|(part, _)| has_all || part == name);
        let tensors =
            parts.flat_map(
                |(part, size)| {
                    if part.starts_with("layer") { layer.into() } else { vec![(size, 1)] }
                },
            );
        tensors.map(|(size, count)| (size, count * copies)).collect()
    }

    pub(super) fn shards(&self, rank: u64) -> Vec<Shard> {
        let shard = |name: &str, bytes| Shard { suffix: format!(".{name}"), bytes };
        let mut shards = Vec::new();
        let whole = |sharers: u64| {
            let share: u64 = self.parts(rank).iter().map(|part| part.1 / sharers).sum();
            shard("model", WEIGHT_BYTES * share)
        };
        let in_first_copy = rank < self.tensor_parallel * self.pipeline_parallel;
        if self.zero_stage == 3 {
            shards.push(whole(self.data_parallel));
        } else if in_first_copy && self.pipeline_parallel == 1 {
            shards.push(whole(1));
        } else if in_first_copy {
            shards.extend(
                self.parts(rank).iter().map(|(name, size)| shard(name, WEIGHT_BYTES * size)),
            );
        }
        let states = self.parameters() / self.ranks() + 5 * self.hidden;
        shards.push(shard("optimizer", OPTIMIZER_BYTES * states));
        shards
    }
}
