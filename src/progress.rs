//! Standard error: logs, with a live line on a terminal or periodic lines in a file.

use std::collections::VecDeque;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use stallbench_common::metric::Unit;
use stallbench_common::progress::Stuck;
use stallbench_common::text::abridge;
use stallbench_coordinator::run::{Live, Snapshot};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const REDRAW: Duration = Duration::from_millis(200);
const LOG_PERIOD: Duration = Duration::from_secs(2);
/// Rates are averaged over this time, because agents may report only once a second.
const RATE_WINDOW: Duration = Duration::from_secs(2);

/// Hidden except while a run is shown on a terminal.
#[derive(Clone)]
pub struct Display(ProgressBar);

impl Display {
    pub fn install() -> Self {
        let display = Self(ProgressBar::hidden());
        let filter = std::env::var("RUST_LOG")
            .ok()
            .filter(|text| !text.is_empty())
            .and_then(|text| text.parse().ok());
        let filter = filter.unwrap_or(
            Targets::new().with_default(Level::WARN).with_target("stallbench", Level::INFO),
        );
        let writer = display.clone();
        let lines =
            tracing_subscriber::fmt::layer().with_target(false).with_writer(move || writer.clone());
        tracing_subscriber::registry().with(lines).with(filter).init();
        display
    }

    /// Shows the run until the future is dropped; call `clear` then.
    pub async fn follow(self, live: Arc<Live>) {
        let on_terminal = io::stderr().is_terminal() && !ProgressDrawTarget::stderr().is_hidden();
        if on_terminal {
            self.0.set_style(
                ProgressStyle::with_template("{spinner} {elapsed:>4} {wide_msg}")
                    .expect("the template is valid"),
            );
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        let began = Instant::now();
        let (mut history, mut logged) = (VecDeque::from([(began, live.snapshot())]), began);
        loop {
            tokio::time::sleep(REDRAW).await;
            let (now, snapshot) = (Instant::now(), live.snapshot());
            // Start over with each activity, so that a rate never mixes two of them.
            if history.back().is_some_and(|(_, last)| last.activity != snapshot.activity) {
                history = VecDeque::from([(now, snapshot.clone())]);
            }
            while history.len() > 1 && now - history[1].0 >= RATE_WINDOW {
                history.pop_front();
            }
            let line = describe(&snapshot, &history[0].1, now - history[0].0);
            history.push_back((now, snapshot));
            if on_terminal {
                self.0.set_message(line);
                self.0.tick();
            } else if now - logged
                >= LOG_PERIOD.max(Duration::from_secs(30).min((now - began) / 30))
            {
                logged = now;
                tracing::info!("{line}");
            }
        }
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}

impl Write for Display {
    /// A closed standard error must not end a run.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = self.0.suspend(|| io::stderr().write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn describe(now: &Snapshot, before: &Snapshot, elapsed: Duration) -> String {
    let mut parts = vec![now.activity.clone()];
    parts.extend(now.fraction.map(|fraction| format!("{:.0}%", fraction * 100.0)));
    for (label, amount, unit) in [
        ("write", now.write_bytes - before.write_bytes, Unit::BytesPerSecond),
        ("read", now.read_bytes - before.read_bytes, Unit::BytesPerSecond),
        ("operations", now.ops - before.ops, Unit::PerSecond),
    ] {
        parts
            .extend((amount > 0 && elapsed >= RATE_WINDOW / 2).then(|| {
                format!("{label} {}", unit.format(amount as f64 / elapsed.as_secs_f64()))
            }));
    }
    let stalled = now.stalled.iter().filter(|(_, stuck)| stuck.elapsed >= RATE_WINDOW);
    let stalled: Vec<_> = stalled
        .map(|(node, Stuck { op, elapsed })| {
            format!("{node} stalled in {} for {} s", op.name(), elapsed.as_secs())
        })
        .collect();
    parts.extend((!stalled.is_empty()).then(|| abridge(&stalled, 2)));
    parts.join(", ")
}
