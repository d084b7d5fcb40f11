//! Drives workloads through their phases. Each kind has one module, which implements `KindDriver`.

mod assignments;
mod cache_model;
mod checkpoint;
mod checkpoint_link;
mod checkpoint_stall;
mod client_ring;
mod coherence;
mod coherence_figures;
mod dispatch;
mod driver;
mod epoch;
mod files_of;
mod find;
mod folders;
mod kind;
mod kv_cache;
mod load;
mod metadata;
mod metadata_checks;
mod other_runs;
mod stage;
mod startup;
mod step_barrier;
mod stream;
mod timed;
mod untimed;
mod verification;

pub use checkpoint_link::CheckpointLink;
pub use dispatch::{kind_driver, run_workload};
pub use driver::Driver;
