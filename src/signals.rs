//! SIGINT and SIGTERM ask for an orderly end.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::exit::Exit;

/// The token is cancelled by the first signal. Another, a second or more later, ends the process.
pub fn watch() -> std::io::Result<CancellationToken> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let token = CancellationToken::new();
    let cancelled = token.clone();
    tokio::spawn(async move {
        let mut first: Option<std::time::Instant> = None;
        loop {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            match first {
                None => {
                    tracing::warn!("stopping and cleaning up; interrupt again to leave at once")
                }
                // `timeout` and `cargo run` pass on a signal that we also get ourselves.
                Some(first) if first.elapsed().as_secs() == 0 => {}
                Some(_) => {
                    crate::complain("left without cleaning up; run `stallbench clean TARGET`");
                    std::process::exit(Exit::Interrupted as i32);
                }
            }
            first.get_or_insert_with(std::time::Instant::now);
            cancelled.cancel();
        }
    });
    Ok(token)
}
