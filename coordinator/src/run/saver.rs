//! Saves results on another thread, so that a slow or hung `--out` never holds up the run.

use std::sync::Arc;
use std::time::Duration;

use stallbench_results::result::RunResult;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::output_folder::{OutputFolder, StoreError};

/// A save that takes longer than this is taken to hang, and the result moves elsewhere.
const HANG: Duration = Duration::from_secs(20);

type Saved = (OutputFolder, Result<(), StoreError>);

pub struct Saver {
    pub out: OutputFolder,
    /// The save under way, and when it is taken to hang.
    running: Option<(JoinHandle<Saved>, Instant)>,
}

impl Saver {
    pub fn new(out: OutputFolder) -> Self {
        Self { out, running: None }
    }

    /// If the caller stops waiting, the save goes on, and the next one waits for it.
    pub async fn save(
        &mut self,
        result: impl FnOnce() -> Arc<RunResult> + Clone + Send + 'static,
    ) -> Result<(), StoreError> {
        self.wait().await;
        loop {
            let (mut out, result) = (self.out.clone(), result.clone());
            let save = move || {
                let saved = out.save(&result());
                (out, saved)
            };
            self.running = Some((tokio::task::spawn_blocking(save), Instant::now() + HANG));
            if let Some(saved) = self.wait().await {
                return saved;
            }
        }
    }

    /// None if no save was under way, or if it hung and there is another place to try.
    async fn wait(&mut self) -> Option<Result<(), StoreError>> {
        let (save, deadline) = self.running.as_mut()?;
        let outcome = tokio::time::timeout_at(*deadline, save).await;
        let (before, _) = (self.out.path.clone(), self.running.take());
        let saved = match outcome {
            Ok(saved) => {
                let (out, saved) = saved.expect("saving doesn't panic");
                self.out = out;
                Some(saved)
            }
            Err(_) => self.out.leave(format!("it didn't answer for {HANG:?}")).err().map(Err),
        };
        if let Some(notice) = self.out.move_notice().filter(|_| self.out.path != before) {
            tracing::warn!("{notice}");
        }
        saved
    }
}
