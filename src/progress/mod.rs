//! Shows a run while it goes on: a live view on a terminal, or else plain lines in the log.

mod view;

use std::cell::OnceCell;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::{Duration, Instant};

use console::Term;
use indicatif::ProgressDrawTarget;
use stallbench_coordinator::run::Live;
use stallbench_results::result::Labels;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::metrics::{MetricsArgs, MetricsServer};
use crate::stderr;

const REDRAW: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Display {
    metrics: OnceCell<MetricsServer>,
}

impl Display {
    pub fn install() -> Self {
        let filter = std::env::var("RUST_LOG")
            .ok()
            .filter(|text| !text.is_empty())
            .and_then(|text| text.parse().ok());
        let filter = filter.unwrap_or(
            Targets::new().with_default(Level::WARN).with_target("stallbench", Level::INFO),
        );
        let lines =
            tracing_subscriber::fmt::layer().with_target(false).with_writer(|| stderr::Writer);
        tracing_subscriber::registry().with(lines).with(filter).init();
        Self::default()
    }

    /// Opens the port of `--metrics`, if that is given.
    pub fn serve_metrics(&self, args: &MetricsArgs, labels: Labels) -> anyhow::Result<()> {
        args.serve(labels)?.into_iter().for_each(|server| drop(self.metrics.set(server)));
        Ok(())
    }

    /// Shows the run until the future is dropped; call `clear` then.
    pub fn follow(&self, live: Arc<Live>) -> io::Result<impl Future<Output = ()> + use<>> {
        stderr::start_queue()?;
        self.metrics.get().inspect(|server| server.follow(live.clone()));
        let on_terminal = io::stderr().is_terminal() && !ProgressDrawTarget::stderr().is_hidden();
        Ok(async move { if on_terminal { draw(&live).await } else { log(&live).await } })
    }

    pub fn clear(&self) {
        stderr::set_view(&[]);
    }

    /// The last thing before the process exits.
    pub fn close(self) {
        self.metrics.into_inner().into_iter().for_each(MetricsServer::close);
        stderr::flush();
    }
}

async fn draw(live: &Live) {
    let began = Instant::now();
    loop {
        tokio::time::sleep(REDRAW).await;
        let (rows, columns) = Term::stderr().size();
        let screen = view::Screen { rows: rows.into(), columns: columns.into() };
        stderr::set_view(&view::on_terminal(&live.snapshot(), began.elapsed(), screen));
    }
}

async fn log(live: &Live) {
    let (began, mut logged) = (Instant::now(), Duration::ZERO);
    loop {
        tokio::time::sleep(view::SHORTEST_LOG_PERIOD).await;
        let (snapshot, elapsed) = (live.snapshot(), began.elapsed());
        if elapsed - logged >= view::log_period(&snapshot, elapsed) {
            logged = elapsed;
            view::plain(&snapshot).iter().for_each(|line| tracing::info!("{line}"));
        }
    }
}
