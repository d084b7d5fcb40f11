//! The plans that ship with the tool. Each one's first line says what it is.

use super::model;
use super::{Draft, Plan};

const FILES: &[(&str, &str)] = &[
    ("quick", include_str!("../../presets/quick.toml")),
    ("survey", include_str!("../../presets/survey.toml")),
    ("acceptance", include_str!("../../presets/acceptance.toml")),
    ("burn-in", include_str!("../../presets/burn-in.toml")),
    ("training-run", include_str!("../../presets/training-run.toml")),
    ("noisy-neighbour", include_str!("../../presets/noisy-neighbour.toml")),
    ("inference-load", include_str!("../../presets/inference-load.toml")),
    ("imagefolder", include_str!("../../presets/imagefolder.toml")),
    ("webdataset", include_str!("../../presets/webdataset.toml")),
    ("megatron", include_str!("../../presets/megatron.toml")),
    ("arrow", include_str!("../../presets/arrow.toml")),
    ("parquet", include_str!("../../presets/parquet.toml")),
    ("safetensors", include_str!("../../presets/safetensors.toml")),
    ("streamer", include_str!("../../presets/streamer.toml")),
    ("torch-save", include_str!("../../presets/torch-save.toml")),
    ("torch-dcp", include_str!("../../presets/torch-dcp.toml")),
    ("kv-lmcache", include_str!("../../presets/kv-lmcache.toml")),
    ("kv-mlperf", include_str!("../../presets/kv-mlperf.toml")),
    ("python-import", include_str!("../../presets/python-import.toml")),
    ("io500", include_str!("../../presets/io500.toml")),
    ("ior-easy", include_str!("../../presets/ior-easy.toml")),
    ("ior-hard", include_str!("../../presets/ior-hard.toml")),
    ("mdtest-easy", include_str!("../../presets/mdtest-easy.toml")),
    ("mdtest-hard", include_str!("../../presets/mdtest-hard.toml")),
];

/// One of MLPerf Storage's training workloads.
struct Training {
    model: &'static str,
    sample_size: u64,
    sample_stdev: u64,
    samples_per_file: u64,
    readers: u64,
    /// PyTorch queues a batch for each worker, TensorFlow two in all.
    prefetch: u64,
    epochs: u64,
    utilization_percent: u64,
    /// Accelerator, batch and compute time.
    accelerators: &'static [(&'static str, u64, &'static str)],
}

const TRAINING: [Training; 4] = [
    Training {
        model: "unet3d",
        sample_size: 146_600_628,
        sample_stdev: 68_341_808,
        samples_per_file: 1,
        readers: 4,
        prefetch: 4,
        epochs: 5,
        utilization_percent: 90,
        accelerators: &[("a100", 7, "636ms"), ("h100", 7, "323ms"), ("b200", 7, "162ms")],
    },
    Training {
        model: "resnet50",
        sample_size: 114_660,
        sample_stdev: 0,
        samples_per_file: 1251,
        readers: 8,
        prefetch: 2,
        epochs: 5,
        utilization_percent: 90,
        accelerators: &[("a100", 400, "435ms"), ("h100", 400, "224ms")],
    },
    Training {
        model: "cosmoflow",
        sample_size: 2_828_486,
        sample_stdev: 71_311,
        samples_per_file: 1,
        readers: 4,
        // Its batch is one sample, and each reader has a file in flight.
        prefetch: 4,
        epochs: 5,
        utilization_percent: 70,
        accelerators: &[("a100", 1, "5.51ms"), ("h100", 1, "3.5ms")],
    },
    Training {
        model: "retinanet",
        sample_size: 322_957,
        sample_stdev: 0,
        samples_per_file: 1,
        readers: 8,
        prefetch: 8,
        epochs: 8,
        utilization_percent: 85,
        accelerators: &[("b200", 24, "47.55ms"), ("mi355", 32, "63.4ms")],
    },
];

pub struct Preset {
    pub name: String,
    /// A commented plan, or file of limits.
    pub text: String,
}

impl Preset {
    pub(super) fn of_file((name, text): &(&str, &str)) -> Self {
        Self { name: (*name).into(), text: (*text).into() }
    }

    pub fn summary(&self) -> &str {
        self.text.lines().next().unwrap_or("").trim_start_matches("# ")
    }
}

pub fn all() -> Vec<Preset> {
    let files = FILES.iter().map(Preset::of_file);
    let training =
        TRAINING.iter().flat_map(|row| row.accelerators.iter().map(|pair| training(row, pair)));
    let models = model::NAMED.iter().map(|(name, shape)| checkpointing(name, shape.ranks()));
    files.chain(training).chain(models).collect()
}

pub fn find(name: &str) -> Option<Preset> {
    all().into_iter().find(|preset| preset.name.eq_ignore_ascii_case(name))
}

/// The preset as a plan, before any target or node is known.
pub fn plan(name: &str) -> Option<Plan> {
    let draft = Draft::from_toml(name, &find(name)?.text);
    Some(draft.and_then(|draft| draft.finish(&[])).expect("every preset is valid"))
}

fn training(row: &Training, (accelerator, batch, compute): &(&str, u64, &str)) -> Preset {
    let Training {
        model,
        sample_size,
        sample_stdev,
        samples_per_file,
        readers,
        prefetch,
        epochs,
        ..
    } = row;
    let floor = row.utilization_percent;
    let name = format!("mlperf-{model}-{accelerator}");
    let text = format!(
        r#"# MLPerf Storage's {model} training on emulated {accelerator} accelerators
# The figures are not official MLPerf results.
name = "{name}"

[[workload]]
name = "train"
kind = "epoch"
ranks_per_node = 1  # accelerators on each node
files = "auto"      # 500 steps, and five times the clients' RAM or `server_cache`
samples_per_file = {samples_per_file}
sample_size = {sample_size}
sample_stdev = {sample_stdev}
batch = {batch}
compute = "{compute}"
readers = {readers}
prefetch = {prefetch}
epochs = {epochs}
# keep_dataset = true  # leave the dataset for later runs

[limits]
"train.utilization" = ">= {floor}%"
"#
    );
    Preset { name, text }
}

fn checkpointing(name: &str, ranks: u64) -> Preset {
    let text = format!(
        r#"# MLPerf Storage's {name} checkpoint, saved and restored by {ranks} ranks
# The figures are not official MLPerf results.
name = "{name}"

[[workload]]
name = "save"
kind = "checkpoint"
model = "{name}"
ranks_per_node = "auto"  # the model's ranks, spread evenly over the nodes
count = 10
interval = "5s"
restore = true
# subset = true  # eight ranks a node write only their own shares
# scale = 0.01   # smaller files, for a small lab
"#
    );
    Preset { name: name.into(), text }
}
