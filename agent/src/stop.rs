//! How waiting threads learn that the run has been stopped.

use std::sync::Arc;
use std::time::Duration;

/// The longest that a sleeping thread takes to notice a stop.
pub const STOP_POLL: Duration = Duration::from_millis(250);

/// Returns true once the caller should stop waiting.
pub type StopSignal = Arc<dyn Fn() -> bool + Send + Sync>;
